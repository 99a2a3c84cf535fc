"""Runs minimum, maximum and rank filters: settles their types, their constant and any overlap.

The drivers copy values and never convert them, so a result of another dtype is cast afterwards.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from fastops._arrays import FLOAT64, Array, empty_beside, overlap
from fastops._filtering.borders import CONSTANT
from fastops._filtering.execution import detached, ordered_as, run_dense
from fastops._kernels.morphology import drivers
from fastops._lazy import fusable

Window = tuple[int, int, int]  # as in the kernels: the halo before and after the output, and the border mode

ALONE: Window = (0, 0, CONSTANT)


@cache
def _numbers(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(np.uint8 if dtype.kind == "b" else f"{dtype.kind}{dtype.itemsize}")


def _limits(dtype: np.dtype[Any]) -> tuple[int, int]:
    least = -(256**dtype.itemsize) // 2 if dtype.kind == "i" else 0
    return least, least + 256**dtype.itemsize - 1


def holds(dtype: np.dtype[Any], value: float) -> bool:
    """Whether a cast of `value` keeps its place among the values of `dtype`."""
    least, most = _limits(dtype)
    return dtype.kind == "f" or least - 1 < value < most + 1


def cast_constant(value: float, dtype: np.dtype[Any], wraps: bool = True) -> Array:
    """Return `value` as a 0-D array of `dtype`, truncated as by SciPy's casts, and wrapped if `wraps`.

    Beyond 32 bits, where C leaves those casts undefined, it saturates.
    """
    if value == 0:
        return np.zeros((), _numbers(dtype))
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            return np.array(float(value)).astype(_numbers(dtype))
    least, most = _limits(dtype)
    if wraps and abs(value) < 2**31:
        value = (int(value) - least) % (most - least + 1) + least
    elif dtype.kind == "b" and value > most:
        value = 1
    return np.array(0 if value != value else int(min(max(value, least), most)), _numbers(dtype))


def store(result: Array, target: Array) -> None:
    """Cast as SciPy does: floats are truncated, and integers and booleans wrap around."""
    if result.dtype.kind == "f" and target.dtype.kind != "f":
        run_dense(result, target, np.ones((1,) * result.ndim), [0] * result.ndim, CONSTANT, 0.0)
        return
    result, target = (one.view(np.uint8) if one.dtype.kind == "b" else one for one in (result, target))
    with np.errstate(over="ignore"):
        np.copyto(target, result, casting="unsafe")


def _in_own_type(driver: Callable[..., None], source: Array, target: Array, *arguments: Any) -> None:
    if _numbers(source.dtype) == _numbers(target.dtype):
        driver(source, target, *arguments)
    else:
        result = np.empty_like(target, _numbers(source.dtype), subok=False)
        driver(source, result, *arguments)
        store(result, target)


def _used(cval: float, windows: list[Window]) -> float:
    return cval if any(mode == CONSTANT and before + after for before, after, mode in windows) else 0


@fusable
def run_minmax_box(
    source: Array, target: Array, windows: list[Window], constant: Array, largest: bool
) -> None:
    """Call the driver for a box. Here and in the next two, the arrays have the constant's type."""
    drivers.minmax_box(detached(ordered_as(source, target), target), target, windows, constant, largest)


@fusable
def run_minmax_footprint(
    source: Array,
    target: Array,
    windows: list[Window],
    cells: Array,
    heights: Array | None,
    constant: Array,
    largest: bool,
) -> None:
    source = detached(ordered_as(source, target), target)
    drivers.minmax_footprint(source, target, windows, cells, heights, constant, largest)


@fusable
def run_rank(
    source: Array, target: Array, windows: list[Window], cells: Array, constant: Array, rank: int
) -> None:
    source = ordered_as(source, target)
    if overlap(source, target):
        source = source.copy("K")
    if drivers.rank_filter(source, target, windows, cells, constant, rank):
        largest = np.empty_like(source)  # it is NaN exactly where the window holds one
        drivers.minmax_footprint(source, largest, windows, cells, None, constant, True)
        np.copyto(target, largest, where=np.isnan(largest))


