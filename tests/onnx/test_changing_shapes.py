"""One session at many shapes: the passes run once, and no coincidence of the first shape outlives it."""

import gc
import weakref

import numpy as np
import pytest

from fastops.onnx import InferenceSession, _plan
from tests.allocations import peak_memory
from tests.onnx.models import noise, parsed, session_of

pytestmark = pytest.mark.peer
ROWS = "(float[n,m] x, float[p,q] z) => (float[] y)"
TOKENS = "(float[b,h,n,d] x, float[b,h,m,d] z) => (float[] y)"


@pytest.fixture
def rewrites(monkeypatch, set_layouts):
    """Lists the times that the passes have run."""
    set_layouts(1)
    made = []
    monkeypatch.setattr(_plan, "WITH_SHAPES", (lambda graph: made.append(1) or graph, *_plan.WITH_SHAPES))
    return made


def check(model, shapes):
    from onnx.reference import ReferenceEvaluator

    session, reference = InferenceSession(model.SerializeToString()), ReferenceEvaluator(model)
    for pair in shapes:
        feed = {
            name: noise(*shape, seed=seed) for seed, (name, shape) in enumerate(zip("xz", pair, strict=False))
        }
        for found, right in zip(session.run(None, feed), reference.run(None, feed), strict=True):
            np.testing.assert_allclose(
                found, right, rtol=0, atol=2e-5 * np.abs(right).max(initial=1), strict=True
            )
    return session


def test_the_passes_run_once_for_images_of_any_size(rewrites):
    body = """c = Conv<pads=[1,1,1,1]>(x, w)  r = Relu(c)  d = Conv<pads=[1,1,1,1]>(r, w)  a = Add(d, x)
              s = Shape(a)  n = Gather(s, first)  to = Concat<axis=0>(n, rest)  y = Reshape(a, to)"""
    model = parsed(
        "(float[n,16,h,w] x) => (float[] y)", body, w=noise(16, 16, 3, 3) / 9, first=[0], rest=[-1]
    )
    sizes = [(2, 7, 9), (2, 30, 41), (1, 2, 2), (5, 1, 1), (2, 70, 64), (3, 16, 16), (2, 7, 9), (2, 69, 64)]
    check(model, [[(n, 16, h, w)] for n, h, w in sizes])
    assert len(rewrites) == 1


def test_a_growing_cache_is_planned_once_and_keeps_its_attention(rewrites):
    body = """all = Concat<axis=2>(z, new)  rest = Shape<start=2>(all)  to = Concat<axis=0>(thrice, rest)
              u = Unsqueeze(all, two)  e = Expand(u, to)  merged = Concat<axis=0>(heads, rest)
              r = Reshape(e, merged)  k = Transpose<perm=[0,1,3,2]>(r)  s = MatMul(x, k)  p = Softmax(s)
              y = MatMul(p, r)"""
    constants = {"new": noise(1, 2, 1, 64), "thrice": [1, 2, 3], "two": [2], "heads": [1, 6]}
    model = parsed(TOKENS.replace("(float[] y)", "(float[] y, float[] all)"), body, **constants)
    session = check(model, [[(1, 6, 1, 64), (1, 2, past, 64)] for past in [*range(7, 70), 600, 601, 0, 2]])
    assert len(rewrites) == 1
    assert "Attention" in (text := session.explain())
    assert "Expand" not in text


def test_steady_growth_is_planned_ahead_and_may_end_at_any_time(rewrites, monkeypatch):
    planned, plan_for = [], _plan.SymbolicPlan.plan_for

    def noting(self, inputs):
        planned.append(inputs["x"].shape[0])
        return plan_for(self, inputs)

    monkeypatch.setattr(_plan.SymbolicPlan, "plan_for", noting)
    body = """s = Shape<end=1>(x)  t = Slice(table, zero, s)  a = Add(x, t)  y = Softmax<axis=0>(a)"""
    model = parsed(ROWS, body, table=noise(40, 3), zero=[0])
    session = check(model, [[(rows, 3), (1, 1)] for rows in [*range(4, 12), *range(20, 41, 2), 13]])
    assert 12 in planned  # though no run had it
    assert len(planned) < 2 * 20
    assert len(rewrites) == 1
    with pytest.raises(ValueError, match=r"Add node .* \(42, 3\), \(40, 3\)"):
        session.run(None, {"x": noise(42, 3), "z": noise(1, 1)})


