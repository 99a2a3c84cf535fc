from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]

def convolve(
    source: _Array,
    weights: _Array,
    bias: _Array | None,
    residual: _Array | None,
    activation: tuple[int, float],
    out: _Array,
    axes: tuple[tuple[int, ...], tuple[int, ...]],
    groups: int,
    channels_last: bool,
) -> None: ...
def spread(
    source: _Array, weights: _Array, bias: _Array | None, activation: tuple[int, float], out: _Array
) -> None: ...
def whole_panels(parts: int, filters: int) -> bool: ...
def pack(weights: _Array, groups: int, by_tap: bool) -> _Array: ...
