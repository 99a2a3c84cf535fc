from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]
PADDINGS: dict[str, int]
REDUCTIONS: dict[str, int]
UNITS: dict[str, int]

def run_recurrence(
    layers: list[tuple[_Array, _Array | None]],
    functions: list[tuple[int, float]],
    states: _Array,
    projected: _Array,
    lengths: _Array | None,
    y: _Array | None,
    backwards: bool,
) -> None: ...
def sample_points(
    source: _Array, points: _Array, out: _Array, taps: int, padding: int, units: int
) -> None: ...
def align_regions(
    source: _Array, spans: _Array, owners: _Array, out: _Array, samples: int, largest: bool
) -> None: ...
def scatter_rows(target: _Array, places: _Array, values: _Array, reduction: int) -> bool: ...
def reverse_sequences(source: _Array, lengths: _Array, batch_first: bool, out: _Array) -> None: ...
def add_blocks(columns: _Array, out: _Array, planes: int, axes: list[tuple[int, ...]]) -> None: ...
def rotate(
    source: _Array, cos: _Array, sin: _Array, positions: _Array, interleaved: bool, out: _Array
) -> None: ...
def clip_line(
    source: _Array, low: float, high: float, out: _Array, slope: float = ..., offset: float = ...
) -> None: ...
def threshold(source: _Array, low: float, out: _Array) -> None: ...
def keep_triangle(source: _Array, diagonal: int, upper: bool, out: _Array) -> None: ...
def best_places(source: _Array, places: _Array, largest: bool) -> None: ...
def label_losses(
    logarithms: _Array,
    shape: tuple[int, int, int],
    labels: _Array,
    weights: _Array | None,
    ignored: int | None,
    out: _Array | None,
) -> tuple[float, float]: ...
