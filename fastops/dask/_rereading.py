"""Lets tasks read a stored array again, or a group at a time, so that few of its chunks wait in memory.

Dask keeps a chunk until its last reader has run. Where readers overlap along several axes, that comes to a
large share of the array. Groups that share no task put a bound on it, at the price of reading chunks again.
"""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from fastops.dask._graphs import Chunks, Tasks, chunk_shapes, from_tasks, is_expression, named
from fastops.dask._inputs import dask_module
from fastops.dask._stores import store_of

Index = tuple[int, ...]

MOST_SHARED_CHUNKS, MOST_SHARED_BYTES = 64, 256 << 20  # that one group reads


def read(place: tuple[slice, ...], store: Any, *_awaited: Any) -> Any:
    return np.asanyarray(store[place])


def _reading_tasks(store: Any, chunks: Chunks, name: str, after: str) -> Tasks:
    places = dask_module("array.core").slices_from_chunks(chunks)
    return {f"original-{name}": store} | {
        (name, *at): (partial(read, place), f"original-{name}", (after, *[0] * len(at)))
        for (at, _), place in zip(chunk_shapes(chunks), places, strict=True)
    }


def is_stored(array: Any) -> bool:
    """Whether reading an array again is cheap and gives the same values."""
    if store_of(array) is not None:
        return True
    return not is_expression(array) and array.dask.layers.keys() == {array.name, f"original-{array.name}"}


def read_again(array: Any, after: Any) -> Any:
    """Return a stored `array` as one that is read anew once `after`, with as many axes, is known.

    Dask would otherwise keep every chunk until then. Any other array stays as it is: computing it again may
    be costly, or give other values.
    """
    if not (math.prod(after.numblocks) == 1 < math.prod(array.numblocks) and is_stored(array)):
        return array
    if (store := store_of(array)) is None:  # it has a lock, annotations or a reader of its own
        return dask_module("graph_manipulation").bind(array, after, seed=after.name)
    write = partial(_reading_tasks, store, array.chunks)
    return from_tasks(named("read_again", array, after), write, [after], array.chunks, array.dtype)


def read_group(places: Mapping[Index, tuple[slice, ...]], store: Any) -> dict[Index, Any]:
    """Read a group's chunks in one task. With a task for each, Dask would start on many groups at once."""
    return {index: read(place, store) for index, place in places.items()}


def groups(needs: Mapping[Index, Sequence[Index]], chunk_bytes: int) -> list[list[Index]]:
    """Halve the grid of readers until each part `needs` few enough chunks, or is a single reader."""
    most, found = min(MOST_SHARED_CHUNKS, MOST_SHARED_BYTES // max(chunk_bytes, 1)), []
    stack = [list(needs)] if needs else []
    while stack:
        members = stack.pop()
        if len(members) == 1 or len({chunk for at in members for chunk in needs[at]}) <= most:
            found.append(members)
            continue
        low, high = np.min(members, 0), np.max(members, 0)
        axis = int(np.argmax(high - low))
        middle = (low[axis] + high[axis]) // 2
        stack += [[at for at in members if (at[axis] > middle) == side] for side in (True, False)]
    return found
