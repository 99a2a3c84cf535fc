from typing import Any

import numpy as np
from numpy.typing import NDArray

SPLINE_MODES: dict[str, int]
RESAMPLE_FILTERS: dict[str, int]
CHANNEL_LIMIT: int

def zoom_shift(
    source: NDArray[Any],
    target: NDArray[Any],
    scales: list[tuple[float, float, float, float, int]],
    mode: int,
    cval: float,
    snaps: bool,
    cuts: tuple[Any, Any] | None = None,
) -> None: ...
def map_coordinates(
    source: NDArray[Any],
    target: NDArray[Any],
    places: NDArray[Any],
    affine: bool,
    order: int,
    mode: int,
    cval: float,
    padding: float,
    snaps: bool,
    cuts: tuple[Any, Any] | None = None,
) -> None: ...
def prefilter_axis(array: NDArray[Any], axis: int, order: int, mode: int) -> None: ...
def cubic_weights(distances: NDArray[Any], a: float, squares_first: bool = True) -> NDArray[np.float64]: ...
def resize(source: NDArray[Any], target: NDArray[Any], filter: int, antialias: bool) -> None: ...
