from typing import Any, final

from numpy.typing import DTypeLike, NDArray

BLOCK_ROWS: int
LONGEST_FUSED_BOX: int
MOST_STAGE_AXES: int
OPEN_BORDER: int
PIECE_LENGTH: int
SCALAR_BYTES: int
SCALARS: int
SCRATCH: int
WIDEST_LANES: int

def type_of(dtype: DTypeLike) -> int: ...

@final
class PreparedStage:
    worker_bytes: int
    def __init__(self, given: Any) -> None: ...
    def run(self, arrays: list[NDArray[Any]], threads: int) -> bool: ...
