"""Tables with a row for each label, made from each chunk and merged as a tree.

A table holds only the labels that occur, so that its size follows the chunk and not the whole array.
The name of a column says how its rows merge. `count` goes with every column that is an average.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastops._arrays import Array
from fastops.dask._graphs import Chunks, Tasks, from_tasks, named, tree
from fastops.dask._inputs import dask_module
from fastops.dask._two_passes import Index, Place, places
from fastops.runtime.threads import use_threads
from fastops.skimage._moments import shifted

Table = dict[str, Array]


class _Rows(NamedTuple):
    """Rows in the order of their labels, with where each label starts and which label each row has."""

    columns: Table
    starts: Array
    groups: Array

    def total(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts)

    def counts_like(self, values: Array) -> Array:
        return self.columns["count"].reshape(-1, *[1] * (values.ndim - 1))


def _reduced(ufunc: np.ufunc, name: str, rows: _Rows) -> Table:
    return {name: ufunc.reduceat(rows.columns[name], rows.starts, dtype=rows.columns[name].dtype.type)}


def _mean(name: str, rows: _Rows) -> Table:
    """Return the sum over the count, or the common mean of the rows, which keeps a constant exact."""
    means, sums = rows.columns[name], rows.columns["sum"]
    agree = np.logical_and.reduceat(means == means[rows.starts][rows.groups], rows.starts)
    return {name: np.where(agree, means[rows.starts], rows.total(sums) / rows.total(rows.counts_like(sums)))}


def _squares(name: str, rows: _Rows) -> Table:
    """Merge sums of squared deviations. A row's mean is `centre + offset`, which loses no digit."""
    centres, counts = rows.columns["centre"], rows.counts_like(rows.columns[name])
    distances = centres - centres[rows.starts][rows.groups] + rows.columns["offset"]
    offset = rows.total(counts * distances) / rows.total(counts)
    squares = rows.total(rows.columns[name] + counts * (distances - offset[rows.groups]) ** 2)
    return {"centre": centres[rows.starts], "offset": offset, name: squares}


def _extreme(ufunc: np.ufunc, name: str, rows: _Rows) -> Table:
    """Return the extreme that comes first in the whole array, and its position."""
    values, positions = rows.columns[name], rows.columns[f"{name}_at"]
    best = ufunc.reduceat(values, rows.starts)[rows.groups]
    ties = (values == best) | ((values != values) & (best != best))
    first = np.minimum.reduceat(np.where(ties, positions, np.iinfo(positions.dtype).max), rows.starts)
    return {name: values[positions == first[rows.groups]], f"{name}_at": first}


def _moments(name: str, rows: _Rows) -> Table:
    """Add up moments about the corners of boxes, in pixels, about the corner of the common box."""
    corners = rows.columns["low"]
    distances = corners - np.minimum.reduceat(corners, rows.starts)[rows.groups]
    return {name: rows.total(shifted(rows.columns[name], distances))}


_RULES: dict[str, Callable[[str, _Rows], Table]] = {
    **dict.fromkeys(("count", "nans", "sum", "weighted_places", "bins"), partial(_reduced, np.add)),
    **dict.fromkeys(("low", "least"), partial(_reduced, np.minimum)),
    **dict.fromkeys(("high", "most"), partial(_reduced, np.maximum)),
    **dict.fromkeys(("moments", "weighted_moments"), _moments),
    "mean": _mean,
    "squares": _squares,
    "min": partial(_extreme, np.minimum),
    "max": partial(_extreme, np.maximum),
    "nanmin": partial(_extreme, np.fmin),
    "nanmax": partial(_extreme, np.fmax),
}


def merged(tables: list[Table]) -> Table:
    """Return one table with a row for each label, in their order. An empty table may lack columns."""
    filled = [one for one in tables if len(one["label"])]
    if not filled:
        return tables[0]
    labels = np.concatenate([one["label"] for one in filled])
    order = labels.argsort(kind="stable")
    labels = labels[order]
    is_first = np.concatenate([[True], labels[1:] != labels[:-1]])
    columns = {name: np.concatenate([one[name] for one in filled])[order] for name in filled[0]}
    rows, table = _Rows(columns, np.flatnonzero(is_first), is_first.cumsum() - 1), {"label": labels[is_first]}
    with np.errstate(all="ignore"):
        for name in filter(_RULES.__contains__, columns):
            table |= _RULES[name](name, rows)
    return table


def _on_one_thread(measure: Callable[..., Table], place: Place, *chunks: Any) -> Table:
    with use_threads(1):
        return measure(place, *chunks)


def _source_index(at: Index, own: Chunks, whole: Chunks) -> Index:
    """Return the chunk of an input, which may be broadcast, that goes with a chunk of the whole."""
    skipped = len(whole) - len(own)
    return tuple(i if a == b else 0 for i, a, b in zip(at[skipped:], own, whole[skipped:], strict=True))


def _measuring_tasks(
    measure: Callable[..., Table], chunks: Chunks, each: list[Chunks], name: str, *sources: str
) -> Tasks:
    tasks: Tasks = {}
    for at, place in places(chunks):
        keys = [(one, *_source_index(at, own, chunks)) for one, own in zip(sources, each, strict=True)]
        tasks[f"measure_{name}", *at] = (partial(_on_one_thread, measure, place), *keys)
    return tasks | tree(merged, list(tasks), (name, *[0] * len(chunks)))


def tabulated(name: str, measure: Callable[..., Table], arrays: Sequence[Any], chunks: Chunks) -> Any:
    """Return an array whose only chunk is the merged table of `measure(place, *chunks of the arrays)`.

    Along each axis, an array has these `chunks` or a single one.
    """
    write = partial(_measuring_tasks, measure, chunks, [one.chunks for one in arrays])
    return from_tasks(name, write, arrays, [(1,)] * len(chunks), object)


def _finishing_task(finish: Callable[[Any], Any], ndim: int, table_ndim: int, name: str, table: str) -> Tasks:
    return {(name, *[0] * ndim): (finish, (table, *[0] * table_ndim))}


def finished(name: str, finish: Callable[[Any], Any], table: Any, shape: Index, dtype: Any) -> Any:
    """Return the array of one chunk that `finish` makes of the only chunk of `table`."""
    write = partial(_finishing_task, finish, len(shape), table.ndim)
    return from_tasks(name, write, [table], [(length,) for length in shape], dtype)


def delayed(label: str, finish: Callable[[Any], Any], table: Any, *arguments: Any) -> Any:
    """Return the `Delayed` that `finish`, which depends on `arguments`, makes of the chunk of `table`."""
    result = finished(named(label, table, *arguments), finish, table, (), object)
    (key,) = result.__dask_keys__()
    graph = result.__dask_graph__()
    return dask_module("delayed").Delayed(key, graph, layer=key[0] if hasattr(graph, "layers") else None)
