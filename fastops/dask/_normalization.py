"""Statistics of a Dask array, and the rescalings that follow from them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import Array, stand_in
from fastops._filtering.nan_policy import as_nan_policy
from fastops.dask._graphs import Chunks, Tasks, chunk_shapes, from_tasks, named, tree
from fastops.dask._inputs import DaskArray, as_lazy
from fastops.dask._rereading import read_again
from fastops.dask._summaries import SUMMARY, Axes, merge, rescaled, statistic, summarize
from fastops.image import Statistics
from fastops.image._arguments import float_dtype
from fastops.image._batches import as_values
from fastops.image._normalization import Axis, reduced_axes


def _prepare(image: ArrayLike, axis: Axis) -> tuple[Any, Axes]:
    array = as_lazy(image, "image")
    as_values(stand_in((), array.dtype))
    return array, tuple(sorted(reduced_axes(axis, array.ndim)))


def _summary_tasks(
    first: Callable[..., Array], chunks: Chunks, reduced: Axes, name: str, source: str
) -> Tasks:
    """Summarize each chunk, and merge the summaries of each group as a tree."""
    tasks: Tasks = {}
    groups: dict[tuple[int, ...], list[Any]] = {}
    for at, shape in chunk_shapes(chunks):
        tasks[f"chunk_{name}", *at] = (partial(first, lengths=shape), (source, *at))
        groups.setdefault(_group(at, reduced), []).append((f"chunk_{name}", *at))
    for at, keys in groups.items():
        tasks |= tree(_merged, keys, (name, *at))
    return tasks


def _group(at: tuple[int, ...], reduced: Axes) -> tuple[int, ...]:
    return tuple(0 if axis in reduced else index for axis, index in enumerate(at))


def _merged(parts: list[Array]) -> Array:
    return merge(np.stack(parts), (0,))[0, ...]


def _summary(array: Any, reduced: Axes, spread: bool, nan_policy: str) -> Any:
    """Return the lazy merged summary of `array`, with a single chunk along each reduced axis."""
    options: dict[str, Any] = {
        "reduced": reduced,
        "spread": spread,
        "nan_policy": str(as_nan_policy(nan_policy)),
    }
    write = partial(
        _summary_tasks, partial(summarize, declared=array.dtype, **options), array.chunks, reduced
    )
    chunks = [(1,) if axis in reduced else lengths for axis, lengths in enumerate(array.chunks)]
    return from_tasks(named("summarize", array, options), write, [array], chunks, SUMMARY)


def _field_tasks(field: str, counts: Sequence[int], reduced: Axes, name: str, summary: str) -> Tasks:
    function = partial(statistic, field=field, reduced=reduced)
    return {
        (name, *(index for axis, index in enumerate(at) if axis not in reduced)): (function, (summary, *at))
        for at in np.ndindex(*counts)
    }


def statistics(image: ArrayLike, *, axis: Axis = None, nan_policy: str = "propagate") -> Statistics:
    """Return `fastops.image.statistics` of a Dask array, as four lazy arrays.

    `dask.compute(statistics(image))` finds all four in one pass.
    """
    array, reduced = _prepare(image, axis)
    if not all(array.shape[one] for one in reduced):
        raise ValueError(f"image has shape {array.shape}: there are no pixels to take statistics of")
    summary = _summary(array, reduced, True, nan_policy)
    chunks = [lengths for axis, lengths in enumerate(array.chunks) if axis not in reduced]

    def lazy(field: str) -> Any:
        write = partial(_field_tasks, field, summary.numblocks, reduced)
        return from_tasks(named(field, summary), write, [summary], chunks, float)

    return Statistics(*map(lazy, ("min", "max", "mean", "std")))


def _rescaling_tasks(
    function: Callable[..., Array], chunks: Chunks, reduced: Axes, name: str, source: str, summary: str
) -> Tasks:
    return {
        (name, *at): (partial(function, lengths=shape), (source, *at), (summary, *_group(at, reduced)))
        for at, shape in chunk_shapes(chunks)
    }


def _rescaled(image: ArrayLike, axis: Axis, nan_policy: str, to_range: bool) -> DaskArray:
    array, reduced = _prepare(image, axis)
    summary = _summary(array, reduced, not to_range, nan_policy)
    function = partial(rescaled, reduced=reduced, declared=array.dtype, to_range=to_range)
    result: DaskArray = from_tasks(
        named("normalize" if to_range else "standardize", summary),
        partial(_rescaling_tasks, function, array.chunks, reduced),
        [read_again(array, summary), summary],
        array.chunks,
        float_dtype(stand_in((), array.dtype)),
    )
    return result


def normalize(image: ArrayLike, *, axis: Axis = None, nan_policy: str = "propagate") -> DaskArray:
    """Apply `fastops.image.normalize` to a Dask array, lazily."""
    return _rescaled(image, axis, nan_policy, to_range=True)


def standardize(image: ArrayLike, *, axis: Axis = None, nan_policy: str = "propagate") -> DaskArray:
    """Apply `fastops.image.standardize` to a Dask array, lazily."""
    return _rescaled(image, axis, nan_policy, to_range=False)
