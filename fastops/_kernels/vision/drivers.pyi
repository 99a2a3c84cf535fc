from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]

def fft_nanoseconds(
    in_float64: bool, kernel: tuple[int, ...], outputs: tuple[int, ...], planes: float, tolerance: float
) -> tuple[float, int]: ...
def survey_kernel(kernel: _Array) -> tuple[int, float, float]: ...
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
def equalize_tiles(source: _Array, target: _Array, down: int, across: int, clip_limit: float) -> bool: ...
def find_edges(source: _Array, target: _Array, low: float, high: float, in_float64: bool) -> None: ...
def smooth_bilaterally(
    source: _Array,
    target: _Array,
    radius: int,
    space: float,
    color: float,
    mode: int,
    cval: float,
    in_float64: bool,
) -> None: ...
