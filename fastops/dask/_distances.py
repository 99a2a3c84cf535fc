"""The exact distance transform across chunks, as one pass along each axis, like that in memory.

A pass over a chunk needs of the other chunks in its column only two *carries*, one from each side, which
`_kernels/morphology/edt_blocks.pxi` describes. They are handed along the column, and each chunk adds to them
what its earlier passes give. Every result depends on every chunk, so all that waits must be small: a chunk is
kept as deflated bits, and its earlier passes are made again for each axis.
"""

import math
import zlib
from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastops import ndimage
from fastops._arrays import FLOAT64, Array
from fastops._kernels.morphology import drivers
from fastops.dask._graphs import Chunks, Tasks, chunk_shapes, from_tasks, map_chunks, named
from fastops.dask._inputs import as_lazy, checked_chunk
from fastops.dask._lazy import frozen_copy
from fastops.ndimage._bitmaps import as_bytes
from fastops.ndimage._distances import as_spacings
from fastops.runtime.threads import use_threads

Carry = list[tuple[tuple[int, ...], np.dtype[Any], bytes]]  # shape, dtype and data of its two arrays
Carries = Sequence[Sequence[Carry | None]]  # by axis, the forward and the backward one
_DIRECTIONS = (False, True)  # whether a carry travels backward


class _Block(NamedTuple):
    start: tuple[int, ...]
    shape: tuple[int, ...]
    whole: tuple[int, ...]
    spacings: list[float]
    has_indices: bool

    def lines(self, axis: int) -> tuple[int, int, int]:
        return math.prod(self.shape[:axis]), self.shape[axis], math.prod(self.shape[axis + 1 :])

    def beyond(self, axis: int, backward: bool) -> tuple[int, int]:
        """Return the first and the last place that a carry passes after this block."""
        start = self.start[axis]
        return (1 - start, 0) if backward else (start + self.shape[axis], self.whole[axis] - 1)


def _packed(dtype: np.dtype[Any], shape: tuple[int, ...], chunk: Any) -> bytes:
    bits = np.packbits(as_bytes(checked_chunk(chunk, dtype, shape, "input")).view(np.uint8))
    return zlib.compress(bits.tobytes(), 1)


def _compressed(counts: Array, rows: Array) -> Carry:
    """Return a carry as it waits and travels: in the narrowest types that hold it exactly, and deflated."""
    with np.errstate(all="ignore"):
        copies = (rows.astype(dtype) for dtype in (np.int16, np.float32, np.float64))
        narrow = next(one for one in copies if np.array_equal(one, rows))
    arrays = counts.astype(np.min_scalar_type(counts.max(initial=0))), narrow
    return [(one.shape, one.dtype, zlib.compress(one.tobytes("F"), 1)) for one in arrays]


def _expanded(carry: Carry) -> tuple[Array, Array]:
    counts, rows = (
        np.frombuffer(zlib.decompress(data), dtype).reshape(shape, order="F") for shape, dtype, data in carry
    )
    return counts.astype(np.int32), rows.astype(FLOAT64, "C")


def _passes(block: _Block, bits: bytes, carries: Carries) -> tuple[Array, Array | None]:
    """Return the squared distances and the indices after a pass along each axis that has `carries`."""
    packed = np.frombuffer(zlib.decompress(bits), np.uint8)
    pixels = np.unpackbits(packed, count=math.prod(block.shape)).reshape(block.shape)
    squares = np.empty(block.shape) if carries else np.where(pixels, np.inf, 0.0)
    indices = np.empty((pixels.ndim, *block.shape), np.int32) if block.has_indices else None
    for axis, both in enumerate(carries if pixels.size else ()):
        start, spacing, lines = block.start[axis], block.spacings[axis], block.lines(axis)
        with use_threads(1):
            drivers.edt_pass(pixels, axis, spacing, squares, indices)
        known = None if indices is None else indices[: axis + 1].reshape(-1, *lines)
        if known is not None:
            known[axis] += start
        for backward, carry in zip(_DIRECTIONS, both, strict=True):
            if carry is not None:
                face = 1 - start - lines[1] if backward else start
                drivers.edt_carry_in(squares.reshape(lines), known, _expanded(carry), face, spacing, backward)
    return squares, indices


def _joined(
    block: _Block, axis: int, backward: bool, earlier: tuple[Array, Array], own: tuple[Array, Array]
) -> Carry:
    places = block.beyond(axis, backward)
    return _compressed(*drivers.edt_envelope(earlier, own, *places, block.spacings[axis]))


