"""Statistics of labelled regions of Dask arrays. The arguments are those of `fastops.ndimage`.

`input` and `labels` stay lazy; an `index` that is a Dask array is computed by the call.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops import ndimage
from fastops._arrays import Array, stand_in
from fastops._filtering.nan_policy import NanPolicy, as_nan_policy, holds_nan
from fastops.dask._blocks import in_chunks
from fastops.dask._graphs import Chunks, named
from fastops.dask._inputs import DaskArray, Delayed, as_lazy, checked_chunk
from fastops.dask._lazy import frozen_copy
from fastops.dask._tables import Table, delayed, finished, tabulated
from fastops.dask._two_passes import Index, Place, run_lengths
from fastops.ndimage._regions import Regions, as_labels, as_real
from fastops.ndimage._statistics import skip_gaps

_LOW_BITS = 0x7FF  # those of a 64-bit integer that float64 may not hold


@dataclass(frozen=True)
class _Chunk:
    """The pixels of one chunk, broadcast, and the labels among them that are measured."""

    values: Array
    labels: Array | None
    index: Array
    omitted: Array | None
    place: Place

    def regions(self, values: Array | None = None) -> Regions:
        return Regions(self.values if values is None else values, self.labels, self.index)

    def rows(self, regions: Regions, column: Array) -> Array:
        return np.asarray(regions.pick(column)).reshape(len(self.index), *column.shape[1:])

    def without_gaps(self) -> Regions:
        if self.omitted is None:
            return self.regions()
        kept = ~self.omitted
        return Regions(self.values[kept], None if self.labels is None else self.labels[kept], self.index)

    def weights(self) -> Regions:
        zero = self.values.dtype.type(0)
        return self.regions(None if self.omitted is None else np.where(self.omitted, zero, self.values))


Columns = Callable[[_Chunk], Table]


def _sums(wrapped: bool, chunk: _Chunk) -> Table:
    regions = chunk.weights()
    return {"sum": chunk.rows(regions, regions.wrapped_sums() if wrapped else regions.sums())}


def _means(chunk: _Chunk) -> Table:
    regions = chunk.without_gaps()
    return dict(
        zip(("count", "sum", "mean"), map(partial(chunk.rows, regions), regions.averages()), strict=True)
    )


def spread_columns(regions: Regions) -> Table:
    """Return, for each slot, the columns from which a variance is merged."""
    counts, bases, means, drift, squares = regions.deviations()
    with np.errstate(all="ignore"):
        centres, offsets = means, drift / np.maximum(counts, 1)
    if bases is not None:
        low = bases & bases.dtype.type(_LOW_BITS)
        centres, offsets = (bases - low).astype(np.float64), low + means + offsets
    return {"count": counts, "centre": centres, "offset": offsets, "squares": squares}


def _spreads(chunk: _Chunk) -> Table:
    regions = chunk.without_gaps()
    return {name: chunk.rows(regions, column) for name, column in spread_columns(regions).items()}


def _extremes(prefix: str, shape: Index, chunk: _Chunk) -> Table:
    regions = chunk.regions()
    *columns, _ = regions.extremes()
    if chunk.omitted is not None:
        skip_gaps(columns, chunk.values, chunk.labels, chunk.index, chunk.omitted)
    least, most, *positions = (chunk.rows(regions, one) for one in columns)
    first, last = (chunk.place.in_whole(one, shape) for one in positions)
    return {f"{prefix}min": least, f"{prefix}max": most, f"{prefix}min_at": first, f"{prefix}max_at": last}


def _masses(chunk: _Chunk) -> Table:
    regions = chunk.weights()
    moments = chunk.rows(regions, regions.moments())
    mass, local = moments[:, 0], moments[:, 1 : 1 + chunk.values.ndim]
    with np.errstate(all="ignore"):  # an infinite mass adds nothing along an axis on which the chunk is first
        moved = np.where(chunk.place.corner, mass[:, None] * chunk.place.corner, 0)
        return {"sum": mass, "weighted_places": local + moved}


def _bins(edges: Array, chunk: _Chunk) -> Table:
    regions = chunk.regions()
    return {"bins": chunk.rows(regions, regions.bins(edges))}


@dataclass(frozen=True)
class _Selection:
    """The pixels that a call measures. `span` has the least and the greatest label, if there is an index."""

    layouts: list[tuple[str, np.dtype[Any], Index]]  # the name, dtype and shape of the input and the labels
    shape: Index
    span: tuple[Any, Any] | None
    policy: NanPolicy

    def _read(self, place: Place, chunks: tuple[Any, ...]) -> list[Array]:
        arrays = []
        for (argument, dtype, shape), chunk in zip(self.layouts, chunks, strict=True):
            own = tuple(1 if n == 1 else m for n, m in zip(shape[::-1], place.shape[::-1], strict=False))[
                ::-1
            ]
            arrays.append(np.broadcast_to(checked_chunk(chunk, dtype, own, argument), place.shape))
        return arrays

    def _labels(self, labels: Array | None) -> tuple[Array | None, Array]:
        """Return a chunk's labels, and those among them that may be asked for."""
        if labels is None:
            return None, np.ones(1, bool)
        if self.span is None:
            labels = labels > 0
            return labels, np.ones(int(labels.any()), bool)
        found = run_lengths(labels)[0]
        return labels, np.unique(found[(found >= self.span[0]) & (found <= self.span[1])])

    def measure(self, columns: Columns, place: Place, *chunks: Any) -> Table:
        if not all(place.shape):
            return {"label": np.empty(0)}
        values, *others = self._read(place, chunks)
        labels, index = self._labels(others[0] if others else None)
        if not len(index):
            return {"label": index}
        missing = np.isnan(values) if self.policy is not NanPolicy.PROPAGATE and holds_nan(values) else None
        chunk = _Chunk(values, labels, index, missing if self.policy is NanPolicy.OMIT else None, place)
        table = {"label": index} | columns(chunk)
        if self.policy is NanPolicy.RAISE:
            gaps = None if missing is None else chunk.regions(missing)
            table["nans"] = np.zeros(len(index)) if gaps is None else chunk.rows(gaps, gaps.sums())
        if chunk.omitted is not None and "count" in table:
            return {name: column[table["count"] > 0] for name, column in table.items()}
        return table


