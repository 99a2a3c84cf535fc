from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

NARROWEST_WARP: int

class Conversion:
    def __init__(
        self, channels: int, size: int, signed: bool, steps: Sequence[tuple[str, int, int, Sequence[float]]]
    ) -> None: ...

def convert(source: NDArray[Any], target: NDArray[Any], conversion: Conversion) -> None: ...
def shrink(source: NDArray[Any], target: NDArray[Any]) -> bool: ...
def warp(
    source: NDArray[Any],
    target: NDArray[Any],
    maps: NDArray[Any] | tuple[NDArray[Any], ...],
    taps: int,
    mode: int,
    fill: NDArray[Any],
) -> None: ...
def complete_matrices(given: NDArray[Any], inverts: bool) -> NDArray[Any]: ...
