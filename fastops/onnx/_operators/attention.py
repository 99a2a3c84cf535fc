"""The node that recognition makes of scaled dot-product attention."""

from collections.abc import Sequence
from typing import Any

from fastops._arrays import Array
from fastops.nn._attention import bind_attention
from fastops.onnx._graph import Node, Tensor
from fastops.onnx._operators.registry import Kernel, operator
from fastops.runtime.timing import Call


@operator("FusedAttention", internal=True)
def fused_attention(
    node: Node, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None
) -> Kernel:
    """`orders` turns the query, key, value and result into (batch, heads, tokens, depth), or three axes."""
    attributes = node.attributes

    def bind(out: Array, inputs: Sequence[Any], _: bool) -> Call:
        q, k, v, result = (
            array.transpose(order)[(None,) * (4 - len(order))]
            for array, order in zip((*inputs[:3], out), attributes["orders"], strict=True)
        )
        added, guarded = mask and inputs[3], attributes["guarded"]
        return bind_attention(q, k, v, added, attributes["scale"], result, empty_rows_are_zero=guarded)

    return Kernel(attributes["shape"], bind)
