"""Labels, and the morphology that depends on whole objects, across chunks."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops import ndimage
from fastops._arrays import Array
from fastops._kernels.segmentation import drivers
from fastops.dask import _halo
from fastops.dask._blocks import in_chunks
from fastops.dask._components import Fragments, Painting, paint_components
from fastops.dask._graphs import Chunks, Tasks, from_tasks, named
from fastops.dask._inputs import DaskArray, as_lazy, dask_module
from fastops.dask._lazy import frozen_copy, lazy, refuse_arrays
from fastops.dask._rereading import read_again
from fastops.dask._tables import Table, finished, merged, tabulated
from fastops.dask._two_passes import Index, Place, Reader, for_two_passes, places, run_lengths
from fastops.ndimage._arguments import Axes, Output, as_axes, as_integer
from fastops.ndimage._binary import Origin, as_structure
from fastops.ndimage._components import check_count, default_counter
from fastops.ndimage._periodic import Periodic, periodic_axes
from fastops.skimage._labels import DEFAULT_MAX_SIZE, size_limit, warn_of_former_name

# These take any structure, where it does not spread from one chunk to another.
_propagation_in_chunks = lazy(ndimage.binary_propagation, _halo.binary(True))
_filling_in_chunks = lazy(ndimage.binary_fill_holes, _halo.binary(True))


def _first_pixels(shape: Index, fragments: Fragments, place: Place, _mask: Array) -> Array:
    """Return the flat position in the whole array of each fragment's first pixel."""
    first_runs = np.maximum.accumulate(fragments.of_runs).searchsorted(
        np.arange(1, fragments.total + 1, dtype=fragments.of_runs.dtype)
    )
    return place.in_whole(fragments.runs.starts[first_runs], shape)


def _numbers(dtype: np.dtype[Any], positions: Array, firsts: Array) -> Array:
    """Number the components from 1, in the order of their first pixels."""
    np.minimum.at(positions, firsts, positions.copy())
    leaders = np.flatnonzero(firsts == np.arange(len(firsts)))
    check_count(len(leaders), dtype)
    numbers = np.empty(len(firsts), dtype)
    numbers[leaders[positions[leaders].argsort(kind="stable")]] = np.arange(1, len(leaders) + 1)
    return numbers[firsts]


def _count(table: tuple[Array, Array]) -> Array:
    return np.array(table[0].max(initial=0), np.intp)


def label(
    input: ArrayLike, structure: ArrayLike | None = None, output: Output = None, *, periodic: Periodic = False
) -> tuple[DaskArray, DaskArray]:
    """Return `fastops.ndimage.label` of a Dask array: the labels and their number, both lazy.

    The objects have the numbers that they get in memory. Compute both results in one call of `dask.compute`,
    which labels the array once.
    """
    array = as_lazy(input, "input")
    refuse_arrays(output)
    structure, periodic = frozen_copy(structure, "structure"), frozen_copy(periodic, "periodic")
    sample, _ = ndimage.label(np.zeros((2,) * array.ndim, array.dtype), structure, output, periodic=periodic)
    if not array.ndim:
        labels, count = label(array[None], output=output)
        return labels[0], count
    dtype = default_counter(math.prod(array.shape)) if output is None else sample.dtype
    cells = np.array(
        ndimage.generate_binary_structure(array.ndim, 1) if structure is None else structure, bool
    )
    cells[(1,) * array.ndim] = True
    seams = periodic_axes(periodic, range(array.ndim))
    painting = Painting(
        np.asarray,
        partial(_first_pixels, array.shape),
        partial(_numbers, dtype),
        np.zeros(1, dtype),
        cells,
        seams,
        (Reader("input", array.dtype, True),),
    )
    labels, table = paint_components(named("label", array, cells.tobytes(), dtype, seams), painting, [array])
    return labels, finished(named("count_labels", table), _count, table, (), np.intp)


def _sizes(fragments: Fragments, *_: Any) -> Array:
    return drivers.count_pixels(fragments.runs.starts, fragments.of_runs, fragments.total)[1:]


def _are_large(limit: float, sizes: Array, firsts: Array) -> Array:
    return ~(np.bincount(firsts, sizes) <= limit)[firsts]


