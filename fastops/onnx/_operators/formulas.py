"""The node that stands for a run of elementwise ones, and runs on the engine of `fastops.fuse`."""

from collections.abc import Sequence
from typing import Any

from fastops._arrays import Array
from fastops._fusion.formulas import bind_formula
from fastops.onnx._graph import Node, Tensor
from fastops.onnx._operators.registry import Kernel, as_stored, operator
from fastops.runtime.timing import Call


@operator("Formula", internal=True)
def formula(node: Node, *inputs: Tensor) -> Kernel:
    """Build the kernel of `terms`. An input has the result's shape, one value, or one row of its memory."""
    shape = inputs[node.attributes["whole"]].shape

    def bind(out: Array, arrays: Sequence[Any], channels_last: bool) -> Call:
        kinds, target = node.attributes["kinds"], as_stored(out, channels_last, out.ndim)
        width = target.shape[-1] if "row" in kinds else 1
        operands = [
            as_stored(one, channels_last, out.ndim).reshape((-1, width) if kind == "whole" else -1)
            for one, kind in zip(arrays, kinds, strict=True)
        ]
        return bind_formula(node.attributes["terms"], operands, target.reshape(-1, width))

    return Kernel(shape, bind)
