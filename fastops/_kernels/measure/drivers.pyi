from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Array = NDArray[Any]

EVERY_SHIFT: int

def label(bits: _Array, words: _Array, links: _Array, long_runs: bool, target: _Array) -> int: ...
def find_boxes(labels: _Array, most: int, found: list[tuple[slice, ...] | None]) -> None: ...
def tally(
    what: str,
    values: NDArray[Any],
    labels: NDArray[Any] | None,
    rule: tuple[str, Any, Any],
    tables: NDArray[Any],
    given: NDArray[Any] | None = None,
    bases: NDArray[Any] | None = None,
) -> None: ...
def segment_middles(keys: NDArray[Any], counts: NDArray[Any]) -> NDArray[Any]: ...
def measure_moments(
    source: NDArray[Any], shape: tuple[int, int, int], extremes: bool, moments: bool
) -> tuple[NDArray[np.float64], bool]: ...
def rescale(
    source: NDArray[Any],
    target: NDArray[Any],
    shape: tuple[int, int, int],
    coefficients: ArrayLike,
    top: float = ...,
    split: bool = False,
) -> None: ...
def to_unit_range(statistics: NDArray[np.float64], wide: bool) -> tuple[NDArray[np.float64], float]: ...
def to_unit_variance(statistics: NDArray[np.float64]) -> NDArray[np.float64]: ...

_Bins = tuple[int, float, float, float]

def count_bins(source: _Array, bins: _Bins) -> _Array: ...
def look_up_bins(source: _Array, bins: _Bins, entries: _Array, target: _Array) -> None: ...
def suppress_non_maxima(source: _Array, target: _Array, threshold: _Array, radius: int) -> None: ...
def nearest_descriptors(a: _Array, b: _Array) -> tuple[_Array, _Array]: ...
