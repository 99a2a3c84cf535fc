"""Operators that write values to the places that indices name."""

import math
from functools import partial

import numpy as np

from fastops._arrays import FLOAT64, Array
from fastops._kernels.operators import drivers
from fastops.onnx._graph import MOST_PLACES, Node, Shape, Tensor
from fastops.onnx._operators.arguments import number, numbers, unknown_choice, within
from fastops.onnx._operators.concat_slice_pad import with_length
from fastops.onnx._operators.registry import Kernel, axis_of, calling, operator

_REDUCTIONS: dict[str, np.ufunc] = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}
_REDUCED = {np.dtype(name) for name in ("float32", "float64", "int64")}  # the driver's dtypes

_scattering = partial(
    operator, lacks=lambda node, _: unknown_choice(node, {"reduction": ("none", "mean", *_REDUCTIONS)})
)


def _positive(indices: Array, length: int) -> Array:
    places = within(indices, length).astype(np.intp, copy=False)
    return np.where(places < 0, places + length, places) if places.size and places.min() < 0 else places


def _average_into(target: Array, places: Array, values: Array) -> None:
    """Replace each row that `places` names by the mean of itself and its `values`."""
    touched, which, counts = np.unique(places, return_inverse=True, return_counts=True)
    floats, terms = target.dtype.kind == "f", counts[:, None] + 1
    if floats:  # dividing first cannot overflow
        means = np.divide(target[touched], terms, dtype=FLOAT64)
        np.add.at(means, which, values / terms[which])
    else:  # Python's integers do not either
        means = target[touched].astype(object)
        np.add.at(means, which, values.astype(object))
        means //= terms.astype(object)
    target[touched] = means


def _scatter(reduction: str, target: Array, places: Array, values: Array) -> None:
    """Write or reduce the rows of the matrix `values` into the rows `places` of the matrix `target`."""
    length, width = target.shape
    if reduction == "mean":
        if target.dtype == bool:
            raise ValueError("booleans have no mean")
        _average_into(target, _positive(places, length), values)
    elif reduction == "none" or target.dtype in _REDUCED:
        rows = places.astype(np.int64, copy=False)
        if not drivers.scatter_rows(target, rows, values, drivers.REDUCTIONS[reduction]):
            within(places, length)
    else:  # `at` is many times faster on vectors
        places = np.add.outer(_positive(places, length) * width, np.arange(width)).reshape(-1)
        _REDUCTIONS[reduction].at(target.reshape(-1), places, values.reshape(-1))


def _row_numbers(coordinates: Array, shape: Shape) -> Array:
    """Return the number of each row of coordinates. Single ones are left for `_scatter` to check."""
    if coordinates.shape[1] == 1:
        return coordinates[:, 0]
    places = np.zeros(len(coordinates), np.int64)
    for column, length in zip(coordinates.T, shape, strict=False):
        places *= length
        places += _positive(column, length)
    return places


@_scattering("ScatterND")
def scatter_nd(node: Node, x: Tensor, indices: Tensor, updates: Tensor) -> Kernel:
    if not indices.ndim or indices.shape[-1] > x.ndim:
        raise ValueError(f"indices must have a last axis with at most {x.ndim} coordinates")
    depth, count = indices.shape[-1], math.prod(indices.shape[:-1])
    if updates.shape != (shape := (*indices.shape[:-1], *x.shape[depth:])):
        raise ValueError(f"updates must have the shape {shape}")
    width, reduction = math.prod(x.shape[depth:]), node.attributes.get("reduction", "none")

    def run(data: Array, coordinates: Array, values: Array, *, out: Array) -> None:
        out[...] = data
        places = _row_numbers(coordinates.reshape(count, depth), x.shape)
        _scatter(reduction, out.reshape(-1, width), places, values.reshape(count, width))

    return Kernel(x.shape, calling(run))


@_scattering("ScatterElements")
def scatter_elements(node: Node, x: Tensor, indices: Tensor, updates: Tensor) -> Kernel:
    axis = axis_of(node.attributes["axis"], x.ndim)
    if indices.ndim != x.ndim or np.greater(with_length(indices.shape, axis, 0), x.shape).any():
        raise ValueError(f"indices must have the axes of data, and be no longer on any but axis {axis}")
    if updates.shape != indices.shape:
        raise ValueError(f"updates must have the shape {indices.shape}")
    reduction = node.attributes.get("reduction", "none")
    strides = [math.prod(x.shape[other + 1 :]) for other in range(x.ndim)]

    def run(data: Array, along_axis: Array, values: Array, *, out: Array) -> None:
        out[...] = data
        places = _positive(along_axis, x.shape[axis]) * strides[axis]
        for other, positions in enumerate(np.indices(indices.shape, sparse=True)):
            if other != axis:
                places += positions * strides[other]
        _scatter(reduction, out.reshape(-1, 1), places.reshape(-1), values.reshape(-1, 1))

    return Kernel(x.shape, calling(run))


