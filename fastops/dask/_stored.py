"""Lets tasks read a stored array for themselves, a group at a time, so that few of its chunks wait in memory.

Dask keeps a chunk until its last reader has run. Where readers overlap along several axes, that comes to a
large share of the array. Groups that share no task put a bound on it, at the price of reading chunks again.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastops.dask._graphs import is_expression
from fastops.dask._inputs import dask_module

Index = tuple[int, ...]

MOST_SHARED_CHUNKS, MOST_SHARED_BYTES = 64, 64 << 20  # that one group reads


def store_of(array: Any) -> Any:
    """Return the array outside memory that a Dask array slices, with no lock; None if there is none."""
    if is_expression(array):
        node = array.expr
        is_plain = type(node).__name__ == "FromArray" and not (
            node.operand("lock") or node.operand("getitem")
        )
        store = node.array if is_plain else None
    else:
        layers, original = array.dask.layers, f"original-{array.name}"
        task = getattr(layers[array.name], "task", None) if layers.keys() == {array.name, original} else None
        is_plain = getattr(task, "func", None) is dask_module("array.core").getter
        store = layers[original][original] if is_plain and not task.kwargs.get("lock") else None  # type: ignore[union-attr]
    is_in_memory = isinstance(store, np.ndarray)
    return store if getattr(store, "shape", None) == array.shape and not is_in_memory else None


def read(store: Any, place: tuple[slice, ...]) -> Any:
    return np.asanyarray(store[place])


def read_group(store: Any, places: Mapping[Index, tuple[slice, ...]]) -> dict[Index, Any]:
    """Read a group's chunks in one task. With a task for each, Dask would start on many groups at once."""
    return {index: read(store, place) for index, place in places.items()}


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
