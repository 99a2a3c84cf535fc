from typing import Any

from numpy.typing import NDArray

def filter_axis(array: NDArray[Any], axis: int, poles: tuple[float, ...], symmetry: int) -> None: ...