@operator("TensorScatter", lacks=lambda node, _: unknown_choice(node, {"mode": ("linear", "circular")}))
def update_cache(node: Node, cache: Tensor, update: Tensor, starts: Tensor | None = None) -> Kernel:
    axis = axis_of(node.attributes["axis"], cache.ndim)
    if (
        not axis
        or update.ndim != cache.ndim
        or with_length(update.shape, axis) != with_length(cache.shape, axis)
    ):
        raise ValueError("update must have the cache's shape on all axes but one, which cannot be the batch")
    room, count = cache.shape[axis], update.shape[axis]
    if count > room or (starts and starts.shape != cache.shape[:1]):
        raise ValueError(
            "update must fit in the cache, and write_indices have one value for each batch entry"
        )

    def run(past: Array, new: Array, firsts: Array | None = None, *, out: Array) -> None:
        out[...] = past
        for entry, first in enumerate([0] * len(out) if firsts is None else firsts.tolist()):
            if node.attributes["mode"] == "linear" and not 0 <= first <= room - count:
                raise ValueError(f"write_indices has {first}, but {count} values must fit in {room}")
            start, target, source = (
                first % room,
                out[entry].swapaxes(0, axis - 1),
                new[entry].swapaxes(0, axis - 1),
            )
            fits = min(count, room - start)
            target[start : start + fits], target[: count - fits] = source[:fits], source[fits:]

    return Kernel(cache.shape, calling(run))


@operator("OneHot", reads=(1,))
def one_hot(node: Node, indices: Tensor, depth: Tensor, values: Tensor) -> Kernel:
    axis, classes = axis_of(node.attributes["axis"], indices.ndim + 1), int(number(depth, "depth"))
    if values.size != 2:
        raise ValueError("values must be two: off and on")

    def run(labels: Array, _: Array, off_and_on: Array, *, out: Array) -> None:
        chosen = labels.reshape(-1).astype(np.int64)
        (places,) = np.nonzero((chosen >= -classes) & (chosen < classes))
        inner = math.prod(indices.shape[axis:])
        out.fill(off_and_on.flat[0])
        out.reshape(-1, classes, inner)[places // inner, chosen[places], places % inner] = off_and_on.flat[1]

    return Kernel((*indices.shape[:axis], classes, *indices.shape[axis:]), calling(run))


@operator("MaxUnpool", reads=(2,))
def max_unpool(node: Node, x: Tensor, indices: Tensor, output_shape: Tensor | None = None) -> Kernel:
    """Build MaxUnpool, whose indices count through the whole result, as MaxPool's count through its input."""
    window, rank = node.attributes["kernel_shape"], x.ndim - 2
    strides, pads = node.attributes.get("strides", (1,) * rank), node.attributes.get("pads", (0, 0) * rank)
    if not len(window) == len(strides) == len(pads) / 2 == rank or indices.shape != x.shape:
        raise ValueError("kernel_shape, strides, pads or I does not suit the shape of X")
    lengths = [(x.shape[2 + i] - 1) * strides[i] + window[i] - pads[i] - pads[rank + i] for i in range(rank)]
    shape = numbers(output_shape, "output_shape") if output_shape else (*x.shape[:2], *lengths)

    def run(values: Array, places: Array, *_: Array, out: Array) -> None:
        out.view(np.uint8).fill(0)  # which is a memset
        _scatter("none", out.reshape(-1, 1), places.reshape(-1), values)

    return Kernel(shape, calling(run))


@operator("Col2Im", reads=(1, 2))
def add_blocks(node: Node, x: Tensor, image_shape: Tensor, block_shape: Tensor) -> Kernel:
    lengths, block = numbers(image_shape, "image_shape"), numbers(block_shape, "block_shape")
    rank = len(lengths)
    strides, dilations = (node.attributes.get(name, (1,) * rank) for name in ("strides", "dilations"))
    pads = node.attributes.get("pads", (0, 0) * rank)
    if not len(block) == len(strides) == len(dilations) == len(pads) / 2 == rank > 0:
        raise ValueError("image_shape, block_shape, strides, dilations and pads must describe the same axes")
    if min(*lengths, *block, *strides, *dilations) < 1 or min(pads) < 0:
        raise ValueError("the lengths, strides and dilations must be positive, and no pad negative")
    padded = [lengths[i] + pads[i] + pads[rank + i] for i in range(rank)]
    counts = [max((padded[i] - dilations[i] * (block[i] - 1) - 1) // strides[i] + 1, 0) for i in range(rank)]
    if x.ndim != 3 or x.shape[1] % math.prod(block) or x.shape[2] != math.prod(counts):
        raise ValueError(f"the input must be (batch, channels * {math.prod(block)}, {math.prod(counts)})")
    planes = x.shape[0], x.shape[1] // math.prod(block)
    axes: list[tuple[int, ...]] = [(1, 1, 1, 1, 1, 0)] * (rank == 1)
    axes += zip(lengths, block, counts, strides, dilations, pads, strict=False)
    if max(*padded, *strides, *dilations) > MOST_PLACES:
        raise ValueError(f"a padded length, a stride or a dilation is beyond the limit of {MOST_PLACES:,}")

    def run(columns: Array, *_: Array, out: Array) -> None:
        if x.dtype in _REDUCED:
            drivers.add_blocks(columns, out, math.prod(planes), axes)
        else:
            sums = np.empty(out.shape, np.int64)
            drivers.add_blocks(columns.astype(np.int64), sums, math.prod(planes), axes)
            out[...] = sums

    return Kernel((*planes, *lengths), calling(run))
