"""The graph that runs an operator on every chunk with its halo, and the tasks in it.

Dask's `map_overlap` pads, which gives other results than a filter of several passes does in memory, and it
has a task for every face, edge and corner. Here a chunk has two tasks. One copies out its faces, which are
all that its neighbours wait for or fetch. The other puts the block together, filters it and crops it.
"""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import accumulate, product
from typing import Any

import numpy as np

from fastops._arrays import Array
from fastops.dask._graphs import Chunks, Tasks, from_tasks, map_chunks, named
from fastops.dask._inputs import checked_chunk
from fastops.dask._rereading import read
from fastops.dask._spans import HEAD, TAIL, Piece, Span, merged, spans
from fastops.dask._stores import store_of
from fastops.runtime.threads import use_threads

Operator = Callable[..., Any]  # from a block of each input to an array of the same shape, or to several
Declared = tuple[str, Chunks, np.dtype[Any], Any]  # an input's name in errors, chunks, dtype and store
Layout = tuple[tuple[Span, ...], np.dtype[Any], str]  # of a block of one input, with its dtype and name

MOST_WAITING_BYTES = 64 << 20  # in one layer of chunks, above which a stored input is read twice


def _faces(
    depths: Sequence[int], dtype: np.dtype[Any], shape: tuple[int, ...], argument: str, chunk: Any
) -> dict[tuple[int, int], Array]:
    chunk = checked_chunk(chunk, dtype, shape, argument)
    return {
        (axis, face): np.array(chunk[(slice(None),) * axis + (cut,)])
        for axis, depth in enumerate(depths)
        if depth
        for face, cut in ((HEAD, slice(depth)), (TAIL, slice(-depth, None)))
    }


def _face_with(pieces: Sequence[Piece]) -> tuple[int, int] | None:
    return next(((axis, one.face) for axis, one in enumerate(pieces) if one.face is not None), None)


def _chunk_shape(pieces: Sequence[Piece]) -> tuple[int, ...]:
    return tuple(one.chunk_length for one in pieces)


def assemble(layout: Layout, sources: list[Any]) -> Array:
    along, dtype, argument = layout
    parts: list[tuple[Any, Array]] = []
    for pieces, source in zip(product(*(span.pieces for span in along)), sources, strict=True):
        face = _face_with(pieces)
        holder = source[face] if face else checked_chunk(source, dtype, _chunk_shape(pieces), argument)
        take: Any = (*(one.take for one in pieces), ...)
        parts.append((tuple(one.put for one in pieces), holder[take]))
    if len(parts) == 1:
        return parts[0][1].astype(dtype, copy=False)
    block = np.empty([span.length for span in along], dtype)
    for place, part in parts:
        block[place] = part
    return block


def _run(operator: Operator, layouts: list[Layout], *sources: list[Any]) -> Any:
    with use_threads(1):  # Dask already runs a task on each of the worker's cores
        result = operator(*map(assemble, layouts, sources))
    keep: Any = (*(span.keep for span in layouts[0][0]), ...)

    def cropped(block: Array) -> Array:  # a view would hold on to the halo, unseen by Dask's accounts
        return block if block[keep].shape == block.shape else block[keep].copy()

    return cropped(result) if isinstance(result, np.ndarray) else tuple(map(cropped, result))


def _depths(chunks: Sequence[int], halo: int, ndim: int) -> list[int]:
    """Return the depth of each chunk's faces along one axis: the halo, or 0 for no faces.

    Faces are worth having as long as all of them together are at most half of their chunk.
    """
    return [halo if len(chunks) > 1 and length >= 4 * ndim * halo else 0 for length in chunks]


def _store_if_wide(array: Any) -> Any:
    """Return the array's store if a layer of its chunks, which Dask would keep as it goes, is large."""
    layer = math.prod(array.shape) * array.dtype.itemsize / max(array.numblocks, default=1)
    return store_of(array) if layer > MOST_WAITING_BYTES else None


def _read_twice(
    needs: list[list[Any]], store: Any, cuts: Chunks, source: str, faces: str, tasks: Tasks
) -> None:
    """Let the only reader of a whole chunk read it from the store, so that just the faces wait.

    It awaits the chunk's faces, or else a result that is written over the input could get there first.
    """
    tasks[f"original-{faces}"] = store
    readers = Counter(key for needed in needs for key in needed if key[0] == source)
    edges = [[0, *accumulate(lengths)] for lengths in cuts]
    for needed in needs:
        for i, (name, *at) in enumerate(needed):
            if readers[name, *at] == 1 and (faces, *at) in tasks:
                place = tuple(slice(*along[j : j + 2]) for along, j in zip(edges, at, strict=True))
                needed[i] = (partial(read, place), f"original-{faces}", (faces, *at))


