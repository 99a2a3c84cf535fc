from typing import Any

from numpy.typing import NDArray

LARGEST: int

def lanes(array: NDArray[Any]) -> int: ...
def select(
    source: NDArray[Any],
    target: NDArray[Any],
    given: list[tuple[int, int, int]],
    cells: NDArray[Any],
    constant: NDArray[Any],
    rank: int,
) -> bool: ...
