import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastops
from fastops import nn
from fastops.nn._activations import activation_spec
from fastops.nn._block_weights import BlockWeights
from fastops.nn._geometry import slide, windows
from fastops.nn._quantization import (
    bind_quantized_pool,
    combine,
    dequantize,
    look_up,
    quantization,
    quantize,
    quantize_dynamically,
)
from fastops.nn._quantized_weights import Epilogue, QuantizedWeights
from fastops.runtime.tiers import variant_for
from tests.nn.quantized import (
    DEPTHWISE,
    PRODUCTS,
    Conv,
    check_exact_sums,
    check_extreme_sums,
    levels,
    random_layer,
    taps,
    to_levels,
    to_reals,
)

LAYERS = [Conv((1, 6, 7, 10), 93, (3, 3), padding=1), Conv((1, 6, 7, 93), 93, (3, 3), padding=1, groups=93)]
LAYERS += [Conv((1, 7, 11, 9), 48), Conv((1, 13, 13, 8), 24), Conv((1, 7, 7, 8), 86)]
LENGTHS = [0, 1, 7, 16, 63, 64, 65, 200_003]


def each_int8_kernel(tier):
    """Yield once for each variant that the CPU has, from the best, and then for the plain kernel."""
    yield
    if variant := variant_for("int8"):
        with fastops.use_tier(tier, without=[variant]):
            yield from each_int8_kernel(tier)


def assert_rounds_to(found, real, q):
    """Only a value next to a tie may round the other way."""
    margin = 1e-3 * q.scale
    assert ((to_levels(real - margin, q) <= found) & (found <= to_levels(real + margin, q))).all()


def test_sums_are_exact(tier):
    for _ in each_int8_kernel(tier):
        check_exact_sums(PRODUCTS)
        check_exact_sums(PRODUCTS, largest=64)
        for limits in (-128, 127), (-64, 64), (-65, 64), (-64, 65):
            check_extreme_sums(*limits)


def test_depthwise_sums_are_exact(tier):
    check_exact_sums(DEPTHWISE)


@pytest.mark.parametrize("bias", ["i4", "f4"])
@pytest.mark.parametrize(
    "conv",
    [
        *(Conv((2, 5, 7, c), c, (3, 3), 1 + c % 2, 1, 1, c) for c in (16, 17, 32, 47)),
        Conv((3, 1, 1, 16), 16, (3, 3), 1, 1, 1, 16),
        Conv((1, 9, 8, 20), 20, (3, 3), 2, 1, ((0, 1), (0, 1)), 20),
        Conv((1, 11, 3, 20), 20, (3, 3), (3, 1), (2, 1), ((5, 0), (4, 6)), 20),
        Conv((2, 30, 150, 24), 24, (3, 3), (1, 2), 1, 0, 24),
    ],
)
def test_a_3x3_depthwise_layer_gives_the_same_levels_signed_or_not(tier, conv, bias):
    """Unsigned levels have a kernel of their own."""
    for seed in (0, 3):
        run, _, real = random_layer(conv, seed, bias)
        signed, q = quantization(0.011, 3, "i1"), quantization(0.011, 131, "u1")
        expected = run(np.empty(real.shape, "i1"), epilogue=Epilogue(least=-0.9, output=signed))
        with fastops.use_threads(1 + seed):
            found = run(np.empty(real.shape, "u1"), epilogue=Epilogue(least=-0.9, output=q))
        assert_array_equal(found, expected.astype(int) + 128)
        assert_rounds_to(found, real.clip(-0.9, None), q)


def test_a_depthwise_bias_beyond_float32_is_added_exactly(tier):
    """The totals lie around a tie between two levels, where a bias that was rounded first would show."""
    bias = (32 << 24) + (1 << 23) + np.arange(32, dtype="i4") + 16
    weight, conv = np.full((32, 1, 3, 3), 7, "i1"), Conv((1, 3, 3, 32), 32, (3, 3), groups=32)
    layer, out = QuantizedWeights(weight, np.float32(2**-24), None, bias, 32), np.empty((1, 1, 1, 32), "u1")
    q, x = quantization(1, 0, "u1"), np.zeros(conv.shape, "u1")
    for level in (0, 1):
        x[0, 0, 0] = level
        layer.bind(x, q, None, out, Epilogue(output=q), conv.slide()[0])()
        assert_array_equal(out.ravel(), np.rint((bias + 7 * level).astype("f4") / 2**24))


