"""Random numbers, Einsum, scatters, spectra, warps and attention, beyond the cases of the onnx package."""

import numpy as np
import pytest

from fastops.onnx import InferenceSession
from tests.onnx.models import assert_as_reference, noise, session_of
from tests.onnx.nodes import compare_node, node_model, run_node

pytestmark = pytest.mark.peer


@pytest.fixture(autouse=True)
def layouts(set_layouts):
    set_layouts(0.5)


def draws(*arguments, **options):
    model, feed = node_model(*arguments, **options)
    session = InferenceSession(model)
    return [session.run(None, feed)[0] for _ in range(2)]


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "mean", "deviation"),
    [
        ("RandomNormal", [], {"shape": [100, 100], "mean": 3.0, "scale": 2.0}, 3, 2),
        ("RandomNormalLike", [np.zeros(9999, np.int64)], {"dtype": 11}, 0, 1),
        ("RandomUniform", [], {"shape": [9999], "low": -1.0, "high": 5.0}, 2, 3**0.5),
        ("RandomUniformLike", [noise(9999)], {}, 0.5, 12**-0.5),
        ("Bernoulli", [np.full(9999, 0.2)], {"dtype": 9}, 0.2, 0.4),
        ("Multinomial", [np.float32([[500, -np.inf, 500]])], {"sample_size": 9999}, 1, 1),
    ],
)
def test_random_numbers_follow_their_seed_and_are_never_folded(op, inputs, attributes, mean, deviation):
    (first, second), again, other = (
        draws(op, *inputs, fed=0, seed=seed, **attributes) for seed in (1.0, 1.0, 1.5)
    )
    np.testing.assert_array_equal([first, second], again)
    assert (first != second).any()
    assert (first != other[0]).any()
    assert (draws(op, *inputs, **attributes)[0] != draws(op, *inputs, **attributes)[0]).any()
    np.testing.assert_allclose([first.mean(), first.std()], [mean, deviation], atol=0.05 * deviation)


def test_two_random_nodes_differ_and_a_new_shape_does_not_restart_them():
    body = "a = RandomNormalLike<seed=1.0>(x) b = RandomNormalLike(x) c = RandomNormalLike(x) d = Sub(b, c)"
    session = session_of("(float[N] x) => (float[N] a, float[N] d)", body)
    (first, difference), (second, _) = (session.run(None, {"x": noise(length)}) for length in (5, 6))
    assert difference.all()
    assert first[0] != second[0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd, bhkd -> bhqk", [(2, 3, 17, 9), (2, 3, 5, 9)]),
        ("bmchw,bnmc->bmhwn", [(2, 3, 4, 5, 6), (2, 7, 3, 4)]),
        ("...ij,...jk", [(4, 1, 2, 3), (5, 3, 2)]),
        ("i...,i...->...", [(3, 2), (3, 4, 1)]),
        ("aB,Bc,cA", [(2, 3), (3, 4), (4, 5)]),
        ("iij,jk,l->ki", [(3, 3, 2), (2, 4), (5,)]),
        ("ij,ij->", [(3, 1), (3, 4)]),
        ("ij,ij->ji", [(3, 4), (1, 4)]),
        ("i,j", [(3,), (4,)]),
        (",i->i", [(), (1,)]),
        ("ii", [(4, 4)]),
        ("ij,jk", [(2, 0), (0, 3)]),
    ],
)
def test_einsum(equation, shapes, dtype):
    operands = [np.asarray(np.rint(3 * noise(*shape)), dtype) for shape in shapes]
    (found,) = run_node("Einsum", *operands, equation=equation)
    np.testing.assert_array_equal(found, np.einsum(equation, *operands), strict=True)


