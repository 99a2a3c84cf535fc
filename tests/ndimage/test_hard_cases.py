"""Inputs on which established libraries have gone wrong, and the quirks of SciPy's that programs rely on."""

import numpy as np
import pytest
import scipy.ndimage
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

import fastops
from fastops import image, ndimage
from fastops.runner.references.borders import MODES
from fastops.runner.references.filters import along, correlation
from tests.bitwise import assert_same_bits
from tests.inputs import noise
from tests.memory_layouts import LAYOUTS, laid_out

pytestmark = pytest.mark.usefixtures("tier", "portable_scipy")

SQUARE_FILTERS = {
    "box": lambda a, n, **options: ndimage.uniform_filter(a, n, **options),
    "gaussian": lambda a, n, **options: ndimage.gaussian_filter(a, n, radius=n // 2, **options),
    "dense": lambda a, n, **options: ndimage.correlate(a, np.full((n, n), 1 / n**2), **options),
}


@pytest.fixture(params=["exact", "fast"])
def precision(request):
    with fastops.use_precision(request.param):
        yield


def test_float32_on_an_offset_keeps_its_curvature():
    assert ndimage.laplace(np.float32([4000, 4000.1, 4000.2]))[1] == -(2.0**-12)


def test_a_flat_region_has_no_gradient():
    weights = np.array([[1, 2, 1], [0, 0, 0], [-1, -2, -1]]) / 4
    assert not ndimage.convolve(np.full((3, 3), 0.2, "f4"), weights).any()


def test_smoothing_keeps_a_constant():
    assert (ndimage.gaussian_filter(np.ones((4, 4), "f4"), 2.9) == 1).all()


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("size", [2, 3, 6, 7, 8, 9, 14, 31, 32, 51, 130, 600])
def test_equal_boxes_give_equal_results(dtype, size):
    array = np.tile(noise((7, 5), dtype), (size // 7 + 30, 27))
    for blur in (ndimage.uniform_filter, image.box_blur):
        assert np.ptp(blur(np.full((32, 32), 0.1, dtype), size)) == 0
        result = blur(array, size, mode="wrap")
        assert_array_equal(result, np.roll(result, (7, 5), (0, 1)))
    expected = ndimage.uniform_filter(array, size, mode="wrap")
    assert_array_equal(ndimage.uniform_filter(array[:7, :5], size, mode="wrap"), expected[:7, :5])
    for layout in LAYOUTS:
        output = laid_out(array, layout)
        assert_array_equal(ndimage.uniform_filter(output, size, output, "wrap"), expected)


def test_a_float32_box_adds_in_float64():
    assert ndimage.uniform_filter(np.float32([2**24, 1, -(2**24)]), 3)[1] == np.float32(1 / 3)


def test_a_box_of_huge_integers_is_its_own_sum():
    """A running sum would keep the rounding error of the value that wrapped around to nearly 2**64."""
    result = ndimage.uniform_filter(np.int16([[-8192, 8748, 8748, 8748, 8748]]), (2, 3), np.uint64)
    assert result[0, 2:].tolist() == [8748] * 3


@pytest.mark.parametrize("correlate", [ndimage.correlate1d, ndimage.correlate])
def test_a_negative_sum_wraps_over_the_whole_range_of_uint64(correlate):
    assert correlate(np.uint64([10**19, 4096]), [-1]).tolist() == [2**64 - 10**19, 2**64 - 4096]


def test_only_the_fast_precision_sums_in_float32():
    array = 4000 + noise((40, 70), "f4")
    exact = scipy.ndimage.gaussian_filter(array, 2)
    with fastops.use_precision("Fast") as chosen:
        assert chosen is fastops.active_precision() is fastops.Precision.FAST
        fast = ndimage.gaussian_filter(array, 2)
        with fastops.use_precision("exact"):
            assert_same_bits(ndimage.gaussian_filter(array, 2), exact)
    assert_same_bits(ndimage.gaussian_filter(array, 2), exact)
    assert_same_bits(fast, image.gaussian_blur(array, 2))
    assert (fast != exact).any()
    with pytest.raises(ValueError, match="precision is 'half', not one of exact, fast"):
        fastops.use_precision("half").__enter__()


@pytest.mark.usefixtures("precision")
@pytest.mark.parametrize("name", SQUARE_FILTERS)
@pytest.mark.parametrize("size", [3, 5, 17])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("intruder", [nan, inf, 1e20])
def test_an_intruder_stays_in_its_window(name, size, dtype, intruder):
    array = np.ones((50, 150), dtype)
    array[21, 70] = intruder
    window = np.zeros(array.shape, bool)
    window[21 - size // 2 : 22 + size // 2, 70 - size // 2 : 71 + size // 2] = True
    result = SQUARE_FILTERS[name](array, size)
    assert_allclose(result[~window], 1, rtol=1e-5)
    if np.isfinite(intruder):
        assert (result[window] > 1e15).all()
    else:
        assert_array_equal(result[window], intruder)


def test_a_box_leaves_no_residue():
    assert_array_equal(ndimage.uniform_filter([1, nan, 1, 1, 1, 1], 3), [nan, nan, nan, 1, 1, 1])
    assert ndimage.uniform_filter([0.1, 0.7, 0.2, 0, 0, 0, 0], 3)[4:].tolist() == [0, 0, 0]


@pytest.mark.usefixtures("precision")
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_mean_of_ones_is_one(dtype):
    for size in range(2, 110):
        assert (ndimage.uniform_filter(np.ones((3, 20), dtype), size) == 1).all()


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("shape", [(1, 1), (2, 1), (1, 3), (3, 2)])
def test_a_window_far_longer_than_the_array(mode, shape):
    array, weights = noise(shape, float), noise((17, 20), float)
    options = {"mode": mode, "cval": 2.0}
    assert_allclose(ndimage.correlate(array, weights, **options), correlation(array, weights, **options))
    for axis in range(2):
        expected = correlation(array, along(weights[0], axis, 2), **options)
        assert_allclose(ndimage.correlate1d(array, weights[0], axis, **options), expected)
    assert ndimage.correlate([1.0, 2], np.ones(17)).tolist() == [25, 26]


@pytest.mark.usefixtures("precision")
@pytest.mark.parametrize("correlate", [ndimage.correlate1d, ndimage.correlate])
def test_tiny_weights_count(correlate):
    assert correlate([0, 0, 1.0], [1e-17, 0, 3e-17], mode="constant").tolist() == [0, 3e-17, 0]
    assert_allclose(correlate(np.float32([0, 1e30]), [1e-50, 1e-60]), [0, 1e-30], rtol=1e-6)


@pytest.mark.usefixtures("precision")
@pytest.mark.parametrize("name", SQUARE_FILTERS)
@pytest.mark.parametrize("in_place", [False, True])
def test_float32_sums_do_not_overflow_next_to_a_no_data_value(name, in_place):
    array = np.full((20, 70), np.finfo("f4").min / 1.001, "f4")
    expected = array.copy()
    assert_allclose(SQUARE_FILTERS[name](array, 5, output=array if in_place else None), expected, rtol=1e-5)


@pytest.mark.usefixtures("precision")
@pytest.mark.parametrize("size", [(1, 20_001), (91, 91), (3, 301)])
def test_long_float32_sums_do_not_drift(size):
    array = np.full((4, 40), 0.7, "f4")
    assert_allclose(ndimage.correlate(array, np.full(size, 1 / np.prod(size))), 0.7, rtol=1e-5)
    assert_allclose(ndimage.correlate1d(array, np.full(size[1], 1 / size[1])), 0.7, rtol=1e-5)


OVERLAPS = {
    "shifted": lambda memory: (memory[:-1, :-1], memory[1:, 1:]),
    "flipped": lambda memory: (memory, memory[::-1]),
    "transposed": lambda memory: (memory, memory.T),
    "reinterpreted": lambda memory: (memory, memory.view("i8")),
}


@pytest.mark.parametrize("overlap", OVERLAPS)
@pytest.mark.parametrize(
    "function",
    [
        lambda a, out: ndimage.gaussian_filter(a, 1, output=out),
        lambda a, out: ndimage.convolve(a, np.ones((3, 3)), output=out),
        lambda a, out: ndimage.laplace(a, out),
        lambda a, out: ndimage.generic_gradient_magnitude(a, ndimage.sobel, out),
    ],
)
def test_overlap_behaves_as_if_the_input_were_copied(overlap, function):
    source, output = OVERLAPS[overlap](noise((40, 40), float))
    expected = function(source.copy(), output.dtype)
    assert_allclose(function(source, output), expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize("shape", [(0, 5), (5, 0), ()])
def test_empty_and_zero_dimensional_arrays(shape):
    array = np.ones(shape)
    results = [
        ndimage.gaussian_filter(array, 1),
        ndimage.uniform_filter(array),
        ndimage.laplace(array),
        ndimage.correlate(array, np.ones((3,) * len(shape))),
    ]
    for result in results:
        assert_array_equal(result, array, strict=True)


def test_scipys_quirks_are_kept():
    flat = np.full(30, 27, np.uint8)
    assert_array_equal(ndimage.gaussian_filter(flat, 3), scipy.ndimage.gaussian_filter(flat, 3))
    assert np.__version__ < "2" or (ndimage.gaussian_filter(flat, 3) == 26).all()  # 1.26 rounds exp otherwise
    assert ndimage.sobel(np.uint8([0, 0, 200, 200, 0, 0])).tolist() == [0, 200, 200, 56, 56, 0]
    assert_array_equal(ndimage.correlate([1, nan, 1], [1, 0, 1]), [nan, 2, nan])
    assert_array_equal(ndimage.correlate1d([1, nan, 1], [1, 0, 1]), [nan, nan, nan])


@pytest.mark.parametrize("weights", [[[1, 2, 3]], [[1j, 2, 3]]])
def test_a_complex_output_may_be_a_subclass(weights):
    array = noise((6, 7), complex)
    output = np.ma.array(np.zeros_like(array), mask=False)
    assert ndimage.correlate(array, weights, output) is output
    assert_array_equal(output.data, ndimage.correlate(array, weights))


def test_a_gaussians_vanishing_tail_counts_as_in_scipy():
    impulse = np.zeros(301)
    impulse[150] = 1e300
    expected = scipy.ndimage.gaussian_filter(impulse, 1, truncate=100)
    assert_same_bits(ndimage.gaussian_filter(impulse, 1, truncate=100), expected)
    impulse[150] = nan
    assert np.isnan(ndimage.gaussian_filter(impulse, 1, truncate=100)).sum() == 201


def test_weights_that_scipy_drops_beside_large_ones_are_dropped():
    assert ndimage.correlate([1e30, 1, 1], [1e-17, 1, 0])[1] == 1


@pytest.mark.parametrize("given", ["f4", "f8"])
@pytest.mark.parametrize("wanted", ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8"])
def test_a_cast_is_the_same_in_a_vector_as_alone(tier, given, wanted):
    values = np.array(
        [0.9, -1.9, 300.5, -7e4, 2**31, -(2**31), 5e9, -5e9, 1e19, 1e30, -np.inf, np.nan], given
    )
    alone = [ndimage.correlate(value[None], [1], wanted)[0] for value in values]
    np.testing.assert_array_equal(alone[:4], np.array([0, -1, 300, -70000]).astype(wanted), strict=True)
    np.testing.assert_array_equal(ndimage.correlate(np.tile(values, 11), [1], wanted), np.tile(alone, 11))
