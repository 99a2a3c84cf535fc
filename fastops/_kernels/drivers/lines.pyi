from typing import final

import numpy as np
from numpy.typing import NDArray

@final
class Line:
    def __init__(self, size: int, weights: NDArray[np.float64] | None = None, symmetry: int = 0) -> None: ...
    @property
    def size(self) -> int: ...
    @property
    def gain(self) -> float: ...
    @property
    def fits_float32(self) -> bool: ...
