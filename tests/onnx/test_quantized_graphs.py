"""Quantized graphs: they give what their nodes do one by one, and their values and weights stay integers."""

import gc
import pickle
import tracemalloc
from collections import Counter

import numpy as np
import pytest

from fastops.onnx import InferenceSession, ModelError
from tests.onnx.models import noise, parsed
from tests.onnx.test_quantized_operators import F, S, U, levels, scales, weights

pytestmark = pytest.mark.peer
CONVERSIONS = ("QuantizeLinear", "DequantizeLinear")


@pytest.fixture(autouse=True)
def layouts(set_layouts):
    set_layouts(0.5)


def unoptimized(model, feed):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options).run(None, feed)


def checked_steps(model, *feeds, tolerance=2e-3):
    """Compare by norm, as a tie may move a value by a level. Count the steps by operator."""
    session = InferenceSession(model := model.SerializeToString())
    for feed in feeds:
        for found, right in zip(session.run(None, feed), unoptimized(model, feed), strict=True):
            assert (found.shape, found.dtype) == (right.shape, right.dtype)
            assert np.linalg.norm(found.astype(float) - right) <= tolerance * np.linalg.norm(right)
    return Counter(node.operator for node in session.profile(feeds[0], runs=1).nodes)


def qdq(body, shape="N,8,H,W", **constants):
    """A model from x to y, in which `a ~ Op(...)` rounds its result with a scale of its own."""
    lines = []
    for number, line in enumerate(["q ~ Identity(x)", *body.split(";")]):
        name, rounds, formula = (part.strip() for part in line.partition("~"))
        constants |= {f"s{number}": F(0.031 + 0.0017 * number), f"z{number}": S(7 * number - 20)}
        ends = f"s{number}, z{number})"
        steps = f"{name}_0 = {formula} {name}_1 = QuantizeLinear({name}_0, {ends} "
        lines.append(f"{steps} {name} = DequantizeLinear({name}_1, {ends}" if rounds else line)
    filters = {"w8": weights(8, 8, 3, 3), "ws": scales(8) / 4, "b": noise(8), "m8": weights(8, 8)}
    start = "w = DequantizeLinear<axis=0>(w8, ws) m = DequantizeLinear(m8, ws) up = DequantizeLinear(w8, ws) "
    return parsed(f"(float[{shape}] x) => (float[] y)", start + " ".join(lines), 21, **filters, **constants)


CONV, NORM = "Conv<pads=[1,1,1,1]>(q, w, b)", "BatchNormalization(c, ws, b, b, ws)"
UP = "ConvTranspose<strides=[2,2], pads=[1,1,1,1], output_padding=[1,1]>(q, up, b)"


@pytest.mark.parametrize(
    ("body", "steps"),
    [
        (f"c = {CONV}; y ~ Relu(c)", "QuantizedConv"),
        (f"c = {CONV}; n = {NORM}; y ~ HardSwish(n)", "QuantizedConv"),
        (f"c ~ {CONV}; s = Add(q, c); y ~ Clip(s, low, high)", "QuantizedConv"),
        (f"c = {CONV}; s = Add(c, q); y ~ Relu(s)", "QuantizedConv"),
        (f"c = {CONV}; s = Add(c, x); y ~ Relu(s)", "QuantizedConv"),
        (f"c = {CONV}; r ~ Relu(c); y ~ Add(r, q)", "QuantizedConv QuantizedAdd"),
        (f"c ~ {CONV}; d ~ {CONV}; y ~ Add(c, d)", "QuantizedConv QuantizedConv"),
        (f"c ~ {CONV}; s = Sigmoid(c); y ~ Mul(c, s)", "QuantizedConv LookUp"),
        (f"c ~ {CONV}; s ~ Sigmoid(c); y ~ Mul(c, s)", "QuantizedConv LookUp"),
        (f"c ~ {CONV}; s ~ Sigmoid(c); y ~ Mul(q, s)", "QuantizedConv LookUp QuantizedMul"),
        (f"c ~ {CONV}; p ~ GlobalAveragePool(c); y ~ Mul(p, c)", "QuantizedConv QuantizedPool QuantizedMul"),
        (f"c ~ {CONV}; y = MaxPool<kernel_shape=[3,2]>(c)", "QuantizedConv MaxPool"),
        (f"c ~ {CONV}; y ~ Concat<axis=1>(c, q)", "QuantizedConv LookUp LookUp Concat"),
        (f"c ~ {CONV}; y ~ ReduceMean(c, sides)", "QuantizedConv QuantizedPool"),
        (f"c ~ {CONV}; y = Resize(c, , twice)", "QuantizedConv Resize"),
        ("p = Pad(q, pads); y ~ Conv<strides=[2,2]>(p, w)", "Pad QuantizedConv"),
        ("t = Transpose<perm=[0,2,3,1]>(q); p = MatMul(t, m); y ~ Add(p, b)", "QuantizedLinear"),
        ("y ~ ConvTranspose(q, w, b)", "ConvTranspose"),  # with a scale for each input
        (f"c ~ {UP}; y ~ Add(c, c)", "QuantizedConvTranspose LookUp"),
        (f"c = {UP}; n = {NORM}; y ~ Relu(n)", "QuantizedConvTranspose"),
    ],
)
def test_values_stay_in_bytes(body, steps):
    model = qdq(body, sides=[2, 3], twice=[1.0, 1, 2, 2], low=-0.5, high=2.0, pads=[0, 0, 1, 0, 0, 0, 2, 1])
    counts = checked_steps(
        model, {"x": noise(2, 8, 9, 7)}, {"x": noise(3, 8, 5, 11)}, {"x": noise(1, 8, 4, 4)}
    )
    widened = steps == "ConvTranspose"
    assert [counts.pop(op) for op in CONVERSIONS] == [1 + widened] * 2
    assert counts.pop("Convert", 0) + counts.pop("Transpose", 0) <= 3
    assert counts == Counter(steps.split())


