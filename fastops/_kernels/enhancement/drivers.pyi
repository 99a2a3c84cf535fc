from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]

MOST_VARIATION_AXES: int
MOST_RANK_CELLS: int
RANK_STATISTICS: dict[str, int]

def eigenvalues_3x3(arrays: list[_Array], skipped: _Array | None = None) -> None: ...
def canny_candidates(source: _Array, low: float, high: float, weak: _Array, strong: _Array) -> None: ...
def total_variation_step(
    image: _Array,
    denoised: _Array,
    field: _Array,
    step: float,
    damping: float,
    sums: _Array,
    terms: _Array | None,
    bands: int,
) -> None: ...
def nl_means(
    source: _Array, target: _Array, volume: bool, radius: int, search: int, noise: float, scale: float
) -> None: ...
def bilateral(
    source: _Array,
    target: _Array,
    by_place: _Array,
    by_color: _Array,
    bins_per_unit: float,
    mode: int,
    cval: float,
) -> None: ...
def count_between(source: _Array, edges: _Array) -> _Array: ...
def rank_statistic(
    statistic: int,
    source: _Array,
    mask: _Array | None,
    target: _Array,
    cells: _Array,
    before: Sequence[int],
    region: Sequence[tuple[int, int]],
    logs: _Array | None,
    log_unit: float,
) -> None: ...
def warp_homography(
    source: _Array,
    target: _Array,
    matrix: Sequence[float],
    cubic: bool,
    scale: float,
    mode: int,
    cval: float,
    low: float,
    high: float,
) -> bool: ...
def roll_ball(source: _Array, target: _Array, rises: _Array, radii: _Array) -> None: ...
