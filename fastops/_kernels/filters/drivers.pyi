from collections.abc import Sequence
from typing import Any, final

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Array = NDArray[Any]
_AxisPass = tuple[int, Weights1D, int, int]
_Layout = tuple[Sequence[int], Sequence[int], np.dtype[Any]]

@final
class Weights1D:
    @property
    def size(self) -> int: ...
    @property
    def is_box(self) -> bool: ...
    @property
    def symmetry(self) -> int: ...

SECOND_DIFFERENCE: Weights1D
FLOAT32_ROOM: float
LEVELS_ROOM: float
SOBEL_HALO: int

def longest_window(length: int) -> float: ...
def halo_of_window(sizes: Sequence[int], origins: Sequence[int]) -> dict[int, float]: ...
def weights_1d(values: ArrayLike) -> Weights1D: ...
def box_weights(size: int) -> Weights1D: ...
def edge_passes(axis: int, modes: list[int], prewitt: bool) -> list[_AxisPass]: ...
def halo_of_passes(passes: list[_AxisPass], ndim: int) -> dict[int, float]: ...
def gaussian_smooths(sigma: float) -> bool: ...
def gaussian_radius(sigma: float, truncate: float, length: int) -> int: ...
def gaussian_bell(sigma: float | np.float32, radius: int) -> NDArray[np.float64]: ...
def correlate_separable(
    source: _Array,
    target: _Array,
    passes: list[_AxisPass],
    cval: float,
    rounds: bool,
    fast: bool,
    shared: bool,
    in_float64: bool,
) -> bool: ...
def combine_two_terms(
    source: _Array,
    target: _Array,
    terms: tuple[list[_AxisPass], bool],
    cval: float,
    rounds: bool,
    fast: bool,
    shared: bool,
    in_float64: bool,
) -> bool | None: ...
def correlate_nd(
    source: _Array,
    target: _Array,
    window: tuple[ArrayLike, Sequence[int], int],
    cval: float,
    rounds: bool,
    fast: bool,
    shared: bool,
    in_float64: bool,
) -> bool: ...
def integer_box(source: _Array, target: _Array, height: int, width: int, mode: int, cval: float) -> bool: ...
def sobel_gradients(
    source: _Array, targets: tuple[_Array, ...], mode: int, cval: float, in_float64: bool
) -> bool: ...
def inspect_separable(
    source: _Layout, target: _Layout, passes: list[_AxisPass], cval: float, rounds: bool, fast: bool
) -> tuple[bool, list[list[_AxisPass]]] | None: ...
def inspect_correlate(
    source: _Layout,
    target: _Layout,
    window: tuple[ArrayLike, Sequence[int], int],
    cval: float,
    rounds: bool,
    fast: bool,
) -> tuple[bool, float, int | None]: ...
