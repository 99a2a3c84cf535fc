from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]

def resample(
    source: _Array, out: _Array, rows: tuple[_Array, _Array], columns: tuple[_Array, _Array]
) -> None: ...
