from typing import Any

from numpy.typing import NDArray

def weave(source: NDArray[Any], target: NDArray[Any]) -> None: ...
