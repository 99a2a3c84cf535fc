from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

def rescale(
    source: NDArray[Any],
    target: NDArray[Any],
    shape: tuple[int, int, int],
    coefficients: ArrayLike,
    top: float = ...,
    split: bool = False,
) -> None: ...
def to_unit_range(statistics: NDArray[np.float64], wide: bool) -> tuple[NDArray[np.float64], float]: ...
def to_unit_variance(statistics: NDArray[np.float64]) -> NDArray[np.float64]: ...