@pytest.mark.parametrize(
    ("options", "weight", "scale"),
    [
        ("strides=[2,2]", (8, 5, 2, 2), (5,)),
        (
            "strides=[3,4], dilations=[2,2], output_padding=[2,1]",
            (8, 5, 2, 3),
            (),
        ),
        ("strides=[2,1], group=2, pads=[2,0,1,1]", (8, 3, 4, 3), (3,)),
        ("strides=[2,2], group=8", (8, 1, 3, 3), ()),
        ("strides=[4], pads=[2,2]", (8, 5, 8), (5,)),
    ],
)
@pytest.mark.parametrize("rounds", "~=")
def test_transposed_convolutions_of_bytes(tier, options, weight, scale, rounds):
    body = f"v = DequantizeLinear(v8, vs, vz); y {rounds} ConvTranspose<{options}>(q, v, vb)"
    filters = weight[1] * int(options.partition("group=")[2][:1] or 1)
    constants = {"v8": levels(*weight), "vs": scales(*scale) / 4, "vz": levels(*scale), "vb": noise(filters)}
    model = qdq(body, "N,8,H,W"[: 2 * len(weight) - 1], **constants)
    feeds = [{"x": noise(*shape[: len(weight)])} for shape in [(2, 8, 5, 7), (1, 8, 2, 3)]]
    assert checked_steps(model, *feeds)["QuantizedConvTranspose"] == 1


@pytest.mark.parametrize(("options", "channels"), [("", 8), (", group=2", 4), (", group=8", 1)])
def test_convolutions_of_volumes_with_a_residual(tier, options, channels):
    body = f"""
        v = DequantizeLinear<axis=0>(v8, ws);
        c ~ Conv<pads=[2,1,0,2,1,0], dilations=[2,1,1]{options}>(q, v, b);
        s ~ Add(c, q); y = Conv<strides=[2,1,2]{options}>(s, v)
    """
    model = qdq(body, "N,8,D,H,W", v8=weights(8, channels, 3, 3, 1))
    counts = checked_steps(model, {"x": noise(2, 8, 5, 4, 3)}, {"x": noise(1, 8, 7, 65, 64)})
    assert (counts["QuantizedConv"], counts["QuantizedAdd"]) == ((2, 0) if channels > 1 else (0, 1))


def test_signals_and_constant_inputs():
    one_row = {"v8": weights(8, 8, 3), "k": levels(1, 8, 7, dtype=S)}
    body = "v = DequantizeLinear<axis=0>(v8, ws); c ~ Conv<pads=[1,1]>(q, v, b); s ~ Add(c, q);"
    body += "f = DequantizeLinear(k, s0); g ~ Conv<pads=[1,1]>(f, v); y ~ Mul(s, g)"
    assert checked_steps(qdq(body, "N,8,7", **one_row), {"x": noise(2, 8, 7)})["QuantizedConv"] == 1


def test_a_function_of_one_value_with_axes():
    checked_steps(qdq("e = Erf(q); y = Add(e, q)", "1,1,1,1"), {"x": noise(1, 1, 1, 1)})
    assert checked_steps(qdq("y ~ PRelu(q, k)", k=F([[[0.3]]])), {"x": noise(1, 8, 2, 3)})["LookUp"] == 1


def test_signed_bytes_that_are_an_output_stay_signed():
    model = qdq(f"c ~ {CONV}; y ~ Add(c, q)")
    model.graph.output.add(name="c_1")
    checked_steps(model, {"x": noise(2, 8, 5, 4)})


