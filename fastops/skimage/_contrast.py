"""Stretches and equalizes intensities. Where pixels have few levels, the arithmetic is done once for each."""

import math
import warnings
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import Array, in_a_row, real_number, unmasked, whole_number
from fastops._fusion import fuse
from fastops._kernels.color.drivers import MOST_TILED_AXES, equalize_tiles, follow_curve, look_up_levels
from fastops._kernels.enhancement.drivers import count_between
from fastops._kernels.measure.drivers import count_bins
from fastops._refusals import RefusedValue, Uncovered
from fastops.skimage._color_spaces import converted
from fastops.skimage._dtypes import float_type, nominal_range
from fastops.skimage._library import stands_for
from fastops.skimage._pictures import picture, value_range

_WORDS = 1 << 16
_CLAHE_LEVELS = 1 << 14
_NAMED_TYPES = [
    "bool",
    "float",
    "float32",
    "float64",
    "int",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]
_SENSOR_BITS = {"uint10": 10, "uint12": 12, "uint14": 14}


def _pixels(image: ArrayLike) -> Array:
    pixels = picture(image)
    if pixels.dtype.char == "e":
        raise Uncovered("image has dtype float16, which fastops does not cover")
    return pixels


def _has_few_levels(pixels: Array) -> bool:
    return pixels.dtype.kind in "iu" and pixels.itemsize <= 2


def _as_codes(pixels: Array) -> Array:
    return in_a_row(pixels).view(f"u{pixels.itemsize}")


def _by_level(
    pixels: Array, low: int, high: int, function: Callable[[Array], Array], out: Array | None = None
) -> Array:
    """Return `function(pixels)` for integers of up to 16 bits, which all lie from `low` to `high`."""
    levels = np.arange(low, high + 1).astype(pixels.dtype.char)
    entries = function(levels)
    table = np.empty(256**pixels.itemsize, entries.dtype)
    table[_as_codes(levels)] = entries
    out = np.empty(pixels.shape, table.dtype) if out is None else out
    look_up_levels(_as_codes(pixels), table, out)
    return out


def _stretch(
    pixels: Array, low: float, high: float, bottom: float, top: float, dtype: Any, clips: bool = True
) -> Array:
    """Map the range from `low` to `high` to that from `bottom` to `top`, skipping idle steps."""
    values: Array = np.clip(pixels, low, high) if clips else pixels
    if low == high:
        return np.clip(values, bottom, top).astype(dtype, copy=False)
    values = (values - low) / (high - low)
    return (values if (bottom, top) == (0, 1) else values * (top - bottom) + bottom).astype(dtype, copy=False)


_fused_stretch = fuse(_stretch)


def _range_of(given: Any, pixels: Array, argument: str) -> tuple[float, float, np.dtype[Any], bool]:
    """Return a range's ends, the dtype that it implies, and whether those are a type's rather than data."""
    if type(given) in (tuple, list) and len(given) == 2:
        if type(given) is list:
            raise Uncovered(f"{argument} is a list")
        return (
            real_number(given[0], argument),
            real_number(given[1], argument),
            float_type(pixels.dtype),
            False,
        )
    own = np.dtype(pixels.dtype.char)
    if isinstance(given, str) and given == "image":
        return *map(float, value_range(pixels)), own, False  # type: ignore[return-value]
    if isinstance(given, str) and given in _SENSOR_BITS:
        return 0.0, 2.0 ** _SENSOR_BITS[given] - 1, np.dtype(np.uint16), True
    name = getattr(given, "__name__", "") if type(given) is type else given
    if not isinstance(name, str) or name not in (*_NAMED_TYPES, "dtype"):
        raise Uncovered(f"{argument} is not a pair of numbers, 'image', 'dtype' or a common type")
    dtype = own if name == "dtype" else np.dtype(given)
    return *map(float, nominal_range(dtype)), dtype, True  # type: ignore[return-value]


@stands_for("exposure")
def rescale_intensity(image: ArrayLike, in_range: Any = "image", out_range: Any = "dtype") -> Array:
    """Clip to `in_range`, and map that linearly to `out_range`.

    Each is a tuple of two numbers, "image" for the extremes, "dtype" for the type's range, or a type. A
    pair as `out_range` gives floats.

    Examples
    --------
    >>> rescale_intensity(np.array([10, 20, 60], np.uint8)).tolist()
    [0, 51, 255]
    """
    pixels = _pixels(image)
    low, high, *_ = _range_of(in_range, pixels, "in_range")
    bottom, top, dtype, is_nominal = _range_of(out_range, pixels, "out_range")
    ends = low, high, 0.0 if is_nominal and low >= 0 else bottom, top
    if any(map(math.isnan, ends)):
        warnings.warn("an end of in_range or out_range is NaN, so every pixel will be", stacklevel=3)
    if _has_few_levels(pixels) and pixels.size > 256**pixels.itemsize:
        return _by_level(pixels, *nominal_range(pixels.dtype), lambda levels: _stretch(levels, *ends, dtype))
    result: Array = _fused_stretch(pixels, *ends, dtype, in_range != "image")
    return result


