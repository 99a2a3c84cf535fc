from typing import Any

import numpy as np
from numpy.typing import NDArray

_Array = NDArray[Any]

def combine(how: int, a: _Array, b: _Array, kind: np.dtype[Any], out: _Array | None) -> _Array: ...
