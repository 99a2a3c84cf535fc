from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]

CONVERSIONS: dict[str, int]
MOST_TILED_AXES: int

def look_up_levels(source: _Array, table: _Array, target: _Array) -> None: ...
def follow_curve(source: _Array, knots: _Array, heights: _Array, target: _Array) -> None: ...
def convert_space(
    source: _Array, target: _Array, conversion: int, scale: float, matrix: _Array | None = None
) -> int: ...
def equalize_tiles(
    bins: _Array, tile: tuple[int, ...], count: int, limit: int, top: int, target: _Array
) -> None: ...
