from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]

def minmax_box(
    source: NDArray[Any],
    target: NDArray[Any],
    given: list[tuple[int, int, int]],
    constant: NDArray[Any],
    largest: bool,
) -> None: ...
def minmax_footprint(
    source: NDArray[Any],
    target: NDArray[Any],
    given: list[tuple[int, int, int]],
    cells: NDArray[Any],
    heights: NDArray[Any] | None,
    constant: NDArray[Any],
    largest: bool,
) -> None: ...

LARGEST: int

def network_lanes(array: NDArray[Any]) -> int: ...
def rank_by_network(
    source: NDArray[Any],
    target: NDArray[Any],
    given: list[tuple[int, int, int]],
    cells: NDArray[Any],
    constant: NDArray[Any],
    rank: int,
) -> bool: ...
def rank_by_sliding(
    source: NDArray[Any],
    target: NDArray[Any],
    given: list[tuple[int, int, int]],
    cells: NDArray[Any],
    constant: NDArray[Any],
    rank: int,
) -> bool: ...

BLOCK_WORDS: int

def convert_bits(pixels: _Array, words: _Array, invert: bool, packing: bool) -> None: ...
def gather_bits(source: _Array, offsets: _Array, target: _Array, start: int, end: int, add: bool) -> None: ...
def blend_bits(source: _Array, free: _Array, target: _Array) -> bool: ...
def flood_bits(dry: _Array, fresh: _Array, chords: _Array, steps: int) -> None: ...
def distance_transform(
    pixels: _Array, spacings: list[float], distances: _Array, indices: _Array | None
) -> None: ...
