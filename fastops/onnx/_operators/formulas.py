"""The nodes that stand for a run of elementwise ones, which mostly go to the engine of `fastops.fuse`."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from fastops._arrays import Array
from fastops._fusion.formulas import bind_formula
from fastops._kernels.operators import drivers
from fastops.onnx._graph import Node, Tensor
from fastops.onnx._operators.registry import Kernel, as_stored, operator
from fastops.runtime.timing import Call


def _clip(_: Any, x: Array, least: Array | None = None, most: Array | None = None, *, out: Array) -> None:
    low, high = -math.inf if least is None else least.item(), math.inf if most is None else most.item()
    drivers.clip_line(x, low, high, out)


# Operators that have a loop of their own, which is quicker than their terms. They get the node's attributes.
LOOPS: dict[str, Callable[..., None]] = {
    "Clip": _clip,
    "HardSigmoid": lambda given, x, out: drivers.clip_line(x, 0, 1, out, given["alpha"], given["beta"]),
    "ThresholdedRelu": lambda given, x, out: drivers.threshold(x, given["alpha"], out),
}


@operator("Piecewise", internal=True)
def piecewise(node: Node, x: Tensor, *_: Tensor | None) -> Kernel:
    """Build the kernel of the one absorbed operator, which is in `LOOPS`."""

    def bind(out: Array, arrays: Sequence[Any], channels_last: bool) -> Call:
        source, target = (as_stored(one, channels_last, out.ndim) for one in (arrays[0], out))
        return partial(LOOPS[node.absorbed[0]], node.attributes, source, *arrays[1:], out=target)

    return Kernel(x.shape, bind)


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
