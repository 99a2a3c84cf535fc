"""Inputs that take a method of their own must give the bits of the usual one."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastops import image, ndimage
from fastops._arrays import in_a_row

STATISTICS = [
    "sum_labels",
    "mean",
    "variance",
    "minimum",
    "maximum",
    "maximum_position",
    "minimum_position",
    "median",
]
MODES = ["constant", "grid-constant", "nearest", "reflect", "mirror", "wrap", "grid-wrap"]


def swapped(array):
    return array.astype(array.dtype.newbyteorder())


def unaligned(array):
    copy = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def levels(shape, dtype="u1", seed=0):
    """Return noise with a plateau."""
    values = np.random.default_rng(seed).uniform(0, 256, shape)
    values[: len(values) // 3] = 77.1
    return values.astype(dtype)


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8"])
def test_fortran_arrays_of_any_rank_are_copied_in_c_order(tier, dtype):
    for shape in (130, 70), (1, 50, 1, 60), (67, 5, 131), (200, 150, 3), (2, 3, 500), (7, 6, 5, 4, 9):
        array = levels(shape, dtype) + np.arange(shape[-1]).astype(dtype)
        for given in np.asfortranarray(array), np.asfortranarray(swapped(array)):
            copy = in_a_row(given)
            assert copy.flags.c_contiguous
            assert copy.dtype.isnative
            assert_array_equal(copy, array)


def test_fortran_order_changes_no_result(tier):
    volume = levels((13, 17, 40), "f4")
    for function, array in [
        (ndimage.find_objects, ndimage.label(volume > 200)[0] * 2),
        (ndimage.binary_erosion, volume > 30),
        (lambda x: ndimage.label(x)[0], volume > 200),
        (lambda x: ndimage.zoom(x, 0.8, order=1), volume),
        (lambda x: ndimage.zoom(x, 0.8), volume),
        (lambda x: ndimage.rotate(x, 20, order=1), volume),
        (lambda x: ndimage.gaussian_filter(x, 1), volume),
        (lambda x: ndimage.minimum_filter(x, 3), volume),
        (lambda x: ndimage.median_filter(x, 3), volume),
    ]:
        np.testing.assert_equal(function(np.asfortranarray(array)), function(array))


@pytest.mark.parametrize("shape", [(64, 64), (33, 129), (200, 70), (65, 3, 127), (40, 2, 1, 3, 32)])
def test_masks_in_fortran_order_are_transposed_as_bits(tier, shape):
    pixels, allowed = levels(shape) > 20, levels(shape, seed=1) > 90
    for function, given in (ndimage.binary_erosion, pixels), (ndimage.binary_dilation, ~pixels * 2.5):
        for border in 0, 1:
            found = function(np.asfortranarray(given), None, 2, np.asfortranarray(allowed), None, border)
            assert found.flags.c_contiguous
            assert_array_equal(found, function(given, None, 2, allowed, None, border))
    labels, count = ndimage.label(np.asfortranarray(allowed))
    np.testing.assert_equal((labels, count), ndimage.label(allowed))
    assert ndimage.find_objects(np.asfortranarray(labels[None])) == ndimage.find_objects(labels[None])


@pytest.mark.parametrize("dtype", ["u1", "i4", "f4", "f8"])
@pytest.mark.parametrize("shape", [(23, 23), (90, 1601)])
@pytest.mark.filterwarnings("ignore:invalid value")  # some labels have no pixels
def test_one_label_gives_what_it_gives_among_all(tier, shape, dtype):
    rng = np.random.default_rng(1)
    values, labels = levels(shape, dtype), rng.integers(0, 200, shape)
    labels[1:3, 2:20], labels[-9:, 5:21], labels[-1, -1] = 200, 201, 202  # a plateau, a block, the last pixel
    for kind, arrange in ("u1", np.asarray), ("i2", swapped), ("i4", np.asfortranarray), ("i8", np.asarray):
        given = arrange(values), arrange(labels.astype(kind))
        for name in STATISTICS:
            function = getattr(ndimage, name)
            together = function(*given, np.arange(203))
            for index in labels[11, 3], 200, 201, 202:
                alone = function(*given, index)
                assert_array_equal(alone, np.asarray(together[index]).astype(np.asarray(alone).dtype), name)
                assert_array_equal(function(*given, [index])[0], together[index], name)
        picked = values[labels == 201].astype(float)
        assert_allclose(ndimage.variance(*given, 201), picked.var())
        assert ndimage.median(*given, 201) == np.median(values[labels == 201])


@pytest.mark.parametrize("dtype", ["u1", "f4", "f8"])
@pytest.mark.parametrize(
    ("shape", "size"), [((1100,), 1025), ((9001,), 4097), ((70000,), 1023 * 7), ((3000, 3), 1234)]
)
def test_a_long_box_is_right_and_repeats_with_its_input(tier, shape, size, dtype):
    line = np.resize(levels((101, *shape[1:]), dtype), shape)
    padded = np.pad(line.astype(float), [(size // 2 + 1, (size - 1) // 2), (0, 0)][: line.ndim], "symmetric")
    totals = padded.cumsum(0)
    found = ndimage.uniform_filter1d(line, size, 0)
    assert_allclose(found, (totals[size:] - totals[:-size]) / size, rtol=1e-6, atol=dtype == "u1")
    inside = found[size // 2 : -size // 2]
    assert_array_equal(inside[101:], inside[:-101])


def test_a_nan_stays_in_its_long_boxes(tier):
    line = np.ones(20000)
    line[9000] = np.nan
    found = ndimage.uniform_filter1d(line, 5001)
    assert_array_equal(found, np.where(abs(np.arange(20000) - 9000) <= 2500, np.nan, 1))


@pytest.mark.parametrize("mode", MODES)
def test_bytes_are_interpolated_as_in_float64(tier, mode):
    for shape in (2, 2), (70, 150), (31, 129, 2), (90, 200, 3), (20, 17, 4):
        pixels = levels(shape)
        for angle in 25, 90, 180.001:
            found = ndimage.rotate(pixels, angle, order=1, mode=mode, cval=9)
            assert_array_equal(found, ndimage.rotate(pixels, angle, output="i2", order=1, mode=mode, cval=9))
    places = np.random.default_rng(0).integers(-12, 100, (2, 999)) / 4  # many ties
    places[0, ::50], places[1, ::70], places[0, 3] = np.nan, np.inf, -1e300
    found = ndimage.map_coordinates(pixels[..., 0].copy(), places, order=1, mode=mode)
    assert_array_equal(
        found, ndimage.map_coordinates(pixels[..., 0].copy(), places, "i2", 1, mode).clip(0, 255)
    )


@pytest.mark.parametrize("arrange", [swapped, unaligned])
@pytest.mark.parametrize("dtype", ["i2", "f4", "f8"])
def test_a_few_points_of_a_foreign_array_need_no_copy(tier, arrange, dtype):
    for shape in (300_000,), (500, 600), (70, 70, 70), (24, 24, 24, 24):
        native = levels(shape, dtype)
        foreign, rank = arrange(native), len(shape)
        places = np.random.default_rng(0).uniform(-0.02, 1.02, (rank, 9)) * np.array(shape)[:, None]
        for order in 0, 1, 3:
            options = {"order": order, "mode": "reflect", "prefilter": False}
            for function, *rest in [
                (ndimage.map_coordinates, places),
                (ndimage.affine_transform, [1.1] * rank, 3.3, (2,) * rank),
            ]:
                assert_array_equal(function(foreign, *rest, **options), function(native, *rest, **options))
        tracemalloc.start()
        ndimage.map_coordinates(foreign, places, order=1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < native.nbytes / 4


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4", "f8"])
def test_short_groups_are_rescaled_each_by_itself(tier, dtype):
    stack = levels((2, 5, 300), dtype)
    stack[:, :, 7] = 3
    exact = stack.astype(float)
    if dtype == "f8":
        stack[1, :, 8] *= 1e300
        stack[1, :, 9] *= 1e-310
        stack[1, :, 10] = (stack[1, :, 10] + 1e9) - 1e9
        exact[1, :, 10] = stack[1, :, 10]
        stack[1, :, 10] += 1e9
    if dtype[0] == "f":
        stack[1, 2, 11] = exact[1, 2, 11] = np.nan
    spread, span = exact.std(1, keepdims=True), np.ptp(exact, 1, keepdims=True)
    with np.errstate(invalid="ignore"):
        standard = np.where(span == 0, 0, (exact - exact.mean(1, keepdims=True)) / spread)
        unit = np.where(span == 0, 0.5, (exact - exact.min(1, keepdims=True)) / span)
    assert_allclose(image.standardize(stack, axis=1), standard, atol=1e-10 if dtype == "f8" else 1e-6)
    found = image.normalize(stack, axis=1)
    assert_allclose(found, unit, atol=1e-10 if dtype == "f8" else 1e-6)
    assert (found[1].max(0)[12:] == 1).all()
    assert (found[1].min(0)[12:] == 0).all()
