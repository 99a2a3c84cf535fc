from typing import Any

import numpy as np
from numpy.typing import NDArray

_Array = NDArray[Any]

def combine_arrays(how: int, a: _Array, b: _Array, kind: np.dtype[Any], out: _Array | None) -> _Array: ...
def transpose(source: _Array, target: _Array, shape: tuple[int, int, int]) -> None: ...
def copy4d(source: NDArray[Any], target: NDArray[Any]) -> None: ...
