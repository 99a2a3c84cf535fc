"""The quantized operators one at a time: against ONNX Runtime, against sums in int64, and malformed."""

import numpy as np
import pytest

from fastops.onnx import InferenceSession, ModelError
from tests.onnx.models import noise
from tests.onnx.nodes import node_model, run_node

pytestmark = pytest.mark.peer
MS, F, U, S = "com.microsoft.", np.float32, np.uint8, np.int8


def levels(*shape, dtype=U, least=None, most=None):
    limits = np.iinfo(dtype)
    span = limits.min if least is None else least, limits.max if most is None else most
    return np.random.default_rng(shape).integers(*span, shape, dtype, endpoint=True)


def weights(*shape):
    """Of 7 bits, with which ONNX Runtime's sums do not saturate on AVX2."""
    return levels(*shape, dtype=S, least=-63, most=63)


def scales(*shape):
    return np.abs(noise(*shape)) / 100 + F(0.002)


IMAGES, ROWS = (levels(2, 6, 9, 8), F(0.02), U(121)), (levels(2, 5, 40), F(0.03), U(7))
SIGNED, OUT = (levels(2, 6, 9, 8, dtype=S), F(0.02), S(-9)), (F(0.11), U(100))
MATRIX, FILTERS = (weights(40, 19), scales(19), np.zeros(19, S)), (weights(4, 3, 3, 2), scales(4), S([0] * 4))
BIAS = levels(4, dtype=np.int32, least=-5000, most=5000)
LAST = (levels(2, 9, 8, 6), *IMAGES[1:])
LSTM = noise(5, 2, 6), weights(1, 6, 12), weights(1, 3, 12), *[None] * 5, scales(1), S([0])
IDS, ROW = np.int32([[1, 6, 2, 0, 3], [4, 4, 5, 1, 0]]), levels(32)


@pytest.fixture(autouse=True)
def layouts(set_layouts):
    set_layouts(0.5)


def case(op, *inputs, **options):
    return pytest.param(op, inputs, options, id=op)


