"""The edges of the loops in `_kernels/operators`, beyond the cases of the onnx package."""

import numpy as np
import pytest

import fastops
from tests.onnx.models import noise, session_of
from tests.onnx.nodes import compare_node, run_node

pytestmark = pytest.mark.peer
REDUCTIONS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


@pytest.fixture(autouse=True)
def layouts(set_layouts):
    set_layouts(1)


def with_specials(x):
    x.reshape(-1)[[0, 5, 11, -1]] = np.nan, np.inf, -0.0, -np.inf
    return x


def test_no_bin_of_a_constant_frame_cancels_to_zero():
    """Kokoro's vocoder takes atan(imaginary / real) of such frames, and one NaN spoils all its samples."""
    window = np.float32(0.5 - 0.5 * np.cos(np.float32(2 * np.pi / 20) * np.arange(20, dtype=np.float32)))
    signal = np.tanh(noise(1, 500) / 30).repeat(20, 1)
    (spectra,) = run_node("STFT", signal, np.int64(20), window, np.int64(20))
    wanted = np.fft.rfft(signal.reshape(1, -1, 20).astype(float) * window)
    np.testing.assert_array_equal(spectra.any(-1), wanted != 0)
    np.testing.assert_allclose(spectra[..., 0], wanted.real, rtol=1e-5)


@pytest.mark.parametrize("length", [20, 15])
def test_an_exported_atan2_gives_the_phases_of_numpy(length):
    signal = noise(2, 30 * length)
    real, imaginary = run_node("STFT", signal, np.int64(length), None, np.int64(length))[0].transpose(
        3, 0, 1, 2
    )
    phases = np.arctan(imaginary / real) + (real < 0) * np.where(imaginary > 0, np.pi, -np.pi)
    np.testing.assert_allclose(phases, np.angle(np.fft.rfft(signal.reshape(2, 30, length))), atol=1e-4)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8", "i4", "u1"])
@pytest.mark.parametrize("width", [1, 19])
@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_scatter_nd(reduction, width, dtype):
    x, updates = (np.abs(noise(rows, width) * 3).astype(dtype) for rows in (13, 30))
    if x.dtype.kind == "f":
        x[2], updates[7] = np.nan, np.nan
    places, wanted = np.arange(-13, 17) % 20 - 7, x.copy()
    REDUCTIONS[reduction].at(wanted, places, updates)
    (found,) = run_node("ScatterND", x, places[:, None], updates, reduction=reduction)
    np.testing.assert_array_equal(found, wanted)


@pytest.mark.parametrize("reduction", ["none", "add"])
@pytest.mark.parametrize("index", [3, -4, -(2**63), 2**63 - 1])
def test_scatter_nd_refuses_a_row_that_is_not_there(index, reduction):
    with pytest.raises(ValueError, match=f"index {index} is out of range"):
        run_node("ScatterND", noise(3, 5), np.int64([[index]]), noise(1, 5), reduction=reduction)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i2"])
@pytest.mark.parametrize("rank", [1, 2, 3, 4])
@pytest.mark.parametrize(("stride", "dilation", "pads"), [(1, 1, (1, 1)), (3, 2, (7, 0)), (2, 1, (0, 5))])
def test_col2im(stride, dilation, pads, rank, dtype):
    lengths, block = np.array([2, 3, 5, 11][-rank:]), np.array([1, 2, 2, 3][-rank:])
    counts = (lengths + sum(pads) - dilation * (block - 1) - 1) // stride + 1
    columns = (noise(2, 3, *block, *counts) * 9).round().astype(dtype)
    sums = np.zeros((2, 3, *(lengths + sum(pads))), dtype)
    for tap in np.ndindex(*block):
        places = np.ix_(*(at * dilation + stride * np.arange(n) for at, n in zip(tap, counts, strict=True)))
        sums[:, :, *places] += columns[:, :, *tap]
    options = {"strides": [stride] * rank, "dilations": [dilation] * rank, "pads": np.repeat(pads, rank)}
    (found,) = run_node("Col2Im", columns.reshape(2, -1, counts.prod()), lengths, block, **options)
    np.testing.assert_array_equal(found, sums[:, :, *(slice(pads[0], pads[0] + n) for n in lengths)])


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("channels", [1, 6])
def test_grid_sample_over_several_blocks(channels, mode):
    compare_node("GridSample", noise(2, channels, 9, 14), noise(2, 37, 31, 2), mode=mode, fed=2)


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_only_a_nan_coordinate_gives_nan(mode, padding):
    grid = np.float32([[[[np.nan, 0], [0, np.nan], [np.inf, 0], [-1e30, 1e30], [0, 0]]]])
    (found,) = run_node("GridSample", noise(1, 1, 4, 5), grid, mode=mode, padding_mode=padding)
    assert np.isnan(found.ravel()).tolist() == [True, True, False, False, False]


