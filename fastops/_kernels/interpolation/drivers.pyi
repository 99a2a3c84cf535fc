from typing import Any

from numpy.typing import NDArray

def zoom_shift(
    source: NDArray[Any],
    target: NDArray[Any],
    scales: list[tuple[float, float, float, float, int]],
    mode: int,
    cval: float,
    snaps: bool,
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
) -> None: ...
def prefilter_axis(array: NDArray[Any], axis: int, poles: tuple[float, ...], symmetry: int) -> None: ...
def resize(source: NDArray[Any], target: NDArray[Any], curve: int, antialias: bool) -> None: ...
