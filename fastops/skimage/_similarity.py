"""The structural similarity of two images (Wang and others, 2004)."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastops import ndimage
from fastops._arrays import Array, real_number, whole_number
from fastops._fusion import fuse
from fastops._refusals import RefusedValue
from fastops.skimage._dtypes import float_type, nominal_range
from fastops.skimage._library import stands_for
from fastops.skimage._pictures import channel_number, picture, smooth

_TRUNCATE = 3.5  # gives the paper's 11 taps for its sigma of 1.5


class _Settings(NamedTuple):
    average: Callable[[Array], Array]
    halo: int
    correction: float  # of the variances
    luminance_floor: Any
    contrast_floor: Any
    gradient: bool
    full: bool


@fuse
def _compare(first: Array, second: Array, settings: _Settings) -> list[Any]:
    """Return the mean similarity of one channel, then its gradient and its map if they are wanted."""
    average, dtype = settings.average, float_type(first.dtype)
    x, y = first.astype(dtype, copy=False), second.astype(dtype, copy=False)
    mean_x, mean_y = average(x), average(y)
    square_x, square_y, product = mean_x * mean_x, mean_y * mean_y, mean_x * mean_y
    variance_x = settings.correction * (average(x * x) - square_x)
    variance_y = settings.correction * (average(y * y) - square_y)
    shared_mean = 2 * product + settings.luminance_floor
    shared_spread = 2 * (settings.correction * (average(x * y) - product)) + settings.contrast_floor
    means = square_x + square_y + settings.luminance_floor
    spreads = variance_x + variance_y + settings.contrast_floor
    divisor = means * spreads
    similarity = shared_mean * shared_spread / divisor
    maps = [similarity] if settings.full else []
    if settings.gradient:
        rest = mean_x * (shared_spread - shared_mean) - mean_y * (spreads - means) * similarity
        slope = (
            average(shared_mean / divisor) * x + average(-similarity / spreads) * y + average(rest / divisor)
        )
        maps.insert(0, slope * (2 / first.size))
    inner = tuple(slice(settings.halo, length - settings.halo) for length in first.shape)
    return [similarity[inner].astype(np.float64, copy=False).mean(), *maps]


def _data_range(first: Array, second: Array) -> int:
    """Return the range of the first image's type, with a warning where that is doubtful."""
    if "f" in (first.dtype.kind, second.dtype.kind):
        raise RefusedValue("data_range is None, but it must be given for floating point images")
    low, high = nominal_range(first.dtype)
    if first.dtype != second.dtype or (first.dtype.kind != "b" and first.dtype != np.uint8):
        message = f"data_range is taken to be {high - low}, that of im1's dtype {first.dtype}; better pass it"
        warnings.warn(message, stacklevel=4)
    return high - low


def _not_negative(options: dict[str, Any], name: str, default: float) -> Any:
    value = options.get(name, default)
    if real_number(value, name) < 0:
        raise RefusedValue(f"{name} is {value}, but it must not be negative")
    return value


@stands_for("metrics")
def structural_similarity(
    im1: ArrayLike,
    im2: ArrayLike,
    *,
    win_size: int | None = None,
    gradient: bool = False,
    data_range: float | None = None,
    channel_axis: int | None = None,
    gaussian_weights: bool = False,
    full: bool = False,
    **kwargs: Any,
) -> Any:
    """Return the mean structural similarity; in a tuple with its `gradient` and its `full` map if wanted.

    The window is a box of `win_size`, by default 7, or with `gaussian_weights` a Gaussian. The other keywords
    are `K1`, `K2`, `sigma` and `use_sample_covariance`.

    Examples
    --------
    >>> image = np.random.default_rng(0).random((16, 16))
    >>> float(structural_similarity(image, image, data_range=1))
    1.0
    """
    first, second = picture(im1, argument="im1"), picture(im2, argument="im2")
    if first.shape != second.shape:
        raise RefusedValue(f"im1 has shape {first.shape}, but im2 has shape {second.shape}")
    axis = None if channel_axis is None else channel_number(channel_axis, first.ndim)
    shape = [length for one, length in enumerate(first.shape) if one != axis]
    k1, k2 = _not_negative(kwargs, "K1", 0.01), _not_negative(kwargs, "K2", 0.03)
    sigma = _not_negative(kwargs, "sigma", 1.5)
    if win_size is None:
        win_size = 2 * int(_TRUNCATE * sigma + 0.5) + 1 if gaussian_weights else 7
    side = whole_number(win_size, "win_size", 1)
    if side % 2 == 0 or side > min(shape, default=0):
        raise RefusedValue(f"win_size is {side}, but it must be odd and fit images of shape {tuple(shape)}")
    count = side ** len(shape)
    correction = count / (count - 1) if kwargs.get("use_sample_covariance", True) else 1.0
    average: Callable[[Array], Array] = functools.partial(ndimage.uniform_filter, size=side)
    if gaussian_weights:
        average = functools.partial(smooth, sigma=sigma, mode="reflect", truncate=_TRUNCATE)
    span = _data_range(first, second) if data_range is None else data_range
    settings = _Settings(average, side // 2, correction, (k1 * span) ** 2, (k2 * span) ** 2, gradient, full)
    if axis is None:
        found = _compare(first, second, settings)
    else:
        dtype = float_type(first.dtype)
        means = np.empty(first.shape[axis], dtype)
        maps = [np.empty(first.shape, dtype) for wanted in (gradient, full) if wanted]
        targets = [means, *(np.moveaxis(one, axis, 0) for one in maps)]
        for i, pair in enumerate(zip(np.moveaxis(first, axis, 0), np.moveaxis(second, axis, 0), strict=True)):
            for target, result in zip(targets, _compare(*pair, settings), strict=True):
                target[i] = result
        found = [means.mean(), *maps]
    return tuple(found) if len(found) > 1 else found[0]