@dataclass(frozen=True)
class _Lookup:
    """Finds the rows of the labels that a call asks for. `exact` is false for those that cannot occur."""

    wanted: Array
    exact: Array
    is_single: bool

    def rows(self, table: Table) -> tuple[Array, Array]:
        """Return where the index has a label of the table, and the rows of those."""
        labels = table["label"]
        if not len(labels):
            return np.zeros(self.wanted.shape, bool), np.empty(0, np.intp)
        rows = np.asarray(np.minimum(labels.searchsorted(self.wanted), len(labels) - 1))
        found = np.asarray(self.exact & (labels[rows] == self.wanted))
        if "nans" in table and table["nans"][rows[found]].any():
            raise ValueError("input holds a NaN in a region that is measured, and nan_policy is 'raise'")
        return found, rows[found]

    def column(self, table: Table, name: str, dtype: Any = np.float64, more: Index = ()) -> Array:
        """Return a column in the shape of the index, with zeros for the labels without pixels."""
        (found, rows), values = self.rows(table), np.zeros((*self.wanted.shape, *more), dtype)
        if len(rows):
            values[found] = table[name][rows]
        return values


def _aligned(arrays: dict[str, Any], shape: Index) -> tuple[list[Any], Chunks]:
    """Return the arrays in common chunks, except where they are broadcast, and those chunks."""
    chunks = [
        next(one.chunks[axis] for one in arrays.values() if one.ndim >= -axis and one.shape[axis] == length)
        for axis, length in enumerate(shape, -len(shape))
    ]
    chunks = [(1,) if length == 1 else lengths for length, lengths in zip(shape, chunks, strict=True)]
    aligned = []
    for argument, one in arrays.items():
        own = tuple((1,) if n == 1 else chunks[axis] for axis, n in enumerate(one.shape, -one.ndim))
        aligned.append(in_chunks(one, own, argument))
    return aligned, chunks


