"""Calling a session: its interface, its plans, threads and reports."""

import gc
import multiprocessing
import os
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pytest

import fastops
from fastops._kernels.nn import drivers
from fastops.layout import LayoutOptimizer
from fastops.onnx import InferenceSession, NodeArg, SessionOptions
from fastops.onnx._executor import MOST_PLANS
from fastops.onnx._passes import layouts
from tests.onnx.models import noise, parsed, session_of

pytestmark = [pytest.mark.peer, pytest.mark.usefixtures("calibrated")]
NETWORK = "a = Conv<pads=[1,1,1,1]>(x, w)  b = Relu(a)  c = Conv<pads=[1,1,1,1]>(b, w)  y = Add(c, x)"
PAIR = "(float[n,2] a, int64[?] i) => (float[n,2] y, float[?,2] z)", "y = Neg(a)  z = Gather(a, i)"


def network():
    return parsed("(float[n,32,h,w] x) => (float[n,32,h,w] y)", NETWORK, w=noise(32, 32, 3, 3) / 16)


def test_inputs_and_outputs_are_described_as_by_onnxruntime():
    import onnxruntime

    model = parsed(*PAIR).SerializeToString()
    ours, theirs = InferenceSession(model), onnxruntime.InferenceSession(model)
    assert ours.get_inputs() == [NodeArg(one.name, one.type, one.shape) for one in theirs.get_inputs()]
    assert ours.get_outputs() == [NodeArg(one.name, one.type, one.shape) for one in theirs.get_outputs()]


def test_outputs_come_in_the_order_asked_for_and_lists_are_converted():
    z, y = session_of(*PAIR).run(["z", "y"], {"i": [1], "a": [[1, 2], [3, 4]]})
    np.testing.assert_array_equal(z, np.float32([[3, 4]]), strict=True)
    assert y.tolist() == [[-1, -2], [-3, -4]]


def test_inputs_may_lie_in_memory_in_any_way():
    session, a = session_of(*PAIR), noise(2, 5)
    for given in (a.T, a.T.astype(">f4"), np.broadcast_to(a[:, 0], (4, 2))):
        np.testing.assert_array_equal(session.run(["y"], {"a": given, "i": []})[0], -given)


A, INDEX = noise(3, 2), np.array([0])


@pytest.mark.parametrize(
    ("names", "feed", "error", "message"),
    [
        (None, {"a": A}, ValueError, "lacks 'i'"),
        (None, {"a": A, "i": INDEX, "j": 1}, ValueError, "has 'j', but the model's inputs are 'a', 'i'"),
        (None, {"a": A.astype(float), "i": INDEX}, TypeError, r"\['a'\] has dtype float64, but .* float32"),
        (None, {"a": A, "i": [0.5]}, TypeError, r"\['i'\] has dtype float64"),
        (None, {"a": A.T, "i": INDEX}, ValueError, r"\['a'\] has shape \(2, 3\), but .* \('n', 2\)"),
        (None, {"a": A[0], "i": INDEX}, ValueError, r"\['a'\] has shape \(2,\)"),
        (None, {"a": [[1], [2, 3]], "i": INDEX}, ValueError, r"\['a'\] must be an array"),
        (None, {"a": A, "i": [3]}, ValueError, "Gather node 'z'.* index 3 is out of range"),
        (None, [A, INDEX], TypeError, "input_feed must map"),
        (["w"], {"a": A, "i": INDEX}, ValueError, "output_names has 'w'"),
        ("y", {"a": A, "i": INDEX}, TypeError, "output_names must be a list"),
    ],
)
def test_a_wrong_argument_is_named_and_spoils_nothing(names, feed, error, message):
    session = session_of(*PAIR)
    with pytest.raises(error, match=message):
        session.run(names, feed)
    np.testing.assert_array_equal(session.run(["z"], {"a": A, "i": INDEX})[0], A[:1])