def _own_carries(block: _Block, bits: bytes, carries: Carries) -> list[Carry]:
    """Return what the block adds to the two carries along the next axis."""
    (squares, indices), axis = _passes(block, bits, carries), len(carries)
    lines, found = block.lines(axis), []
    for backward in _DIRECTIONS:
        counts, flat = drivers.edt_near_face(squares.reshape(lines), block.spacings[axis], backward)
        places = flat // max(lines[2], 1) % max(lines[1], 1) + block.start[axis]
        arrays = [squares] if indices is None else [squares, *indices[:axis]]
        rows = np.stack(
            [-places if backward else places, *(one.take(flat) for one in arrays)], axis=1, dtype=FLOAT64
        )
        found.append(_joined(block, axis, backward, (np.zeros_like(counts), rows[:0]), (counts, rows)))
    return found


def _handed_on(block: _Block, axis: int, backward: bool, earlier: Carry | None, own: list[Carry]) -> Carry:
    if earlier is None:
        return own[backward]
    return _joined(block, axis, backward, _expanded(earlier), _expanded(own[backward]))


def _finished(block: _Block, bits: bytes, carries: Carries) -> Any:
    squares, indices = _passes(block, bits, carries)
    distances = np.sqrt(squares, out=squares)
    if indices is None:
        return distances
    if distances.size and distances.flat[0] == np.inf:  # the whole input has no zero
        indices[0], indices[1:] = -1, 0
    return distances, indices


def _tasks(chunks: Chunks, dtype: np.dtype[Any], like: _Block, name: str, source: str) -> Tasks:
    tasks: Tasks = {}
    edges = [[0, *accumulate(lengths)] for lengths in chunks]

    def arriving(at: tuple[int, ...], axis: int, backward: bool) -> Any:
        before = at[axis] + (1 if backward else -1)
        exists = 0 <= before < len(chunks[axis])
        return (f"carry_{name}", axis, int(backward), *at[:axis], before, *at[axis + 1 :]) if exists else None

    for at, shape in chunk_shapes(chunks):
        block = like._replace(start=tuple(one[i] for one, i in zip(edges, at, strict=True)), shape=shape)
        bits = (f"bits_{name}", *at)
        carries = [[arriving(at, axis, backward) for backward in _DIRECTIONS] for axis in range(len(at))]
        tasks[bits] = (partial(_packed, dtype, shape), (source, *at))
        tasks[name, *at] = (partial(_finished, block), bits, carries)
        for axis in (axis for axis, lengths in enumerate(chunks) if len(lengths) > 1):
            own = (f"faces_{name}", axis, *at)
            tasks[own] = (partial(_own_carries, block), bits, carries[:axis])
            for backward in _DIRECTIONS:
                if carries[axis][not backward]:  # there is a chunk to hand it to
                    task = (partial(_handed_on, block, axis, backward), carries[axis][backward], own)
                    tasks[f"carry_{name}", axis, int(backward), *at] = task
    return tasks


def _part(which: int, results: tuple[Array, Array]) -> Array:
    return results[which]


def _index_tasks(counts: Sequence[int], name: str, source: str) -> Tasks:
    return {(name, 0, *at): (partial(_part, 1), (source, *at)) for at in np.ndindex(*counts)}


def distance_transform_edt(
    input: ArrayLike,
    sampling: ArrayLike | None = None,
    return_distances: bool = True,
    return_indices: bool = False,
    distances: None = None,
    indices: None = None,
) -> Any:
    """Apply `fastops.ndimage.distance_transform_edt` to a Dask array, lazily and exactly.

    The results are new Dask arrays in the input's chunks, so `distances` and `indices` must be None.
    """
    if distances is not None or indices is not None:
        raise TypeError("distances and indices must be None: write the results with dask.array.store")
    array, sampling = as_lazy(input, "input"), frozen_copy(sampling, "sampling")
    array = array if array.ndim else array[None]
    pixel = np.zeros([1] * array.ndim, array.dtype)
    ndimage.distance_transform_edt(pixel, sampling, return_distances, return_indices)
    if max(array.shape) > drivers.LONGEST_EDT_AXIS:
        raise ValueError(
            f"input has shape {array.shape}, but the longest axis may be {drivers.LONGEST_EDT_AXIS}"
        )
    like = _Block((), (), array.shape, as_spacings(sampling, array.ndim), bool(return_indices))
    name, chunks = named("distance_transform_edt", array, tuple(like)), array.chunks
    found = from_tasks(name, partial(_tasks, chunks, array.dtype, like), [array], chunks, FLOAT64)
    if not return_indices:
        return found
    write = partial(_index_tasks, array.numblocks)
    nearest = from_tasks(f"indices_{name}", write, [found], [(array.ndim,), *chunks], np.int32)
    if not return_distances:
        return nearest
    return map_chunks(f"distances_{name}", partial(_part, 0), found, chunks, FLOAT64), nearest