@pytest.mark.parametrize("reduction", ["add", "mul", "max", "min"])
def test_scatters_reduce_repeated_and_negative_indices(reduction):
    indices, x = np.random.default_rng(0).integers(-4, 4, (3, 9, 2)), noise(4, 4, 3)
    compare_node("ScatterND", x, indices, noise(3, 9, 3), reduction=reduction)
    compare_node("ScatterND", noise(4, 4, 300), indices, noise(3, 9, 300), reduction=reduction)
    compare_node("ScatterElements", x, indices.astype(np.int32), noise(3, 9, 2), axis=-2, reduction=reduction)


@pytest.mark.parametrize("dtype", [bool, np.int16, np.float32, np.float64])
@pytest.mark.parametrize("k", [-2, 0, 1])
def test_trilu_clears_even_a_nan(dtype, k):
    x = np.where(noise(2, 4, 6) > 0, np.nan if np.dtype(dtype).kind == "f" else 3, -1).astype(dtype)
    for upper, wanted in enumerate((np.tril(x, k), np.triu(x, k))):
        np.testing.assert_array_equal(run_node("Trilu", x, np.array(k), upper=upper)[0], wanted, strict=True)


def test_prelu_leaves_positive_values_alone_whatever_the_slope():
    x, slope = np.float32([1, 2, -1, -2]), np.float32([np.inf, np.nan, np.inf, 0.5])
    np.testing.assert_array_equal(run_node("PRelu", x, slope)[0], [1, 2, -np.inf, -1])


def test_scatter_nd_without_indices_or_coordinates():
    x = noise(2, 3)
    np.testing.assert_array_equal(run_node("ScatterND", x, np.zeros((0, 1), int), noise(0, 3), fed=3)[0], x)
    np.testing.assert_array_equal(run_node("ScatterND", x, np.zeros((1, 0), int), -x[None], fed=3)[0], -x)


@pytest.mark.parametrize("parts", [1, 2])
def test_spectra(parts):
    signal, window = noise(2, 300, parts), np.hanning(64).astype(np.float32)
    values = signal @ np.array([1, 1j])[:parts]
    (found,) = run_node("STFT", signal, 50, window, onesided=2 - parts)
    wanted = np.fft.fft([[row[at : at + 64] * window for at in range(0, 237, 50)] for row in values])
    np.testing.assert_allclose(found @ [1, 1j], wanted[..., : 33 if parts == 1 else 64], atol=1e-4)
    for length in (100, 512):
        (found,) = run_node("DFT", signal, length, inverse=parts - 1)
        np.testing.assert_allclose(
            found @ [1, 1j], (np.fft.fft, np.fft.ifft)[parts - 1](values, length), atol=1e-4
        )


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("corners", [0, 1])
def test_grid_sample(mode, padding, corners):
    options = {"mode": mode, "padding_mode": padding, "align_corners": corners}
    compare_node("GridSample", noise(2, 5, 6, 9), noise(2, 131, 130, 2), fed=2, **options)
    if mode != "cubic":
        compare_node("GridSample", noise(1, 2, 3, 4, 5), noise(1, 4, 3, 7, 3), **options)


def test_grid_sample_takes_nothing_from_the_image_for_a_point_outside_it():
    grid = np.float32([[[[3, 0], [0, -1e30], [np.inf, 0], [np.nan, 0]]]])
    (found,) = run_node("GridSample", np.full((1, 1, 4, 4), np.inf, np.float32), grid)
    np.testing.assert_array_equal(found.ravel(), [0, 0, 0, np.nan])


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("ratio", [0, 2])
@pytest.mark.parametrize("coordinates", ["half_pixel", "output_half_pixel"])
def test_roi_align(mode, ratio, coordinates):
    boxes = np.float32([[1, 2, 30, 17], [-9, -7, 8, 9], [20, 10, 70, 50], [5, 5, 5.3, 5.1], [90, 90, 99, 99]])
    options = {"mode": mode, "sampling_ratio": ratio, "coordinate_transformation_mode": coordinates}
    inputs = noise(2, 5, 14, 19), boxes, [1, 0, 1, 1, 0]
    compare_node("RoiAlign", *inputs, output_height=3, output_width=4, spatial_scale=0.5, **options)


