from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]

def weight_peaks(weights: _Array) -> _Array: ...
def convolve(
    source: _Array,
    weights: _Array,
    peaks: _Array,
    bias: _Array | None,
    residual: _Array | None,
    activation: tuple[int, float],
    out: _Array,
    axes: tuple[tuple[int, ...], tuple[int, ...]],
) -> _Array: ...
