from typing import Any

import numpy as np
from numpy.typing import NDArray

def measure(
    source: NDArray[Any], shape: tuple[int, int, int], extremes: bool, moments: bool
) -> tuple[NDArray[np.float64], bool]: ...
