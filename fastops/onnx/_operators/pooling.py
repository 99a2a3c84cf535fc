"""MaxPool, AveragePool and LpPool."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from fastops._arrays import FLOAT32, FLOAT64, Array, output_for
from fastops._kernels.nn import drivers
from fastops.nn._geometry import LONGEST, ConvAxis
from fastops.nn._pooling import bind_pool
from fastops.nn._quantization import bind_quantized_pool
from fastops.onnx._graph import Node, Shape, Tensor
from fastops.onnx._operators.reductions import norm_order, powers, take_root
from fastops.onnx._operators.registry import Kernel, calling, costs_as, operator
from fastops.onnx._operators.sliding import (
    UP_TO_THREE,
    as_images,
    axes_of,
    lacks_rank,
    result_shape,
    window_side,
)
from fastops.runtime.timing import Call

Axes = tuple[ConvAxis, ...]
_ONE_SLICE = ConvAxis(size=1, out=1, window=1, stride=1, dilation=1, before=0, after=0)


def pool_axes(node: Node, x: Tensor) -> Axes:
    size = node.attributes["kernel_shape"]
    if max(size, default=0) > LONGEST:
        raise ValueError(f"kernel_shape is {list(size)}, beyond the limit of {LONGEST}")
    axes = axes_of(node, x.shape, size)
    if any(max(axis.before, axis.after) > (axis.window - 1) * axis.dilation for axis in axes):
        raise ValueError("pads must be shorter than the window")
    return axes


def _indices(node: Node, x: Tensor, axes: Axes, shape: Shape) -> Kernel:
    """Build MaxPool's second output: where in the flattened input each maximum first occurs."""
    sides = x.shape[2:]

    def run(data: Array, *, out: Array) -> None:
        maxima, planes = output_for(None, shape, FLOAT32), math.prod(shape[:2])
        drivers.max_pool_with_indices(
            data.astype(FLOAT32, copy=False), maxima, out, planes, (_ONE_SLICE, *axes)[-3:]
        )
        if node.attributes.get("storage_order"):  # the first spatial axis runs fastest
            within = out % math.prod(sides)
            out += np.ravel_multi_index(np.unravel_index(within, sides), sides, order="F") - within

    return Kernel(shape, calling(run))


def _pool_bytes(x: Array, out: Array, axes: Axes, channels_last: bool) -> None:
    maxima = output_for(None, out.shape, FLOAT32)
    bind_pool("max", x.astype(FLOAT32), maxima, axes, channels_last)()
    np.maximum(maxima, np.iinfo(x.dtype).min, out=out, casting="unsafe")  # a window may hold only padding


def _pool_norms(x: Array, out: Array, axes: Axes, channels_last: bool, order: float) -> None:
    bind_pool("average", powers(x, order), out, axes, channels_last, divisor=1)()
    take_root(out, order)


def _lacks_float64(node: Node, constants: Mapping[str, Array]) -> str | None:
    return "float64" if node.dtype == FLOAT64 else lacks_rank(node, constants)


@operator("MaxPool", outputs=2, lacks=_lacks_float64, limits=f"{UP_TO_THREE}; no float64")
@operator("AveragePool", "LpPool", float32_only=True, lacks=lacks_rank, limits=UP_TO_THREE)
def pool(node: Node, x: Tensor) -> Kernel:
    if x.dtype != FLOAT32 and x.dtype.itemsize > 1:
        raise ValueError(f"the input is {x.dtype}, not float32 or bytes")
    axes, order = pool_axes(node, x), norm_order(node)
    shape, counts = result_shape(x.shape, x.shape[1], axes), bool(node.attributes.get("count_include_pad"))
    if node.place:
        return _indices(node, x, axes, shape)

    def bind(out: Array, inputs: Sequence[Any], channels_last: bool) -> Call:
        arguments = as_images(inputs[0], channels_last), as_images(out, channels_last), axes, channels_last
        if node.op == "LpPool":
            return partial(_pool_norms, *arguments, order)
        if x.dtype != FLOAT32 and channels_last and len(axes) == 2:
            return bind_quantized_pool("max", *arguments[:3])
        if x.dtype != FLOAT32:
            return partial(_pool_bytes, *arguments)
        return bind_pool("max" if node.op == "MaxPool" else "average", *arguments, counts)

    side = window_side(node.attributes["kernel_shape"])
    return Kernel(
        shape, bind, costs_as("pooling", x.shape, volumes=True, kernel_size=side, stride=axes[-1].stride)
    )
