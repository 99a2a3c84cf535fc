"""Subgraphs, sequences and shapes that depend on data."""

import _thread
import pickle
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from fastops.onnx import ModelError, _flow
from fastops.onnx._executor import Executor
from fastops.onnx._routes import Segment
from tests.onnx.models import assert_as_onnx_runtime, noise, parsed, session_of

pytestmark = pytest.mark.peer
NUMBERS = {"zero": 0, "one": 1, "front": [0], "second": [1]}


@pytest.fixture(autouse=True)
def channels_last(set_layouts):
    set_layouts(1)


def branches(then, otherwise):
    """The attributes of an If. The branches define `t` and `e`."""
    return f"<then_branch = a () => (t) {{ {then} }}, else_branch = b () => (e) {{ {otherwise} }}>"


def steps(session, feed):
    route = session._executor.route_for(feed)
    return ["segment" if isinstance(step, Segment) else step.node.op for step in route.steps]


def test_a_branch_on_a_shape_leaves_one_segment():
    choice = branches("t = Squeeze(r, second)", "e = Identity(r)")
    body = f"r = Relu(x)  s = Shape(r)  n = Gather(s, one)  c = Equal(n, one)  z = If{choice}(c)  y = Neg(z)"
    feeds = [{"x": noise(*shape)} for shape in [(3, 1), (3, 2), (5, 1), (3, 1), (1, 4)]]
    session = assert_as_onnx_runtime(parsed("(float[n,m] x) => (float[] y)", body, **NUMBERS), *feeds)
    assert all(steps(session, feed) == ["segment"] for feed in feeds)


def test_a_branch_on_a_constant_is_inlined_and_the_other_may_be_invalid():
    choice = branches("t = Squeeze(k, front)", "e = Add(x, k)")
    session = session_of("(float[2] x) => (float[] y)", f"y = If{choice}(c)", c=False, k=[1.0, 2], **NUMBERS)
    assert isinstance(session._executor._root, _flow.Route)
    assert session.run(None, {"x": [1, 1]})[0].tolist() == [2, 3]


def test_a_branch_on_data_with_a_branch_in_it():
    inner = branches("t = Concat<axis=0>(r, x)", "e = Mul(r, k)")
    outer = f"""<then_branch = a () => (u) {{ r = Abs(x)  u = If{inner}(flag) }},
                 else_branch = b () => (v) {{ r = Neg(x)  v = Add(r, k) }}>"""
    body = f"s = ReduceSum<keepdims=0>(x)  c = Greater(s, k)  y = If{outer}(c)"
    feeds = [{"x": np.float32([x, -1]), "flag": np.array(flag)} for x in (9, 0) for flag in (True, False)]
    session = assert_as_onnx_runtime(parsed("(float[2] x, bool flag) => (float[] y)", body, k=2.0), *feeds)
    assert steps(session, feeds[0]) == ["segment", "If"]


def test_branches_hold_one_packed_copy_of_a_weight():
    choice = branches("t = MatMul(x, w)", "n = Neg(x)  e = MatMul(n, w)")
    model = parsed("(float[2,40] x, bool[1] c) => (float[] y)", f"y = If{choice}(c)", w=noise(40, 40))
    feeds = [{"x": noise(2, 40), "c": np.array([flag])} for flag in (True, False)]
    flow = assert_as_onnx_runtime(model, *feeds)._executor
    plans = [flow.route_for(feed).steps[0].executor.latest for feed in feeds]
    assert plans[0].graph.nodes[-1].attributes["packed"] is plans[1].graph.nodes[-1].attributes["packed"]


def test_many_switches_make_a_bounded_number_of_routes(monkeypatch):
    monkeypatch.setattr(_flow, "MOST_ROUTES", 3)
    body = "".join(
        f"c{i} = Gather(flags, i{i}) y{i + 1} = If{branches(f't = Add(y{i}, y{i})', f'e = Sin(y{i})')}(c{i}) "
        for i in range(4)
    )
    model = parsed("(float[2] y0, bool[4] flags) => (float[] y4)", body, **{f"i{i}": i for i in range(4)})
    feeds = [{"y0": noise(2), "flags": np.array(flags, bool)} for flags in np.ndindex(2, 2, 2, 2)]
    session = assert_as_onnx_runtime(model, *feeds)
    assert len({id(session._executor.route_for(feed)) for feed in feeds}) <= 3 + 4


