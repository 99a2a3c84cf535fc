from typing import Any

from numpy.typing import NDArray

def middles(keys: NDArray[Any], counts: NDArray[Any]) -> NDArray[Any]: ...
