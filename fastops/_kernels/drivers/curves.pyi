from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]

def activate(source: _Array, activation: tuple[int, float], out: _Array) -> None: ...
def softmax(source: _Array, out: _Array, shape: tuple[int, int, int], log: bool) -> None: ...
