from typing import Any

from numpy.typing import NDArray

def stretch(
    source: NDArray[Any],
    target: NDArray[Any],
    scales: list[tuple[float, float, float, float, int]],
    mode: int,
    cval: float,
    snaps: bool,
) -> None: ...
