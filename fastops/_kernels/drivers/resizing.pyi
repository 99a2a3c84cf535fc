from typing import Any

from numpy.typing import NDArray

def resize(source: NDArray[Any], target: NDArray[Any], curve: int, antialias: bool) -> None: ...