def _label_sizes(reader: Reader, place: Place, chunk: Any) -> Table:
    values, lengths = run_lengths(reader.read(place.shape, chunk))
    if values.min(initial=0) < 0:
        raise ValueError("ar has negative labels; number its objects with `label` first")
    return merged([{"label": values, "count": lengths.astype(np.int64)}])


def _clear_small(reader: Reader, limit: float, shape: Index, table: Table, chunk: Any) -> Array:
    values, lengths = run_lengths(reader.read(shape, chunk))
    values[table["count"][table["label"].searchsorted(values)] <= limit] = 0
    return values.repeat(lengths.astype(np.intp)).reshape(shape)


def _clearing_tasks(
    reader: Reader, limit: float, chunks: Chunks, name: str, table: str, source: str
) -> Tasks:
    sizes = (table, *[0] * len(chunks))
    return {
        (name, *at): (partial(_clear_small, reader, limit, place.shape), sizes, (source, *at))
        for at, place in places(chunks)
    }


def _without_small_labels(array: Any, limit: float) -> Any:
    reader = Reader("ar", array.dtype, False)
    source = for_two_passes(array, reader)
    table = tabulated(named("label_sizes", array), partial(_label_sizes, reader), [source], array.chunks)
    name, write = (
        named("remove_small_objects", array, limit),
        partial(_clearing_tasks, reader, limit, array.chunks),
    )
    return from_tasks(name, write, [table, read_again(source, table)], array.chunks, array.dtype)


def _without_small_groups(array: Any, limit: float, connectivity: int) -> Any:
    painting = Painting(
        np.asarray,
        _sizes,
        partial(_are_large, limit),
        np.zeros(1, bool),
        ndimage.generate_binary_structure(array.ndim, connectivity),
        (),
        (Reader("ar", array.dtype, True),),
    )
    return paint_components(named("remove_small_objects", array, limit, connectivity), painting, [array])[0]


def remove_small_objects(
    ar: ArrayLike, min_size: float | None = None, connectivity: int = 1, *, max_size: float = DEFAULT_MAX_SIZE
) -> DaskArray:
    """Clear the objects of a Dask array that have at most `max_size` pixels in all chunks together, lazily.

    In a boolean array an object is a connected group, and in one of integers all the pixels of a label.
    `min_size` is a deprecated name of `max_size`.
    """
    array, limit = as_lazy(ar, "ar"), size_limit("min_size", min_size, max_size)
    if array.dtype.kind not in "biu":
        raise TypeError(f"ar has dtype {array.dtype}, but it must hold booleans or integers")
    if not array.ndim:
        raise ValueError("ar has no axes, but it needs at least one")
    connectivity = as_integer(connectivity, "connectivity")
    warn_of_former_name("min_size", min_size, stacklevel=3)
    result: DaskArray = array
    if limit != 0 and array.dtype == bool:
        result = _without_small_groups(array, limit, connectivity)
    elif limit != 0:
        result = _without_small_labels(array, limit)
    return result


def _reached(open_axes: Index, shape: Index, fragments: Fragments, place: Place, *masks: Array) -> Array:
    """Return which fragments lie on the array's border along `open_axes`, or hold a seed.

    The first of two masks has the seeds.
    """
    reached, labels = np.zeros(fragments.total + 1, bool), fragments.labels()
    for axis in open_axes:
        if place.corner[axis] == 0:
            reached[np.moveaxis(labels, axis, 0)[0]] = True
        if place.corner[axis] + place.shape[axis] == shape[axis]:
            reached[np.moveaxis(labels, axis, 0)[-1]] = True
    if len(masks) == 2:
        reached[labels[masks[0]]] = True
    return reached[1:]


def _flooded(wet: bool, reached: Array, firsts: Array) -> Array:
    """Return `wet` for the fragments of components that are reached, and its opposite for the others."""
    values = np.full(len(firsts), not wet)
    values[firsts[reached]] = wet
    return values[firsts]


