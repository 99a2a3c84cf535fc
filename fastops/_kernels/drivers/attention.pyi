from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]

def attend(
    query: _Array,
    key: _Array,
    value: _Array,
    mask: _Array | None,
    scale: float,
    empty_rows_are_zero: bool,
    out: _Array,
) -> None: ...
