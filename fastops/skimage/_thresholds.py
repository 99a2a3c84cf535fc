"""Otsu's global threshold, and Niblack's and Sauvola's local ones."""

import math
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops import ndimage
from fastops._arrays import Array, in_a_row, real_number, whole_number, whole_numbers
from fastops._fusion import fuse
from fastops._kernels.enhancement.drivers import count_between
from fastops._kernels.measure.drivers import count_bins
from fastops._refusals import RefusedValue, Uncovered
from fastops.skimage._dtypes import float_type, nominal_range
from fastops.skimage._library import stands_for
from fastops.skimage._pictures import VARIANCE_NOISE, picture, value_range

_EXACT_SUMS = 2**48  # a box's mean gives back a whole sum below this, despite its few roundings


def _level_counts(pixels: Array) -> tuple[Array, Array]:
    """Return how often each integer from the least to the greatest occurs, and those integers."""
    if pixels.itemsize > 2:
        low = int(pixels.min())
        counts = np.bincount(np.subtract(pixels, low, dtype=np.int64))
    else:
        low = nominal_range(pixels.dtype)[0]
        counts = np.roll(count_bins(pixels.view(f"u{pixels.itemsize}")[None], None), -low)
    used = np.flatnonzero(counts)
    return counts[used[0] : used[-1] + 1], np.arange(low + used[0], low + used[-1] + 1)


def _best_split(counts: Array, levels: Array) -> Any:
    """Return the level after which a cut leaves the largest variance between the two classes."""
    counts = counts.astype(np.float32)  # as in scikit-image, whose rounding decides near ties
    masses = counts * levels
    dark, bright = counts.cumsum()[:-1], counts[::-1].cumsum()[-2::-1]
    gaps = masses.cumsum()[:-1] / dark - masses[::-1].cumsum()[-2::-1] / bright
    return levels[np.argmax(dark * bright * gaps**2)]


def _otsu(pixels: Array, nbins: Any) -> Any:
    if pixels.dtype.kind != "f":
        counts, levels = _level_counts(pixels)
        return pixels[0] if len(levels) == 1 else _best_split(counts, levels)
    low, high = value_range(pixels)
    if low == high:
        return pixels[0]
    edges = np.linspace(low, high, whole_number(nbins, "nbins", 2, 2**30) + 1, dtype=pixels.dtype)
    if not (np.isfinite(edges).all() and (edges[:-1] < edges[1:]).all()):
        raise RefusedValue(f"image has values from {low} to {high}, which cannot be cut into {nbins} bins")
    return _best_split(count_between(pixels, edges.astype(np.float64)), (edges[:-1] + edges[1:]) / 2.0)


@stands_for("filters")
def threshold_otsu(image: ArrayLike | None = None, nbins: int = 256, *, hist: Any = None) -> Any:
    """Return Otsu's threshold: the pixels above it are the foreground.

    Integers have a bin for each level, and floats `nbins` between their extremes.

    Examples
    --------
    >>> int(threshold_otsu(np.array([1, 2, 2, 8, 9], np.uint8)))
    2
    """
    if hist is not None or image is None:
        raise Uncovered("hist is given, or image is not, and fastops covers only images")
    source = picture(image)
    if source.dtype.char in "?e" or (source.dtype.kind == "u" and source.itemsize == 8):
        raise Uncovered(f"image has dtype {source.dtype}, which fastops does not cover")
    threshold = _otsu(in_a_row(source.ravel("K")), nbins)
    if source.ndim > 2 and source.shape[-1] in (3, 4):
        message = f"threshold_otsu is meant for grayscale, but shape {source.shape} suggests an RGB image"
        warnings.warn(message, stacklevel=3)
    return threshold


def _window(window_size: Any, ndim: int) -> tuple[int, ...]:
    sizes = window_size if isinstance(window_size, Iterable) else [window_size] * ndim
    sizes = whole_numbers(sizes, "window_size", 1)
    if len(sizes) != ndim or not all(size % 2 for size in sizes):
        raise RefusedValue(f"window_size is {window_size}, but it needs an odd size for each of {ndim} axes")
    return sizes


def _mean_and_deviation(image: Array, sizes: tuple[int, ...]) -> tuple[Array, Array]:
    """Return each window's mean and standard deviation in float64, from its own sums."""
    pixels, count = image.astype(np.float64, copy=False), math.prod(sizes)
    mean, square = (ndimage.uniform_filter(one, sizes, mode="mirror") for one in (pixels, pixels * pixels))
    if image.dtype.kind != "f" and count * (nominal_range(image.dtype)[1] + 1) ** 2 < _EXACT_SUMS:
        mean, square = (np.rint(one * count) / count for one in (mean, square))
        return mean, np.sqrt(np.maximum(square - mean * mean, 0))
    variance = square - mean * mean
    return mean, np.sqrt(np.where(variance < square * VARIANCE_NOISE, 0, variance))


@fuse
def _local_threshold(image: Array, sizes: tuple[int, ...], k: float, r: float | None, dtype: Any) -> Array:
    mean, deviation = _mean_and_deviation(image, sizes)
    found = mean - k * deviation if r is None else mean * (1 + k * (deviation / r - 1))
    return found.astype(dtype, copy=False)


def _result_type(image: Array, *numbers: Any) -> np.dtype[Any]:
    """Return the type that NumPy gives the image's floats in arithmetic with these scalars."""
    if any(map(np.ndim, numbers)):
        raise Uncovered("k or r is an array, which fastops does not cover")
    return np.result_type(np.empty(1, float_type(image.dtype)), *numbers)


@stands_for("filters")
def threshold_niblack(image: ArrayLike, window_size: Any = 15, k: float = 0.2) -> Array:
    """Return Niblack's threshold for each pixel: its window's mean less `k` standard deviations.

    Examples
    --------
    >>> threshold_niblack(np.array([0, 0, 3, 3], np.uint8), 3, k=0)
    array([0., 1., 2., 3.])
    """
    source = picture(image)
    dtype = _result_type(source, k)
    return _local_threshold(source, _window(window_size, source.ndim), real_number(k, "k"), None, dtype)


@stands_for("filters")
def threshold_sauvola(
    image: ArrayLike, window_size: Any = 15, k: float = 0.2, r: float | None = None
) -> Array:
    """Return Sauvola's threshold for each pixel: `mean * (1 + k * (deviation / r - 1))` of its window.

    By default `r` is half of the range of the image's type.

    Examples
    --------
    >>> threshold_sauvola(np.full(3, 100, np.uint8), 3)
    array([80., 80., 80.])
    """
    source = picture(image)
    if r is None:
        low, high = nominal_range(source.dtype)
        r = (high - low) / 2
    dtype, sizes = _result_type(source, k, r), _window(window_size, source.ndim)
    return _local_threshold(source, sizes, real_number(k, "k"), real_number(r, "r"), dtype)