class _Call:
    """The checked arguments of a statistic."""

    def __init__(self, input: ArrayLike, labels: ArrayLike | None, index: Any, nan_policy: str) -> None:
        arrays = {"input": as_lazy(input, "input")}
        arrays |= {} if labels is None else {"labels": as_lazy(labels, "labels")}
        for argument, one in arrays.items():
            as_real(stand_in((), one.dtype), argument)
        self.dtype, self.input_shape = np.dtype(arrays["input"].dtype.char), arrays["input"].shape
        try:
            self.shape = np.broadcast_shapes(*(one.shape for one in arrays.values()))
        except ValueError:
            raise ValueError(
                f"input has shape {self.input_shape} and labels {arrays['labels'].shape}, "
                "which cannot be broadcast"
            ) from None
        self.arrays, self.chunks = _aligned(arrays, self.shape)
        self.lookup, span = _Lookup(np.array(True), np.array(True), True), None
        if labels is not None and index is not None:
            index = frozen_copy(np.asarray(index) if isinstance(index, range) else index, "index")
            wanted, exact = as_labels(index, np.dtype(arrays["labels"].dtype.char))
            self.lookup, valid = _Lookup(wanted, exact, bool(np.isscalar(index))), wanted[exact]
            span = (valid.min(), valid.max()) if valid.size else (1, 0)
        layouts = [(argument, one.dtype, one.shape) for argument, one in arrays.items()]
        self.selection = _Selection(layouts, self.shape, span, as_nan_policy(nan_policy))

    def table(self, label: str, columns: Columns, *arguments: Any) -> Any:
        """Return the lazy table of `columns`, which depends on `arguments`."""
        name = named(label, self.arrays, self.selection.span, str(self.selection.policy), *arguments)
        return tabulated(name, partial(self.selection.measure, columns), self.arrays, self.chunks)

    @property
    def asked(self) -> tuple[Any, ...]:
        return (
            self.lookup.wanted.shape,
            self.lookup.wanted.ravel(),
            self.lookup.exact.ravel(),
            self.lookup.is_single,
        )

    def result(
        self, label: str, finish: Callable[..., Array], table: Any, dtype: Any = np.float64, more: Index = ()
    ) -> DaskArray:
        """Return the lazy array `finish(lookup, table)`, which has the index's axes and `more`."""
        name, shape = named(label, table, *self.asked), (*self.lookup.wanted.shape, *more)
        result: DaskArray = finished(name, partial(finish, self.lookup), table, shape, dtype)
        return result


def _summed(dtype: np.dtype[Any], lookup: _Lookup, table: Table) -> Array:
    return lookup.column(table, "sum", dtype)


def _averaged(lookup: _Lookup, table: Table) -> Array:
    return np.where(lookup.column(table, "count"), lookup.column(table, "mean"), np.nan)


def _varied(root: bool, lookup: _Lookup, table: Table) -> Array:
    with np.errstate(all="ignore"):
        variances = lookup.column(table, "squares") / lookup.column(table, "count")
    return np.asarray(np.sqrt(variances) if root else variances)


def _extreme(name: str, dtype: np.dtype[Any], lookup: _Lookup, table: Table) -> Array:
    if lookup.is_single and not lookup.rows(table)[0]:
        raise ValueError("no pixel has the label, and a zero-size region has no minimum or maximum")
    return lookup.column(table, name, dtype)


