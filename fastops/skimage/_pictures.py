"""Checks and small steps that scikit-image's filters, denoisers and warps have in common."""

from collections.abc import Container
from typing import Any

import numpy as np

from fastops import ndimage
from fastops._arrays import Array, whole_number
from fastops._kernels.core.drivers import MODES
from fastops._kernels.measure.drivers import measure_moments
from fastops._refusals import RefusedValue, Uncovered
from fastops.skimage._dtypes import real_pixels

VARIANCE_NOISE = 2**-50  # a variance below this share of the mean square is only rounding

# The names of numpy.pad, which scikit-image uses, and those of ndimage.
PAD_MODES = {
    "constant": "constant",
    "edge": "nearest",
    "symmetric": "reflect",
    "reflect": "mirror",
    "wrap": "wrap",
}


def picture(image: Any, axes: Container[int] | None = None, argument: str = "image") -> Array:
    """Return an array of real pixels, at least one, whose number of axes is among `axes` if that is given."""
    array = real_pixels(image, argument)
    if axes is not None and (array.ndim not in axes or array.size == 0):
        raise RefusedValue(f"{argument} has shape {array.shape}, but it needs pixels along {axes} axes")
    if array.ndim == 0 or array.size == 0:
        raise Uncovered(f"{argument} has shape {array.shape}, which fastops does not cover")
    return array


def channel_number(channel_axis: Any, ndim: int) -> int:
    """Return `channel_axis`, counted from the first axis."""
    if not isinstance(channel_axis, int | np.integer) or not -ndim <= channel_axis < ndim:
        raise Uncovered(f"channel_axis is {channel_axis!r}, which is not one of the image's {ndim} axes")
    return whole_number(channel_axis, "channel_axis", -ndim) % ndim


def pad_mode(mode: Any) -> int:
    """Return the kernels' number for one of numpy.pad's modes."""
    if not isinstance(mode, str) or mode not in PAD_MODES:
        raise RefusedValue(f"mode is {mode!r}, not one of {', '.join(PAD_MODES)}")
    return MODES[PAD_MODES[mode]]


def value_range(array: Array) -> tuple[Any, Any]:
    """Return the least and the greatest value in the array's type; both are NaN if a value is."""
    if array.dtype.char in "fd" and array.dtype.isnative and array.flags.c_contiguous and array.flags.aligned:
        low, high = measure_moments(array, (1, array.size, 1), True, False)[0][:2].ravel().astype(array.dtype)
        return low, high
    return array.min(), array.max()


def is_finite(array: Array) -> bool:
    return array.dtype.kind != "f" or bool(np.isfinite(value_range(array)).all())


def smooth(image: Array, sigma: Any, mode: Any, cval: Any = 0.0, truncate: float = 4.0) -> Array:
    """Return `ndimage.gaussian_filter`, but refuse a negative sigma as scikit-image does."""
    if np.min(sigma) < 0:
        raise RefusedValue(f"sigma is {sigma}, but it must not be negative")
    return ndimage.gaussian_filter(image, sigma, mode=mode, cval=cval, truncate=truncate)