@pytest.mark.parametrize("queries", [1, 5])
@pytest.mark.parametrize("past", [0, 37])
@pytest.mark.parametrize(
    "options", [{}, {"is_causal": 1}, {"softcap": 2.0}, {"left_window_size": 3, "right_window_size": 1}]
)
@pytest.mark.parametrize("outputs", [1, 3])
def test_attention_with_a_cache_and_grouped_heads(queries, past, options, outputs):
    import onnx

    new = noise(2, queries, 48), noise(2, queries, 16), noise(2, queries, 10)
    inputs = *new, noise(2, 6, queries, past + queries), noise(2, 2, past, 8), noise(2, 2, past, 5)
    options = {"q_num_heads": 6, "kv_num_heads": 2, "opset": 25, "outputs": outputs, "fed": 6, **options}
    model, feed = node_model("Attention", *inputs, **options)
    if past:
        assert_as_reference(onnx.load_from_string(model), feed)
    else:
        found = InferenceSession(model).run(None, feed)[0]
        np.testing.assert_array_equal(found, run_node("Attention", *inputs[:4], **options)[0])


def test_attention_does_not_read_the_unfilled_part_of_a_cache():
    query, cache = noise(2, 2, 1, 4), noise(2, 1, 6, 4)
    cache[0, :, 3:] = np.nan
    (found,) = run_node("Attention", query, cache, cache, None, None, None, [3, 0], opset=24, is_causal=1)
    np.testing.assert_array_equal(
        found[:1], run_node("Attention", query[:1], *[cache[:1, :, :3]] * 2, opset=24)[0]
    )
    assert not found[1].any()


@pytest.mark.parametrize(
    "op",
    [
        "Relu",
        "Sigmoid",
        "Tanh",
        "HardSwish",
        "LeakyRelu",
        "Gelu",
        "HardSigmoid",
        "Erf",
        "Softmax",
        "LogSoftmax",
    ],
)
def test_activations_in_float64(op):
    x = 3 * noise(2, 3, 4, 5)
    (found,) = run_node(op, x.astype(np.float64))
    assert found.dtype == np.float64
    np.testing.assert_allclose(found, run_node(op, x)[0], atol=1e-5)


@pytest.mark.parametrize(
    ("op", "count", "attributes"),
    [
        ("BatchNormalization", 4, {}),
        ("InstanceNormalization", 2, {}),
        ("GroupNormalization", 2, {"num_groups": 2}),
        ("LayerNormalization", 2, {"axis": 2}),
        ("RMSNormalization", 1, {}),
    ],
)
def test_norms_in_float64(op, count, attributes):
    inputs = [noise(2, 4, 3, 4) + 2, *np.abs(noise(count, 4))]
    (found,) = run_node(op, *(one.astype(np.float64) for one in inputs), opset=23, **attributes)
    assert found.dtype == np.float64
    np.testing.assert_allclose(found, run_node(op, *inputs, opset=23, **attributes)[0], atol=1e-5)


@pytest.mark.parametrize("dtype", [np.float64, np.int64])
def test_constant_weights_of_other_dtypes_are_not_packed_as_float32(dtype):
    a, b = np.array([[2**40, 1]], dtype), np.array([[1], [1]], dtype)
    assert run_node("MatMul", a, b)[0].item() == 2**40 + 1
    assert run_node("Gemm", a, b, b[0])[0].item() == 2**40 + 2


