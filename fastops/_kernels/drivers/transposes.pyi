from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]

def transpose(source: _Array, target: _Array, shape: tuple[int, int, int]) -> None: ...