LOOP = """y, rows = Loop<body = b (int64 i, bool c, float[] v) => (bool more, float[] w, float[2] row) {{
    row = Gather(x, i)  m = MatMul(row, k)  w = Concat<axis=0>(v, m)
    s = ReduceSum<keepdims=0>(w)  more = Less(s, top) }}>({}, start)"""
LOOP_SIGNATURE = "(float[5,2] x, int64 n, bool go, float top) => (float[] y, float[] rows)"


def loop_feed(n=4, go=True, top=1e9):
    return {"x": abs(noise(5, 2)), "n": np.array(n), "go": np.array(go), "top": np.array(top, "f")}


@pytest.mark.parametrize("limits", ["n, go", 'n, ""', '"", go'])
def test_a_loop_whose_state_grows(limits):
    model = parsed(LOOP_SIGNATURE, LOOP.format(limits), k=abs(noise(2, 3)), start=[0.0])
    feeds = [loop_feed(top=3), loop_feed(0, top=0), loop_feed(-1, False, 0), loop_feed(2, top=4)]
    assert_as_onnx_runtime(model, *feeds)


def test_an_error_in_a_body_names_both_nodes():
    session = session_of(LOOP_SIGNATURE, LOOP.format("n, go"), k=noise(2, 3), start=[0.0])
    with pytest.raises(ValueError, match="Loop node 'y': Gather node 'row'"):
        session.run(None, loop_feed(6))


def test_an_endless_loop_can_be_interrupted():
    body = 'y = Loop<body = b (int64 i, bool c, float[] v) => (bool c, float[] w) { w = Neg(v) }>("", "", x)'
    session = session_of("(float[2] x) => (float[] y)", body)
    timer = threading.Timer(0.1, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):  # noqa: PT012
        timer.start()
        session.run(None, {"x": [1, 2]})


def test_scan_along_any_axis_in_both_directions():
    body = """s, y, z = Scan<num_scan_inputs=2, scan_input_axes=[1,-1], scan_input_directions=[0,1],
        scan_output_axes=[-1,0], scan_output_directions=[1,0],
        body = b (float[3] h, float[3] p, float[3] q) => (float[3] g, float[3] u, float[3] v) {
            a = Mul(h, p)  g = Add(a, q)  u = Mul(g, k)  v = Identity(p) }>(k, x, x)"""
    model = parsed("(float[3,n] x) => (float[] s, float[] y, float[] z)", body, k=noise(3))
    assert_as_onnx_runtime(model, {"x": noise(3, 4)}, {"x": noise(3, 1)})


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"y = If{branches('t = Neg(x)', 'e = Shape(x)')}(c)", "outputs do not fit"),
        (f"y, z = If{branches('t = Neg(x)', 'e = Neg(x)')}(c)", "outputs do not fit"),
        (f"y = If{branches('t = Neg(nothing)', 'e = Neg(x)')}(c)", "'nothing' is used, but nothing defines"),
        (f"y = If{branches('t = Neg(y)', 'e = Neg(x)')}(c)", "cycle"),
        (f"y = If{branches('t = my.Blur(x)', 'e = Neg(x)')}(c)", "lacks: my.Blur"),
        (f"y = If{branches('t = Neg(x)', 'e = Neg(x)')}(two)", "the condition has shape"),
        ("y = Loop<body = b (i, d) => (d, v) { v = Neg(x) }>(one, c, x)", "has 2 inputs, not 3"),
        ("y = Loop<body = b (i, d, v) => (d, i) { }>(one, c, x)", "outputs do not fit"),
        ("y = Scan<num_scan_inputs=2, body = b (v) => (v) { }>(x)", "num_scan_inputs is 2"),
        ("s = SequenceConstruct(x)  y = SequenceInsert(s, one)", r"puts a tensor\(int64\) into"),
        ("s = SequenceConstruct(x)  y = Neg(s)", r"gets 's' as a seq\(tensor\(float\)\)"),
    ],
)
def test_a_broken_subgraph_or_sequence_is_refused_at_load(body, message):
    with pytest.raises(ModelError, match=message):
        session_of("(float[2] x) => (float[] y)", body, c=True, two=[True, True], one=1)