def _tasks(
    operator: Operator,
    inputs: Sequence[Declared],
    chunks: Chunks,
    halos: Sequence[int],
    wraps: bool,
    name: str,
    *sources: str,
) -> Tasks:
    label, token = name.rsplit("-", 1)
    tasks: Tasks = {}
    layouts: dict[Any, list[Layout]] = {at: [] for at in np.ndindex(*map(len, chunks))}
    keys: dict[Any, list[Any]] = {at: [] for at in layouts}
    for i, (source_name, (argument, cuts, dtype, store)) in enumerate(zip(sources, inputs, strict=True)):
        depths = list(map(partial(_depths, ndim=len(cuts)), cuts, halos))
        axes = list(map(partial(spans, wraps=wraps), cuts, depths, chunks, halos))
        for axis, lengths in enumerate(cuts):
            if sum(lengths) == 1 != sum(chunks[axis]):  # the input is broadcast
                axes[axis] = spans(lengths, [0] * len(lengths), [1], 0, False) * len(chunks[axis])
        faces_name = f"faces-{label}-{i}{token}"
        for at, along in zip(layouts, product(*axes), strict=True):
            needed = []
            for pieces in product(*(span.pieces for span in along)):
                index = [one.chunk for one in pieces]
                key = whole = (source_name, *index)
                if _face_with(pieces) and (key := (faces_name, *index)) not in tasks:
                    own = [one[j] for one, j in zip(depths, index, strict=True)]
                    tasks[key] = (partial(_faces, own, dtype, _chunk_shape(pieces), argument), whole)
                needed.append(key)
            layouts[at].append((along, dtype, argument))
            keys[at].append(needed)
        if store is not None:
            _read_twice([one[i] for one in keys.values()], store, cuts, source_name, faces_name, tasks)
    return tasks | {(name, *at): (partial(_run, operator, layouts[at]), *keys[at]) for at in layouts}


def _layer(
    name: str,
    operator: Operator,
    arrays: Mapping[str, Any],
    chunks: Chunks,
    halos: Sequence[int],
    wraps: bool,
    dtype: np.dtype[Any],
) -> Any:
    """Return the Dask array whose chunks are the results of `operator` on blocks with halos.

    The inputs' chunks need not be those of the result, or of each other.
    """
    inputs = [
        (argument, array.chunks, array.dtype, _store_if_wide(array)) for argument, array in arrays.items()
    ]
    write = partial(_tasks, operator, inputs, chunks, halos, wraps)
    return from_tasks(name, write, list(arrays.values()), chunks, dtype)


def in_chunks(array: Any, chunks: Chunks, argument: str) -> Any:
    """Return `array` in other `chunks`, of which any may be empty."""
    if array.chunks == tuple(chunks):
        return array
    name = named("rechunk", array, chunks)
    return _layer(name, np.array, {argument: array}, chunks, [0] * array.ndim, False, array.dtype)


def _pick(which: int, results: tuple[Array, ...]) -> Array:
    return results[which]


def map_with_halos(
    name: str,
    operator: Operator,
    arrays: Mapping[str, Any],
    full_halo: Sequence[int],
    wraps: bool,
    dtypes: Sequence[np.dtype[Any]],
) -> list[Any]:
    """Map `operator` over chunks with halos, and return a result for each of `dtypes`.

    The results have the first array's chunks. `name` is a label, a dash and a token.

    `arrays` are keyed by the names that errors give them. All but the first may have axes of length 1.
    """
    chunks = next(iter(arrays.values())).chunks
    working = tuple(map(merged, chunks, full_halo))
    halos = [halo if len(lengths) > 1 else 0 for halo, lengths in zip(full_halo, working, strict=True)]
    results = [_layer(name, operator, arrays, working, halos, wraps, dtypes[0])]
    if len(dtypes) > 1:
        results = [
            map_chunks(f"result{i}_of_{name}", partial(_pick, i), results[0], working, dtype)
            for i, dtype in enumerate(dtypes)
        ]
    if working == chunks:
        return results
    return [
        _layer(f"split-{one.name}", np.array, {"the result": one}, chunks, [0] * one.ndim, False, one.dtype)
        for one in results
    ]
