"""Attention: ONNX's own operator, and the node that recognition makes of its parts."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fastops._arrays import FLOAT32, Array
from fastops.nn._attention import bind_attention
from fastops.onnx._graph import Node, Shape, Tensor, checked_shape
from fastops.onnx._operators.registry import Kernel, operator
from fastops.runtime.timing import Call

_PADS_MASK = 24  # the opset
_PLAIN = {"softcap": 0, "left_window_size": -1, "right_window_size": -1}


def _lacks(node: Node, _: object) -> str | None:
    asked = [name for name, plain in _PLAIN.items() if node.attributes.get(name, plain) != plain]
    return " and ".join(asked + ["a cache of keys"] * (len(node.inputs) > 4)) or None


def _by_heads(node: Node, x: Tensor, count: str) -> Shape:
    """Return the shape of a 3-D or 4-D operand as (batch, heads, tokens, depth)."""
    if x.ndim == 4 and x.shape[1]:
        return x.shape
    if x.ndim != 3 or (heads := node.attributes.get(count, 0)) < 1 or x.shape[2] % heads:
        raise ValueError(
            f"Q, K and V need an axis of heads, or three axes and a {count} that divides the last"
        )
    return x.shape[0], heads, x.shape[1], x.shape[2] // heads


def _causal(queries: int, keys: int) -> Array:
    """Return the causal mask, whose rows are windows on one line, so that a long sequence needs no square."""
    return sliding_window_view(np.arange(-queries, keys) <= 0, keys)[:0:-1]


def _bind_mask(mask: Array | None, queries: int, keys: int, causal: bool) -> tuple[Array | None, Call]:
    """Return a mask that spans all keys, and the call that brings it up to date."""
    if mask is None:
        return _causal(queries, keys) if causal else None, lambda: None
    if not causal and mask.shape[-1] == keys:
        return mask, lambda: None
    shape = checked_shape((*mask.shape[:-2], queries, keys))
    whole = np.full(shape, False if mask.dtype == bool else -np.inf, mask.dtype)
    seen = _causal(queries, mask.shape[-1]) if causal else True
    return whole, lambda: np.copyto(whole[..., : mask.shape[-1]], mask, where=seen)


@operator("Attention", float32_only=True, lacks=_lacks, limits="one output; no cache, softcap or window")
def attention(node: Node, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None) -> Kernel:
    batch, heads, queries, depth = q = _by_heads(node, query, "q_num_heads")
    k, v = (_by_heads(node, one, "kv_num_heads") for one in (key, value))
    if k[:3] != v[:3] or (k[0], k[3]) != (batch, depth) or heads % k[1] or value.dtype != FLOAT32:
        raise ValueError("the batches, heads, tokens, depths or dtypes of Q, K and V do not agree")
    rows, result = (batch, heads, queries), (batch, heads, queries, v[3])
    # From opset 24, a mask that is shorter than the keys leaves out the rest. Before, it must broadcast.
    covered = mask.shape[-1] if mask and mask.ndim and node.version >= _PADS_MASK else k[2]
    if mask and (
        mask.dtype not in (FLOAT32, bool)
        or covered > k[2]
        or mask.shape[-1:] not in ((), (1,), (covered,))
        or np.broadcast_shapes(mask.shape[:-1], rows) != rows
    ):
        raise ValueError(f"attn_mask must be float32 or bool, and broadcast to {(*rows, k[2])}")
    scale, shared = node.attributes.get("scale", max(depth, 1) ** -0.5), heads // k[1]

    def bind(out: Array, inputs: Sequence[Any], _: bool) -> Call:
        qs, ks, vs, outs = (
            one if one.ndim == 4 else one.reshape(n, tokens, count, width).swapaxes(1, 2)
            for one, (n, count, tokens, width) in zip((*inputs[:3], out), (q, k, v, result), strict=True)
        )
        given = None if mask is None else np.broadcast_to(inputs[3], (*mask.shape[:-1], covered))
        whole, update = _bind_mask(given, queries, k[2], node.attributes["is_causal"])
        calls = [update]
        for some in (np.s_[:, first::shared] for first in range(shared)):  # one query head for each key head
            part = None if whole is None else np.broadcast_to(whole, (*rows, k[2]))[some]
            calls.append(bind_attention(qs[some], ks, vs, part, scale, outs[some], empty_rows_are_zero=True))
        return lambda: [call() for call in calls]

    return Kernel(result if query.ndim == 4 else (batch, queries, heads * v[3]), bind)


def _bind_groups(
    attend: Callable[..., Call], q: Array, k: Array, v: Array, mask: Array | None, out: Array
) -> Call:
    """Bind an attention in which neighbouring heads of the queries share one of the keys and values."""
    (batch, heads, queries, _), (groups, keys) = q.shape, k.shape[1:3]
    whole = None if mask is None else np.broadcast_to(mask, (batch, heads, queries, keys))

    def grouped(array: Array | None, item: int) -> Array | None:
        """A group's heads of a single query count as queries of one head, so its keys are read once."""
        lengths = (1, -1) if queries == 1 else (-1, queries)
        return None if array is None else array[item].reshape(groups, *lengths, array.shape[3])

    calls = [
        attend(
            grouped(q, item), k[item, :, None], v[item, :, None], grouped(whole, item), out=grouped(out, item)
        )
        for item in range(batch)
    ]
    return lambda: [call() for call in calls]


@operator("FusedAttention", internal=True)
def fused_attention(
    node: Node, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None
) -> Kernel:
    """Build the kernel of a recognised attention.

    `orders` turns the query, key, value and result into (batch, heads, tokens, depth), or three axes.
    """
    attributes, orders = node.attributes, node.attributes["orders"]

    def bind(out: Array, inputs: Sequence[Any], _: bool) -> Call:
        q, k, v, result = (
            array.transpose(order)[(None,) * (4 - len(order))]
            for array, order in zip((*inputs[:3], out), orders, strict=True)
        )
        added, guarded = mask and inputs[3], attributes["guarded"]
        attend = partial(bind_attention, scale=attributes["scale"], empty_rows_are_zero=guarded)
        if k.shape[1] == q.shape[1]:
            return attend(q, k, v, added, out=result)
        return _bind_groups(attend, q, k, v, added, result)

    own = [*(query.shape[axis] for axis in orders[0][:-1]), value.shape[orders[2][-1]]]
    return Kernel(tuple(own[orders[3].index(axis)] for axis in range(len(own))), bind)
