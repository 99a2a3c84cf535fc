from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike, NDArray

def correlate(
    source: NDArray[Any],
    target: NDArray[Any],
    weights: ArrayLike,
    origins: Sequence[int],
    mode: int,
    cval: float,
    wide: bool,
    exact: bool,
    rounds: bool,
) -> bool: ...
def gain(weights: ArrayLike) -> float: ...
