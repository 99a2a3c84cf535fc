from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]

def fft_nanoseconds(
    in_float64: bool, kernel: tuple[int, ...], outputs: tuple[int, ...], planes: float
) -> tuple[float, int]: ...
def vector_lanes() -> int: ...
def convolve_by_fft(
    source: _Array,
    target: _Array,
    kernel: _Array,
    above: int,
    left: int,
    mode: int,
    cval: float,
    in_float64: bool,
    tolerance: float,
) -> None: ...
def score_windows(source: _Array, target: _Array, template: _Array) -> None: ...
