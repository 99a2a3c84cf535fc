from collections.abc import Sequence
from typing import Any, final

import numpy as np
from numpy.typing import ArrayLike, NDArray

@final
class Line:
    def __init__(self, size: int, weights: NDArray[np.float64] | None = None, symmetry: int = 0) -> None: ...
    @property
    def size(self) -> int: ...
    @property
    def gain(self) -> float: ...
    @property
    def fits_float32(self) -> bool: ...

def negligible(weights: NDArray[np.float64]) -> float: ...
def weighted_line(weights: NDArray[np.float64]) -> Line: ...
def correlate_separable(
    source: NDArray[Any],
    target: NDArray[Any],
    passes: list[tuple[int, Line, int, int]],
    cval: float,
    wide: bool,
    exact: bool,
    rounds: bool,
) -> bool: ...
def combine_separable(
    source: NDArray[Any],
    target: NDArray[Any],
    passes: list[tuple[int, Line, int, int]],
    hypot: bool,
    cval: float,
    wide: bool,
    exact: bool,
) -> bool | None: ...
def correlate_nd(
    source: NDArray[Any],
    target: NDArray[Any],
    weights: ArrayLike,
    origins: Sequence[int],
    mode: int,
    cval: float,
    wide: bool,
    exact: bool,
    rounds: bool,
) -> bool: ...
def weights_gain(weights: ArrayLike) -> float: ...
def sobel(
    source: NDArray[Any], targets: tuple[NDArray[Any], ...], mode: int, cval: float, wide: bool
) -> bool: ...

LARGEST_AREA: int

def integer_box(
    source: NDArray[Any], target: NDArray[Any], height: int, width: int, mode: int, cval: int
) -> None: ...
