from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Array = NDArray[Any]
_Bins = tuple[int, float, float] | None
_GroupShape = tuple[int, int, int]

EVERY_SHIFT: int
BLOCK_REDUCTIONS: dict[str, int]
MOMENT_ROWS: dict[str, int]

# The statistics of a pass by label
TOTALS: int
SUMS: int
SAMPLED_SUMS: int
HALVES: int
DEVIATIONS: int
MOMENTS: int
EXTREMES: int
BINS: int
COUNTS: int
KEYS: int

# The rules that give labels their slots
APART: int
TOGETHER: int
LISTED: int

def label(bits: _Array, words: _Array, links: _Array, long_runs: bool, target: _Array) -> int: ...
def find_boxes(
    labels: _Array, most: int, found: list[tuple[slice, ...] | None], turned: bool = False
) -> None: ...
def count_bands(statistic: int, pixels: int, slots: int, cells: int) -> int: ...
def accumulate_by_label(
    statistic: int,
    values: _Array,
    labels: _Array | None,
    rule: tuple[int, Any, Any],
    tables: _Array,
    given: _Array | None,
    bases: _Array | None,
) -> None: ...
def segment_median(keys: _Array, counts: _Array) -> _Array: ...
def measure_moments(
    source: _Array, shape: _GroupShape, extremes: bool, moments: bool
) -> tuple[NDArray[np.float64], bool]: ...
def rescale(
    source: _Array, target: _Array, shape: _GroupShape, coefficients: ArrayLike, planar: bool
) -> None: ...
def reduce_blocks(
    source: _Array, target: _Array, block: tuple[int, ...], reduction: int, cval: float
) -> None: ...
def measure_present(source: _Array, shape: _GroupShape) -> tuple[_Array, _Array]: ...
def rescale_by_moments(
    source: _Array, target: _Array, shape: _GroupShape, moments: _Array, to_range: bool
) -> None: ...
def rescale_short_groups(source: _Array, target: _Array, shape: _GroupShape, to_range: bool) -> None: ...
def equalizing_levels(counts: _Array, num_bins: int, entries: _Array) -> bool: ...
def count_bins(source: _Array, bins: _Bins) -> _Array: ...
def look_up_bins(source: _Array, bins: _Bins, entries: _Array, target: _Array) -> None: ...
def suppress_non_maxima(source: _Array, target: _Array, threshold: float, radius: int) -> None: ...
def nearest_descriptors(a: _Array, b: _Array) -> tuple[_Array, _Array]: ...