def _shares(counts: Array) -> Array:
    """Return the share of the pixels up to each level. A level below them all counts as the least of them."""
    totals = counts.cumsum()
    first = totals.searchsorted(1)
    totals[:first] = totals[first]
    return np.asarray(totals / float(totals[-1]))


def _equalize_levels(pixels: Array, chosen: Array) -> Array:
    """Equalize integers, each of which has a bin of its own."""
    is_small = pixels.size < _WORDS and pixels.itemsize > 1  # so that a table of all words would not pay
    if is_small or not _has_few_levels(pixels):
        low, high = map(int, value_range(pixels))
        if high - low >= _WORDS or max(-low, high) > 2**53:
            raise Uncovered("image spans more than 65536 integers")
        pixels, chosen = (
            np.subtract(one, low, out=np.empty(one.shape, np.uint16), casting="unsafe")
            for one in (pixels, chosen)
        )
        if is_small:
            return _shares(np.bincount(chosen.ravel(), minlength=high - low + 1)).take(pixels)
    counts, (least, most) = count_bins(_as_codes(chosen).reshape(1, -1), None), nominal_range(pixels.dtype)
    return _by_level(pixels, least, most, lambda _: _shares(np.roll(counts, -least)))


def _equalize_floats(pixels: Array, chosen: Array, nbins: Any) -> Array:
    low, high = map(pixels.dtype.type, value_range(chosen))
    if not (np.isfinite(low) and np.isfinite(high)):
        raise RefusedValue(f"image has values from {low} to {high}, which is not a finite range")
    if not isinstance(nbins, int | np.integer) or nbins < 2:
        raise Uncovered("nbins is not an integer of at least 2")
    low, high = (low - 0.5, high + 0.5) if low == high else (low, high)
    edges = np.linspace(low, high, nbins + 1, dtype=pixels.dtype.char)
    centres = ((edges[:-1] + edges[1:]) / 2.0).astype(np.float64)
    if not (
        (edges[:-1] < edges[1:]).all() and (centres[:-1] < centres[1:]).all() and np.isfinite(centres).all()
    ):
        raise Uncovered("the image's range is too narrow or too wide for its bins")
    totals = count_between(in_a_row(chosen), edges.astype(np.float64)).cumsum()
    shares, result = (totals / float(totals[-1])).astype(edges.dtype), np.empty(pixels.shape, edges.dtype)
    follow_curve(in_a_row(pixels), centres, shares.astype(np.float64), result)
    return result


@stands_for("exposure")
def equalize_hist(image: ArrayLike, nbins: int = 256, mask: ArrayLike | None = None) -> Array:
    """Return for each pixel the share of the pixels under `mask` that are no brighter.

    Integers have a bin for each level, and floats `nbins` between their extremes.

    Examples
    --------
    >>> equalize_hist(np.array([3, 3, 4, 200], np.uint8)).tolist()
    [0.5, 0.5, 0.75, 1.0]
    """
    chosen = pixels = _pixels(image)
    if mask is not None:
        selection = unmasked(mask, "mask")
        if selection.shape != pixels.shape or selection.dtype.kind not in "biuf":
            raise Uncovered("mask does not have the image's shape, or is not of numbers")
        chosen = pixels[selection.astype(bool, copy=False)]
    if not chosen.size or pixels.dtype.kind == "b":
        raise Uncovered("mask selects nothing, or image is boolean")
    is_float = pixels.dtype.kind == "f"
    result = _equalize_floats(pixels, chosen, nbins) if is_float else _equalize_levels(pixels, chosen)
    if chosen.ndim == 3 and chosen.shape[-1] < 4:
        warnings.warn("image looks like a color image, but its channels share one histogram", stacklevel=3)
    return result


