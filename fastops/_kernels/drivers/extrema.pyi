from typing import Any

from numpy.typing import NDArray

def box(
    source: NDArray[Any],
    target: NDArray[Any],
    given: list[tuple[int, int, int]],
    constant: NDArray[Any],
    largest: bool,
) -> None: ...
def over_footprint(
    source: NDArray[Any],
    target: NDArray[Any],
    given: list[tuple[int, int, int]],
    cells: NDArray[Any],
    heights: NDArray[Any] | None,
    constant: NDArray[Any],
    largest: bool,
) -> None: ...
