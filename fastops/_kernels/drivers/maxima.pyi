from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]

def suppress(source: _Array, target: _Array, threshold: _Array, radius: int) -> None: ...
