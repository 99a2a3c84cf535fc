"""Lets a mask or labels wait for a second pass in little memory.

Dask keeps each chunk until its last use. A stored array is read twice instead, and any other is compressed.
"""

import math
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from fastops._arrays import Array
from fastops.dask._graphs import Chunks, Tasks, from_tasks, named
from fastops.dask._inputs import checked_chunk
from fastops.dask._rereading import is_stored

Index = tuple[int, ...]


class Place(NamedTuple):
    """Where a chunk lies in its array."""

    corner: Index
    shape: Index

    def in_whole(self, positions: Array, whole: Index) -> Array:
        """Turn flat positions in the chunk into those in an array of shape `whole`."""
        if not whole:
            return positions
        along = zip(np.unravel_index(positions, self.shape), self.corner, strict=True)
        return np.asarray(np.ravel_multi_index([one + start for one, start in along], whole))


def places(chunks: Chunks) -> Iterator[tuple[Index, Place]]:
    """Yield the index and the place of each chunk, in C order."""
    corners = product(*(np.cumsum([0, *lengths[:-1]]).tolist() for lengths in chunks))
    return zip(np.ndindex(*map(len, chunks)), map(Place, corners, product(*chunks)), strict=True)


def run_lengths(values: Array) -> tuple[Array, Array]:
    """Return the value and the length of each run of equal elements, in C order."""
    flat = values.ravel()
    changes = np.ones(flat.size + 1, bool)
    np.not_equal(flat[1:], flat[:-1], out=changes[1:-1])
    bounds = np.flatnonzero(changes)
    return flat[bounds[:-1]], (bounds[1:] - bounds[:-1]).astype(np.min_scalar_type(flat.size))


class Reader(NamedTuple):
    """Turns the chunks of one argument, compressed or not, into labels or else a mask."""

    argument: str
    dtype: np.dtype[Any]
    is_mask: bool

    def read(self, shape: Index, chunk: Any) -> Array:
        if type(chunk) is not tuple:
            array = checked_chunk(chunk, self.dtype, shape, self.argument)
            return array.astype(bool if self.is_mask else self.dtype, copy=False)
        size, (first, *others) = math.prod(shape), map(zlib.decompress, chunk)
        if self.is_mask:
            return np.unpackbits(np.frombuffer(first, np.uint8), count=size).view(bool).reshape(shape)
        lengths = np.frombuffer(others[0], np.min_scalar_type(size)).astype(np.intp)
        return np.frombuffer(first, self.dtype).repeat(lengths).reshape(shape)

    def compress(self, shape: Index, chunk: Any) -> tuple[bytes, ...]:
        array = self.read(shape, chunk)
        parts = [np.packbits(array)] if self.is_mask else run_lengths(array)
        return tuple(zlib.compress(part.tobytes(), 1) for part in parts)


def _compressing_tasks(reader: Reader, chunks: Chunks, name: str, source: str) -> Tasks:
    return {(name, *at): (partial(reader.compress, one.shape), (source, *at)) for at, one in places(chunks)}


def for_two_passes(array: Any, reader: Reader) -> Any:
    """Return the array whose chunks `reader` takes, in the second pass after `read_again`."""
    if is_stored(array) or math.prod(array.numblocks) == 1:
        return array
    write = partial(_compressing_tasks, reader, array.chunks)
    return from_tasks(named("compress", array, *reader), write, [array], array.chunks, object)
