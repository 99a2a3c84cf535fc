"""Minimum, maximum, median, rank and percentile filters.

Each takes its window from `size`, a box with one length or one per axis, or from `footprint`, whose true
elements select the neighbours. A window that holds a NaN gives NaN, unless `nan_policy` is "omit". A rank or
a percentile then counts among the values present, and a rank beyond them takes the last.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import Array, real_number, unmasked_or_lazy
from fastops._filtering.borders import CONSTANT
from fastops._filtering.nan_policy import omits_nan
from fastops._filtering.ordering import holds, rank_over_footprint
from fastops._refusals import RefusedCall, RefusedValue
from fastops.ndimage._arguments import Axes, Modes, Output, as_axes, as_axis, as_integer, as_output, per_axis
from fastops.ndimage._footprints import (
    Neighbourhood,
    Origins,
    Sizes,
    as_array,
    as_cval,
    as_ordered,
    box,
    cache_plain_calls,
    check_cells,
    expand_footprint,
    irregular,
    neighbourhood,
    warn_if_both,
    window_of,
)
from fastops.ndimage._gaps import extreme_of_present, has_gaps, rank_by_table, ranks_among


def line_neighbourhood(ndim: int, size: int, axis: int, mode: str, cval: float, origin: int) -> Neighbourhood:
    """Check the arguments of a minimum or maximum along one axis, and return its neighbourhood."""
    axis, size = as_axis(axis, ndim), as_integer(size, "size")
    if size < 1:
        raise RefusedCall(f"incorrect filter size: size must be at least 1, not {size}")
    return Neighbourhood({axis: window_of(size, origin, mode)}, as_cval(cval))


def _along_axis(
    input: ArrayLike, size: int, axis: int, output: Output, mode: str, cval: float, origin: int, largest: bool
) -> Array:
    array = as_ordered(input)
    around = line_neighbourhood(array.ndim, size, axis, mode, cval, origin)
    return around.minmax(array, as_output(output, array), largest)


def minimum_filter1d(
    input: ArrayLike,
    size: int,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> Array:
    """Return the minimum of `size` neighbours along `axis`.

    Examples
    --------
    >>> minimum_filter1d([3, 5, 1, 1, 9, 2], 3).tolist()
    [3, 1, 1, 1, 1, 2]
    """
    return _along_axis(input, size, axis, output, mode, cval, origin, False)


def maximum_filter1d(
    input: ArrayLike,
    size: int,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> Array:
    """Return the maximum of `size` neighbours along `axis`.

    Examples
    --------
    >>> maximum_filter1d([3, 5, 1, 1, 9, 2], 3).tolist()
    [5, 5, 5, 9, 9, 9]
    """
    return _along_axis(input, size, axis, output, mode, cval, origin, True)


def _extreme(array: Array, target: Array, around: Neighbourhood, largest: bool, nan_policy: str) -> Array:
    if not omits_nan(nan_policy, array, "input"):
        return around.minmax(array, target, largest)
    extreme_of_present(array, target, around, largest)
    return target


def minimum_filter(
    input: ArrayLike,
    size: Sizes = None,
    footprint: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Origins = 0,
    *,
    axes: Axes = None,
    nan_policy: str = "propagate",
) -> Array:
    """Return the minimum over a box, in a time that hardly depends on its size, or over a footprint.

    Examples
    --------
    >>> minimum_filter([3, 5, 1, 1, 9, 2], 3).tolist()
    [3, 1, 1, 1, 1, 2]
    """
    array = as_ordered(input)
    warn_if_both(size, footprint, 1)
    around = neighbourhood(array.ndim, size, footprint, None, mode, cval, origin, axes)
    return _extreme(array, as_output(output, array), around, False, nan_policy)


def maximum_filter(
    input: ArrayLike,
    size: Sizes = None,
    footprint: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Origins = 0,
    *,
    axes: Axes = None,
    nan_policy: str = "propagate",
) -> Array:
    """Return the maximum over a box, in a time that hardly depends on its size, or over a footprint.

    Examples
    --------
    >>> maximum_filter([3, 5, 1, 1, 9, 2], footprint=[1, 0, 1]).tolist()
    [5, 3, 5, 9, 2, 9]
    """
    array = as_ordered(input)
    warn_if_both(size, footprint, 1)
    around = neighbourhood(array.ndim, size, footprint, None, mode, cval, origin, axes)
    return _extreme(array, as_output(output, array), around, True, nan_policy)


def as_cells(size: Sizes, footprint: ArrayLike | None, count: int) -> Array:
    if footprint is not None:
        return as_array(footprint, bool, "footprint")
    if size is None:
        raise RefusedCall("no footprint or filter size provided: give size or footprint")
    shape = [as_integer(length, "size") for length in per_axis(size, count, "size")]
    if min(shape, default=0) < 0:
        raise RefusedValue(f"size must not be negative, but it is {size}")
    check_cells(shape, "size")
    return np.broadcast_to(True, shape)


@cache_plain_calls
def rank_neighbourhood(
    ndim: int,
    wanted: int | float,
    size: Sizes,
    footprint: ArrayLike | None,
    mode: Modes,
    cval: float,
    origin: Origins,
    axes: Axes,
) -> tuple[Neighbourhood, int, int]:
    """Return the neighbourhood, its number of members and the rank among them. A float is a percentile."""
    chosen = as_axes(axes, ndim)
    cells, origins = expand_footprint(as_cells(size, footprint, len(chosen)), chosen, ndim, origin)
    count = int(np.count_nonzero(cells))
    rank = wanted if isinstance(wanted, int) else min(int(count * wanted / 100), count - 1)
    if not -count <= rank < count:
        raise RefusedCall(f"rank not within filter footprint size: rank is {rank}, of {count} neighbours")
    rank %= count
    if rank in (0, count - 1) and count == cells.size:
        modes = dict(zip(chosen, per_axis(mode, len(chosen), "mode"), strict=True))
        return box(range(ndim), cells.shape, list(map(modes.get, range(ndim))), cval, origins), count, rank
    return irregular(cells, origins, mode, cval), count, rank


def _ranked(
    input: ArrayLike,
    wanted: int | float,
    size: Sizes,
    footprint: ArrayLike | None,
    output: Output,
    nan_policy: str,
    *rest: Any,
) -> Array:
    warn_if_both(size, footprint, 2)
    array = unmasked_or_lazy(input, "input")
    halves = array.ndim == 1 and array.dtype == np.float16  # the one place where SciPy takes them
    array = as_ordered(array.astype(np.float32) if halves else array)
    around, count, rank = rank_neighbourhood(array.ndim, wanted, size, footprint, *rest)
    target = as_output(output, array)
    if around.cells is None or rank in (0, count - 1):
        _extreme(array, target, around, rank > 0, nan_policy)
    elif omits_nan(nan_policy, array, "input") and has_gaps(array, target, around):
        rank_by_table(array, target, around, ranks_among(wanted, count), halves=False)
    else:
        windows = list(around.windows.values())
        if array.ndim == 1 and windows[0][2] == CONSTANT and not holds(array.dtype, around.cval):
            array = array.astype(np.int64)  # SciPy ranks signals as int64, where this cval does not wrap
        rank_over_footprint(array, target, windows, around.cells, around.cval, rank)
    return target.astype(np.float16) if halves and output is None else target


def rank_filter(
    input: ArrayLike,
    rank: int,
    size: Sizes = None,
    footprint: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Origins = 0,
    *,
    axes: Axes = None,
    nan_policy: str = "propagate",
) -> Array:
    """Return the neighbour that has `rank` others before it in sorted order; -1 is the largest.

    Examples
    --------
    >>> rank_filter([3, 5, 1, 1, 9, 2], -2, 5).tolist()
    [5, 3, 5, 5, 2, 9]
    """
    wanted = as_integer(rank, "rank")
    return _ranked(input, wanted, size, footprint, output, nan_policy, mode, cval, origin, axes)


def median_filter(
    input: ArrayLike,
    size: Sizes = None,
    footprint: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Origins = 0,
    *,
    axes: Axes = None,
    nan_policy: str = "propagate",
) -> Array:
    """Return the middle neighbour; of an even number, the upper of the two in the middle.

    Examples
    --------
    >>> median_filter([3, 5, 1, 1, 9, 2], 3).tolist()
    [3, 3, 1, 1, 2, 2]
    """
    return _ranked(input, 50.0, size, footprint, output, nan_policy, mode, cval, origin, axes)


def percentile_filter(
    input: ArrayLike,
    percentile: float,
    size: Sizes = None,
    footprint: ArrayLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Origins = 0,
    *,
    axes: Axes = None,
    nan_policy: str = "propagate",
) -> Array:
    """Return the neighbour at `percentile`, with no interpolation; -20 is the same as 80.

    Examples
    --------
    >>> percentile_filter([3, 5, 1, 1, 9, 2], 70, 5).tolist()
    [5, 3, 5, 5, 2, 9]
    """
    share: Any = real_number(percentile, "percentile")
    if not -100 <= share <= 100:
        raise RefusedCall(f"invalid percentile {percentile}: it must be from -100 to 100")
    if getattr(percentile, "dtype", None) == np.float32:  # SciPy then finds the rank in float32
        share = np.float32(share)
    share = share + 100 if share < 0 else share
    return _ranked(input, share, size, footprint, output, nan_policy, mode, cval, origin, axes)