X = noise(1, 2, 4, 4)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "cause"),
    [
        ("Einsum", [X], {"equation": "ij"}, "does not label each axis"),
        ("Einsum", [X], {"equation": "a.bc"}, "not letters"),
        ("Einsum", [X], {"equation": "abcd->e"}, "unknown label"),
        ("Einsum", [X, X], {"equation": "abcd,acbd"}, "labelled c differ"),
        ("ScatterElements", [X, np.full((1, 1, 1, 1), 1), X[:, :1, :1, :1]], {}, "index 1 is out of range"),
        ("ScatterElements", [X, np.zeros((1, 3, 1, 1), int), noise(1, 3, 1, 1)], {}, "no longer"),
        ("TensorScatter", [X, X[:, :, :2], [3]], {"opset": 24}, "write_indices has 3"),
        ("STFT", [noise(1, 8, 1), 0], {}, "frame_step is 0"),
        ("STFT", [noise(1, 8, 1), 1, noise(9)], {}, "no longer than the signal"),
        ("DFT", [X], {}, "the last axis"),
        ("GridSample", [X, noise(1, 2, 2, 3)], {}, "2 coordinates"),
        ("RoiAlign", [X, noise(1, 4), [1]], {}, "batch_indices has 1"),
        ("RoiAlign", [X, np.float32([[0, 0, 1, 1e30]]), [0]], {}, "samples"),
        ("RoiAlign", [X, np.float32([[0, 0, 1, np.nan]]), [0]], {}, "samples"),
        ("RotaryEmbedding", [X, noise(3, 2), noise(3, 2), [[0, 1, 2, 3]]], {"opset": 23}, "cos_cache has 3"),
        ("Attention", [X, X, X, None, X], {"opset": 23}, "must come together"),
        ("Attention", [X, X, X, None, None, None, [5]], {"opset": 24}, "nonpad_kv_seqlen has 5"),
        ("ReverseSequence", [X, [1, 2]], {}, "sequence_lens has 2"),
        ("NegativeLogLikelihoodLoss", [noise(1, 3), [3]], {}, "3 classes"),
        ("Multinomial", [np.float32([[np.nan, 0]])], {}, "log-probability is nan"),
        ("Col2Im", [noise(1, 4, 5), [3, 3], [2, 2]], {}, r"channels \* 4, 4"),
    ],
)
def test_bad_inputs_are_refused(op, inputs, attributes, cause):
    with pytest.raises(ValueError, match=cause):
        run_node(op, *inputs, **attributes)


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        *[(op, {"alpha": 0.7}) for op in ("Elu", "Celu", "Selu", "ThresholdedRelu", "HardSigmoid", "Swish")],
        *[(op, {}) for op in ("Softsign", "Softplus", "Mish")],
    ],
)
def test_large_activations_are_as_accurate_as_float32(op, attributes, tier):
    """From some size on they run as a formula."""
    sizes = np.geomspace(1e-20, 30, 9000)
    x = np.float32([*sizes, *-sizes, 0, 200, 1e30, -1e30, np.nan])
    found, wanted = (run_node(op, one, opset=28, **attributes)[0] for one in (x, x.astype(np.float64)))
    np.testing.assert_allclose(found, wanted, rtol=2e-6, atol=1e-7 * (op == "HardSigmoid"))


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("shape", [(2, 3, 200, 40), (2, 200, 120)])
def test_a_large_rotary_embedding(shape, interleaved, tier):
    inputs = noise(*shape), noise(300, 17), -noise(300, 17), np.arange(400).reshape(2, 200) % 300
    compare_node(
        "RotaryEmbedding", *inputs, opset=23, interleaved=interleaved, num_heads=3, rotary_embedding_dim=34
    )


@pytest.mark.parametrize("masked", [False, True])
def test_deformable_convolution(masked):
    inputs = noise(2, 12, 9, 11), noise(4, 6, 3, 2), 3 * noise(2, 36, 4, 11), noise(4), noise(2, 18, 4, 11)
    options = {"group": 2, "offset_group": 3, "strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 0, 2]}
    compare_node("DeformConv", *inputs[: 5 if masked else 3], **options)


def test_a_shape_may_depend_on_random_numbers():
    body = "u = RandomUniform<shape=[1], high=1000.0, seed=1.0>() n = Cast<to=7>(u) y = Expand(x, n)"
    session = session_of("(float[1] x) => (float[N] y)", body)
    assert len({len(session.run(None, {"x": noise(1)})[0]) for _ in range(4)}) == 4