def test_outputs_are_the_callers_own():
    session = session_of("(float[2] x) => (float[2] x, float[2] y, float[2] k)", "y = Neg(x)", k=[7.0, 8.0])
    x = np.float32([1, 2])
    first = session.run(None, {"x": x})
    for one in session.run(None, {"x": 10 * x}):
        one[...] = 0
    for outputs in (first, session.run(None, {"x": x})):
        assert [one.tolist() for one in outputs] == [[1, 2], [-1, -2], [7, 8]]
    assert not np.shares_memory(first[0], x)


def test_an_input_whose_values_decide_a_shape():
    session = session_of("(float[6] x, int64[2] to) => (float[?,?] y)", "y = Reshape(x, to)")
    for shape in ((2, 3), (3, 2), (2, 3)):
        assert session.run(None, {"x": noise(6), "to": np.array(shape)})[0].shape == shape


def test_threads_share_a_session():
    model = network().SerializeToString()
    inputs = [noise(1 + i % 2, 32, 9 + i % 5, 17, seed=i) for i in range(10)]
    alone, shared = InferenceSession(model), InferenceSession(model)
    wanted = [alone.run(None, {"x": x})[0] for x in inputs]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda x: shared.run(None, {"x": x})[0], inputs * 20))
    for one, right in zip(found, wanted * 20, strict=True):
        np.testing.assert_array_equal(one, right)


@pytest.mark.parametrize("last", [0, 1])
def test_kept_layers_give_a_new_sessions_bits_on_any_tier_and_threads(set_layouts, last):
    set_layouts(last)
    model = parsed(
        "(float[2,32,24,24] x) => (float[2,40] y)",
        """a = Conv<pads=[1,1,1,1]>(x, w)  b = Conv<group=32>(a, d)  c = MaxPool<kernel_shape=[2,2]>(b)
        e = ConvTranspose<strides=[2,2]>(c, t)  f = Conv<strides=[2,2]>(e, w)  g = Flatten(f)
        y = MatMul(g, m)""",
        w=noise(32, 32, 3, 3) / 16,
        d=noise(32, 1, 3, 3),
        t=noise(32, 32, 2, 2),
        m=noise(32 * 20 * 20, 40),
    ).SerializeToString()
    kept = InferenceSession(model)
    for seed, (tier, threads) in enumerate(2 * list(product(fastops.available_tiers(), (1, 5)))):
        feed = {"x": noise(2, 32, 24, 24, seed=seed)}
        with fastops.use_tier(tier):
            with fastops.use_threads(threads):
                found = kept.run(None, feed)
            with fastops.use_threads(1):
                np.testing.assert_array_equal(found, InferenceSession(model).run(None, feed))


def test_plans_are_kept_within_a_bound():
    session, plans = session_of("(float[n] x) => (float[n] y)", "y = Neg(x)"), weakref.WeakSet()
    for count, lengths in ((2, [1, 2, 1, 2]), (MOST_PLANS, range(3 * MOST_PLANS, 0, -1))):
        for length in lengths:
            session.run(None, {"x": noise(length)})
            plans.add(session._executor.latest)
        gc.collect()
        assert count <= len(plans) <= count + 1  # the plan for a length of 1 is a symbolic plan's latest


def test_options_set_the_threads_of_a_run(monkeypatch):
    import onnxruntime

    seen, theirs = [], onnxruntime.SessionOptions()
    theirs.intra_op_num_threads = 3
    monkeypatch.setattr(
        "fastops.onnx._workspace.Program.run", lambda *_: seen.append(fastops.get_num_threads())
    )
    model = parsed("(float[1] x) => (float[1] y)", "y = Neg(x)").SerializeToString()
    for options in (SessionOptions(1), theirs, SessionOptions()):
        InferenceSession(model, options, providers=["CPUExecutionProvider"]).run(None, {"x": [1]})
    assert seen == [1, 3, fastops.get_num_threads()]
    with pytest.raises(ValueError, match="intra_op_num_threads"):
        InferenceSession(model, SessionOptions(-1))


