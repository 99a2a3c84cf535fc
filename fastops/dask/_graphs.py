"""Makes a Dask array of hand-written tasks, under Dask's classic backend and under its expressions.

The optimizer of expressions renames arrays, so tasks are written by a function that is told the names.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from fastops.dask._expression import task_layer
from fastops.dask._inputs import dask_module

Chunks = Sequence[Sequence[int]]
Tasks = dict[Any, Any]
TaskWriter = Callable[..., Tasks]  # from the names of the result and of each input to the tasks
FAN_IN = 16


def is_expression(array: Any) -> bool:
    """Whether a Dask array belongs to the expression backend, `array.query-planning`."""
    return hasattr(array, "expr")


def named(label: str, *parts: Any) -> str:
    """Return a name for the array that depends on `parts` and nothing else."""
    return f"{label}-{dask_module('base').tokenize(label, *parts)}"


def chunk_shapes(chunks: Chunks) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
    """Yield the index and the shape of each chunk."""
    return zip(np.ndindex(*map(len, chunks)), product(*chunks), strict=True)


def tree(combine: Callable[[list[Any]], Any], keys: list[Any], root: tuple[Any, ...]) -> Tasks:
    """Return tasks that `combine` lists of the values of `keys`, in order, until one is left at `root`."""
    tasks: Tasks = {}
    while len(keys) > FAN_IN:
        level = {
            (f"part_{root[0]}", *root[1:], len(tasks) + i): (combine, keys[start : start + FAN_IN])
            for i, start in enumerate(range(0, len(keys), FAN_IN))
        }
        tasks, keys = tasks | level, list(level)
    return tasks | {root: (combine, keys)}


def from_tasks(name: str, write: TaskWriter, inputs: Sequence[Any], chunks: Chunks, dtype: Any) -> Any:
    """Return the Dask array whose tasks `write(result_name, *input_names)` returns.

    `name` is a label, a dash and a token of all that the result depends on. `write` must be picklable and
    may be called several times, on the scheduler too. It derives any further keys from the result's name.
    """
    chunks, meta = tuple(map(tuple, chunks)), np.empty((0,) * len(chunks), dtype)
    if is_expression(inputs[0]):
        return type(inputs[0])(task_layer()(name, write, chunks, meta, *(one.expr for one in inputs)))
    tasks = write(name, *(one.name for one in inputs))
    graph = dask_module("highlevelgraph").HighLevelGraph.from_collections(name, tasks, list(inputs))
    return dask_module("array").Array(graph, name, chunks, meta=meta)


def _chunk_by_chunk(function: Callable[..., Any], counts: Sequence[int], name: str, source: str) -> Tasks:
    return {(name, *at): (function, (source, *at)) for at in np.ndindex(*counts)}


def map_chunks(name: str, function: Callable[..., Any], array: Any, chunks: Chunks, dtype: Any) -> Any:
    """Return `function` of each chunk of `array`, which may be any object. There are as many `chunks`."""
    return from_tasks(name, partial(_chunk_by_chunk, function, array.numblocks), [array], chunks, dtype)
