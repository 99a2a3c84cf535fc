"""Operators that follow indices or find them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from fastops._arrays import Array
from fastops.onnx._graph import Node, Shape, Tensor
from fastops.onnx._operators.arguments import number, within
from fastops.onnx._operators.concat_slice_pad import along, with_length
from fastops.onnx._operators.reductions import dtype_of_sum
from fastops.onnx._operators.registry import Bind, Kernel, axis_of, calling, operator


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

    def run(data: Array, places: Array) -> Array:
        return np.take_along_axis(data[tuple(map(slice, used))], within(places, x.shape[axis]), axis)

    return Kernel(indices.shape, _storing(run))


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

    def run(data: Array, places: Array) -> Array:
        batches = np.indices(places.shape[:-1], sparse=True)[:shared]
        return data[(*batches, *_coordinates(places, x.shape[shared:]))]

    return Kernel(_addressed(x, indices, shared), _storing(run))


@operator("Trilu", reads=(1,))
def triangle(node: Node, x: Tensor, k: Tensor | None = None) -> Kernel:
    if x.ndim < 2:
        raise ValueError("the input must be matrices")
    diagonal = max(-x.shape[-2], min(number(k, "k") if k else 0, x.shape[-1]))
    keep = np.triu if node.attributes["upper"] else np.tril
    return Kernel(x.shape, _storing(lambda data, *_: keep(data, diagonal)))


@operator("CumSum", reads=(1,))
def running_sum(node: Node, x: Tensor, which: Tensor) -> Kernel:
    axis, skipped = axis_of(number(which, "axis"), x.ndim), int(bool(node.attributes["exclusive"]))

    def bind(out: Array, inputs: Sequence[Any], _: bool) -> Callable[[], None]:
        source, target = (
            np.flip(one, axis) if node.attributes["reverse"] else one for one in (inputs[0], out)
        )

        def run() -> None:
            target[along(axis, 0)] = 0
            terms = source[along(axis, slice(x.shape[axis] - skipped))]
            np.cumsum(
                terms, axis, dtype_of_sum(x.dtype, x.shape[axis]), target[along(axis, slice(skipped, None))]
            )

        return run

    return Kernel(x.shape, bind)


@operator("TopK", reads=(1,), outputs=2)
def top_k(node: Node, x: Tensor, k: Tensor) -> Kernel:
    """Build TopK. Of equal values the first comes first, and a NaN counts as larger than any number."""
    axis, count = axis_of(node.attributes["axis"], x.ndim), number(k, "K")
    if not 0 <= count <= x.shape[axis]:
        raise ValueError(f"K is {count}, but the axis has {x.shape[axis]} values")

    def run(data: Array, _: Array) -> Array:
        if node.attributes["largest"]:  # mirrored before and after the sort, which keeps ties in their order
            mirrored = np.flip(np.flip(data, axis).argsort(axis, "stable"), axis)
            order = x.shape[axis] - 1 - mirrored[along(axis, slice(count))]
        else:
            order = data.argsort(axis, "stable")[along(axis, slice(count))]
        return order if node.place else np.take_along_axis(data, order, axis)

    return Kernel(with_length(x.shape, axis, count), _storing(run))


@operator("ArgMax", "ArgMin")
def place_of_extreme(node: Node, x: Tensor) -> Kernel:
    axis, kept = axis_of(node.attributes["axis"], x.ndim), bool(node.attributes["keepdims"])
    find: Callable[..., Any] = np.argmax if node.op == "ArgMax" else np.argmin
    if not x.shape[axis]:
        raise ValueError(f"axis {axis} is empty")

    def run(data: Array) -> Any:
        if node.attributes.get("select_last_index"):
            return x.shape[axis] - 1 - find(np.flip(data, axis), axis, keepdims=kept)
        return find(data, axis, keepdims=kept)

    return Kernel(with_length(x.shape, axis, *[1] * kept), _storing(run))