def test_an_empty_batch():
    session = InferenceSession(
        qdq(f"c ~ {CONV}; s ~ Add(c, q); y ~ GlobalAveragePool(s)").SerializeToString()
    )
    for batch in (2, 0, 1):
        assert session.run(None, {"x": noise(batch, 8, 5, 4)})[0].shape == (batch, 8, 1, 1)


def small_network():
    body = """
        a = Conv<pads=[1,1,1,1], strides=[2,2]>(x, w0, b0)  r = Relu(a)
        p = MaxPool<kernel_shape=[3,3], pads=[1,1,1,1]>(r)
        d = Conv<pads=[1,1,1,1], group=16>(p, w1, b1)  c = Clip(d, zero, six)  e = Conv(c, w2, b2)
        s = Add(e, p)  l = LeakyRelu(s)  v = AveragePool<kernel_shape=[2,2]>(l)  g = Sigmoid(v)  m = Mul(v, g)
        j = Concat<axis=1>(m, v)  o = GlobalAveragePool(j)  f = Flatten(o)  y = Gemm<transB=1>(f, w3, b3)
    """
    shapes = [(16, 3, 3, 3), (16, 1, 3, 3), (16, 16, 1, 1), (10, 32)]
    layers = {f"w{i}": noise(*shape) / 4 for i, shape in enumerate(shapes)}
    layers |= {f"b{i}": noise(shape[0], seed=i) for i, shape in enumerate(shapes)}
    return parsed("(float[N,3,20,18] x) => (float[N,10] y)", body, zero=0.0, six=6.0, **layers)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize(("form", "kind"), [("QDQ", "QInt8"), ("QDQ", "QUInt8"), ("QOperator", "QUInt8")])
def test_files_from_onnxruntimes_static_quantizer(tier, tmp_path, form, kind, per_channel):
    from types import SimpleNamespace

    import onnx
    from onnxruntime import quantization

    feeds = iter([feed := {"x": noise(4, 3, 20, 18)}])
    quantization.quantize_static(
        small_network(),
        tmp_path / "q.onnx",
        SimpleNamespace(get_next=lambda: next(feeds, None)),
        quantization.QuantFormat[form],
        per_channel=per_channel,
        reduce_range=True,
        activation_type=quantization.QuantType[kind],
    )
    counts = checked_steps(onnx.load(tmp_path / "q.onnx"), feed, {"x": noise(1, 3, 20, 18)}, tolerance=0.01)
    assert [counts[op] for op in (*CONVERSIONS, "Convert", "QuantizedConv", "QuantizedAdd")] == [
        1,
        1,
        1,
        3,
        0,
    ]


def test_float_fusions_fire_around_dynamically_quantized_layers(tier, tmp_path):
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    body = """
        x = Gather(table, ids)  q = MatMul(x, wq)  k = MatMul(x, wk)  t = Transpose<perm=[0,2,1]>(k)
        s = MatMul(q, t)  p = Softmax(s)  a = MatMul(p, x)  u = MatMul(a, up)  h = Add(b, u)
        d = Div(h, root)  e = Erf(d)  f = Add(e, one)  g = Mul(h, f)  i = Mul(g, half)
        o = MatMul(i, down)  r = Add(o, x)  y = LayerNormalization(r, gamma)
    """
    shapes = {"table": (50, 24), "wq": (24, 24), "wk": (24, 24), "up": (24, 40), "down": (40, 24), "b": (40,)}
    layers = {name: noise(*shape, seed=i) / 3 for i, (name, shape) in enumerate(shapes.items())}
    numbers = {"root": 2**0.5, "one": 1.0, "half": 0.5, "gamma": noise(24)}
    model = parsed("(int64[N,T] ids) => (float[N,T,24] y)", body, **layers, **numbers)
    quantize_dynamic(model, tmp_path / "q.onnx", per_channel=True, reduce_range=True)
    feeds = [{"ids": levels(2, length, dtype=np.int64, least=0, most=49)} for length in (7, 13, 1)]
    counts = checked_steps(onnx.load(tmp_path / "q.onnx"), *feeds)
    once = ["Gather", "DequantizeLinear", "Attention", "LayerNormalization"]
    assert counts == Counter(once, QuantizedLinear=4, DynamicQuantizeLinear=2)


def test_dynamically_quantized_convolutions(tmp_path):
    import onnx
    from onnxruntime.quantization import QuantType, quantize_dynamic

    quantize_dynamic(small_network(), tmp_path / "q.onnx", weight_type=QuantType.QUInt8)
    counts = checked_steps(onnx.load(tmp_path / "q.onnx"), {"x": noise(2, 3, 20, 18)})
    assert [counts[op] for op in ("QuantizedConv", "Cast", "Relu", "Add")] == [3, 0, 0, 0]


