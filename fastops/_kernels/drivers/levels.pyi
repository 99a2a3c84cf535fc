from typing import Any

from numpy.typing import NDArray

LARGEST_AREA: int

def box(
    source: NDArray[Any], target: NDArray[Any], height: int, width: int, mode: int, cval: int
) -> None: ...
