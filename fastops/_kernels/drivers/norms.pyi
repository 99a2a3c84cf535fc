from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]

def normalize(
    source: _Array,
    weights: _Array | None,
    biases: _Array | None,
    out: _Array,
    shape: tuple[int, int, int],
    groups: int,
    epsilon: float,
    interleaved: bool = False,
    centred: bool = True,
) -> None: ...