@pytest.mark.parametrize("conv", LAYERS)
@pytest.mark.parametrize(("dtype", "zero", "bias"), [("u1", 131, "i4"), ("i1", -7, "f4")])
def test_the_epilogue_makes_levels(tier, conv, dtype, zero, bias):
    run, _, real = random_layer(conv, 0 if dtype == "u1" else 1, bias)
    q, other = quantization(0.011, zero, dtype), quantization(0.007, zero - 20, dtype)
    out, residual = np.empty(real.shape, dtype), levels(np.random.default_rng(1), real.shape, dtype)
    assert_rounds_to(run(out, epilogue=Epilogue(output=q)), real, q)
    assert_rounds_to(run(out, epilogue=Epilogue(least=-0.1, most=0.7, output=q)), real.clip(-0.1, 0.7), q)
    tanh = Epilogue(residual=other, activation=activation_spec("tanh"), most=0.5, output=q)
    assert_rounds_to(
        run(out, residual, epilogue=tanh), np.tanh(real + to_reals(residual, other)).clip(None, 0.5), q
    )

    stored = run(np.empty_like(out), epilogue=Epilogue(output=other))
    expected = np.maximum(to_reals(stored, other) + to_reals(residual, q), 0)
    run(residual, residual, epilogue=Epilogue(other, q, activation_spec("relu"), output=q))
    assert_rounds_to(residual, expected, q)


@pytest.mark.parametrize("conv", LAYERS)
@pytest.mark.parametrize("activation", [None, "relu6", "gelu"])
def test_the_epilogue_makes_floats(tier, conv, activation):
    run, _, real = random_layer(conv, 3, "f4")
    residual = np.random.default_rng(2).normal(0, 3, real.shape).astype("f4")
    residual[0, 1, 2, 3] = np.nan
    expected = (real + residual).astype("f4")
    run(residual, residual, epilogue=Epilogue(activation=activation_spec(activation)))
    assert_allclose(residual, getattr(nn, activation)(expected) if activation else expected, atol=1e-5)


@pytest.mark.parametrize(
    "conv", [Conv((2, 20, 20, 32), 90, (3, 3)), Conv((1, 1, 5, 2000), 500), DEPTHWISE[7]]
)
def test_every_tier_and_thread_count_gives_the_same_bits(tier, conv):
    run, sums, _ = random_layer(conv, 1, "f4")
    with fastops.use_tier("scalar"), fastops.use_threads(1):
        expected = run(np.empty(sums.shape, "f4"))
    for threads in (1, 3):
        with fastops.use_threads(threads):
            assert_array_equal(run(np.empty(sums.shape, "f4")), expected)


def test_a_call_reads_the_quantization_anew_and_weights_survive_a_pickle(tier):
    rng = np.random.default_rng(0)
    weight, x, q = levels(rng, (50, 33), "i1"), np.empty((9, 50), "u1"), quantization(1, 0, "u1")
    layer, out = QuantizedWeights(weight.T, np.float32(0.01), None), np.empty((9, 33), "f4")
    layer.bind(x, q, None, out)
    call = pickle.loads(pickle.dumps(layer)).bind(x, q, None, out)
    for offset in (0, 5):
        quantize_dynamically(rng.normal(offset, 2, x.shape).astype("f4"), q, out=x)
        call()
        assert_allclose(out, to_reals(x, q) @ weight * 0.01, atol=1e-4)


def test_empty_layers(tier):
    q, out = quantization(1, 3, "u1"), np.empty((2, 3), "i4")
    layer = QuantizedWeights(np.empty((3, 0), "u1"), np.float32(1), np.uint8(9), np.int32([4, 5, 6]))
    layer.bind(np.empty((2, 0), "u1"), q, None, out)()
    assert out.tolist() == [[4, 5, 6]] * 2
    QuantizedWeights(np.empty((0, 3), "i1"), np.float32(1), None).bind(
        out.astype("u1"), q, None, out[:, :0]
    )()


def test_arrays_that_do_not_fit_are_refused():
    layer, q = QuantizedWeights(np.ones((3, 4), "i1"), np.float32(1), None), quantization(1, 0, "u1")
    x, out = np.ones((2, 4), "u1"), np.empty((2, 3), "f4")
    with pytest.raises(ValueError, match="x has shape"):
        layer.bind(x.T, q, None, out)
    with pytest.raises(ValueError, match="3 elements, not 6"):
        layer.bind(x, q, None, out[:1])()
    with pytest.raises(ValueError, match="contiguous"):
        layer.bind(x[::-1], q, None, out)()
    with pytest.raises(TypeError, match="int8, not uint8"):
        layer.bind(x.view("i1"), q, None, out)()
    with pytest.raises(TypeError, match="uint8, not float32"):
        layer.bind(x, q, None, np.empty((2, 3), "u1"))()


@pytest.mark.parametrize(("dtype", "zero"), [("u1", 3), ("i1", -100)])
@pytest.mark.parametrize("length", LENGTHS)
def test_elementwise(tier, dtype, zero, length):
    rng, q, out = np.random.default_rng(length), quantization(0.3, zero, dtype), np.empty(length, dtype)
    real = rng.integers(-600, 600, length).astype("f4") / 2 * q.scale  # half of them ties
    quantize(real, q, out=out)
    assert_array_equal(out, to_levels(real, q))
    dequantize(out, q, out=real)
    assert_array_equal(real, to_reals(out, q).astype("f4"))

    a, qa, qb = levels(rng, length, "u1"), quantization(0.11, 77, "u1"), quantization(0.07, 5, "i1")
    for b in levels(rng, length, "i1"), np.int8([40]):
        combine("add", a, qa, b, qb, q, out=out, least=1)
        assert_rounds_to(out, np.maximum(to_reals(a, qa) + to_reals(b, qb), 1), q)
        combine("multiply", a, qa, b, qb, q, out=out)
        assert_rounds_to(out, to_reals(a, qa) * to_reals(b, qb), q)
    table = levels(rng, 256, dtype)
    look_up(a, table, out=out)
    assert_array_equal(out, table[a])


