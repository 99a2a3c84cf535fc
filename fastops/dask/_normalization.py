"""Statistics of a Dask array, and the rescalings that follow from them."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import stand_in
from fastops._filtering.nan_policy import as_nan_policy
from fastops.dask._inputs import DaskArray, as_lazy, dask_module
from fastops.dask._summaries import SUMMARY, Axes, merge, rescaled, statistic, summarize
from fastops.image import Statistics
from fastops.image._arguments import as_pixels, float_dtype
from fastops.image._normalization import Axis, reduced_axes


def _prepare(image: ArrayLike, axis: Axis) -> tuple[Any, Axes]:
    array = as_lazy(image, "image")
    as_pixels(stand_in((), array.dtype))
    return array, tuple(sorted(reduced_axes(axis, array.ndim)))


def _chunk_shapes(array: Any) -> Any:
    """Return an argument for `blockwise` that gives each task the declared shape of its chunk."""
    return dask_module("layers").ArrayChunkShapeDep(array.chunks)


def _summary(array: Any, reduced: Axes, spread: bool, nan_policy: str) -> Any:
    """Return the lazy merged summary of `array`, with a single chunk along each reduced axis."""
    meta, axes = np.empty((0,) * array.ndim, SUMMARY), tuple(range(array.ndim))
    parts = dask_module("array").blockwise(
        partial(
            summarize,
            declared=array.dtype,
            reduced=reduced,
            spread=spread,
            nan_policy=str(as_nan_policy(nan_policy)),
        ),
        axes,
        array,
        axes,
        _chunk_shapes(array),
        axes,
        token="summarize",
        adjust_chunks=dict.fromkeys(reduced, 1),
        align_arrays=False,
        meta=meta,
    )
    if all(array.numblocks[axis] == 1 for axis in reduced):
        return parts.map_blocks(partial(merge, axis=reduced), meta=meta)
    return dask_module("array").reduction(
        parts, merge, merge, reduced, keepdims=True, dtype=SUMMARY, meta=meta
    )


def statistics(image: ArrayLike, *, axis: Axis = None, nan_policy: str = "propagate") -> Statistics:
    """Return `fastops.image.statistics` of a Dask array, as four lazy arrays.

    `dask.compute(statistics(image))` finds all four in one pass.
    """
    array, reduced = _prepare(image, axis)
    if not all(array.shape[one] for one in reduced):
        raise ValueError(f"image has shape {array.shape}: there are no pixels to take statistics of")
    summary, meta = _summary(array, reduced, True, nan_policy), np.empty((0,) * (array.ndim - len(reduced)))
    return Statistics(
        *(
            summary.map_blocks(statistic, field=field, reduced=reduced, drop_axis=reduced, meta=meta)
            for field in ("min", "max", "mean", "std")
        )
    )


def _read_again(array: Any, summary: Any) -> Any:
    """Return a stored `array` as one that is read anew after `summary`, and any other as it is.

    Dask would otherwise keep every chunk until the whole summary is known.

    Any other input stays as it is: computing it again may be costly, or give other values.
    """
    is_stored = array.dask.layers.keys() == {array.name, f"original-{array.name}"}
    if is_stored and summary.npartitions == 1 < array.npartitions:
        return dask_module("graph_manipulation").bind(array, summary, seed=summary.name)
    return array


def _rescaled(image: ArrayLike, axis: Axis, nan_policy: str, to_range: bool) -> DaskArray:
    array, reduced = _prepare(image, axis)
    summary, axes = _summary(array, reduced, not to_range, nan_policy), tuple(range(array.ndim))
    result: DaskArray = dask_module("array").blockwise(
        partial(rescaled, reduced=reduced, declared=array.dtype, to_range=to_range),
        axes,
        _read_again(array, summary),
        axes,
        _chunk_shapes(array),
        axes,
        summary,
        axes,
        token="normalize" if to_range else "standardize",
        align_arrays=False,
        meta=np.empty((0,) * array.ndim, float_dtype(stand_in((), array.dtype))),
    )
    return result


def normalize(image: ArrayLike, *, axis: Axis = None, nan_policy: str = "propagate") -> DaskArray:
    """Apply `fastops.image.normalize` to a Dask array, lazily."""
    return _rescaled(image, axis, nan_policy, to_range=True)


def standardize(image: ArrayLike, *, axis: Axis = None, nan_policy: str = "propagate") -> DaskArray:
    """Apply `fastops.image.standardize` to a Dask array, lazily."""
    return _rescaled(image, axis, nan_policy, to_range=False)