def _position(name: str, shape: Index, lookup: _Lookup, table: Table) -> Array:
    flat = _extreme(name, np.dtype(np.intp), lookup, table)
    pitches = np.array([math.prod(shape[axis + 1 :]) or 1 for axis in range(len(shape))], np.intp)
    return np.asarray(flat[..., None] // pitches % np.array([length or 1 for length in shape], np.intp))


def _centre(shape: Index, ndim: int, lookup: _Lookup, table: Table) -> Array:
    """Return the coordinates in the input, which stay 0 along an axis that the labels stretch."""
    moments = lookup.column(table, "weighted_places", more=(ndim,))[..., ndim - len(shape) :]
    with np.errstate(all="ignore"):
        return np.asarray(np.where(np.greater(shape, 1), moments, 0) / lookup.column(table, "sum")[..., None])


def _counted(bins: int, has_index: bool, lookup: _Lookup, table: Table) -> Any:
    if not has_index:
        return lookup.column(table, "bins", np.int64, (max(bins, 1) + 1,))[:bins]
    found, rows = lookup.rows(table)
    histograms = np.empty(found.size, object)
    for place, row in zip(np.flatnonzero(found), rows, strict=True):
        histograms[place] = table["bins"][row, :bins].copy()
    return histograms[0] if lookup.is_single else histograms.reshape(found.shape or 1)


def _extrema(call: _Call, wanted: tuple[int, ...]) -> list[DaskArray]:
    """Return the `wanted` ones of the four results of `extrema`."""
    prefix = "nan" if call.selection.policy is NanPolicy.OMIT else ""
    table, results = call.table("extrema", partial(_extremes, prefix, call.shape)), []
    for i in wanted:
        name = prefix + ("min", "max", "min_at", "max_at")[i]
        if i < 2:
            results.append(call.result(name, partial(_extreme, name, call.dtype), table, call.dtype))
        else:
            finish = partial(_position, name, call.shape)
            results.append(call.result(name, finish, table, np.intp, (len(call.shape),)))
    return results


def _statistic(name: str, build: Callable[[_Call], Any], returns: str = "a lazy array") -> Any:
    def statistic(
        input: ArrayLike,
        labels: ArrayLike | None = None,
        index: ArrayLike | None = None,
        *,
        nan_policy: str = "propagate",
    ) -> Any:
        return build(_Call(input, labels, index, nan_policy))

    statistic.__doc__ = f"Return `fastops.ndimage.{name}` of Dask arrays, as {returns}."
    statistic.__module__, statistic.__name__, statistic.__qualname__ = "fastops.dask", name, name
    return statistic


def _sum(call: _Call) -> DaskArray:
    dtype = np.empty(0, call.dtype).sum().dtype if call.lookup.is_single else np.dtype(np.float64)
    table = call.table("sums", partial(_sums, dtype.kind != "f"), dtype)
    return call.result("sum", partial(_summed, dtype), table, dtype)


def _mean(call: _Call) -> DaskArray:
    return call.result("mean", _averaged, call.table("means", _means))


def _spread(root: bool, call: _Call) -> DaskArray:
    return call.result("std" if root else "variance", partial(_varied, root), call.table("spreads", _spreads))


def _center_of_mass(call: _Call) -> DaskArray:
    finish, table = partial(_centre, call.input_shape, len(call.shape)), call.table("masses", _masses)
    return call.result("center_of_mass", finish, table, more=(len(call.input_shape),))


_POSITIONS = "a lazy array whose last axis has the coordinates"
sum_labels = _statistic("sum_labels", _sum)
sum = _statistic("sum", _sum)
mean = _statistic("mean", _mean)
variance = _statistic("variance", partial(_spread, False))
standard_deviation = _statistic("standard_deviation", partial(_spread, True))
minimum = _statistic("minimum", lambda call: _extrema(call, (0,))[0])
maximum = _statistic("maximum", lambda call: _extrema(call, (1,))[0])
minimum_position = _statistic("minimum_position", lambda call: _extrema(call, (2,))[0], _POSITIONS)
maximum_position = _statistic("maximum_position", lambda call: _extrema(call, (3,))[0], _POSITIONS)
extrema = _statistic("extrema", lambda call: tuple(_extrema(call, (0, 1, 2, 3))), "four lazy arrays")
center_of_mass = _statistic("center_of_mass", _center_of_mass, _POSITIONS)


def histogram(
    input: ArrayLike,
    min: float,
    max: float,
    bins: int,
    labels: ArrayLike | None = None,
    index: ArrayLike | None = None,
    *,
    nan_policy: str = "propagate",
) -> Delayed:
    """Return `fastops.ndimage.histogram` of Dask arrays, as a `Delayed`."""
    min, max, bins = frozen_copy(min, "min"), frozen_copy(max, "max"), frozen_copy(bins, "bins")
    call = _Call(input, labels, index, nan_policy)
    ndimage.histogram(np.zeros(1), min, max, bins, None, index if labels is None else None)
    if not call.lookup.exact.all():
        raise ValueError(
            f"Cannot convert index values to {call.lookup.wanted.dtype}, the labels' type, without loss"
        )
    edges = np.linspace(min, max, (bins or 1) + 1).astype(np.float64)
    finish = partial(_counted, int(bins), index is not None, call.lookup)
    table = call.table("bins", partial(_bins, edges), edges)
    result: Delayed = delayed("histogram", finish, table, int(bins), *call.asked)
    return result