def blocks(bits, block, *others, depth=40, **options):
    count = -(-depth // block)
    inputs = noise(2, 3, depth), levels(19, count, block * bits // 8), noise(19, count) / 50, *others
    return case(
        MS + "MatMulNBits", *inputs, **{"K": depth, "N": 19, "bits": bits, "block_size": block} | options
    )


@pytest.mark.parametrize("fed", [1, 99], ids=["weights", "fed"])
@pytest.mark.parametrize(
    ("op", "inputs", "options"),
    [
        case("QuantizeLinear", noise(2, 3, 9, 8), F(0.01), S(3)),
        case("QuantizeLinear", noise(2, 3, 9, 8), scales(3), U([0, 100, 255])),
        case("QuantizeLinear", noise(4, 7), scales(4, 3), levels(4, 3, dtype=np.int16), block_size=3),
        case("QuantizeLinear", noise(3).astype(np.float16), np.float16(0.25)),
        case("QuantizeLinear", F(3.3), F(0.1), opset=10),
        case("DequantizeLinear", *SIGNED),
        case("DequantizeLinear", IMAGES[0], scales(8), levels(8), axis=-1),
        case("DequantizeLinear", BIAS, scales(4), axis=0),
        case("DequantizeLinear", levels(7, 4), noise(2, 4), axis=0, block_size=4),
        case(MS + "QuantizeLinear", noise(5, 4), F(1e-4), np.uint16(30000)),
        case(MS + "DequantizeLinear", levels(5, 4, dtype=np.int16), scales(5), axis=0),
        case("DynamicQuantizeLinear", noise(2, 3, 9, 8), outputs=3),
        case("DynamicQuantizeLinear", np.abs(noise(70)) + 1, outputs=3),
        case("MatMulInteger", ROWS[0], MATRIX[0]),
        case("MatMulInteger", ROWS[0], levels(40, 19), U(9), levels(19)),
        case("MatMulInteger", ROWS[0], weights(2, 40, 3), U(9), S(-4)),
        case("MatMulInteger", levels(40), MATRIX[0], U(200)),
        case("QLinearMatMul", *ROWS, *MATRIX, *OUT),
        case("QLinearMatMul", *ROWS, levels(2, 40, 3), F(0.002), U(130), *OUT, opset=10),
        case("ConvInteger", IMAGES[0], levels(4, 3, 3, 2), U(9), U(140), group=2, pads=[1, 0, 2, 1]),
        case("ConvInteger", levels(2, 4, 3, 5, 6), levels(6, 2, 2, 3, 1), U(9), U(7), group=2, pads=[1] * 6),
        case("ConvInteger", ROWS[0], levels(3, 5, 4), strides=[3]),
        case("QLinearConv", *IMAGES, *FILTERS, *OUT, BIAS, group=2, pads=[1] * 4, dilations=[2, 1]),
        case("QLinearConv", *SIGNED, weights(12, 1, 3, 3), F(0.01), S(0), F(0.1), S(5), group=6),
        case("QLinearConv", *ROWS, weights(4, 5, 3), *FILTERS[1:], *OUT, BIAS, auto_pad="SAME_UPPER"),
        case(
            "QLinearConv",
            *(levels(1, 2, 4, 5, 6), *IMAGES[1:], weights(4, 2, 2, 2, 2), *FILTERS[1:], *OUT, BIAS),
            kernel_shape=[2, 2, 2],
        ),
        case(MS + "QLinearConv", *LAST, *FILTERS, *OUT, BIAS, group=2, channels_last=1),
        case(MS + "NhwcMaxPool", LAST[0], kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 1, 1]),
        case(MS + "QLinearAdd", *IMAGES, levels(2, 6, 9, 8)[::-1], F(0.05), U(3), *OUT),
        case(MS + "QLinearAdd", levels(9, 1), F(0.05), U(0), *IMAGES, *OUT),
        case(MS + "QLinearAdd", *ROWS, levels(40), F(0.05), U(99), *OUT),
        case(MS + "QLinearMul", *IMAGES, levels(2, 6, 1, 1), F(0.01), U(3), *OUT),
        case(MS + "QLinearMul", *SIGNED, S([-77]), F(0.01), S(3), F(0.02), S(0)),
        case(MS + "QLinearSigmoid", *SIGNED, F(1 / 256), S(-128)),
        case(MS + "QLinearLeakyRelu", *IMAGES, F(0.01), U(40), alpha=0.2),
        case(MS + "QLinearGlobalAveragePool", *IMAGES, F(0.004), U(99)),
        case(MS + "QLinearGlobalAveragePool", *ROWS, *OUT),
        case(MS + "QLinearGlobalAveragePool", *LAST, F(0.004), U(99), channels_last=1),
        case(MS + "QLinearAveragePool", *SIGNED, F(0.01), S(2), kernel_shape=[3, 3], pads=[1] * 4),
        case(
            MS + "QLinearAveragePool", *IMAGES, *OUT, kernel_shape=[2, 3], pads=[1] * 4, count_include_pad=1
        ),
        case(MS + "QLinearSoftmax", *ROWS, F(1 / 256), U(0), opset=13, axis=1),
        case(MS + "QLinearConcat", *OUT, *IMAGES, levels(2, 3, 9, 8), *OUT, axis=1),
        case(MS + "QLinearWhere", noise(2, 6, 9, 8) > 0, *IMAGES, levels(8), *OUT, *OUT),
        case(MS + "QGemm", ROWS[0][0], *ROWS[1:], weights(4, 40), *FILTERS[1:], BIAS, *OUT, transB=1),
        case(MS + "QGemm", levels(40, 3), *ROWS[1:], *MATRIX, transA=1, alpha=0.5),
        case(MS + "QGemm", ROWS[0][0], *ROWS[1:], weights(40, 4), F(0.1), S(3), BIAS, alpha=2.0),
        case(MS + "MatMulIntegerToFloat", ROWS[0], MATRIX[0], ROWS[1], MATRIX[1], U(7), None, noise(19)),
        case(MS + "DynamicQuantizeMatMul", noise(2, 5, 40), *MATRIX, noise(19)),
        case(MS + "DynamicQuantizeMatMul", noise(5, 40), levels(40, 19), F(0.01), U(128)),
        case(
            MS + "QAttention",
            *(ROWS[0], weights(40, 48), noise(48), F(0.003), scales(48), np.int32([5, 3]), U(128)),
            num_heads=2,
        ),
        case(
            MS + "QEmbedLayerNormalization",
            *(IDS, IDS % 2, levels(7, 32), levels(9, 32), levels(2, 32), ROW, ~ROW, IDS % 2),
            *(*scales(5), *levels(5)),
            outputs=2,
        ),
        blocks(4, 16),
        blocks(4, 32, levels(19, 2), None, noise(19), depth=96),
        blocks(4, 64, noise(19, 1) + 8),
        blocks(8, 16, levels(19, 3)),
        blocks(2, 32, depth=64),
        case(MS + "GatherBlockQuantized", levels(7, 24), IDS - 2, noise(7, 3), levels(7, 2), block_size=16),
        case(MS + "GatherBlockQuantized", levels(7, 40), IDS, noise(7, 2), bits=8, block_size=32),
    ],
)
def test_as_onnxruntime(op, inputs, options, fed):
    import onnxruntime

    if op.endswith("Softmax"):  # whose attribute has the name of the model's
        model, feed = with_attribute(*node_model(op, *inputs, fed=fed, **options), opset=13)
    else:
        model, feed = node_model(op, *inputs, fed=fed, **options)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 3
    wanted, session = onnxruntime.InferenceSession(model, settings).run(None, feed), InferenceSession(model)
    for _ in range(2):
        for found, right in zip(session.run(None, feed), wanted, strict=True):
            assert (found.shape, found.dtype) == (right.shape, right.dtype)
            errors = np.abs(found.astype(float) - right)
            if right.dtype.kind == "f":
                assert errors.max() <= 2e-5 * np.abs(right).max()
            else:  # a tie may be rounded either way
                assert errors.max() <= (right.itemsize == 1)
                assert errors.mean() < 0.08


def with_attribute(model, feed, **attributes):
    import onnx

    proto = onnx.load_from_string(model)
    proto.graph.node[0].attribute.extend(onnx.helper.make_attribute(*one) for one in attributes.items())
    return proto.SerializeToString(), feed


@pytest.mark.parametrize("hidden", [3, 190], ids=["widened", "bytes"])
@pytest.mark.parametrize("fed", [1, 99], ids=["weights", "fed"])
def test_a_quantized_lstm_is_the_lstm_of_its_real_weights(hidden, fed):
    x, w, r = noise(5, 2, 6), levels(2, 6, 4 * hidden), weights(2, hidden, 4 * hidden)
    parameters = scales(2, 4 * hidden), levels(2, 4 * hidden), scales(2) / 9, S([3, -2])
    options, b = {"direction": "bidirectional", "hidden_size": hidden, "outputs": 3}, noise(2, 8 * hidden)
    found = run_node(MS + "DynamicQuantizeLSTM", x, w, r, b, *[None] * 4, *parameters, fed=fed, **options)
    real_w = (F(w) - parameters[1][:, None]) * parameters[0][:, None]
    real_r = (r - F([3, -2])[:, None, None]) * parameters[2][:, None, None]
    wanted = run_node("LSTM", x, real_w.swapaxes(1, 2), real_r.swapaxes(1, 2), b, **options)
    for one, right in zip(found, wanted, strict=True):
        np.testing.assert_allclose(one, right, atol=2e-5)


@pytest.mark.parametrize("fed", [1, 2], ids=["weights", "fed"])
def test_sums_of_the_largest_products_are_exact(tier, fed):
    x, weight = np.full((3, 1500), 255, U), np.tile(S([127, -128, 127]), (1500, 7))
    x[1, ::7], weight[::2, 2] = 254, -128
    right = x.astype(np.int64) @ weight
    np.testing.assert_array_equal(run_node("MatMulInteger", x, weight, fed=fed)[0], right)
    (sums,) = run_node("ConvInteger", x.reshape(3, 60, 5, 5), weight.T.reshape(21, 60, 5, 5), fed=fed)
    np.testing.assert_array_equal(sums[..., 0, 0], right)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_bytes_are_resized_as_floats_and_rounded(mode):
    arguments = None, F([1, 1, 2, 1.5])
    (right,) = run_node("Resize", SIGNED[0].astype(F), *arguments, mode=mode)
    (found,) = run_node("Resize", SIGNED[0], *arguments, mode=mode)
    assert found.dtype == S
    np.testing.assert_allclose(found, right.clip(-128, 127), rtol=0, atol=0.501)


@pytest.mark.parametrize("fed", [1, 99], ids=["weights", "fed"])
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_g_idx_gives_each_input_its_block(bits, fed):
    places = np.random.default_rng(0).permutation(np.arange(40, dtype=np.int32) // 16)
    op, inputs, options = blocks(bits, 16, noise(19, 3), places).values
    x, packed, scale, zeros, _ = inputs
    values = (packed.reshape(19, -1, 1) >> np.arange(0, 8, bits) & 2**bits - 1).reshape(19, -1)[:, :40]
    right = x @ ((values - zeros[:, places]) * scale[:, places]).T
    np.testing.assert_allclose(run_node(op, *inputs, fed=fed, **options)[0], right, atol=1e-4)


def test_each_row_may_have_its_zero_point():
    x, zeros = levels(5, 40), levels(5)
    right = (x.astype(int) - zeros[:, None]) @ MATRIX[0]
    np.testing.assert_array_equal(run_node("MatMulInteger", x, MATRIX[0], zeros)[0], right)


@pytest.mark.parametrize("scale", [F(1), F([1] * 8)], ids=["kernel", "numpy"])
def test_quantizing_rounds_to_even_and_saturates(tier, scale):
    x = F([0.5, 1.5, -2.5, 1e30, -1e30, np.inf, -np.inf, np.nan])
    (found,) = run_node("QuantizeLinear", x, scale, np.full(scale.shape, 1, S), axis=0)
    assert found.tolist() == [1, 3, -1, 127, -128, 127, -128, -128]


@pytest.mark.parametrize(
    ("op", "inputs", "options", "message"),
    [
        *(
            (op, (x, F(scale), U(0)), {}, f"scale has the value {scale}")
            for op, x in (("QuantizeLinear", noise(2, 3)), ("DequantizeLinear", levels(2, 3)))
            for scale in (0.0, -1.0, np.nan, np.inf)
        ),
        ("QuantizeLinear", (noise(2, 3), F([1, 0, 1])), {}, "must be finite and positive"),
        ("QuantizeLinear", (noise(2, 3), scales(2)), {}, r"takes \(3,\)"),
        ("QuantizeLinear", (noise(2, 3), scales(3), U([1, 2])), {}, "zero point has shape"),
        ("QuantizeLinear", (noise(2, 3), scales(3)), {"axis": 2}, "axis 2"),
        ("QuantizeLinear", (noise(2, 3), F(1), U(0)), {"output_dtype": 3}, "zero point is uint8"),
        ("DequantizeLinear", (levels(2, 3), scales(2, 3)), {}, "block_size of 0"),
        ("DequantizeLinear", (levels(2, 8), scales(2, 2)), {"block_size": 3}, r"takes \(2, 3\)"),
        ("DequantizeLinear", (levels(2, 8), scales(2, 2)), {"block_size": -4}, "block_size is -4"),
        ("MatMulInteger", (ROWS[0], MATRIX[0], U(0), S([1, 2])), {}, "each column"),
        ("MatMulInteger", (ROWS[0], MATRIX[0], U([1, 2])), {}, "each row"),
        ("QLinearMatMul", (*ROWS, MATRIX[0], -MATRIX[1], MATRIX[2], *OUT), {}, "weight's scale has"),
        ("QLinearMatMul", (*ROWS, *MATRIX, scales(5), levels(5)), {}, "single number"),
        ("QLinearConv", (*IMAGES, FILTERS[0], scales(3), S(0), *OUT), {"group": 2}, "1 or 4 values"),
        ("QLinearConv", (IMAGES[0], F(0), U(0), *FILTERS, *OUT), {"group": 2}, "input's scale has"),
        ("QLinearConv", (*IMAGES, *FILTERS, *OUT, BIAS[:3]), {"group": 2}, "bias has shape"),
        (MS + "QLinearAdd", (*IMAGES, *IMAGES, F(np.nan), U(0)), {}, "value nan"),
        (MS + "QLinearSigmoid", (*IMAGES[:2], S(0), *OUT), {}, "zero point is int8"),
        (*blocks(4, 24).values, "block_size is 24"),
        (*blocks(4, 16, block_size=0).values, "block_size is 0"),
        (*blocks(4, 16, block_size=32).values, "B has shape"),
        (*blocks(4, 16, levels(19, 3)).values, "zero_points has shape"),
        (*blocks(4, 16, noise(19, 3) * F(np.inf)).values, "zero_points has the value"),
        (*blocks(4, 16, None, np.arange(40, dtype=np.int32) % 3).values, "g_idx must give each block"),
        (*blocks(4, 16, None, np.int32([0, 1])).values, "g_idx has 2 values"),
        (MS + "DynamicQuantizeLSTM", (*LSTM, F([np.nan]), S([0])), {}, "R's scale has the value nan"),
        (MS + "DynamicQuantizeLSTM", (*LSTM, scales(1, 5), S([[0] * 5])), {}, "R's scale has shape"),
        (*blocks(3, 16).values, "bits is 3"),
        (MS + "GatherBlockQuantized", (levels(7, 24), IDS, noise(7, 2)), {"block_size": 16}, "scales have"),
    ],
)
def test_what_is_malformed_is_refused_at_load_by_name(op, inputs, options, message):
    import onnx

    model = onnx.load_from_string(node_model(op, *inputs, **options)[0])
    model.graph.node[0].name = "the culprit"
    with pytest.raises(ModelError, match=f"'the culprit'.*{message}"):
        InferenceSession(model.SerializeToString())


def test_what_is_not_supported_is_listed():
    with pytest.raises(ModelError, match=r"lacks: .*float8e4m3fn"):
        run_node("QuantizeLinear", noise(3), F(1), output_dtype=17)