def narrow(name, *shape):
    import ml_dtypes

    return levels(*shape, dtype=S).astype(getattr(ml_dtypes, name, name))


@pytest.mark.parametrize(
    ("kind", "axis", "block", "scale"),
    [
        ("int8", 0, 0, ()),
        ("uint8", 0, 0, (600,)),
        ("int4", 1, 32, (600, 9)),
        ("uint4", 1, 128, (600, 3)),
        ("int4", 0, 0, (600,)),
    ],
)
def test_tied_embeddings_stay_at_their_width(kind, axis, block, scale):
    body = f"""
        table = DequantizeLinear<axis={axis}, block_size={block}>(levels, scale, zero)
        x = Gather(table, ids)  t = Transpose(table)  p = MatMul(x, t)  y = Add(p, bias)
    """
    constants = {"levels": narrow(kind, 600, 264), "scale": scales(*scale), "zero": narrow(kind, *scale)}
    model = parsed("(int64[N] ids) => (float[] y, float[] x)", body, 21, bias=noise(600), **constants)
    counts = checked_steps(model, {"ids": np.array([5, -1, 77])}, tolerance=1e-5)
    assert counts["Linear" if scale else "QuantizedLinear"] == 1
    serialized = model.SerializeToString()
    tracemalloc.start()
    try:
        session = InferenceSession(serialized)
        gc.collect()
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert session.get_inputs()
    assert held < 600 * 264 * (2.1 if "4" in kind else 3.2)  # two copies, where float32 would take 8


@pytest.mark.parametrize(
    ("kind", "axis", "block", "scale"), [("int8", 0, 0, (24,)), ("uint8", 0, 0, ()), ("int4", 1, 16, (24, 2))]
)
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_pointwise_convolutions_of_floats_keep_their_weights(kind, axis, block, scale, rank):
    body = f"""
        w = DequantizeLinear<axis={axis}, block_size={block}>(levels, scale, zero)  c = Conv(x, w, b)
        n = BatchNormalization(c, b, b, b, v)  s = Add(n, x)  r = Relu(s)
        y = Conv<strides={[2] * rank}>(r, w)
    """
    scale = scale + (1,) * rank * bool(block)
    constants = {"levels": narrow(kind, 24, 24, *[1] * rank), "scale": scales(*scale), "b": noise(24)}
    constants |= {"zero": narrow(kind, *scale), "v": scales(24) + 1}
    model = parsed(f"(float[N,24{',?' * rank}] x) => (float[] y)", body, 21, **constants)
    feeds = [{"x": noise(batch, 24, *(5, 4, 3)[:rank])} for batch in (2, 1)]
    counts = checked_steps(model, *feeds, tolerance=1e-5)
    assert [counts[op] for op in ("BlockConv", "Conv", "Add", "Relu", "BatchNormalization")] == [
        1,
        1,
        0,
        0,
        0,
    ]


@pytest.mark.parametrize(("axis", "block", "scale"), [(1, 0, (6,)), (0, 2, (4, 6)), (1, 1, (7, 6))])
@pytest.mark.parametrize("picked", [0, 1])
def test_gathering_along_and_across_the_scales(axis, block, scale, picked):
    body = f"t = DequantizeLinear<axis={axis}, block_size={block}>(l, s)  y = Gather<axis={picked}>(t, ids)"
    model = parsed("(int64[N,2] ids) => (float[] y)", body, 21, l=narrow("uint4", 7, 6), s=scales(*scale))
    counts = checked_steps(model, {"ids": np.array([[5, -1], [0, 3]])}, tolerance=1e-6)
    assert list(counts) == ["com.microsoft.GatherBlockQuantized"]


def test_external_weights_of_four_bits_and_pickling(tmp_path):
    import onnx

    body = "w = DequantizeLinear<axis=0, block_size=16>(l, s)  y = MatMul(x, w)"
    model = parsed("(float[2,33] x) => (float[] y)", body, 21, l=narrow("int4", 33, 5), s=noise(3, 5))
    (right,) = unoptimized(model.SerializeToString(), feed := {"x": noise(2, 33)})
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    session = pickle.loads(pickle.dumps(InferenceSession(tmp_path / "m.onnx")))
    np.testing.assert_allclose(session.run(None, feed)[0], right, atol=1e-4)


def test_a_weight_with_a_malformed_scale_is_refused_whatever_the_shapes():
    body = "[culprit] w = DequantizeLinear<axis=0>(l, s)  y = Conv(x, w)"
    model = parsed("(float[N,C,H,W] x) => (float[] y)", body, l=levels(4, 2, 1, 1, dtype=U), s=scales(3))
    with pytest.raises(ModelError, match=r"'culprit'.*takes \(4,\)"):
        InferenceSession(model.SerializeToString())
