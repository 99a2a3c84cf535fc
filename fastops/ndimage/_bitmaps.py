"""Boolean arrays as one line of bits, in which a neighbour is always the same number of bits away.

Every axis is padded by as much as the structures reach, and the padding holds the border's value. A
structure is then a list of offsets, whatever the number of dimensions.
"""

import math
from collections.abc import Sequence

import numpy as np

from fastops._arrays import Array, in_c_order, is_fortran
from fastops._kernels.core.drivers import aligned_empty
from fastops._kernels.morphology.drivers import BLOCK_WORDS, convert_bits, transpose_bits
from fastops._kernels.tensor.drivers import transpose

Shape = tuple[int, ...]

WORD, BOOL = np.dtype(np.uint64), np.dtype(bool)
ONES = np.uint64(2**64 - 1)
# Both are estimates.
_SMALL = 4096  # pixels; an array of no more does not repay being transposed
_SHORT_ROW = 32  # rows take whole words, so a longer axis is put in the place of a shorter last one


def _blocks(bits: int) -> int:
    """Return the number of words that hold `bits`, rounded up to whole blocks."""
    return -(-bits // (64 * BLOCK_WORDS)) * BLOCK_WORDS


def _transposed(pixels: Array, rows: int, target: Array | None = None) -> Array:
    target = aligned_empty(pixels.shape, BOOL) if target is None else target
    transpose(pixels, target, (1, rows, pixels.size // rows))
    return target


def _nonzero(array: Array) -> Array:
    """Return bytes that are 0 exactly where `array` is."""
    if array.itemsize > 1 or array.dtype.kind not in "biu":
        return np.asarray(array != 0 if array.dtype.kind == "f" else array.astype(bool))
    return array


def as_bytes(array: Array) -> Array:
    """Return a contiguous array of bytes that are 0 exactly where `array` is."""
    pixels = _nonzero(array)
    return in_c_order(pixels) if is_fortran(pixels) else np.ascontiguousarray(pixels)


def pack_rows(array: Array, shape: Shape, words: Array, invert: bool = False) -> None:
    """Set a bit for each nonzero pixel in the rows of `words`. `shape` is the array's, perhaps reshaped."""
    pixels = _nonzero(array)
    if is_fortran(pixels) and pixels.shape == shape and min(shape[0], shape[-1]) >= _SHORT_ROW:
        columns = aligned_empty((*shape[:0:-1], -(-shape[0] // 64)), WORD)
        convert_bits(pixels.T, columns, invert, True)
        transpose_bits(columns.T.swapaxes(0, -1), words)
    else:
        convert_bits(as_bytes(pixels).reshape(shape), words, invert, True)


class Grid:
    """Where the pixels of an array lie in a bitmap. `shape` has at least two axes, and none of length 0.

    The rows are in the words from `start` to `end`. On both sides of those is room for every offset within
    `halo`, and at the end for the length of a structure's row too. `pitches` are the strides in bits.
    """

    def __init__(self, shape: Shape, halo: Sequence[int]) -> None:
        along = max(range(len(shape)), key=lambda axis: (min(shape[axis], _SHORT_ROW), axis))
        self.along = along if math.prod(shape) > _SMALL else len(shape) - 1
        order = [*range(self.along + 1, len(shape)), *range(self.along + 1)]
        self.rows = math.prod(shape[: self.along + 1])
        self.shape = tuple(shape[axis] for axis in order)
        self.transposed = self.rows < math.prod(shape)
        self.pitches, span = [1] * len(shape), -(-(shape[self.along] + halo[self.along]) // 64) * 64
        for axis in order[-2::-1]:
            self.pitches[axis], span = span, span * (shape[axis] + halo[axis])
        self.start = _blocks(sum(n * pitch for n, pitch in zip(halo, self.pitches, strict=True)))
        self.end = self.start + _blocks(shape[order[0]] * self.pitches[order[0]])
        self.tail = _blocks(2 * halo[self.along] + 64)
        self.size = self.end + self.start + self.tail
        self._strides = (*(self.pitches[axis] // 8 for axis in order[:-1]), 8)

    def new(self, value: bool | None = None) -> Array:
        bits = aligned_empty((self.size,), WORD)
        if value is not None:
            bits.view(np.uint8).fill(255 * value)
        return bits

    def _words(self, bits: Array) -> Array:
        shape = (*self.shape[:-1], -(-self.shape[-1] // 64))
        return np.ndarray(shape, WORD, bits.data, 8 * self.start, self._strides)

    def inside(self) -> Array:
        """Return a bitmap with ones at the pixels, and zeros in the padding."""
        bits = self.new(False)
        words = self._words(bits)
        words[...] = ONES
        words[..., -1] = ONES >> np.uint64(-self.shape[-1] % 64)
        return bits

    def pack(self, array: Array, padding: bool = False, invert: bool = False) -> Array:
        bits, pixels = (
            self.new(padding),
            _transposed(as_bytes(array), self.rows) if self.transposed else array,
        )
        pack_rows(pixels, self.shape, self._words(bits), invert)
        return bits

    def unpack(self, bits: Array, output: Array, invert: bool = False) -> None:
        direct = output.dtype.char in "?bB" and output.flags.c_contiguous
        target = np.asarray(output) if direct else aligned_empty(output.shape, BOOL)
        pixels = aligned_empty(self.shape, BOOL) if self.transposed else target.reshape(self.shape)
        convert_bits(pixels, self._words(bits), invert, False)
        if self.transposed:
            _transposed(pixels, pixels.size // self.rows, target)
        if not direct:
            output[...] = target
