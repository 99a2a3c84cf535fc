"""equalize_histogram against ranks found by sorting, and OpenCV."""

from importlib import import_module

import numpy as np
import pytest

import fastops
from fastops.image import equalize_histogram
from tests.inputs import noise
from tests.memory_layouts import LAYOUTS, laid_out

DTYPES = ["u1", "u2", "f4", "f8"]


def assert_equalized(result, image, num_bins=256):
    assert (result.shape, result.dtype.char) == (image.shape, image.dtype.char)
    whole = image.dtype.kind == "u"
    for found, plane in zip(np.atleast_3d(result).T, np.atleast_3d(image).T.astype(float), strict=True):
        span = np.ptp(plane) + whole
        bins = (
            (plane - plane.min()) * num_bins // span
            if whole
            else (plane - plane.min()) / span * num_bins // 1
        )
        bins = bins.clip(max=num_bins - 1)
        ranks = np.searchsorted(np.sort(bins[bins > 0]), bins, "right") / np.count_nonzero(bins)
        top = np.iinfo(image.dtype).max if whole else 1
        assert np.abs(found - top * ranks).max() <= (0.5001 if whole else 1e-7)


@pytest.mark.parametrize("dtype", DTYPES)
def test_widths_around_every_vector_and_piece(tier, dtype):
    for width in (1, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 130, 4095, 4096, 4097):
        pixels, frame = noise((3, width), dtype), np.full((5, width + 2), 77, dtype)
        assert_equalized(equalize_histogram(pixels, out=frame[1:-1, 1:-1]), pixels)
        frame[1:-1, 1:-1] = 77
        assert (frame == 77).all()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("num_bins", [2, 7, 100, 1000, 65536])
def test_bins_divide_each_channels_own_range(dtype, num_bins):
    pixels = noise((30, 40, 3), dtype) // np.array([1, 3, 16], dtype) + np.array([0, 50, 9], dtype)
    assert_equalized(equalize_histogram(pixels, num_bins=num_bins), pixels, num_bins)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(9, 70), (9, 70, 2)])
def test_any_layout_in_and_out(layout, dtype, shape):
    pixels = noise(shape, dtype)
    right, other = equalize_histogram(pixels), laid_out(pixels, layout)
    np.testing.assert_array_equal(equalize_histogram(other), right)
    np.testing.assert_array_equal(equalize_histogram(pixels, out=laid_out(pixels, layout)), right)
    assert equalize_histogram(other, out=other) is other
    np.testing.assert_array_equal(other, right)
    np.testing.assert_array_equal(equalize_histogram(pixels, out=pixels[::-1]), right)


@pytest.mark.parametrize("dtype", DTYPES)
def test_threads_change_nothing(dtype):
    pixels = noise((300, 500), dtype)
    with fastops.use_threads(3):
        assert_equalized(equalize_histogram(pixels), pixels)


@pytest.mark.parametrize("dtype", DTYPES)
def test_constant_and_empty_images_are_unchanged(tier, dtype):
    for shape in ((4, 70), (1, 1, 3), (0, 5), (3, 3, 0)):
        np.testing.assert_array_equal(
            equalize_histogram(np.full(shape, 7, dtype)), np.full(shape, 7, dtype), strict=True
        )


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_nan_infinities_and_extreme_ranges(dtype):
    def equalized(*values):
        return equalize_histogram(np.array([values], dtype))[0]

    nan, inf, limits = np.nan, np.inf, np.finfo(dtype)
    np.testing.assert_array_equal(equalized(-inf, 0, nan, 1, 2, 3, inf), [0, 0, nan, 0.25, 0.5, 1, 1])
    np.testing.assert_array_equal(equalized(nan, inf), [nan, inf])
    for step in (limits.max, limits.smallest_subnormal):
        np.testing.assert_array_equal(equalized(-step, 0, step), [0, 0.5, 1])


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"num_bins": 1}, ValueError, "num_bins is 1"),
        ({"num_bins": 10**9}, ValueError, "at most 65536"),
        ({"num_bins": 2.5}, TypeError, "num_bins must be an integer"),
        ({"image": np.ones(3)}, ValueError, "image has shape"),
        ({"out": np.ones((3, 3), "u1")}, TypeError, "out has dtype"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        equalize_histogram(**{"image": np.ones((3, 3))} | arguments)


@pytest.mark.peer
def test_uint8_is_opencvs_exactly():
    cv, rng = import_module("cv2"), np.random.default_rng(0)
    for _ in range(500):
        pixels = (
            rng.normal(rng.uniform(0, 255), rng.uniform(0, 80), rng.integers(1, 60, 2))
            .clip(0, 255)
            .astype("u1")
        )
        np.testing.assert_array_equal(equalize_histogram(pixels), cv.equalizeHist(pixels))
