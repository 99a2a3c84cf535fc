from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]
_Bins = tuple[int, float, float, float]

def count(source: _Array, bins: _Bins) -> _Array: ...
def translate(source: _Array, bins: _Bins, entries: _Array, target: _Array) -> None: ...
