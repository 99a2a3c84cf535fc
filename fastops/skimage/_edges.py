"""Sobel's and Canny's edges, and unsharp masking."""

import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops import ndimage
from fastops._arrays import Array, in_a_row, real_number, unmasked
from fastops._fusion import fuse
from fastops._kernels.enhancement import drivers
from fastops._refusals import RefusedValue, Uncovered
from fastops.skimage._dtypes import as_float, nominal_range
from fastops.skimage._library import stands_for
from fastops.skimage._pictures import channel_number, picture, smooth, value_range

_LEAST_EDGE = 1e-14  # stands for a low threshold of 0, which would make an edge of every plateau


def _inner_part(mask: Array) -> Array:
    """Return the pixels of a mask whose neighbours all lie in it."""
    return ndimage.binary_erosion(mask, np.ones((3,) * mask.ndim, bool))


@fuse
def _sobel(image: Array, axes: list[int], mode: str, cval: float) -> Array:
    pixels = as_float(image)
    slopes = []
    for axis in axes:
        factors = [[1.0, 0.0, -1.0] if one == axis else [0.25, 0.5, 0.25] for one in range(image.ndim)]
        weights = functools.reduce(np.multiply.outer, map(np.array, factors))
        slopes.append(ndimage.convolve(pixels, weights, mode=mode, cval=cval))
    if len(slopes) == 1:
        return slopes[0]
    squares = functools.reduce(np.add, (slope * slope for slope in slopes))
    return np.sqrt(squares) / np.sqrt(image.ndim, dtype=pixels.dtype)  # type: ignore[no-any-return]


@stands_for("filters")
def sobel(
    image: ArrayLike,
    mask: ArrayLike | None = None,
    *,
    axis: Any = None,
    mode: str = "reflect",
    cval: float = 0.0,
) -> Array:
    """Return the magnitude of Sobel's gradient, or the signed derivative along a single `axis`.

    The result is 0 outside `mask` and along its rim.

    Examples
    --------
    >>> sobel(np.array([[0.0, 0.0, 1.0, 1.0]] * 2), axis=1)[0]
    array([0., 1., 1., 0.])
    """
    source = picture(image)
    axes = list(range(source.ndim)) if axis is None else np.ravel(axis).tolist()
    if not axes or not all(type(one) is int and 0 <= one < source.ndim for one in axes):
        raise Uncovered(f"axis is {axis!r}, but fastops covers only axes from 0 to {source.ndim - 1}")
    edges = _sobel(source, axes, mode, cval)
    if mask is not None:
        edges *= _inner_part(unmasked(mask, "mask"))
    return edges


@fuse
def _sharpen(image: Array, sigmas: Any, amount: Any, lowest: float | None) -> Array:
    pixels = as_float(image, preserve_range=lowest is None)
    sharp = pixels + (pixels - smooth(pixels, sigmas, "reflect")) * amount
    return sharp if lowest is None else np.clip(sharp, lowest, 1.0)  # type: ignore[no-any-return]


def _has_negatives(image: Array) -> bool:
    if image.dtype.kind in "bu":
        return False
    least = value_range(image)[0]
    return bool((image < 0).any() if np.isnan(least) else least < 0)


@stands_for("filters")
def unsharp_mask(
    image: ArrayLike,
    radius: Any = 1.0,
    amount: float = 1.0,
    preserve_range: bool = False,
    *,
    channel_axis: int | None = None,
) -> Array:
    """Sharpen by adding `amount` times the difference from a Gaussian blur whose sigma is `radius`.

    Without `preserve_range`, integers are scaled, and the result is clipped to [0, 1], or to [-1, 1] if the
    image has a negative value.

    Examples
    --------
    >>> unsharp_mask(np.array([0.4, 0.4, 0.6, 0.6])).round(2)
    array([0.39, 0.34, 0.66, 0.61])
    """
    source, sigmas = picture(image), radius
    if channel_axis is not None:
        sigmas = [radius] * (source.ndim - 1) if np.ndim(radius) == 0 else list(radius)
        sigmas.insert(channel_number(channel_axis, source.ndim), 0)
    lowest = None if preserve_range else -1.0 if _has_negatives(source) else 0.0
    sharp = _sharpen(source, sigmas, amount, lowest)
    if channel_axis is not None and source.dtype.char in "ef":  # which a float64 amount has widened
        return sharp.astype(np.float32, copy=False)
    return sharp


@fuse
def _blur(image: Array, sigma: Any, mode: str, cval: float) -> Array:
    return smooth(as_float(image), sigma, mode, cval)