def _neighbourhood(array: Any, structure: Any, origin: Any, axes: Any) -> Array | None:
    """Return the structure in the shape (3, 3, ...), if it spreads between chunks as components connect."""
    given = as_structure(structure, origin, as_axes(axes, array.ndim), array.ndim, flipped=True)
    steps = np.argwhere(np.frombuffer(given.elements, bool).reshape(given.shape)) - given.centre
    crosses = any(far and max(cuts) < sum(cuts) for far, cuts in zip(given.halo(), array.chunks, strict=True))
    if not crosses or abs(steps).max(initial=0) > 1:
        return None
    cells = np.zeros((3,) * array.ndim, bool)
    cells[tuple(steps.T + 1)] = True
    return cells if cells[(1,) * array.ndim] and np.array_equal(cells, np.flip(cells)) else None


def _flood(name: str, arrays: dict[str, Any], cells: Array, seams: Index, from_border: bool) -> DaskArray:
    """Propagate seeds within a mask if there are two `arrays`, and fill the holes if there is one."""
    inputs, has_seeds = list(arrays.values()), len(arrays) == 2
    open_axes = tuple(
        axis for axis in range(cells.ndim) if from_border and axis not in seams and cells.take(0, axis).any()
    )
    painting = Painting(
        np.logical_or if has_seeds else np.logical_not,
        partial(_reached, open_axes, inputs[0].shape),
        partial(_flooded, has_seeds),
        np.full(1, not has_seeds),
        cells,
        seams,
        tuple(Reader(argument, one.dtype, True) for argument, one in arrays.items()),
    )
    return paint_components(named(name, inputs, cells.tobytes(), seams, open_axes), painting, inputs)[0]


def _frozen(**arguments: Any) -> dict[str, Any]:
    refuse_arrays(arguments["output"])
    return {key: frozen_copy(value, key) for key, value in arguments.items()}


def _one_chunk(array: Any) -> Any:
    """Return zeros of the array's shape in a single chunk, on which a call checks its arguments."""
    return dask_module("array").zeros(array.shape, dtype=array.dtype, chunks=-1)


def binary_propagation(
    input: ArrayLike,
    structure: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    output: Output = None,
    border_value: int = 0,
    origin: Origin = 0,
    *,
    axes: Axes = None,
    periodic: Periodic = False,
) -> DaskArray:
    """Return `fastops.ndimage.binary_propagation` of a Dask array, lazily.

    It crosses chunks if the structure is symmetric, holds its centre and extends one pixel from it.
    """
    array = as_lazy(input, "input")
    allowed = None if mask is None else as_lazy(mask, "mask")
    given = _frozen(structure=structure, output=output, origin=origin, axes=axes, periodic=periodic)
    given["border_value"] = frozen_copy(border_value, "border_value")
    _propagation_in_chunks(_one_chunk(array), mask=None if mask is None else _one_chunk(allowed), **given)
    if (cells := _neighbourhood(array, given["structure"], given["origin"], given["axes"])) is None:
        return _propagation_in_chunks(array, mask=allowed, **given)
    if allowed is None:
        allowed = dask_module("array").ones(array.shape, dtype=bool, chunks=array.chunks)
    arrays = {"input": array, "mask": in_chunks(allowed, array.chunks, "mask")}
    seams = periodic_axes(given["periodic"], as_axes(given["axes"], array.ndim))
    return _flood("binary_propagation", arrays, cells, seams, bool(given["border_value"]))


def binary_fill_holes(
    input: ArrayLike,
    structure: ArrayLike | None = None,
    output: Output = None,
    origin: Origin = 0,
    *,
    axes: Axes = None,
    periodic: Periodic = False,
) -> DaskArray:
    """Return `fastops.ndimage.binary_fill_holes` of a Dask array, lazily.

    It crosses chunks if the structure is symmetric, holds its centre and extends one pixel from it.
    """
    array = as_lazy(input, "input")
    given = _frozen(structure=structure, output=output, origin=origin, axes=axes, periodic=periodic)
    _filling_in_chunks(_one_chunk(array), **given)
    if (cells := _neighbourhood(array, given["structure"], given["origin"], given["axes"])) is None:
        return _filling_in_chunks(array, **given)
    seams = periodic_axes(given["periodic"], as_axes(given["axes"], array.ndim))
    return _flood("binary_fill_holes", {"input": array}, cells, seams, True)
