from typing import Any

from numpy.typing import NDArray

def warp(
    source: NDArray[Any],
    target: NDArray[Any],
    places: NDArray[Any],
    affine: bool,
    order: int,
    mode: int,
    cval: float,
    padding: float,
    snaps: bool,
) -> None: ...
