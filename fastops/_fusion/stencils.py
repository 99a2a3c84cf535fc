"""The steps that a filter is made of, and the kernel that runs each once its axes have their places."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np

from fastops._arrays import Array
from fastops._filtering.ordering import Window
from fastops._fusion.graph import Dtype
from fastops._kernels.filters.drivers import Weights1D
from fastops._kernels.fusion.drivers import BLOCK_ROWS, WIDEST_LANES

SHORTEST_ROW = WIDEST_LANES // 4  # the widest vector of float32
_LEAST_BOX_COLUMNS = 3  # the least that the kernel for a box's columns takes


class Conversion(NamedTuple):
    """A change of type, by one of the tables of `core/micro/convert`, or to 1 for all that is not 0."""

    table: Literal["load", "truncate", "round", "truth"]
    source: Dtype
    result: Dtype


class Stencil(NamedTuple):
    """One window over an array, and what is made of the pixels in it."""

    family: Literal["pass", "weights", "extreme", "rank", "sobel"]
    windows: tuple[tuple[int, Window], ...]  # the filtered axes, in ascending order, each with its window
    work: Dtype  # of the source
    constant: bytes  # the border's value in that type
    weights: Weights1D | None = None  # of a pass
    members: bytes = b""  # whether each cell counts, in C's order; by default all do
    values: bytes = b""  # the members' weights or heights, in the work type
    choice: int = 0  # 1 for a maximum; a rank; or which of Sobel's three results
    down: int = -1  # the axis down which the dense kernel adds the weights; -1 to add them one by one
    exact: bool = False
    divides: bool = False
    store: Literal["unrounded", "rounded", "narrowed"] = "unrounded"
    watched: Literal["", "overflow", "range"] = ""  # what makes the filter itself start again, more carefully

    @property
    def result(self) -> Dtype:
        return np.dtype(np.float32) if self.store == "narrowed" else self.work

    @property
    def shortest_row(self) -> int:
        return max(SHORTEST_ROW, WIDEST_LANES // self.work.itemsize)


class Kernel(NamedTuple):
    """A stencil among a stage's axes, as `_kernels/fusion/stencil.pxi` takes it."""

    stencil: Stencil
    method: str
    cells: Array  # for each row that the kernel is given, its offset along every axis of the stage
    size: int
    block_axis: int = -1  # along which it makes BLOCK_ROWS rows at once
    height: int = 0
    values: Array | None = None

    @property
    def needs_grid(self) -> bool:
        """Whether a row's rounding depends on its place among the BLOCK_ROWS."""
        return self.method == "dense" and not self.stencil.exact


def _cells(stencil: Stencil, places: Mapping[int, int], ndim: int, sizes: Mapping[int, int]) -> Array:
    """Return the offsets of the window's cells in C's order. `sizes` replaces its size along some axes."""
    shape = [sizes.get(axis, before + after + 1) for axis, (before, after, _) in stencil.windows]
    members = np.frombuffer(stencil.members, bool).reshape(shape) if stencil.members else np.ones(shape, bool)
    cells = np.zeros((np.count_nonzero(members), ndim), np.intp)
    for (axis, (before, _, _)), indices in zip(stencil.windows, np.nonzero(members), strict=True):
        cells[:, places[axis]] = indices - before
    return cells


def _line_methods(stencil: Stencil, size: int) -> tuple[str, str, str]:
    """Return the methods for a window along one axis: in a row, down the columns, and cell by cell."""
    if stencil.weights is None:
        return "extreme_row", "extreme_columns" if size >= BLOCK_ROWS else "", "extreme"
    if stencil.weights.is_box:
        return "box_row", "box_columns" if size >= _LEAST_BOX_COLUMNS else "", "mean"
    return ("fold_row", "fold_columns", "") if stencil.weights.symmetry else ("", "", "weighted_sum")


def _place_line(stencil: Stencil, places: Mapping[int, int], ndim: int) -> Kernel:
    ((axis, (before, after, _)),) = stencil.windows
    size, along_x = before + after + 1, places[axis] == ndim - 1
    in_row, down_columns, by_cells = _line_methods(stencil, size)
    if along_x and in_row:
        return Kernel(stencil, in_row, _cells(stencil, places, ndim, {axis: 1}), size)
    if not along_x and down_columns:
        cells = _cells(stencil, places, ndim, {axis: size + BLOCK_ROWS - 1})
        return Kernel(stencil, down_columns, cells, size, places[axis])
    cells = _cells(stencil, places, ndim, {})
    last_first = by_cells == "weighted_sum"  # the order of the prepared weights
    return Kernel(stencil, by_cells, np.roll(cells, last_first, 0), size)


def _place_dense(stencil: Stencil, places: Mapping[int, int], ndim: int, values: Array) -> Kernel | None:
    """Return the dense kernel, if its rows run along x and its columns down the axis that they should."""
    sizes = {axis: before + after + 1 for axis, (before, after, _) in stencil.windows}
    across = [axis for axis in sizes if axis > stencil.down]
    if [axis for axis in sizes if places[axis] == ndim - 1] != across:
        return None
    height, width = sizes[stencil.down], sizes[across[0]] if across else 1
    cells = _cells(stencil, places, ndim, {stencil.down: height + BLOCK_ROWS - 1, **dict.fromkeys(across, 1)})
    return Kernel(stencil, "dense", cells, width, places[stencil.down], height, values)


def place(stencil: Stencil, places: Mapping[int, int], ndim: int) -> Kernel | None:
    """Return the kernel for a stencil whose axes lie at `places`; None if its rounding would change."""
    values = np.frombuffer(stencil.values, stencil.work).copy() if stencil.values else None
    plain_line = len(stencil.windows) == 1 and not stencil.members and values is None
    if stencil.family == "pass" or (stencil.family == "extreme" and plain_line):
        return _place_line(stencil, places, ndim)
    if stencil.family == "sobel":
        cells = _cells(stencil, places, ndim, {1: 1})
        cells[:, -1] = 0
        return Kernel(stencil, "sobel", cells, 3) if places[1] == ndim - 1 else None
    if stencil.down >= 0 and values is not None:
        dense = _place_dense(stencil, places, ndim, values)
        if dense or not stencil.exact:
            return dense
    method = "weighted_sum" if stencil.family == "weights" else stencil.family
    return Kernel(stencil, method, _cells(stencil, places, ndim, {}), 0, values=values)
