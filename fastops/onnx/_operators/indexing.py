"""Operators that follow indices, and running sums and products."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastops._arrays import Array
from fastops._kernels.nn import drivers
from fastops._kernels.operators.drivers import keep_triangle
from fastops.onnx._graph import Node, Shape, Tensor
from fastops.onnx._operators.arguments import number, within
from fastops.onnx._operators.concat_slice_pad import along, with_length
from fastops.onnx._operators.registry import Bind, Kernel, around, axis_of, calling, operator


def _storing(function: Callable[..., Any]) -> Bind:
    """Return a `Bind` that copies the result of `function(*inputs)` to the output."""
    return lambda out, inputs, _: lambda: np.copyto(out, function(*inputs))


def _coordinates(indices: Array, lengths: Shape) -> tuple[Array, ...]:
    return tuple(within(indices[..., axis], lengths[axis]) for axis in range(indices.shape[-1]))


@operator("Gather")
def gather(node: Node, x: Tensor, indices: Tensor) -> Kernel:
    axis = axis_of(node.attributes["axis"], x.ndim)
    if indices.ndim == 0 and indices.value is not None:  # as in x[:, 0]
        index, shape = along(axis, int(within(indices.value, x.shape[axis]))), with_length(x.shape, axis)
        return Kernel(shape, lambda out, inputs, _: partial(np.copyto, out, inputs[0][index]))

    def run(data: Array, places: Array, *, out: Array) -> None:
        data.take(within(places, x.shape[axis]), axis, out, "wrap")  # "raise" would go through a buffer

    return Kernel(with_length(x.shape, axis, *indices.shape), calling(run))


@operator("GatherElements")
def gather_elements(node: Node, x: Tensor, indices: Tensor) -> Kernel:
    axis = axis_of(node.attributes["axis"], x.ndim)
    used = with_length(indices.shape, axis, x.shape[axis])
    if indices.ndim != x.ndim or np.greater(used, x.shape).any():
        raise ValueError(f"indices must have the axes of data, and be no longer on any but axis {axis}")

    picked = around(indices.shape, axis)

    def run(data: Array, places: Array, *, out: Array) -> None:
        source = np.ascontiguousarray(data[tuple(map(slice, used))]).reshape(around(used, axis))
        if not drivers.gather_elements(source, places.astype(np.int64, copy=False), out.reshape(picked)):
            within(places, x.shape[axis])

    return Kernel(indices.shape, calling(run))


def _addressed(x: Tensor, indices: Tensor, shared: int) -> Shape:
    """Return the shape of what rows of coordinates pick, after `shared` batch axes."""
    if not 0 <= shared < indices.ndim or x.shape[:shared] != indices.shape[:shared]:
        raise ValueError(f"indices must have the {shared} batch axes of data, and at least one more")
    if not 1 <= indices.shape[-1] <= x.ndim - shared:
        raise ValueError(f"indices has {indices.shape[-1]} coordinates for {x.ndim - shared} axes")
    return (*indices.shape[:-1], *x.shape[shared + indices.shape[-1] :])


@operator("GatherND")
def gather_nd(node: Node, x: Tensor, indices: Tensor) -> Kernel:
    shared = node.attributes.get("batch_dims", 0)
    shape, lengths = _addressed(x, indices, shared), x.shape[shared : shared + indices.shape[-1]]
    batches, picks = math.prod(x.shape[:shared]), math.prod(indices.shape[shared:-1])
    rows = batches * math.prod(lengths), math.prod(x.shape[shared + len(lengths) :])

    def run(data: Array, places: Array, *, out: Array) -> None:
        flat = np.arange(batches)[:, None]
        coordinates = _coordinates(places.reshape(batches, picks, len(lengths)), lengths)
        for along_one, length in zip(coordinates, lengths, strict=True):
            flat = flat * length + along_one
            if along_one.min(initial=0) < 0:
                flat += (along_one < 0) * length
        data.reshape(rows).take(flat, 0, out.reshape(batches, picks, rows[1]), "wrap")

    return Kernel(shape, calling(run))


@operator("Trilu", reads=(1,))
def triangle(node: Node, x: Tensor, k: Tensor | None = None) -> Kernel:
    if x.ndim < 2:
        raise ValueError("the input must be matrices")
    diagonal = max(-x.shape[-2], min(number(k, "k") if k else 0, x.shape[-1]))
    upper = node.attributes["upper"]
    return Kernel(x.shape, lambda out, inputs, _: partial(keep_triangle, inputs[0], diagonal, upper, out))


@operator("CumProd", reads=(1,))
def running_product(node: Node, x: Tensor, which: Tensor) -> Kernel:
    axis, skipped = axis_of(number(which, "axis"), x.ndim), int(bool(node.attributes["exclusive"]))

    def run(data: Array, _: Array, *, out: Array) -> None:
        source, target = (np.flip(one, axis) if node.attributes["reverse"] else one for one in (data, out))
        target[along(axis, 0)] = 1
        factors = source[along(axis, slice(x.shape[axis] - skipped))]
        np.cumprod(factors, axis, x.dtype, target[along(axis, slice(skipped, None))])

    return Kernel(x.shape, calling(run))


@operator("CumSum", reads=(1,))
def running_sum(node: Node, x: Tensor, which: Tensor) -> Kernel:
    shape = around(x.shape, axis_of(number(which, "axis"), x.ndim))
    flags = bool(node.attributes["exclusive"]), bool(node.attributes["reverse"])
    return Kernel(
        x.shape, lambda out, inputs, _: partial(drivers.running_sums, inputs[0], out, shape, *flags)
    )
