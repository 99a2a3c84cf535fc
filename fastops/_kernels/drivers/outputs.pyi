from typing import Any

import numpy as np
from numpy.typing import NDArray

_Array = NDArray[Any]

def aligned_empty(shape: tuple[int, ...], kind: np.dtype[Any]) -> _Array: ...
