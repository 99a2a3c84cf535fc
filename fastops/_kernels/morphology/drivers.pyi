from typing import Any

from numpy.typing import NDArray

_Array = NDArray[Any]
_Windows = list[tuple[int, int, int]]

RANK_METHODS: dict[str, int]
BLOCK_WORDS: int
LONGEST_EDT_AXIS: int

def minmax_box(source: _Array, target: _Array, given: _Windows, constant: _Array, largest: bool) -> None: ...
def minmax_footprint(
    source: _Array,
    target: _Array,
    given: _Windows,
    cells: _Array,
    heights: _Array | None,
    constant: _Array,
    largest: bool,
) -> None: ...
def rank_filter(
    source: _Array,
    target: _Array,
    given: _Windows,
    cells: _Array,
    constant: _Array,
    rank: int,
    method: int = ...,
) -> bool: ...
def transpose_bits(source: _Array, target: _Array) -> None: ...
def convert_bits(pixels: _Array, words: _Array, invert: bool, packing: bool) -> None: ...
def gather_bits(source: _Array, offsets: _Array, target: _Array, start: int, end: int, add: bool) -> None: ...
def blend_bits(source: _Array, free: _Array, target: _Array) -> bool: ...
def flood_bits(dry: _Array, fresh: _Array, chords: _Array, steps: int) -> None: ...
def distance_transform(
    pixels: _Array, spacings: list[float], distances: _Array, indices: _Array | None
) -> None: ...
def edt_pass(pixels: _Array, axis: int, spacing: float, squares: _Array, indices: _Array | None) -> None: ...
def edt_near_face(squares: _Array, spacing: float, backward: bool) -> tuple[_Array, _Array]: ...
def edt_envelope(
    earlier: tuple[_Array, _Array], later: tuple[_Array, _Array], first: float, last: float, spacing: float
) -> tuple[_Array, _Array]: ...
def edt_carry_in(
    squares: _Array,
    indices: _Array | None,
    carry: tuple[_Array, _Array],
    first: float,
    spacing: float,
    backward: bool,
) -> None: ...

WINDOW_MOMENTS: dict[str, int]

def moment_filter(
    source: _Array, target: _Array, given: _Windows, cells: _Array, cval: float, moment: int, omits: bool
) -> bool: ...
def gapped_rank_filter(
    source: _Array,
    target: _Array,
    given: _Windows,
    cells: _Array,
    cval: float,
    ranks: _Array,
    halves: bool,
    in_float32: bool,
    method: int = ...,
) -> bool: ...
