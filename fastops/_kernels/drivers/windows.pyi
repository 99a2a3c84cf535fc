from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]

def reduce_windows(
    reduction: int,
    source: _Array,
    out: _Array,
    axes: tuple[tuple[int, ...], tuple[int, ...]],
    channels_last: bool,
    weights: _Array | None = None,
    bias: _Array | None = None,
    residual: _Array | None = None,
    activation: tuple[int, float] = ...,
    count_padding: bool = False,
    divisor: float = 0,
) -> None: ...
