from typing import Any

from numpy.typing import NDArray

from fastops._kernels.drivers.lines import Line

def chain(
    source: NDArray[Any],
    target: NDArray[Any],
    passes: list[tuple[int, Line, int, int]],
    cval: float,
    wide: bool,
    exact: bool,
    rounds: bool,
) -> bool: ...
def combine(
    source: NDArray[Any],
    target: NDArray[Any],
    passes: list[tuple[int, Line, int, int]],
    hypot: bool,
    cval: float,
    wide: bool,
    exact: bool,
) -> bool | None: ...