def test_grid_sample_keeps_every_digit_of_integers():
    x, grid = np.arange(1, 61).reshape(2, 2, 3, 5), noise(2, 4, 7, 2)
    (wanted,) = run_node("GridSample", x.astype("f4"), grid, mode="nearest")
    (found,) = run_node("GridSample", x + 2**60, grid, mode="nearest")
    np.testing.assert_array_equal(found, wanted.astype("i8") + (wanted > 0) * 2**60)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("ratio", [0, 1, 7])
def test_regions_that_are_tiny_or_hang_over_the_edge(ratio, mode, dtype):
    boxes = np.array([[-9, -7, 30, 40], [2.2, 3.1, 2.3, 3.4], [10.2, 8.1, 13.9, 12], [50, 50, 60, 60]], dtype)
    x, options = noise(2, 5, 9, 11).astype(dtype) - 1, {"output_height": 3, "output_width": 4}
    compare_node("RoiAlign", x, boxes, np.int64([1, 0, 1, 0]), mode=mode, sampling_ratio=ratio, **options)


@pytest.mark.parametrize("mode", ["avg", "max"])
def test_a_nan_reaches_only_its_bins(mode):
    x = noise(1, 2, 8, 8)
    x[0, 0, 1, 1] = np.nan
    options = {"mode": mode, "output_height": 2, "output_width": 2, "sampling_ratio": 3}
    (found,) = run_node("RoiAlign", x, np.float32([[8, 8, 0, 0]]), np.int64([0]), **options)
    assert np.argwhere(np.isnan(found)).tolist() == [[0, 0, 1, 1]]


@pytest.mark.parametrize("size", [[2, 1, 5, 9], [2, 1, 3, 4, 5]])
def test_affine_grid(size):
    compare_node("AffineGrid", noise(2, len(size) - 2, len(size) - 1), np.int64(size))


@pytest.mark.parametrize("dtype", ["f8", "i8", "u8", "i1"])
@pytest.mark.parametrize("count", [1, 32, 33, 150])
@pytest.mark.parametrize("largest", [0, 1])
def test_top_k_with_ties(largest, count, dtype):
    x = (noise(150, 3) * 9).astype("i8").astype(dtype)
    if dtype == "f8":
        with_specials(x)
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    wanted = np.argsort(-ranks if largest else ranks, 0, "stable")[:count]
    values, places = run_node("TopK", x, np.int64([count]), axis=0, largest=largest, outputs=2)
    np.testing.assert_array_equal(places, wanted)
    np.testing.assert_array_equal(values, np.take_along_axis(x, wanted, 0))


@pytest.mark.parametrize("bounds", [(-1, 0.5), (None, 0.5), (1, -1), (np.nan, 1), (-1, np.nan)])
def test_a_large_clip(bounds):
    x, limits = with_specials(noise(1, 7, 51, 53)), [one and np.float32(one) for one in bounds]
    (found,) = run_node("Clip", x, *limits, fed=3)
    np.testing.assert_array_equal(found, np.clip(x, *limits))


def test_a_large_threshold_and_hard_sigmoid():
    x = with_specials(noise(1, 7, 51, 53))
    np.testing.assert_array_equal(run_node("ThresholdedRelu", x, alpha=0.25)[0], np.where(x > 0.25, x, 0))
    np.testing.assert_array_equal(run_node("HardSigmoid", x, alpha=0.5)[0], np.clip(x * 0.5 + 0.5, 0, 1))


@pytest.mark.parametrize("shape", [(), (0,), (1, 3, 5, 7)])
def test_casts_of_float16(shape, tier):
    x = np.asarray(np.float32(10) ** (noise(*shape) * 4), np.float32)
    with np.errstate(over="ignore"):
        halves = x.astype(np.float16)
    np.testing.assert_array_equal(run_node("Cast", x, to=10)[0], halves, strict=True)
    np.testing.assert_array_equal(run_node("Cast", halves, to=1)[0], halves.astype("f4"), strict=True)


@pytest.mark.parametrize("k", [-9, -2, 0, 3, 9])
def test_eye_like(k):
    for shape in (3, 5), (5, 3):
        np.testing.assert_array_equal(run_node("EyeLike", noise(*shape), k=k)[0], np.eye(*shape, k))


