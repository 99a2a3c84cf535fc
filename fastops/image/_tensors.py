"""Images as the input of a neural network."""

import math

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from fastops._arrays import (
    FLOAT32,
    Array,
    check_out,
    deliver,
    in_a_row,
    output_for,
    real_number,
    unmasked,
    writable_in_a_row,
)
from fastops._kernels.measure import drivers
from fastops.image._batches import as_batch, as_values, narrowed, widened

FLOAT16 = np.dtype(np.float16)
_CACHED_VALUES = 1 << 18
_LARGEST_CENTRE = 1e30  # which float32 can still subtract from a pixel


def _per_channel(value: ArrayLike, channels: int, argument: str) -> list[float]:
    if type(value) is float and math.isfinite(value):
        return [value] * channels
    array = unmasked(value, argument)
    if array.dtype.kind not in "iuf":
        raise TypeError(f"{argument} must hold real numbers, not {value!r}")
    if array.size not in (1, channels):
        raise ValueError(f"{argument} has {array.size} values, but the images have {channels} channels")
    values: list[float] = array.ravel().tolist()
    if not all(map(math.isfinite, values)):
        raise ValueError(f"{argument} must be finite, not {value!r}")
    return values * channels if array.size == 1 else values


def _coefficients(means: list[float], stds: list[float], scale: float) -> list[list[float]]:
    """Return each channel's centre, scale and bias.

    The mean is subtracted before scaling, where it cancels exactly.
    """
    if 0 in stds:
        raise ValueError(f"std must not be 0, but is {stds}")
    if not math.isfinite(scale):
        raise ValueError(f"scale must be finite, not {scale}")
    scales, zeros = [scale / std for std in stds], [0.0] * len(stds)
    if all(abs(mean) < _LARGEST_CENTRE * abs(scale) for mean in means):
        return [[mean / scale for mean in means], scales, zeros]
    return [zeros, scales, [-mean / std for mean, std in zip(means, stds, strict=True)]]


def _is_half(dtype: DTypeLike) -> bool:
    try:
        kind = np.dtype(dtype)
    except TypeError:
        raise TypeError(f"dtype is {dtype!r}, which is not a dtype") from None
    if kind not in (FLOAT16, FLOAT32):
        raise TypeError(f"dtype must be float32 or float16, not {kind}")
    return kind == FLOAT16


def _fill_halves(batch: Array, target: Array, coefficients: list[list[float]], planar: bool) -> None:
    """Rescale a few images at a time, so that their float32 values stay in the cache."""
    _, height, width, channels = batch.shape
    few = max(_CACHED_VALUES // batch[0].size, 1)
    floats = np.empty(target[:few].shape, FLOAT32)
    for first in range(0, len(batch), few):
        count = min(few, len(batch) - first)
        drivers.rescale(
            batch[first : first + count],
            floats[:count],
            (count, height * width, channels),
            coefficients,
            planar,
        )
        narrowed(floats[:count], FLOAT16, target[first : first + count])


def to_tensor(
    images: ArrayLike,
    *,
    mean: ArrayLike,
    std: ArrayLike,
    scale: float = 1 / 255,
    layout: str = "NCHW",
    dtype: DTypeLike = np.float32,
    out: Array | None = None,
) -> Array:
    """Return ``(images * scale - mean) / std`` as a 4-D array of floats.

    Parameters
    ----------
    images : (H, W), (H, W, C) or (N, H, W, C) array
    mean, std : float, or one per channel
    layout : "NCHW" or "NHWC"
        The order of the result's axes.
    dtype : float32 or float16
        The arithmetic is in float32 for both.

    Examples
    --------
    >>> to_tensor(np.array([[[0, 255]]], np.uint8), mean=0.5, std=[0.5, 0.25]).tolist()
    [[[[-1.0]], [[2.0]]]]
    """
    source = widened(as_values(images, "images"))
    if not 2 <= source.ndim <= 4:
        raise ValueError(f"images has shape {source.shape}, not (H, W), (H, W, C) or (N, H, W, C)")
    if not isinstance(layout, str) or layout.upper() not in ("NCHW", "NHWC"):
        raise ValueError(f"layout must be 'NCHW' or 'NHWC', not {layout!r}")
    planar = layout.upper() == "NCHW"
    count, height, width, channels = source.shape if source.ndim == 4 else (1, *source.shape, 1)[:4]
    means, stds = _per_channel(mean, channels, "mean"), _per_channel(std, channels, "std")
    coefficients = _coefficients(means, stds, real_number(scale, "scale"))
    shape = (count, channels, height, width) if planar else (count, height, width, channels)
    if dtype is not np.float32 and _is_half(dtype):
        halves = output_for(out, shape, FLOAT16, source)
        if source.size:
            _fill_halves(as_batch(in_a_row(source)), halves, coefficients, planar)
        return deliver(halves, out)
    result = np.empty(shape, FLOAT32) if out is None else check_out(out, shape, FLOAT32)
    if source.size:
        data = in_a_row(source)
        target = (
            result if out is None or writable_in_a_row(result, FLOAT32, data) else np.empty(shape, FLOAT32)
        )
        drivers.rescale(data, target, (count, height * width, channels), coefficients, planar)
        if target is not result:
            result[...] = target
    return result
