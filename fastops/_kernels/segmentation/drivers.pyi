from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]
_Regions = tuple[_Array, _Array, _Array]

MOST_PIXELS: int

def find_runs(image: _Array) -> _Array: ...
def join_runs(image: _Array, starts: _Array, background: int, links: _Array) -> tuple[_Array, int]: ...
def count_pixels(starts: _Array, components: _Array, count: int) -> _Array: ...
def paint_runs(target: _Array, starts: _Array, components: _Array, values: _Array | None) -> None: ...
def region_intensities(regions: _Regions, values: _Array, centres: _Array) -> _Array: ...
def region_moments(
    regions: _Regions, weights: _Array | None, centres: _Array, spacing: _Array, volume: bool
) -> _Array: ...
def region_outlines(regions: _Regions) -> _Array: ...
def region_hulls(regions: _Regions, volume: bool) -> _Array: ...
def region_peaks(
    regions: _Regions, values: _Array, labels: _Array, steps: _Array, found: _Array
) -> _Array: ...
def flood(
    image: _Array,
    mask: _Array | None,
    markers: _Array,
    target: _Array,
    cells: _Array,
    row_starts: _Array,
    steps: _Array,
    offsets: _Array,
    compactness: float,
    lines: bool,
) -> bool: ...
def reconstruct(values: _Array, mask: _Array, offsets: _Array) -> None: ...
def space_out(points: _Array, groups: _Array, shape: tuple[int, ...], least: int, norm: float) -> _Array: ...
def cluster_pixels(
    image: _Array,
    centres: _Array,
    colour_scales: _Array | None,
    labels: _Array,
    steps: Sequence[int],
    spacing: _Array,
    weight: float,
    rounds: int,
) -> None: ...
def join_fragments(padded: _Array, offsets: _Array, least: int, most: int, first: int) -> None: ...
