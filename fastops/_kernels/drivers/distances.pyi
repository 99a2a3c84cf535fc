from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]

def transform(pixels: _Array, spacings: list[float], distances: _Array, indices: _Array | None) -> None: ...
