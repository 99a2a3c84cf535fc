"""The median, mean and entropy of the part of each window that lies within the image and its mask."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops import ndimage
from fastops._arrays import FLOAT64, Array, in_a_row, unmasked, whole_number, writable_in_a_row
from fastops._kernels.enhancement import drivers
from fastops._refusals import RefusedValue, Uncovered
from fastops.skimage._library import stands_for
from fastops.skimage._pictures import picture, value_range

Region = list[tuple[int, int]]

_NETWORK_BYTES = 90  # in a window, up to which ndimage's sorting network beats a sliding histogram


def _cells(footprint: Any, ndim: int) -> Array:
    if not isinstance(footprint, np.ndarray):
        raise Uncovered(f"footprint is a {type(footprint).__name__}, but fastops covers only arrays")
    if footprint.ndim != ndim:
        raise RefusedValue(f"footprint has {footprint.ndim} axes, but the image has {ndim}")
    if not 0 < footprint.size <= drivers.MOST_RANK_CELLS:
        raise Uncovered(f"footprint has shape {footprint.shape}, which fastops does not cover")
    return in_a_row(unmasked(footprint, "footprint") > 0)


def _cells_before(cells: Array, shifts: tuple[Any, Any, Any]) -> list[int]:
    """Return the index of the footprint's own pixel. In a volume, scikit-image's x is the first axis."""
    if any(isinstance(shift, bool | np.bool_) for shift in shifts):
        raise Uncovered("a shift is a boolean, which fastops does not cover")
    by_axis = (shifts[1], shifts[0]) if cells.ndim == 2 else shifts
    before = [
        n // 2 + whole_number(shift, "a shift", -(2**31))
        for n, shift in zip(cells.shape, by_axis, strict=True)
    ]
    if not all(0 <= index < n for index, n in zip(before, cells.shape, strict=True)):
        raise Uncovered(f"the shifts {shifts} move the centre out of a footprint of shape {cells.shape}")
    return before


def _present(mask: ArrayLike | None, shape: tuple[int, ...]) -> Array | None:
    if mask is None:
        return None
    flags = unmasked(mask, "mask")
    if flags.shape != shape or flags.dtype.char not in "?B":
        raise Uncovered(f"mask is {flags.dtype} of shape {flags.shape}, not bool or uint8 of shape {shape}")
    return in_a_row(flags.astype(bool, copy=False))


def _levels(image: Array) -> Array:
    """Return a uint8 or uint16 image as it is, and floats from 0 to 1 as bytes, with a warning."""
    if image.dtype in (np.uint8, np.uint16):
        return in_a_row(image)
    if image.dtype.char not in "fd":
        raise Uncovered(
            f"image has dtype {image.dtype}, but fastops covers uint8, uint16, float32 and float64"
        )
    low, high = value_range(image)
    if not -1 <= low <= high <= 1:
        raise RefusedValue(f"image has values from {low} to {high}, but floats must lie between -1 and 1")
    warnings.warn(f"rank filters round {image.dtype} to uint8, which may lose levels", stacklevel=5)
    scaled = image * 255
    return in_a_row(np.clip(np.rint(scaled, out=scaled), 0, 255, out=scaled).astype(np.uint8))


def _rim(shape: tuple[int, ...], sides: tuple[int, ...], before: list[int]) -> Iterator[Region]:
    """Yield boxes that cover the pixels whose window crosses an edge. The window fits the image."""
    rest = [(0, length) for length in shape]
    for axis, length in enumerate(shape):
        inner = before[axis], length - (sides[axis] - 1 - before[axis])
        for part in (0, inner[0]), (inner[1], length):
            yield [*rest[:axis], part, *rest[axis + 1 :]]
        rest[axis] = inner


def _suits_ndimage(levels: Array, cells: Array) -> bool:
    """Whether `ndimage.median_filter` is the faster way to the pixels whose whole window is in the image."""
    if any(length < 4 * side for length, side in zip(levels.shape, cells.shape, strict=True) if side > 1):
        return False
    window_bytes = int(np.count_nonzero(cells)) * levels.itemsize
    return 0 < window_bytes <= _NETWORK_BYTES or (levels.itemsize == 1 and bool(cells.all()))


def _log_table(members: int) -> tuple[Array, float]:
    """Return n * log2(n) up to `members` as integers that have room to be added up, and their unit."""
    counts = np.arange(members + 1.0)
    products = counts * np.log2(np.maximum(counts, 1))
    unit = 2.0 ** (int(products[-1]).bit_length() - 61)
    return np.rint(products / unit).astype(np.int64), unit


def _slide(
    statistic: str, levels: Array, mask: Array | None, cells: Array, before: list[int], target: Array
) -> None:
    """Fill the target. All arrays have three axes."""
    regions = [[(0, length) for length in levels.shape]]
    if statistic == "median" and mask is None and _suits_ndimage(levels, cells):
        origin = [index - side // 2 for index, side in zip(before, cells.shape, strict=True)]
        ndimage.median_filter(levels, footprint=cells, output=target, origin=origin)
        regions = list(_rim(levels.shape, cells.shape, before))
    logs, unit = _log_table(int(np.count_nonzero(cells))) if statistic == "entropy" else (None, 0.0)
    number = drivers.RANK_STATISTICS[statistic]
    for region in regions:
        drivers.rank_statistic(number, levels, mask, target, cells, before, region, logs, unit)


def _rank_filter(
    statistic: str,
    image: ArrayLike,
    footprint: Any,
    out: Array | None,
    mask: Any,
    shifts: tuple[Any, Any, Any],
) -> Array:
    source = picture(image, (2, 3))
    if footprint is None and statistic == "median":
        footprint = np.ones((3,) * source.ndim, bool)
    cells, present = _cells(footprint, source.ndim), _present(mask, source.shape)
    before = _cells_before(cells, shifts)
    dtype = FLOAT64 if statistic == "entropy" else np.dtype("u2" if source.dtype == np.uint16 else "u1")
    if out is not None and not (
        type(out) is np.ndarray
        and (out.shape, out.flags.writeable) == (source.shape, True)
        and writable_in_a_row(out, dtype, source, present)
    ):
        raise Uncovered(f"out is not a contiguous {dtype} array of the image's shape that lies apart from it")
    levels = _levels(source)
    target = np.empty(source.shape, dtype) if out is None else out
    if source.ndim == 2:
        _slide(statistic, levels[None], present, cells[None], [0, *before], target[None])
    else:
        _slide(statistic, levels, present, cells, before, target)
    return target


@stands_for("filters.rank")
def median(
    image: ArrayLike,
    footprint: Array | None = None,
    out: Array | None = None,
    mask: ArrayLike | None = None,
    shift_x: int = 0,
    shift_y: int = 0,
    shift_z: int = 0,
) -> Array:
    """Return the median of each window's pixels within the image and the mask; of two, the upper one.

    Examples
    --------
    >>> median(np.array([[1, 9, 2, 3]], np.uint8))
    array([[9, 2, 3, 3]], dtype=uint8)
    """
    return _rank_filter("median", image, footprint, out, mask, (shift_x, shift_y, shift_z))


@stands_for("filters.rank")
def mean(
    image: ArrayLike,
    footprint: Array,
    out: Array | None = None,
    mask: ArrayLike | None = None,
    shift_x: int = 0,
    shift_y: int = 0,
    shift_z: int = 0,
) -> Array:
    """Return the mean of each window's pixels within the image and the mask, rounded down.

    Examples
    --------
    >>> mean(np.array([[1, 9, 2, 3]], np.uint8), np.ones((1, 3)))
    array([[5, 4, 4, 2]], dtype=uint8)
    """
    return _rank_filter("mean", image, footprint, out, mask, (shift_x, shift_y, shift_z))


@stands_for("filters.rank")
def entropy(
    image: ArrayLike,
    footprint: Array,
    out: Array | None = None,
    mask: ArrayLike | None = None,
    shift_x: int = 0,
    shift_y: int = 0,
    shift_z: int = 0,
) -> Array:
    """Return the entropy in bits of each window's pixels within the image and the mask.

    Examples
    --------
    >>> entropy(np.array([[1, 9, 9, 9]], np.uint8), np.ones((1, 3))).round(2)
    array([[1.  , 0.92, 0.  , 0.  ]])
    """
    return _rank_filter("entropy", image, footprint, out, mask, (shift_x, shift_y, shift_z))