def minmax_over_box(
    source: Array, target: Array, passes: dict[int, Window], cval: float, largest: bool
) -> None:
    """Filter along each axis in turn. As in SciPy, `cval` competes before it is cast to the target's type."""
    if not passes:
        np.copyto(target, source, casting="unsafe")
        return
    if not any(before + after for before, after, _ in passes.values()):
        store(source, target)
        return
    windows = [passes.get(axis, ALONE) for axis in range(source.ndim)]
    cval = _used(cval, windows)
    if (cval if largest else -cval) >= 2**31 and not holds(target.dtype, cval):
        cval = cast_constant(cval, target.dtype).item()
    constant = cast_constant(cval, source.dtype, wraps=False)
    alike = _numbers(source.dtype) == _numbers(target.dtype)
    if alike and (holds(source.dtype, cval) or (cval < 0 if largest else cval > 0)):
        run_minmax_box(source, target, windows, constant, largest)
        return
    # What is cast between the passes may change its order, so they go one by one.
    first, *others = passes
    one = [window if axis == first else ALONE for axis, window in enumerate(windows)]
    if constant.item() == cval:
        _in_own_type(run_minmax_box, source, target, one, constant, largest)
    else:
        roomy = np.can_cast(source.dtype, target.dtype) and holds(target.dtype, cval)
        widened = source.astype(_numbers(target.dtype) if roomy else FLOAT64)
        run_minmax_box(widened, widened, one, cast_constant(cval, widened.dtype), largest)
        store(widened, target)
        del widened  # before the next pass makes its own
    if others:
        minmax_over_box(target, target, {axis: passes[axis] for axis in others}, cval, largest)


def minmax_over_footprint(
    source: Array,
    target: Array,
    windows: list[Window],
    cells: Array,
    cval: float,
    largest: bool,
    heights: Array | None = None,
) -> None:
    """Write the minimum or maximum over the footprint `cells` to `target`.

    `heights` have the source's type, and are added to the values in it.
    """
    constant = cast_constant(_used(cval, windows), source.dtype)
    _in_own_type(run_minmax_footprint, source, target, windows, cells, heights, constant, largest)


def minmax_over_structure(
    source: Array,
    target: Array,
    windows: list[Window],
    cells: Array,
    heights: Array,
    cval: float,
    largest: bool,
) -> None:
    """Write the minimum or maximum of the neighbours plus their `heights` to `target`.

    SciPy adds the first cell's height in float64, and the others in the input's type, which may wrap.
    """
    kind, first = _numbers(source.dtype), np.unravel_index(cells.argmax(), cells.shape)
    narrow, height = np.empty(heights.shape, kind), float(heights[first])
    store(heights, narrow)
    no_room_needed = kind == np.int64 or (kind.kind == "f" and kind.itemsize == target.itemsize)
    if float(narrow[first]) == height and (
        height == 0 or (no_room_needed and kind.kind == target.dtype.kind)
    ):
        minmax_over_footprint(source, target, windows, cells, cval, largest, narrow)
        return
    only, result = np.zeros_like(cells), empty_beside(source, FLOAT64)
    only[first] = True
    minmax_over_footprint(source, result, windows, only, cval, largest)
    with np.errstate(all="ignore"):
        result += height
    if (cells != only).any():
        others = empty_beside(source, kind)
        minmax_over_footprint(source, others, windows, cells != only, cval, largest, narrow)
        (np.maximum if largest else np.minimum)(result, others, out=result)
    store(result, target)


def rank_over_footprint(
    source: Array, target: Array, windows: list[Window], cells: Array, cval: float, rank: int
) -> None:
    """Write the value of `rank` within the footprint `cells` to `target`, or NaN where it holds one."""
    constant = cast_constant(_used(cval, windows), source.dtype)
    _in_own_type(run_rank, source, target, windows, cells, constant, rank)
