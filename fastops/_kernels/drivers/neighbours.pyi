from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]

def nearest(a: _Array, b: _Array) -> tuple[_Array, _Array]: ...
