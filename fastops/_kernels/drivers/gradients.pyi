from typing import Any

from numpy.typing import NDArray

def sobel(
    source: NDArray[Any], targets: tuple[NDArray[Any], ...], mode: int, cval: float, wide: bool
) -> bool: ...
