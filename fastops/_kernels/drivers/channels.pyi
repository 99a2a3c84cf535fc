from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]

def batch_norm(
    source: _Array,
    means: _Array,
    variances: _Array,
    weights: _Array | None,
    biases: _Array | None,
    out: _Array,
    shape: tuple[int, int, int],
    epsilon: float,
    interleaved: bool,
) -> None: ...
def average(source: _Array, out: _Array, shape: tuple[int, int, int], interleaved: bool) -> None: ...