def _as_words(values: Array) -> Array:
    """Return pixels on the scale from 0 to 65535. Integers repeat their bits, and what is negative is 0."""
    if values.dtype.kind == "f":
        words: Array = np.maximum(np.rint(values * (_WORDS - 1)), 0)
        return words.astype(np.uint16)
    bits = 8 * values.itemsize - (values.dtype.kind == "i")
    repeated = bits * -(-16 // bits)
    wide = np.maximum(values.astype(np.int64), 0) * ((2**repeated - 1) // (2**bits - 1))
    return np.asarray(wide >> (repeated - 16), np.uint16)


_fused_words = fuse(_as_words)


def _tile_shape(kernel_size: Any, shape: tuple[int, ...]) -> tuple[int, ...]:
    if kernel_size is None:
        return tuple(max(length // 8, 1) for length in shape)
    sizes = [kernel_size] * len(shape) if isinstance(kernel_size, Real) else kernel_size
    if not isinstance(sizes, list | tuple | np.ndarray) or np.shape(sizes) != (len(shape),):
        raise RefusedValue(f"kernel_size is {kernel_size!r}, but the image has {len(shape)} axes")
    if not all(
        1 <= real_number(size, "kernel_size") < 2 * n + 1 for size, n in zip(sizes, shape, strict=True)
    ):
        raise Uncovered("kernel_size is below 1, or more than twice the image")
    return tuple(map(int, sizes))


def _binned(pixels: Array, nbins: int) -> Array:
    """Return the bin of each pixel as uint16, after its range is stretched over CLAHE's levels."""
    low, high = value_range(pixels)
    if pixels.dtype.kind == "f":
        if low < -1 or high > 1:
            raise RefusedValue(f"image has floats from {low} to {high}, but they must be between -1 and 1")
        if math.isnan(low):
            raise Uncovered("image holds a NaN")
        low, high = _as_words(np.array([low, high], pixels.dtype))
        pixels = out = in_a_row(_fused_words(pixels))
    else:
        out = np.empty(pixels.shape, np.uint16)

    def bins(levels: Array) -> Array:
        words = _as_words(levels)
        stretched = _stretch(words, float(words[0]), float(words[-1]), 0.0, _CLAHE_LEVELS - 1.0, np.float64)
        return np.asarray(stretched.round() // (1 + _CLAHE_LEVELS // nbins), np.uint16)

    return _by_level(pixels, int(low), int(high), bins, out)


def _equalize_tiles(pixels: Array, kernel_size: Any, clip_limit: float, nbins: int) -> Array:
    dtype, tile = float_type(pixels.dtype), _tile_shape(kernel_size, pixels.shape)
    if not (pixels.dtype.kind == "f" or _has_few_levels(pixels)) or pixels.ndim > MOST_TILED_AXES:
        raise Uncovered(f"image has {pixels.ndim} axes of {pixels.dtype}, which fastops does not cover")
    area = math.prod(tile)
    limit = int(max(min(clip_limit * area, area), 1)) if clip_limit > 0 else area
    levels = _binned(pixels, nbins)
    equalize_tiles(levels, tile, nbins, limit, _CLAHE_LEVELS - 1, levels)
    low, high = map(int, value_range(levels))
    return _by_level(levels, low, high, lambda each: _stretch(each.astype(dtype), low, high, 0.0, 1.0, dtype))


@stands_for("exposure")
def equalize_adapthist(
    image: ArrayLike, kernel_size: Any = None, clip_limit: float = 0.01, nbins: int = 256
) -> Array:
    """Equalize locally with limited contrast (CLAHE), and return floats from 0 to 1.

    `kernel_size` is a tile's shape, by default an eighth of the image's. No bin of a tile keeps more than the
    share `clip_limit` of its pixels. An (H, W, 3) or (H, W, 4) image is equalized in HSV's value, as RGB.

    Examples
    --------
    >>> equalize_adapthist(np.array([[0, 1], [2, 200]], np.uint8), 2, clip_limit=0).round(2).tolist()
    [[0.0, 0.33], [0.67, 1.0]]
    """
    pixels, bins = _pixels(image), whole_number(nbins, "nbins", 1, 2**31)
    if not math.isfinite(real_number(clip_limit, "clip_limit")):
        raise Uncovered("clip_limit is not finite")
    if pixels.ndim != 3 or pixels.shape[2] not in (3, 4):
        return _equalize_tiles(pixels, kernel_size, clip_limit, bins)
    hsv = converted(pixels[..., :3], "rgb2hsv")[0]
    hsv[..., 2] = _equalize_tiles(np.ascontiguousarray(hsv[..., 2]), kernel_size, clip_limit, bins)
    return converted(hsv, "hsv2rgb", reuse=True)[0]
