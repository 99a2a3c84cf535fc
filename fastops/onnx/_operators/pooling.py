"""MaxPool and AveragePool."""

from collections.abc import Sequence
from typing import Any

from fastops._arrays import Array
from fastops.nn._geometry import LONGEST
from fastops.nn._pooling import bind_pool
from fastops.onnx._graph import Node, Tensor
from fastops.onnx._operators.registry import Kernel, costs_as, operator
from fastops.onnx._operators.sliding import (
    UP_TO_THREE,
    as_images,
    axes_of,
    lacks_rank,
    result_shape,
    window_side,
)
from fastops.runtime.timing import Call


@operator("MaxPool", float32_only=True, lacks=lacks_rank, limits=f"{UP_TO_THREE}; no output of indices")
@operator("AveragePool", float32_only=True, lacks=lacks_rank, limits=UP_TO_THREE)
def pool(node: Node, x: Tensor) -> Kernel:
    size = node.attributes["kernel_shape"]
    if max(size, default=0) > LONGEST:
        raise ValueError(f"kernel_shape is {list(size)}, beyond the limit of {LONGEST}")
    axes = axes_of(node, x.shape, size)
    if any(max(axis.before, axis.after) > (axis.window - 1) * axis.dilation for axis in axes):
        raise ValueError("pads must be shorter than the window")
    pooling = "max" if node.op == "MaxPool" else "average"
    counts = bool(node.attributes.get("count_include_pad"))

    def bind(out: Array, inputs: Sequence[Any], channels_last: bool) -> Call:
        return bind_pool(
            pooling,
            as_images(inputs[0], channels_last),
            as_images(out, channels_last),
            axes,
            channels_last,
            counts,
        )

    cost = costs_as("pooling", x.shape, volumes=True, kernel_size=window_side(size), stride=axes[-1].stride)
    return Kernel(result_shape(x.shape, x.shape[1], axes), bind, cost)
