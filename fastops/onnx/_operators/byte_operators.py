"""What the passes make of the operators between a DequantizeLinear and a QuantizeLinear: bytes in and out."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from fastops._arrays import Array, in_a_row
from fastops.nn._geometry import ConvAxis
from fastops.nn._quantization import bind_quantized_pool, combine, look_up
from fastops.onnx._graph import Node, Tensor, checked_shape
from fastops.onnx._operators.integer_layers import on_channels_last
from fastops.onnx._operators.pooling import pool_axes
from fastops.onnx._operators.quantization import check_pair
from fastops.onnx._operators.registry import Kernel, as_stored, costs_as, operator
from fastops.onnx._operators.sliding import result_shape
from fastops.runtime.timing import Call


@operator("LookUp", internal=True)
def table_look_up(node: Node, x: Tensor) -> Kernel:
    """Build any function of one byte. Its constants may have had up to `rank` axes, all of length 1."""
    check_pair(x, None, Tensor((), node.attributes["dtype"]))
    shape = (1,) * (node.attributes["rank"] - x.ndim) + x.shape

    def bind(out: Array, inputs: Sequence[Any], channels_last: bool) -> Call:
        source, target = as_stored(inputs[0], channels_last, out.ndim), as_stored(out, channels_last)
        return partial(look_up, source.reshape(target.shape), node.attributes["table"], out=target)

    return Kernel(shape, bind, costs_as("activation", shape, volumes=True))


def _repeats_in(part: Array, whole: Array) -> bool:
    """Whether broadcasting only repeats the array as it lies in memory."""
    first = next((axis for axis, length in enumerate(part.shape) if length > 1), part.ndim)
    return part.flags.c_contiguous and part.shape[first:] == whole.shape[whole.ndim - part.ndim + first :]


@operator("QuantizedAdd", "QuantizedMul", internal=True)
def combine_bytes(node: Node, a: Tensor, b: Tensor) -> Kernel:
    """Build a sum or product, which is clamped to `bounds` before it is rounded."""
    shape, (least, most) = checked_shape(np.broadcast_shapes(a.shape, b.shape)), node.attributes["bounds"]
    for operand, quantization in zip((a, b), node.attributes["inputs"], strict=True):
        check_pair(operand, None, Tensor.of(quantization.zero_point))
    order = slice(None, None, 1 if a.size >= b.size else -1)
    first, second = node.attributes["inputs"][order]
    op = "add" if node.op == "QuantizedAdd" else "multiply"

    def apply(larger: Array, smaller: Array, out: Array) -> None:
        combine(
            op, larger, first, smaller, second, node.attributes["output"], out=out, least=least, most=most
        )

    def bind(out: Array, inputs: Sequence[Any], channels_last: bool) -> Call:
        larger, smaller, target = (as_stored(one, channels_last, out.ndim) for one in (*inputs[order], out))
        if larger.size == target.size and larger.flags.c_contiguous:
            if _repeats_in(smaller, target):
                return partial(apply, larger, smaller, target)
            if larger.ndim == smaller.ndim == target.ndim > 3 and _repeats_in(smaller[0], target[0]):
                return lambda: list(map(apply, larger, smaller, target))  # a value for each image's channels
        wholes = [np.broadcast_to(one, target.shape) for one in (larger, smaller)]
        return lambda: apply(in_a_row(wholes[0]), in_a_row(wholes[1]), target)

    return Kernel(shape, bind, costs_as("elementwise", shape, volumes=True))


@operator("QuantizedPool", internal=True, channels_last=True)
def quantized_pool(node: Node, x: Tensor) -> Kernel:
    """Build an average pool of images, which is global if it has no `kernel_shape`."""
    if 0 in x.shape:
        raise ValueError("the input is empty")
    whole = tuple(ConvAxis(length, 1, length, 1, 1, 0, 0) for length in x.shape[2:])
    axes = pool_axes(node, x) if "kernel_shape" in node.attributes else whole
    quantizations = node.attributes["input"], node.attributes["output"]
    counts = bool(node.attributes.get("count_include_pad"))

    def bind(out: Array, inputs: Sequence[Any]) -> Call:
        return bind_quantized_pool("average", inputs[0], out, axes, *quantizations, counts)

    return Kernel(result_shape(x.shape, x.shape[1], axes), on_channels_last(bind, [0]))
