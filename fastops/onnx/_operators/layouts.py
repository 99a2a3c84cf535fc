"""The nodes that the choice of layouts makes."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from fastops._arrays import Array
from fastops.formats import convert_layout, layouts_of_rank
from fastops.onnx._graph import Node, Tensor
from fastops.onnx._operators.registry import Kernel, operator
from fastops.onnx._operators.sliding import as_images
from fastops.runtime.timing import Call


def layout_name(ndim: int, channels_last: bool) -> str:
    return ("NCW", "NWC")[channels_last] if ndim == 3 else layouts_of_rank(ndim)[channels_last].value


@operator("Convert", internal=True)
def convert(node: Node, x: Tensor) -> Kernel:
    """Build the copy of a value from the other layout into the node's."""
    source, target = layouts_of_rank(max(x.ndim, 4))[:: 1 if node.channels_last else -1]

    def bind(out: Array, inputs: Sequence[Any], channels_last: bool) -> Call:
        return partial(
            convert_layout,
            as_images(inputs[0], not channels_last),
            source,
            target,
            out=as_images(out, channels_last),
        )

    return Kernel(x.shape, bind, method=lambda _: f"from {layout_name(x.ndim, not node.channels_last)}")


@operator("Rename", internal=True)
def rename(node: Node, x: Tensor) -> Kernel:
    """Build a Transpose that copies nothing: its result has the bytes of its input in the other layout."""
    return Kernel(tuple(x.shape[axis] for axis in node.attributes["perm"]), None)
