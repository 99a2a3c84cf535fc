"""Turns `size`, `footprint`, `structure`, `mode`, `origin` and `axes` into one window for each axis."""

import math
import operator
import warnings
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import Array, real_number, unmasked, unmasked_or_lazy
from fastops._filtering.borders import border_mode
from fastops._filtering.ordering import (
    Window,
    minmax_over_box,
    minmax_over_footprint,
    minmax_over_structure,
)
from fastops._refusals import RefusedCall, RefusedType, RefusedValue, refusal_like
from fastops.ndimage._arguments import (
    Axes,
    Modes,
    as_axes,
    as_filter_input,
    as_origin,
    expand_window,
    per_axis,
)

Sizes = int | Sequence[int] | None
Origins = int | Sequence[int]

Result = TypeVar("Result")

MOST_CELLS = 2**26
_PLAIN = frozenset({int, float, str, type(None)})


class Neighbourhood(NamedTuple):
    """A box, with a window for each axis that it filters; or `cells`, with a window for every axis."""

    windows: dict[int, Window]
    cval: float
    cells: Array | None = None
    heights: Array | None = None

    def reflected(self) -> "Neighbourhood":
        windows = {axis: (after, before, mode) for axis, (before, after, mode) in self.windows.items()}
        cells, heights = (one if one is None or not one.ndim else np.flip(one) for one in self[2:])
        return Neighbourhood(windows, self.cval, cells, heights)

    def halo(self) -> dict[int, int]:
        """Return the longer side of each window, which is the same for the reflected neighbourhood."""
        return {axis: max(before, after) for axis, (before, after, _) in self.windows.items()}

    def minmax(self, input: Array, output: Array, largest: bool) -> Array:
        """Write the minimum, or the maximum if `largest`, to `output` and return that."""
        windows = list(self.windows.values())
        if self.cells is None:
            minmax_over_box(input, output, self.windows, self.cval, largest)
        elif self.heights is None:
            minmax_over_footprint(input, output, windows, self.cells, self.cval, largest)
        else:
            heights = self.heights if largest else np.asarray(-self.heights)
            minmax_over_structure(input, output, windows, self.cells, heights, self.cval, largest)
        return output


def cache_plain_calls(function: Callable[..., Result]) -> Callable[..., Result]:
    """Cache the calls that give only numbers and names. Checking them costs as much as a small filter."""
    cached = lru_cache(maxsize=64, typed=True)(function)
    return lambda *given: (cached if _PLAIN.issuperset(map(type, given)) else function)(*given)


def as_ordered(input: ArrayLike) -> Array:
    array = unmasked_or_lazy(input, "input")
    if array.dtype.kind == "c":
        raise RefusedType(f"Complex type not supported: input has dtype {array.dtype}, which has no order")
    return as_filter_input(array)


def as_cval(cval: Any) -> float:
    """Return `cval` as a Python number. An integer stays one, as a float cannot hold every int64."""
    number = real_number(cval, "cval")
    return operator.index(cval) if isinstance(cval, int | np.integer) else number


def as_array(value: ArrayLike, dtype: type, argument: str) -> Array:
    array = unmasked(value, argument)
    try:
        if array.size <= MOST_CELLS:
            array = array.astype(dtype, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise refusal_like(error, f"{argument} must be an array of numbers: {error}") from None
    check_cells(array.shape, argument)
    return array


def check_cells(shape: Sequence[int], argument: str) -> None:
    if math.prod(shape) > MOST_CELLS:
        raise RefusedValue(
            f"{argument} spans {tuple(shape)}, which is more than the limit of {MOST_CELLS} cells"
        )


def warn_if_both(size: Sizes, footprint: ArrayLike | None, depth: int) -> None:
    if size is not None and footprint is not None:
        warnings.warn("ignoring size because footprint is set", UserWarning, stacklevel=depth + 2)


def window_of(size: int, origin: Any, mode: Any) -> Window:
    before = size // 2 + as_origin(origin, size)
    return before, size - 1 - before, border_mode(mode, RefusedCall)


def box(axes: Sequence[int], size: Any, mode: Any, cval: Any, origin: Any) -> Neighbourhood:
    """Return the neighbourhood of a box over `axes`. An axis whose size is at most 1 is left alone."""
    given = (per_axis(*pair) for pair in ((size, len(axes), "size"), (origin, len(axes), "origin")))
    windows = {}
    for axis, length, shift, border in zip(axes, *given, per_axis(mode, len(axes), "mode"), strict=True):
        number = real_number(length, "size")
        if not number < 2.0**63:
            raise RefusedValue(f"size must be a finite number below 2**63, not {length}")
        if number >= 2:
            windows[axis] = window_of(int(length), shift, border)
    return Neighbourhood(windows, as_cval(cval))


def expand_footprint(cells: Array, axes: Sequence[int], ndim: int, origin: Any) -> tuple[Array, list[Any]]:
    """Extend a footprint over `axes` to all `ndim` axes, and return it with its origins."""
    origins = per_axis(origin, len(axes), "origin")
    if cells.ndim != len(axes) or cells.size == 0:
        raise RefusedCall(
            f"footprint.ndim ({cells.ndim}) must match len(axes) ({len(axes)}), "
            f"and no axis of the footprint may be empty; its shape is {cells.shape}"
        )
    shape, origins = expand_window(cells.shape, origins, axes, ndim)
    return cells.reshape(shape), origins


def irregular(cells: Array, origins: list[Any], mode: Modes, cval: Any) -> Neighbourhood:
    if not isinstance(mode, str) and np.iterable(mode):
        raise RefusedCall("A sequence of modes is not supported: this footprint takes one mode for all axes")
    windows = [window_of(size, origin, mode) for size, origin in zip(cells.shape, origins, strict=True)]
    return Neighbourhood(dict(enumerate(windows)), as_cval(cval), cells)


@cache_plain_calls
def neighbourhood(
    ndim: int,
    size: Sizes,
    footprint: ArrayLike | None,
    structure: ArrayLike | None,
    mode: Modes,
    cval: Any,
    origin: Origins,
    axes: Axes,
) -> Neighbourhood:
    """Check the arguments of a minimum or maximum filter, and return its neighbourhood."""
    chosen = as_axes(axes, ndim)
    heights = None if structure is None else as_array(structure, float, "structure")
    if footprint is not None:
        cells = as_array(footprint, bool, "footprint")
    elif heights is not None:
        cells = np.ones(heights.shape, bool)
    elif size is None:
        raise RefusedCall("no footprint provided: give size or footprint")
    else:
        return box(chosen, size, mode, cval, origin)
    if not cells.any():
        raise RefusedValue("All-zero footprint is not supported: footprint must have a true element")
    if heights is None and cells.all():
        return box(chosen, cells.shape, mode, cval, origin)
    everywhere, origins = expand_footprint(cells, chosen, ndim, origin)
    found = irregular(everywhere, origins, mode, cval)
    if heights is not None and heights.shape != cells.shape:
        raise RefusedCall(f"structure has shape {heights.shape}, but footprint has shape {cells.shape}")
    if heights is None or not heights[cells].any():
        return found
    return found._replace(heights=heights.reshape(everywhere.shape))