def test_values_beyond_the_levels_saturate(tier):
    out = np.empty(100, "i1")
    quantize(np.float32([np.nan, np.inf, -np.inf, 3e38, -3e9] * 20), quantization(0.1, 9, "i1"), out=out)
    assert out.tolist() == [-128, 127, -128, 127, -128] * 20
    out, values = out.view("u1"), np.float32([np.nan, np.inf, -np.inf, 3e38, -3e9, -4e3, -1, 0, 9, 99] * 10)
    quantize(values, quantization(0.1, 9, "u1"), out=out)
    assert out.tolist() == [0, 255, 0, 255, 0, 0, 0, 9, 99, 255] * 10


@pytest.mark.parametrize("offset", [-9, 0.5, 9])
@pytest.mark.parametrize("length", LENGTHS[1:])
def test_dynamic_quantization_spans_the_values_and_zero(tier, offset, length):
    x, q = np.random.default_rng(length).normal(offset, 1, length).astype("f4"), quantization(0, 0, "u1")
    out, low, high = np.empty(length, "u1"), x.min(initial=0), x.max(initial=0)
    quantize_dynamically(x, q, out=out)
    assert q == ((high - low) / np.float32(255), np.rint(-low / q.scale))
    assert_array_equal(out, to_levels(x, q))
    x[-1] = np.nan
    quantize_dynamically(x, q, out=out)
    assert np.isnan(q.scale)
    quantize_dynamically(np.zeros_like(x), q, out=out)
    assert q == (1, 0)


@pytest.mark.parametrize("channels", [1, 5, 16, 37, 64, 70])
@pytest.mark.parametrize(
    ("size", "stride", "dilation", "padding"), [((3, 3), 2, 1, 1), ((2, 3), (1, 3), 2, 0), ((8, 10), 1, 1, 0)]
)
def test_pools(tier, channels, size, stride, dilation, padding):
    dtype = "i1" if channels % 2 else "u1"
    x = levels(np.random.default_rng(0), (2, 8, 10, channels), dtype)
    axes, shape = slide(windows(size, stride, dilation, padding), x.shape, True, channels, True)
    out, qx, q = np.empty(shape, dtype), quantization(0.2, 30, dtype), quantization(0.15, 50, dtype)
    bind_quantized_pool("max", x, out, axes)()
    assert_array_equal(out, taps(x, axes, np.iinfo(dtype).min).max((4, 5)))
    real = to_reals(x, qx)
    bind_quantized_pool("average", x, out, axes, qx, q)()
    assert_rounds_to(out, np.nanmean(taps(real, axes, np.nan), (4, 5)), q)
    bind_quantized_pool("average", x, out, axes, qx, q, count_padding=True)()
    padded = np.pad(real, [(0, 0), (padding,) * 2, (padding,) * 2, (0, 0)])
    unpadded = [axis._replace(before=0) for axis in axes]
    assert_rounds_to(out, np.nanmean(taps(padded, unpadded, np.nan), (4, 5)), q)


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize(
    ("inputs", "outputs", "block_size", "zeros"),
    [(1, 1, 16, None), (96, 64, 32, None), (70, 33, 8, "u1"), (1043, 75, 128, "f4"), (40, 1100, 16, "u1")],
)
def test_block_weights(tier, bits, inputs, outputs, block_size, zeros):
    rng, blocks = np.random.default_rng(inputs), -(-inputs // block_size)
    values = rng.integers(0, 2**bits, (outputs, blocks, block_size), np.uint8)
    scales = rng.normal(0, 2.0**-bits / inputs**0.5, (outputs, blocks)).astype("f4")
    points = zeros and rng.uniform(0, 2**bits, scales.shape).astype(zeros)
    centred = values - (points[..., None].astype("f8") if zeros else 2.0 ** (bits - 1))
    weight, bias = (centred * scales[..., None]).reshape(outputs, -1)[:, :inputs], rng.normal(size=outputs)
    stored = values if bits == 8 else values[..., ::2] | values[..., 1::2] << 4
    layer = pickle.loads(pickle.dumps(BlockWeights(stored, scales, points, inputs, bits, block_size, bias)))
    for rows in (0, 1, 3, 4, 14, 31):
        x, out = (rng.normal(0.5, 1, (rows, length)).astype("f4") for length in (inputs, outputs))
        x[2:3, -1] = np.nan
        expected = np.tanh(x @ weight.T + bias + out)
        layer.bind(x, out, out, activation_spec("tanh"))()
        assert_allclose(out, expected, atol=2e-5)
