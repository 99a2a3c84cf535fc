from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]

EVERY_SHIFT: int

def label(bits: _Array, words: _Array, links: _Array, long_runs: bool, target: _Array) -> int: ...
def find_boxes(labels: _Array, most: int, found: list[tuple[slice, ...] | None]) -> None: ...