def test_a_length_that_is_computed_from_data_cuts_the_graph_once():
    body = """d = MatMul(x, w)  a = Abs(d)  s = ReduceSum<keepdims=0>(a)  n = Cast<to=7>(s)
              r = Range(zero, n, one)  f = Cast<to=1>(r)  u = Unsqueeze(n, front)
              to = Concat<axis=0>(u, second)  g = Reshape(f, to)  y = Mul(g, d)"""
    model = parsed("(float[1,40] x) => (float[] y)", body, w=noise(40, 40) / 20, **NUMBERS)
    feeds = [{"x": noise(1, 40, seed=seed)} for seed in range(4)]
    session = assert_as_onnx_runtime(model, *feeds)
    first, second = session._executor.route_for(feeds[0]).steps
    assert not first.executor.shape_inputs
    assert second.executor.shape_inputs == {"n", "to"}


def test_shapes_from_shapes_and_tiny_inputs_need_no_cut():
    body = "s = Shape(x)  t = Mul(s, by)  a = Expand(x, t)  y = Tile(a, counts)"
    session = session_of("(float[1,n] x, int64[2] by, int64[k] counts) => (float[] y)", body)
    assert isinstance(session._executor, Executor)


def test_independent_searches_share_their_segments_and_values_are_let_go():
    body = """a = Relu(x)  i = NonZero(a)  f = Neg(i)  b = Neg(x)  c = Relu(b)  j = NonZero(c)
              y = Concat<axis=1>(f, j)"""
    feeds = [{"x": noise(3, 4)}, {"x": np.zeros((2, 2), "f")}, {"x": np.float32([[np.nan, -0.0, 1]])}]
    session = assert_as_onnx_runtime(parsed("(float[n,m] x) => (int64[] y)", body), *feeds)
    assert steps(session, feeds[0]) == ["segment", "NonZero", "NonZero", "segment"]
    seen = []
    route = session._executor.route_for(feeds[0])
    route.run(
        feeds[0], lambda _, values: seen.append({name: weakref.ref(one) for name, one in values.items()})
    )
    assert [sorted(one) for one in seen] == [["x"], ["a", "c"], ["c", "i"], ["i", "j"]]
    assert seen[1]["a"]() is None


@pytest.mark.parametrize("centred", [0, 1])
@pytest.mark.parametrize("rest", ["", ", most", ", most, overlap", ", most, overlap, floor"])
def test_non_max_suppression(centred, rest):
    signature = "(float[b,n,4] boxes, float[b,c,n] scores) => (int64[] y)"
    body = f"y = NonMaxSuppression<center_point_box={centred}>(boxes, scores{rest})"
    dice = np.random.default_rng(0)
    feeds = [  # whole numbers give equal scores, empty boxes, and overlaps that are exactly the threshold
        {
            "boxes": dice.integers(0, 9, (2, n, 4)).astype("f"),
            "scores": dice.integers(0, 9, (2, 3, n)).astype("f"),
        }
        for n in (0, 1, 200)
    ]
    assert_as_onnx_runtime(parsed(signature, body, most=[30], overlap=[0.25], floor=[4.0]), *feeds)


@pytest.mark.parametrize("options", ["", "<sorted=0>", "<axis=0>", "<axis=-1, sorted=0>"])
def test_unique(options):
    signature = "(float[n,m] x) => (float[] y, int64[] i, int64[] j, int64[] k)"
    x = np.random.default_rng(0).integers(0, 2, (9, 2)).astype("f")
    assert_as_onnx_runtime(parsed("(float[n,m] x) => (float[] y)", f"y = Unique{options}(x)"), {"x": x})
    assert_as_onnx_runtime(parsed(signature, f"y, i, j, k = Unique{options}(x)"), {"x": x}, {"x": x.T.copy()})


@pytest.mark.parametrize("options", ["", "<axis=0>", "<axis=-1>"])
def test_compress(options):
    model = parsed("(float[3,4] x, bool[n] keep) => (float[] y)", f"y = Compress{options}(x, keep)")
    assert_as_onnx_runtime(model, *({"x": noise(3, 4), "keep": noise(n) > 0} for n in (0, 2, 5, 20)))