COINCIDENCES = {
    "a residual that later broadcasts": (
        ROWS,
        "l = MatMul(x, w)  y = Add(l, z)",
        [[(5, 4), (5, 4)], [(5, 4), (1, 4)], [(1, 4), (6, 4)], [(7, 4), (7, 1)], [(5, 4), (5, 4)]],
    ),
    "a slice that at first takes all": (
        ROWS,
        "c = Slice(x, zero, nine)  y = Neg(c)",
        [[(5, 3), (1, 1)], [(9, 3), (1, 1)], [(12, 3), (1, 1)], [(6, 3), (1, 1)], [(0, 3), (1, 1)]],
    ),
    "an expansion that at first adds nothing": (
        ROWS,
        "s = Shape(z)  a = Neg(x)  e = Expand(a, s)  y = Add(e, e)",
        [[(5, 3), (5, 3)], [(1, 3), (5, 3)], [(5, 3), (1, 1)], [(1, 1), (6, 6)], [(6, 6), (6, 6)]],
    ),
    "a reshape that at first changes nothing": (
        ROWS,
        "s = Shape(z)  r = Reshape(x, s)  y = Softmax(r)",
        [[(6, 6), (6, 6)], [(6, 5), (5, 6)], [(3, 7), (3, 7)]],
    ),
    "a mean over rows that is at first over all": (
        ROWS,
        """m = ReduceMean(x)  d = Sub(x, m)  p = Mul(d, d)  v = ReduceMean(p)  e = Add(v, half)  s = Sqrt(e)
           y = Div(d, s)""",
        [[(1, 8), (1, 1)], [(3, 8), (1, 1)], [(1, 5), (1, 1)]],
    ),
    "a scale that comes from a length": (
        TOKENS,
        """shape = Shape(x)  d = Gather(shape, three)  f = Cast<to=1>(d)  root = Sqrt(f)
           k = Transpose<perm=[0,1,3,2]>(z)  s = MatMul(x, k)  t = Div(s, root)  p = Softmax(t)
           y = MatMul(p, z)""",
        [[(2, 3, 5, d), (2, 3, m, d)] for d, m in [(8, 6), (8, 7), (16, 7), (8, 9)]],
    ),
    "a rank that a squeeze decides": (
        ROWS,
        "s = Squeeze(x)  r = Shape(s)  y = Cast<to=1>(r)",
        [[(5, 3), (1, 1)], [(1, 3), (1, 1)], [(4, 3), (1, 1)], [(1, 1), (1, 1)]],
    ),
    "a constant that needs expanding only at first": (
        "(float[b,n,m] x) => (float[] y, float[] e)",
        "s = Shape(x)  e = Expand(table, s)  y = Add(x, e)",
        [[(b, 300, 400)] for b in (5, 1, 5, 2, 1)],
    ),
    "constant keys, of which there is later one": (
        "(float[b,n,d] x) => (float[] y)",
        """n = Shape<start=1,end=2>(x)  k = Slice(table, zero, n, two)  s = MatMul(x, k)  p = Softmax(s)
           y = MatMul(p, x)""",
        [[(1, n, 300)] for n in (5, 1, 7)],
    ),
    "a padded signal that is later empty": (
        "(float[b,c,n] x) => (float[] y)",
        "p = Pad(x, pads)  y = Conv(p, taps)",
        [[(1, 2, n)] for n in (5, 0, 1)],
    ),
    "a mask made from lengths": (
        ROWS,
        "s = Shape(x)  o = ConstantOfShape<value=float[1]{1}>(s)  low = Trilu<upper=0>(o)  y = Mul(x, low)",
        [[(n, m), (1, 1)] for n, m in [(5, 6), (6, 5), (5, 6), (600, 700), (30, 30), (7, 8)]],
    ),
}


@pytest.mark.parametrize("name", COINCIDENCES)
def test_what_held_only_for_the_first_shape(rewrites, name):
    signature, body, shapes = COINCIDENCES[name]
    arrays = {"w": noise(4, 4), "table": noise(1, 300, 400) / 17, "taps": noise(2, 2, 3)}
    numbers = {"zero": [0], "two": [2], "nine": [9], "three": 3, "half": 0.5, "pads": [0, 0, 4] * 2}
    model = parsed(signature, body, **arrays, **numbers)
    check(model, shapes)
    check(model, shapes[::-1])


