"""TopK, ArgMax and ArgMin. Of equal values the first comes first."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from fastops._arrays import FLOAT32, Array
from fastops._kernels.nn import drivers
from fastops._kernels.operators.drivers import best_places
from fastops.onnx._graph import Node, Tensor
from fastops.onnx._operators.arguments import number
from fastops.onnx._operators.concat_slice_pad import with_length
from fastops.onnx._operators.registry import Kernel, around, axis_of, operator
from fastops.runtime.timing import Call


def _in_64_bits(rows: Array) -> Array:
    """Return contiguous int64 or float64 that are in the order of the given values."""
    if rows.dtype == np.uint64:
        rows = (rows ^ np.uint64(2**63)).view(np.int64)
    return np.ascontiguousarray(rows, np.float64 if rows.dtype.kind == "f" else np.int64)


def _top_k(
    x: Array, values: Array | None, places: Array | None, axis: int, count: int, largest: bool
) -> None:
    rows = _in_64_bits(x.swapaxes(axis, -1))
    best_places(rows, found := np.empty((*rows.shape[:-1], count), np.int64), largest)
    found = found.swapaxes(axis, -1)
    if values is not None:
        values[...] = np.take_along_axis(x, found, axis)
    if places is not None:
        places[...] = found


@operator("TopK", reads=(1,), outputs=2, joint=True)
def top_k(node: Node, x: Tensor, k: Tensor) -> Kernel:
    """Build TopK, for which a NaN is larger than any number."""
    axis, count = axis_of(node.attributes["axis"], x.ndim), number(k, "K")
    if not 0 <= count <= x.shape[axis]:
        raise ValueError(f"K is {count}, but the axis has {x.shape[axis]} values")
    shape, largest = with_length(x.shape, axis, count), bool(node.attributes["largest"])

    def bind(out: Sequence[Any], inputs: Sequence[Any], _: bool) -> Call:
        values, places = out
        if 0 in shape:
            return lambda: None
        if x.dtype != FLOAT32:
            return partial(_top_k, inputs[0], values, places, axis, count, largest)
        return partial(drivers.top_k, inputs[0], values, places, around(x.shape, axis), count, largest)

    return Kernel(shape, bind, others=(shape,))


@operator("ArgMax", "ArgMin")
def place_of_extreme(node: Node, x: Tensor) -> Kernel:
    """Build ArgMax or ArgMin, which both find a NaN if there is one."""
    axis, kept = axis_of(node.attributes["axis"], x.ndim), bool(node.attributes["keepdims"])
    largest, last = node.op == "ArgMax", bool(node.attributes.get("select_last_index"))
    find: Callable[..., Any] = np.argmax if largest else np.argmin
    if not x.shape[axis]:
        raise ValueError(f"axis {axis} is empty")

    def bind(out: Array, inputs: Sequence[Any], _: bool) -> Call:
        if x.dtype == FLOAT32 and x.size:
            return partial(drivers.locate_extremes, inputs[0], out, around(x.shape, axis), largest, last)
        if last:
            return lambda: np.subtract(
                x.shape[axis] - 1, find(np.flip(inputs[0], axis), axis, keepdims=kept), out
            )
        return partial(find, inputs[0], axis, out, keepdims=kept)

    return Kernel(with_length(x.shape, axis, *[1] * kept), bind)
