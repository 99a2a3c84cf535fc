from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]

def by_matrix(
    left: _Array, right: _Array, bias: _Array | None, activation: tuple[int, float], out: _Array
) -> None: ...
def by_packed(
    left: _Array,
    packed: _Array,
    bias: _Array | None,
    residual: _Array | None,
    activation: tuple[int, float],
    out: _Array,
) -> None: ...
def by_vectors(
    vectors: _Array, matrix: _Array, bias: _Array | None, activation: tuple[int, float], out: _Array
) -> None: ...
def pack(weights: _Array) -> _Array: ...