# In each, a rewrite takes in `c`, which is the last length less 6, while the node that read it lives on.
SQUARES = "(float[b,h,m,n] x) => (float[] y, float[] kept)"
TAKEN_IN = {
    "a scale": """k = Transpose<perm=[0,1,3,2]>(x)  s = MatMul(x, k)  kept = Div(s, c)  p = Softmax(kept)
                  y = MatMul(p, x)""",
    "an epsilon": """p = Mul(x, x)  r = ReduceMean<axes=[-1]>(p)  a = Add(r, c)  kept = Sqrt(a)
                     y = Div(x, kept)""",
    "an exponent in a norm": """a = Abs(x)  kept = Pow(a, c)  r = ReduceMean<axes=[-1]>(kept)
                                e = Add(r, half)  s = Sqrt(e)  y = Div(a, s)""",
    "an exponent in a formula": "a = Abs(x)  p = Pow(a, c)  y = Mul(p, c)  kept = Neg(x)",
    "a bound": """six = Mul(c, three)  a = Add(x, three)  kept = Clip(a, zero, six)  m = Mul(x, kept)
                  y = Div(m, sixth)""",
    "a padding": """rest = Sub(nine, less)  pads = Concat<axis=0>(none, less, none, rest)  kept = Pad(x, pads)
                    y = Conv(kept, w)""",
}


@pytest.mark.parametrize("name", TAKEN_IN)
def test_a_value_from_shapes_that_a_rewrite_took_in_and_that_others_still_read(rewrites, name):
    start = "n = Shape<start=3>(x)  less = Sub(n, offset)  f = Cast<to=1>(less)  c = Squeeze(f)  "
    floats = {"half": 0.5, "three": 3.0, "zero": 0.0, "sixth": 6.0, "w": noise(4, 4, 3, 3)}
    model = parsed(SQUARES, start + TAKEN_IN[name], offset=[6], nine=[9], none=[0] * 3, **floats)
    check(model, [[(3, 4, 200, n)] for n in (8, 9, 11, 8)])


def test_a_value_from_shapes_that_no_rewrite_wants_may_change(rewrites):
    body = "n = Shape<end=1>(x)  f = Cast<to=1>(n)  a = Mul(x, f)  y = Div(a, f)"
    check(parsed(ROWS, body), [[(n, 3), (1, 1)] for n in (5, 7, 9)])
    assert len(rewrites) == 1


def test_a_shape_that_does_not_suit_names_its_node_and_spoils_nothing():
    session = session_of(ROWS, "y = Add(x, z)")
    feed = {"x": noise(5, 3), "z": noise(5, 3)}
    session.run(None, feed)
    with pytest.raises(ValueError, match=r"Add node 'y', with inputs of shape \(5, 3\), \(4, 3\)"):
        session.run(None, {"x": noise(5, 3), "z": noise(4, 3)})
    np.testing.assert_array_equal(session.run(None, feed)[0], 2 * feed["x"])


def test_large_inputs_are_read_where_they_lie_and_outputs_handed_over():
    signature = "(float[n,m] x) => (float[] y, float[] flat, float[] same, float[] z)"
    session = session_of(signature, "y = Neg(x)  flat = Flatten<axis=0>(y)  same = Identity(x)  z = Abs(y)")
    x = noise(500, 400)
    x.flags.writeable = False
    assert peak_memory(lambda: session.run(["y", "z"], {"x": x})) < 2.1 * x.nbytes
    for given in x, x[::-1], np.asfortranarray(x):
        first, second = session.run(None, {"x": given}), session.run(["y", "y"], {"x": 2 * x})
        for found, right in zip(first, (-given, -given.reshape(1, -1), given, abs(given)), strict=True):
            np.testing.assert_array_equal(found, right)
        arrays = [given, *first, *second]
        assert [sum(np.shares_memory(a, b) for b in arrays) for a in arrays] == [1] * len(arrays)
        assert all(one.flags.writeable and one.flags.c_contiguous for one in arrays[1:])


def test_a_session_keeps_no_array_of_a_run_and_is_freed_without_the_collector():
    session, x = session_of("(float[n,m] x) => (float[] y)", "y = Neg(x)"), noise(500, 400)
    gc.disable()
    try:
        (y,) = session.run(None, {"x": x})
        arrays, plan = [weakref.ref(x), weakref.ref(y.base)], weakref.ref(session._executor.latest)
        del x, y
        assert [one() for one in arrays] == [None, None]
        del session
        assert plan() is None
    finally:
        gc.enable()


def test_a_profile_counts_planning_and_copying():
    profile = session_of(ROWS, "y = Add(x, z)").profile({"x": noise(5, 3), "z": noise(5, 3)})
    assert profile.planning_seconds > 0
    assert profile.total_seconds > profile.nodes[0].seconds
    assert "planning" in str(profile)