def test_sequences_in_and_out():
    signature = "(seq(float[]) s, float[5,2] x, int64 at) => (seq(float[]) t, float[] y, seq(float[]) rows)"
    body = """u = SequenceInsert(s, x, at)  t = SequenceErase(u, zero)  y = ConcatFromSequence<axis=0>(u)
              rows = SplitToSequence(y, two)"""
    feeds = [{"s": [noise(1, 2), noise(3, 2)], "x": noise(5, 2), "at": np.array(at)} for at in (-2, -1, 1, 2)]
    session = assert_as_onnx_runtime(parsed(signature, body, zero=0, two=2), *feeds)
    t, y, rows = session.run(None, feeds[-1])
    assert not any(np.shares_memory(a, b) for a in (*t, *rows) for b in (y, feeds[-1]["x"], *feeds[-1]["s"]))
    with pytest.raises(ValueError, match="position is 3, but the sequence has 2 tensors"):
        session.run(None, feeds[0] | {"at": 3})
    with pytest.raises(TypeError, match=r"input_feed\['s'\] must be a list of arrays"):
        session.run(None, feeds[0] | {"s": noise(2, 2)})
    with pytest.raises(TypeError, match=r"input_feed\['s'\] has dtype float64"):
        session.run(None, feeds[0] | {"s": [np.ones((1, 2))]})


def test_a_list_that_a_loop_builds():
    body = """s = SplitToSequence<axis=1, keepdims=0>(x)  n = SequenceLength(s)  empty = SequenceEmpty()
        t = Loop<body = b (int64 i, bool c, seq(float[]) u) => (bool d, seq(float[]) v) {
            d = Identity(c)  j = Neg(i)  a = SequenceAt(s, j)  r = Relu(a)  v = SequenceInsert(u, r)
        }>(n, "", empty)  y = ConcatFromSequence<axis=-1, new_axis=1>(t)"""
    model = parsed("(float[2,n] x) => (float[] y)", body)
    session = assert_as_onnx_runtime(model, {"x": noise(2, 4)}, {"x": noise(2, 1)})
    with pytest.raises(ValueError, match="the sequence is empty"):
        session.run(None, {"x": noise(2, 0)})


def test_an_optional_input_may_be_none_or_left_out():
    choice = branches("v = OptionalGetElement(o)  t = Add(x, v)", "e = Identity(x)")
    signature = "(float[2] x, optional(float[2]) o) => (float[] y)"
    session = session_of(signature, f"c = OptionalHasElement(o)  y = If{choice}(c)", 18)
    for extra, wanted in [({}, [1, 2]), ({"o": None}, [1, 2]), ({"o": [5, 5]}, [6, 7])]:
        assert session.run(None, {"x": [1, 2]} | extra)[0].tolist() == wanted


def test_outputs_are_new_arrays_whatever_a_branch_returns():
    choice = branches("t = Identity(x)", "e = Identity(k)")
    body = f"s = ReduceSum(x)  c = Cast<to=9>(s)  y = If{choice}(c)"
    session = session_of("(float[2] x) => (float[] y)", body, k=[1.0, 2.0])
    for x, wanted in [([3, 4], [3, 4]), ([0, 0], [1, 2])] * 2:
        first, second = session.run(["y", "y"], feed := {"x": np.float32(x)})
        first[:] = -1
        assert (second.tolist(), feed["x"].tolist()) == (wanted, x)


def test_threads_pickling_and_reports():
    session = session_of(LOOP_SIGNATURE, LOOP.format("n, go"), k=noise(2, 3), start=[0.0])
    copy = pickle.loads(pickle.dumps(session))
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda n: session.run(["y"], loop_feed(n % 6))[0], range(24)))
    for n, y in enumerate(found):
        np.testing.assert_array_equal(y, copy.run(["y"], loop_feed(n % 6))[0])
    session = session_of("(float[4] x) => (int64[] y)", "a = Relu(x)  i = NonZero(a)  y = Neg(i)")
    assert [one.operator for one in session.profile({"x": noise(4)}, 1).nodes] == ["Relu", "NonZero", "Neg"]
    assert "Between plans: NonZero" in session.explain({"x": noise(4)})
    with pytest.raises(ValueError, match="input_feed is needed"):
        session.explain()


def test_segments_share_one_workspace():
    session = session_of("(float[4] x) => (int64[] y)", "a = Relu(x)  i = NonZero(a)  y = Neg(i)")
    session.run(None, feed := {"x": noise(4)})
    first, _, second = session._executor.route_for(feed).steps
    assert len(first.executor._idle) == 1
    assert first.executor._idle is second.executor._idle