@pytest.mark.parametrize("batch_axis", [0, 1])
def test_reverse_sequence(batch_axis):
    x, axes = (
        noise(3, 5, 7).swapaxes(0, batch_axis).copy(),
        {"batch_axis": batch_axis, "time_axis": 1 - batch_axis},
    )
    compare_node("ReverseSequence", x, np.int64([5, 1, 4]), **axes)
    with pytest.raises(ValueError, match="sequence_lens has 6"):
        run_node("ReverseSequence", x, np.int64([5, 6, 4]), **axes)


@pytest.mark.parametrize("shape", [(), (1,), (2, 1, 3), (2, 300)])
def test_tile(shape):
    x, repeats = noise(*shape), np.arange(len(shape)) + 2
    np.testing.assert_array_equal(run_node("Tile", x, repeats)[0], np.tile(x, repeats))


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("width", [9, 16, 33, 70])
def test_resize_by_about_a_half(width, mode, tier, set_layouts):
    set_layouts(0)
    for scale in 0.5, 0.625:
        compare_node("Resize", noise(1, 2, 4, width), None, np.float32([1, 1, 0.5, scale]), mode=mode)


@pytest.mark.parametrize("chance", [0, 1])
def test_convolutions_of_many_planes_of_one_channel(chance, tier, set_layouts):
    set_layouts(chance)
    compare_node("Conv", noise(1, 1, 21, 6, 7), noise(1, 1, 3, 3, 3), noise(1), pads=[1] * 6)
    compare_node("Conv", noise(19, 1, 6, 7), noise(1, 1, 2, 3), noise(1), strides=[2, 1])


def test_threads_change_nothing():
    x, boxes = noise(2, 40, 48, 48), np.float32([[1, 2, 40, 30]] * 99) + noise(99, 4)
    cases = [
        ("GridSample", (x, noise(2, 99, 99, 2)), {}),
        ("RoiAlign", (x, boxes, np.arange(99) % 2), {"output_height": 7, "output_width": 7}),
        ("RotaryEmbedding", (noise(3, 5, 999, 48), *noise(2, 3, 999, 24)), {"opset": 23}),
        ("GRU", (noise(3, 700, 9), noise(1, 192, 9), noise(1, 192, 64)), {"hidden_size": 64}),
    ]
    before = fastops.get_num_threads()
    for op, inputs, options in cases:
        results = []
        for threads in 1, 3, before:
            fastops.set_num_threads(threads)
            results.append(run_node(op, *inputs, **options)[0])
        np.testing.assert_array_equal(results[0], results[1])


def test_integers_divide_towards_zero():
    values = [-(2**63), -(2**53) - 1, -7, -2, -1, 0, 1, 2, 7, 2**53 + 1, 2**63 - 1]
    a, b = (one.ravel() for one in np.meshgrid(values, values))
    pairs = zip(a.tolist(), b.tolist(), strict=True)
    right = [
        y and (abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1) + 2**63) % 2**64 - 2**63 for x, y in pairs
    ]
    session = session_of("(int64[n] a, int64[m] b) => (int64[n] y)", "y = Div(a, b)")
    assert session.run(None, {"a": a, "b": b})[0].tolist() == right
    assert session.run(None, {"a": [-7, 7, 1], "b": [2]})[0].tolist() == [-3, 3, 0]


def test_remainders_of_floats_are_exact():
    rng, special = np.random.default_rng(0), np.float32([0, -0.0, 1, -3, 0.1, 1e-45, 3e38, np.inf, np.nan])
    a, b = np.ldexp(noise(2, 50_000), rng.integers(-20, 20, (2, 50_000), np.int32))
    a[:25_000] = b[:25_000] * rng.integers(2**29, size=25_000)  # near multiples
    a[:81], b[:81] = (one.ravel() for one in np.meshgrid(special, special))
    found = session_of("(float[n] a, float[n] b) => (float[n] y)", "y = Mod<fmod=1>(a, b)").run(
        None, {"a": a, "b": b}
    )[0]
    with np.errstate(all="ignore"):
        right = np.fmod(a, b)
    np.testing.assert_array_equal(found, right)
    np.testing.assert_array_equal(np.signbit(found[right == 0]), np.signbit(right[right == 0]))


@pytest.mark.parametrize("rows", range(1, 8))
def test_determinants(rows):
    x = noise(40, rows, rows)
    x[0], x[1, :, 0], x[2, -1, -1] = np.eye(rows)[::-1], 0, np.nan
    found = session_of("(float[b,n,n] x) => (float[b] y)", "y = Det(x)").run(None, {"x": x})[0]
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(found, np.linalg.det(x.astype(float)), rtol=1e-6)