def _divide_by_coverage(blurred: Array, sigma: Any, cval: float) -> None:
    """Divide by the blur of an image of ones, whose rows are all equal except near the top and the bottom."""
    halo = int(4 * float(np.max(sigma)) + 1.5)
    height = min(len(blurred), 2 * halo + 1)
    coverage = smooth(np.ones((height, blurred.shape[1]), blurred.dtype), sigma, "constant", cval)
    coverage += np.finfo(blurred.dtype).eps
    if height == len(blurred):
        blurred /= coverage
    else:
        blurred[:halo] /= coverage[:halo]
        blurred[halo:-halo] /= coverage[halo]
        blurred[-halo:] /= coverage[-halo:]


def _blur_for_canny(image: Array, mask: Array | None, sigma: Any, mode: str, cval: float) -> Array:
    """Blur so that what lies outside the mask, or beyond a constant border, makes no edge."""
    if mask is None:
        blurred = _blur(image, sigma, mode, cval)
        if mode == "constant":
            _divide_by_coverage(blurred, sigma, cval)
    else:
        blurred = _blur(np.where(mask, image, image.dtype.type(0)), sigma, mode, cval)
        coverage = smooth(mask.astype(blurred.dtype), sigma, mode, cval)
        coverage += np.finfo(blurred.dtype).eps
        blurred /= coverage
    return in_a_row(blurred)


@fuse
def _gradient_magnitude(image: Array) -> Array:
    down, across = ndimage.sobel(image, 0), ndimage.sobel(image, 1)
    return np.sqrt(down * down + across * across)  # type: ignore[no-any-return]


def _canny_threshold(given: Any, default: float, argument: str, quantile: bool, image: Array) -> Any:
    if given is None:
        return default
    number = real_number(given, argument)
    if quantile and not 0 <= number <= 1:
        raise RefusedValue(f"{argument} is {given}, but a quantile lies between 0 and 1")
    return given if quantile else given / nominal_range(image.dtype)[1]


@stands_for("feature")
def canny(
    image: ArrayLike,
    sigma: Any = 1.0,
    low_threshold: float | None = None,
    high_threshold: float | None = None,
    mask: ArrayLike | None = None,
    use_quantiles: bool = False,
    *,
    mode: str = "constant",
    cval: float = 0.0,
) -> Array:
    """Return Canny's edges of a grey image, as booleans.

    An edge is a line of maxima of the gradient that all reach `low_threshold`, and of which one reaches
    `high_threshold`. They are in the image's own units, by default a tenth and a fifth of its type's largest
    value, or with `use_quantiles` are quantiles of the gradient's magnitude.

    Examples
    --------
    >>> canny(np.array([[0.0, 0.0, 0.0, 0.5, 1.0, 1.0, 1.0]] * 3)).astype(int)[1]
    array([0, 0, 0, 1, 0, 0, 0])
    """
    source = picture(image, (2,))
    if source.dtype.kind in "iu" and source.itemsize == 8:
        raise RefusedValue(f"image has dtype {source.dtype}, but integers may have at most 32 bits")
    low = _canny_threshold(low_threshold, 0.1, "low_threshold", use_quantiles, source)
    high = _canny_threshold(high_threshold, 0.2, "high_threshold", use_quantiles, source)
    if high < low:
        raise RefusedValue(f"low_threshold ({low_threshold}) is above high_threshold ({high_threshold})")
    inside = None if mask is None else unmasked(mask, "mask").astype(bool, copy=False)
    if inside is not None and inside.shape != source.shape:
        raise Uncovered(f"mask has shape {inside.shape}, but the image has shape {source.shape}")
    blurred = _blur_for_canny(source, inside, sigma, mode, cval)
    if use_quantiles:
        low, high = np.percentile(
            _gradient_magnitude(blurred), [100.0 * low, 100.0 * high], overwrite_input=True
        )
    # Scikit-image holds the low threshold in a float32, and compares the high one as NumPy does.
    low, high = np.float32(low) or np.float32(_LEAST_EDGE), np.result_type(blurred, high).type(high)
    weak, strong = np.zeros(source.shape, bool), np.zeros(source.shape, bool)
    drivers.canny_candidates(blurred, float(low), max(float(high), 5e-324), weak, strong)
    del blurred
    if inside is not None:
        weak &= _inner_part(inside)
        strong &= weak
    return ndimage.binary_propagation(strong, np.ones((3, 3), bool), mask=weak)
