"""Operators that write values to the places that indices name."""

import math
from functools import partial

import numpy as np

from fastops._arrays import FLOAT64, Array
from fastops.onnx._graph import Node, Tensor, checked_shape
from fastops.onnx._operators.arguments import number, numbers, unknown_choice, within
from fastops.onnx._operators.concat_slice_pad import with_length
from fastops.onnx._operators.registry import Kernel, axis_of, calling, operator

_REDUCTIONS: dict[str, np.ufunc] = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}
_WIDE = 256  # values; `ufunc.at` takes longer over such a row than a call from Python does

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


def _scatter(node: Node, target: Array, places: Array, values: Array) -> None:
    """Write or reduce the rows of the matrix `values` into the rows `places` of the matrix `target`."""
    reduction = node.attributes.get("reduction", "none")
    if reduction == "mean":
        if target.dtype == bool:
            raise ValueError("booleans have no mean")
        return _average_into(target, places, values)
    width = target.shape[1]
    if reduction != "none" and width >= _WIDE:
        for row, new in zip(map(target.__getitem__, places.tolist()), values, strict=True):
            _REDUCTIONS[reduction](row, new, out=row)
    elif reduction != "none":  # `at` is many times faster on vectors
        places = places if width == 1 else np.add.outer(places * width, np.arange(width)).reshape(-1)
        _REDUCTIONS[reduction].at(target.reshape(-1), places, values.reshape(-1))
    elif width == 1:
        target[:, 0][places] = values[:, 0]
    else:
        target[places] = values
    return None


@_scattering("ScatterND")
def scatter_nd(node: Node, x: Tensor, indices: Tensor, updates: Tensor) -> Kernel:
    if not indices.ndim or indices.shape[-1] > x.ndim:
        raise ValueError(f"indices must have a last axis with at most {x.ndim} coordinates")
    depth, count = indices.shape[-1], math.prod(indices.shape[:-1])
    if updates.shape != (shape := (*indices.shape[:-1], *x.shape[depth:])):
        raise ValueError(f"updates must have the shape {shape}")
    width = math.prod(x.shape[depth:])

    def run(data: Array, coordinates: Array, values: Array, *, out: Array) -> None:
        out[...] = data
        places = np.zeros(count, np.intp)
        for column, length in zip(coordinates.reshape(count, depth).T, x.shape, strict=False):
            places *= length
            places += _positive(column, length)
        _scatter(node, out.reshape(-1, width), places, values.reshape(count, width))

    return Kernel(x.shape, calling(run))


@_scattering("ScatterElements")
def scatter_elements(node: Node, x: Tensor, indices: Tensor, updates: Tensor) -> Kernel:
    axis = axis_of(node.attributes["axis"], x.ndim)
    if indices.ndim != x.ndim or np.greater(with_length(indices.shape, axis, 0), x.shape).any():
        raise ValueError(f"indices must have the axes of data, and be no longer on any but axis {axis}")
    if updates.shape != indices.shape:
        raise ValueError(f"updates must have the shape {indices.shape}")
    strides = [math.prod(x.shape[other + 1 :]) for other in range(x.ndim)]

    def run(data: Array, along_axis: Array, values: Array, *, out: Array) -> None:
        out[...] = data
        places = _positive(along_axis, x.shape[axis]) * strides[axis]
        for other, positions in enumerate(np.indices(indices.shape, sparse=True)):
            if other != axis:
                places += positions * strides[other]
        _scatter(node, out.reshape(-1, 1), places.reshape(-1), values.reshape(-1, 1))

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
            places = (first % room + np.arange(count)) % room
            out[entry].swapaxes(0, axis - 1)[places] = new[entry].swapaxes(0, axis - 1)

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
        out.fill(0)
        out.reshape(-1)[within(places, out.size)] = values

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
    whole = checked_shape((*planes, *padded))

    def run(columns: Array, *_: Array, out: Array) -> None:
        sums, columns = np.zeros(whole, x.dtype), columns.reshape(*planes, *block, *counts)
        for tap in np.ndindex(block):
            starts = tuple(
                slice(at * step, None, stride)
                for at, step, stride in zip(tap, dilations, strides, strict=True)
            )
            sums[:, :, *starts][:, :, *map(slice, counts)] += columns[:, :, *tap]
        out[...] = sums[:, :, *(slice(pad, pad + length) for pad, length in zip(pads, lengths, strict=False))]

    return Kernel((*planes, *lengths), calling(run))
