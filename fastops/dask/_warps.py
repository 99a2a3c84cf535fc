"""The graph that interpolates each chunk of a result from the box of the input that its coordinates span."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise, product
from typing import Any, NamedTuple

import numpy as np

from fastops._arrays import Array
from fastops.dask._blocks import assemble
from fastops.dask._footprints import Ranges, cut_of, footprint, lies_outside
from fastops.dask._graphs import Chunks, Tasks, from_tasks, named
from fastops.dask._rereading import Index, groups, read, read_group
from fastops.dask._spans import span_of
from fastops.dask._stores import store_of
from fastops.ndimage._geometry import _copied
from fastops.ndimage._resampling import Cuts, Scale, Spline, resample, stretched, transformed
from fastops.runtime.threads import use_threads

Box = Sequence[tuple[int, int]]  # the start and the stop along each axis

_MOST_BOX = 6  # input chunks; a turned cube's box has up to 5.2 times its volume
_SMALL_BOX = 1 << 18  # elements, which are not worth cutting further


class Warp(NamedTuple):
    """Where each output lies in the input: by `scales`, or else by a matrix.

    The matrix covers all axes, or only those of a `plane`. With neither, the input is copied.
    """

    shape: tuple[int, ...]
    scales: Sequence[Scale] = ()
    rows: Sequence[Sequence[float]] = ()
    offset: Sequence[float] = ()
    plane: Sequence[int] = ()

    def carries(self, axis: int) -> bool:
        """Whether an axis of the input is an axis of the result, along which nothing is interpolated."""
        return axis not in self.plane if self.plane else not (self.scales or self.rows)

    def keeps(self, axis: int, length: int) -> bool:
        """Whether each output lies on the sample of its own index along this axis."""
        scale = self.scales[axis] if self.scales else Scale(factor=0)
        return scale.factor == 1 and scale.before == -scale.after and length == self.shape[axis]

    def slopes(self, ndim: int) -> Array:
        """Return how far each coordinate moves with each index of the output."""
        if self.rows and not self.plane:
            slopes = np.array(self.rows)
        else:
            slopes = np.diag([scale.factor for scale in self.scales] or [1.0] * ndim)
            if self.plane:
                slopes[np.ix_(self.plane, self.plane)] = self.rows
        return np.minimum(np.abs(np.nan_to_num(slopes)), 2.0**60)  # type: ignore[no-any-return]

    def bounds(self, axis: int, box: Box) -> tuple[float, float]:
        """Return the least and the greatest coordinate of a box of outputs, rounded as in the drivers."""
        if self.scales:
            (before, factor, after), (start, stop) = self.scales[axis], box[axis]
            low, high = sorted((i + before) * factor + after for i in (start, stop - 1))
        else:
            row = self.plane.index(axis) if self.plane else axis
            low = high = self.offset[row]
            for factor, (start, stop) in zip(
                self.rows[row], [box[a] for a in self.plane] or box, strict=True
            ):
                least, most = sorted((start * factor, (stop - 1) * factor))
                low, high = low + least, high + most
        return (low, high) if math.isfinite(low + high) else (-math.inf, math.inf)


class Job(NamedTuple):
    """What all tasks of one call share."""

    warp: Warp
    spline: Spline
    cval: complex
    dtype: np.dtype[Any]
    source_shape: tuple[int, ...]
    source_dtype: np.dtype[Any]

    def passes_over(self, axis: int) -> bool:
        """Whether outputs are independent of their neighbours along an axis, as long as those are finite."""
        is_kept = self.warp.keeps(axis, self.source_shape[axis])
        return is_kept and (self.spline.order < 2 or self.spline.prefilter)

    def ranges(self, axis: int, box: Box) -> Ranges:
        spreads_nan = self.spline.order == 1 and (
            self.source_dtype.kind in "fc" or not np.isfinite(self.cval)
        )
        if self.warp.carries(axis) or (self.passes_over(axis) and not spreads_nan):
            return [box[axis]]
        return footprint(*self.warp.bounds(axis, box), self.source_shape[axis], self.spline)

    def is_blank(self, box: Box) -> bool:
        return any(
            not self.warp.carries(axis) and lies_outside(*self.warp.bounds(axis, box), length, self.spline)
            for axis, length in enumerate(self.source_shape)
        )


def _without_spare_samples(
    job: Job, box: Box, ranges: list[Ranges], block: Array
) -> tuple[list[Ranges], Array]:
    """Drop the samples that have weights of zero and were read only in case they are not finite."""
    spare = [axis for axis in range(block.ndim) if job.passes_over(axis) and ranges[axis] != [box[axis]]]
    if not spare or not np.isfinite(job.cval) or not np.isfinite(block).all():
        return ranges, block
    for axis in spare:
        (start, stop), cut = box[axis], cut_of(ranges[axis], job.source_shape[axis])
        first = start - int(cut.near if start < cut.split else cut.far)
        block = block[(slice(None),) * axis + (slice(first, first + stop - start),)]
    return [[box[axis]] if axis in spare else along for axis, along in enumerate(ranges)], block


def _interpolate(job: Job, box: Box, ranges: list[Ranges], block: Array) -> Array:
    warp, result = job.warp, np.empty([stop - start for start, stop in box], job.dtype)
    ranges, block = _without_spare_samples(job, box, ranges, block)
    cuts = Cuts(
        list(map(cut_of, ranges, job.source_shape)),
        [(start, length - (stop - start)) for (start, stop), length in zip(box, warp.shape, strict=True)],
    )
    target = result
    if warp.plane:
        axes = [*warp.plane, *(axis for axis in range(block.ndim) if axis not in warp.plane)]
        block, target, cuts = block.transpose(axes), result.transpose(axes), Cuts(*cuts.along(warp.plane))
    with use_threads(1):
        if warp.scales:
            resample(partial(stretched, warp.scales, cuts=cuts), block, target, job.spline, job.cval)
        elif warp.rows:
            apply = partial(transformed, np.array(warp.rows), np.array(warp.offset), cuts=cuts)
            resample(apply, block, target, job.spline, job.cval)
        else:
            _copied(block, target)
    return result


def _from_chunks(job: Job, box: Box, ranges: list[Ranges], spans: Any, chunks: list[Any]) -> Array:
    return _interpolate(job, box, ranges, assemble((spans, job.source_dtype, "input"), chunks))


def _from_nothing(job: Job, box: Box, ranges: list[Ranges]) -> Array:
    shape = [sum(stop - start for start, stop in along) for along in ranges]
    return _interpolate(job, box, ranges, np.zeros(shape, job.source_dtype))


def _from_store(job: Job, box: Box, ranges: list[Ranges], store: Any) -> Array:
    """Read just the box, whose ranges then count as the chunks."""
    lengths = [[stop - start for start, stop in along] for along in ranges]
    spans = tuple(span_of([(0, sum(along))], [0, *accumulate(along)]) for along in lengths)
    parts = [read(tuple(slice(*one) for one in place), store) for place in product(*ranges)]
    return _from_chunks(job, box, ranges, spans, parts)


def _from_group(reader: Any, needed: list[Index], chunks: dict[Index, Any]) -> Array:
    job, box, ranges, spans = reader
    return _from_chunks(job, box, ranges, spans, [chunks[one] for one in needed])


def _tasks(job: Job, source_chunks: Chunks, chunks: Chunks, store: Any, name: str, source: str) -> Tasks:
    edges = [[0, *accumulate(lengths)] for lengths in source_chunks]
    boxes = product(*(pairwise([0, *accumulate(lengths)]) for lengths in chunks))
    tasks: Tasks = {}
    readers, needs = {}, {}
    for at, box in zip(np.ndindex(*map(len, chunks)), boxes, strict=True):
        if not all(shape := [stop - start for start, stop in box]):
            tasks[name, *at] = (partial(np.empty, shape, job.dtype),)
            continue
        ranges = [job.ranges(axis, box) for axis in range(len(edges))]
        if not all(job.source_shape) or job.is_blank(box):
            tasks[name, *at] = (partial(_from_nothing, job, box, ranges),)
            continue
        spans = tuple(map(span_of, ranges, edges))
        readers[at] = job, box, ranges, spans
        needs[at] = list(product(*([piece.chunk for piece in span.pieces] for span in spans)))
    size = job.source_dtype.itemsize * math.prod(map(max, source_chunks))
    if store is None or len(parts := groups(needs, size)) == 1:
        for at, reader in readers.items():
            tasks[name, *at] = (partial(_from_chunks, *reader), [(source, *one) for one in needs[at]])
        return tasks
    tasks[original := f"original-{name}"] = store
    for number, members in enumerate(parts):
        if len(members) == 1:
            tasks[name, *members[0]] = (partial(_from_store, *readers[members[0]][:3]), original)
            continue
        places = {
            one: tuple(slice(*along[i : i + 2]) for along, i in zip(edges, one, strict=True))
            for one in set().union(*(needs[at] for at in members))
        }
        tasks[f"read_{name}", number] = (partial(read_group, places), original)
        for at in members:
            tasks[name, *at] = (partial(_from_group, readers[at], needs[at]), (f"read_{name}", number))
    return tasks


def default_chunks(warp: Warp, array: Any) -> Any:
    """Return the input's chunks, or their size, halved until a chunk's box spans only few of the input's."""
    sizes, slopes = np.array([max(*one, 1) for one in array.chunks], float), warp.slopes(array.ndim)
    sources = slopes.argmax(0)  # for each axis of the result, the input's axis that it mostly follows
    lengths = np.minimum(sizes[sources], np.maximum(warp.shape, 1))

    def volume(lengths: Array) -> float:
        return math.prod(np.minimum(slopes @ (lengths - 1) + 1, array.shape).tolist())

    if warp.shape == array.shape and sources.tolist() == list(range(array.ndim)):
        unhalved: Any = array.chunks
    else:
        unhalved = tuple(map(int, lengths))
    most = max(_MOST_BOX * math.prod(sizes), _SMALL_BOX)
    if volume(lengths) <= most:
        return unhalved
    while volume(lengths) > most:
        halved = [np.ceil(lengths / (1 + row)) for row in np.eye(len(lengths))[lengths > 1]]
        lengths = min(halved, key=lambda one: (round(volume(one) / volume(lengths), 1), one.max()))
    return tuple(map(int, lengths))


def warped(label: str, job: Job, array: Any, chunks: Chunks) -> Any:
    write = partial(_tasks, job, array.chunks, chunks, store_of(array))
    return from_tasks(named(label, array, repr(job), chunks), write, [array], chunks, job.dtype)
