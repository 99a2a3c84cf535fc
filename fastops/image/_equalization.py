"""Histogram equalization."""

import math

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import Array, check_out, deliver, overlap, same_memory, whole_number
from fastops._kernels.core.drivers import aligned_empty
from fastops._kernels.measure import drivers
from fastops.formats import convert_layout
from fastops.image._batches import as_batch, as_images, flipped_sign, narrowed, widened
from fastops.image._normalization import statistics


def _equalize_levels(plane: Array, num_bins: int, target: Array) -> None:
    entries = np.zeros(256**plane.itemsize + 1, plane.dtype)
    if drivers.equalizing_levels(drivers.count_bins(plane, None), num_bins, entries):
        drivers.look_up_bins(plane, None, entries, target)
    else:
        target[...] = plane


def _finite_range(plane: Array) -> tuple[float, float]:
    low, high, _, _ = statistics(plane)
    if math.isfinite(low) and math.isfinite(high):
        return low, high
    finite = np.isfinite(plane)
    return float(plane.min(where=finite, initial=np.inf)), float(plane.max(where=finite, initial=-np.inf))


def _equalize_floats(plane: Array, num_bins: int, target: Array) -> None:
    low, high = _finite_range(plane)
    if low >= high:
        target[...] = plane
        return
    bins = (num_bins, low, high)
    ranks = drivers.count_bins(plane, bins).cumsum()
    ranks -= ranks[0]
    drivers.look_up_bins(plane, bins, np.append(ranks / ranks[-1], np.nan).astype(plane.dtype), target)


def _is_plain(array: Array) -> bool:
    return array.flags.aligned and array.dtype.isnative and not any(n % array.itemsize for n in array.strides)


def equalize_histogram(image: ArrayLike, *, num_bins: int = 256, out: Array | None = None) -> Array:
    """Spread each channel's values evenly over the range of an integer dtype, or over [0, 1].

    The bins divide the channel's own range. The first becomes 0, and each other one the share of the
    remaining pixels that lie in it or below. With uint8 and 256 bins that is OpenCV's equalizeHist.
    A constant channel is unchanged. A NaN stays and is not counted; infinities count in the outer bins.

    Parameters
    ----------
    num_bins : int
        From 2 to 65536. The result has at most so many different values.
    out : array, optional
        Where the result goes. It may be, or overlap, the image.

    Examples
    --------
    >>> equalize_histogram(np.array([[50, 51, 52, 200]], np.uint8))
    array([[  0,  85, 170, 255]], dtype=uint8)
    """
    source, num_bins = as_images(image), whole_number(num_bins, "num_bins", 2, 65536)
    if out is not None:
        out = check_out(out, source.shape, source.dtype)
    if source.dtype.char == "h":
        return deliver(flipped_sign(equalize_histogram(flipped_sign(source), num_bins=num_bins)), out)
    if source.dtype.char == "e":
        return narrowed(equalize_histogram(widened(source), num_bins=num_bins), np.dtype(np.float16), out)
    if not _is_plain(source):
        source = source.astype(source.dtype.char)
    equalize = _equalize_floats if source.dtype.kind == "f" else _equalize_levels
    if not source.size:
        return deliver(np.empty_like(source), out)
    if source.ndim > 2:  # one pass to part the channels and one to join them beat strided passes over each
        batch = as_batch(source)
        count, height, width, channels = batch.shape
        planes = aligned_empty((count, channels, height, width), source.dtype)
        for plane in convert_layout(batch, "NHWC", "NCHW", out=planes).reshape(-1, 1, height * width):
            equalize(plane, num_bins, plane)
        return deliver(convert_layout(planes, "NCHW", "NHWC").reshape(source.shape), out)
    direct = out is not None and _is_plain(out) and (same_memory(source, out) or not overlap(source, out))
    target = out if direct and out is not None else np.empty_like(source)
    if source.flags.c_contiguous and target.flags.c_contiguous:  # one row, however narrow the image is
        equalize(source.reshape(1, -1), num_bins, target.reshape(1, -1))
    elif abs(source.strides[0]) < abs(source.strides[1]):
        equalize(source.T, num_bins, target.T)
    else:
        equalize(source, num_bins, target)
    return deliver(target, out)