def test_explain_shows_fusions_layouts_algorithms_and_conversions(set_layouts, capsys):
    set_layouts(1)
    text = InferenceSession(network().SerializeToString()).explain()
    assert capsys.readouterr().out == text + "\n"
    assert "'x' of shape (1, 32, 224, 224)" in text
    assert [" ".join(line.split()[1:-1]) for line in text.splitlines() if "1x32x224x224" in line] == [
        "Convert 'x' 1x32x224x224 NHWC from NCHW",
        "Conv+Relu 0 1x32x224x224 NHWC Winograd 4x4",
        "Conv+Add 1 0 1x32x224x224 NHWC Winograd 4x4",
        "Convert 2 1x32x224x224 NCHW from NHWC",
    ]
    assert "Layout conversions: 2." in text


def test_profile_times_every_node(set_layouts, capsys):
    set_layouts(0)
    profile = InferenceSession(network().SerializeToString()).profile({"x": noise(1, 32, 8, 8)})
    assert [(node.fused, node.shape) for node in profile.nodes] == [
        ("Conv+Relu", (1, 32, 8, 8)),
        ("Conv+Add", (1, 32, 8, 8)),
    ]
    assert 0 < min(node.seconds for node in profile.nodes) < profile.total_seconds
    assert "100.0%" in capsys.readouterr().out


@pytest.mark.native
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(
    ("owner", "name"),
    [(LayoutOptimizer, "plan_graph"), (drivers, "pack_conv_weights"), (drivers, "pack_matrix")],
)
def test_a_child_that_is_forked_during_a_first_run_can_run(owner, name, monkeypatch):
    body, feed = "a = Conv(x, w)  y = MatMul(a, m)", {"x": noise(1, 32, 9, 9)}
    session = session_of("(float[n,32,9,9] x) => (float[] y)", body, w=noise(32, 32, 3, 3), m=noise(7, 7))
    real, inside, forked = getattr(owner, name), threading.Event(), threading.Event()
    if name == "pack_conv_weights":  # which only a channels-last layer packs, and the calibration would too
        monkeypatch.setattr(layouts, "channels_last_steps", lambda steps, *_: set(steps))

    def waiting(*arguments, **options):
        if not inside.is_set():
            inside.set()
            forked.wait()
        return real(*arguments, **options)

    def run():
        return session.run(None, feed)

    InferenceSession(network().SerializeToString()).run(None, feed)  # calibrates
    monkeypatch.setattr(owner, name, waiting)
    child = multiprocessing.get_context("fork").Process(target=run)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(run)
        assert inside.wait(60)
        child.start()
        forked.set()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_a_feed_with_masked_elements_is_refused():
    session = session_of("(float[2] x) => (float[2] y)", "y = Neg(x)")
    x = np.float32([1, -9999])
    assert session.run(None, {"x": np.ma.masked_equal(x, 0)})[0].tolist() == [-1, 9999]
    with pytest.raises(ValueError, match=r"input_feed\['x'\] has masked elements"):
        session.run(None, {"x": np.ma.masked_equal(x, -9999)})


@pytest.mark.parametrize("last", [0, 1])
def test_a_fill_value_stays_in_the_windows_of_a_model(set_layouts, last):
    set_layouts(last)
    session, x = InferenceSession(network().SerializeToString()), noise(1, 32, 64, 64)
    (clean,) = session.run(None, {"x": x})
    assert "Winograd" in session.explain()
    x[0, 0, 30, 30] = -1e20
    (found,) = session.run(None, {"x": x})
    found[:, :, 28:33, 28:33] = clean[:, :, 28:33, 28:33]
    np.testing.assert_allclose(found, clean, atol=1e-4)


def test_explain_names_the_input_whose_values_decide_shapes():
    model = parsed("(float[6] x, int64[2] shape) => (float[] y)", "y = Reshape(x, shape)")
    with pytest.raises(ValueError, match="the values of 'shape' decide shapes"):
        InferenceSession(model.SerializeToString()).explain()
