"""Attention: ONNX's own operator, and the node that recognition makes of its parts."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from fastops._arrays import FLOAT32, Array
from fastops.nn._attention import bind_attention
from fastops.onnx._graph import Node, Shape, Tensor
from fastops.onnx._operators.arguments import by_place, unknown_choice
from fastops.onnx._operators.concat_slice_pad import with_length
from fastops.onnx._operators.registry import Kernel, operator
from fastops.onnx._operators.rotary import by_heads
from fastops.onnx._operators.scoring import WEIGHTS, Scoring, bind_heads
from fastops.runtime.timing import Call

_PADS_MASK = 24  # the opset


def _by_heads(node: Node, x: Tensor, count: str) -> Shape:
    """Return the shape of a 3-D or 4-D operand as (batch, heads, tokens, depth)."""
    if x.ndim == 4 and x.shape[1]:
        return x.shape
    if x.ndim != 3 or (heads := node.attributes.get(count, 0)) < 1 or x.shape[2] % heads:
        raise ValueError(
            f"Q, K and V need an axis of heads, or three axes and a {count} that divides the last"
        )
    return x.shape[0], heads, x.shape[1], x.shape[2] // heads


def _covered(node: Node, mask: Tensor | None, rows: Shape, keys: int) -> int:
    """Check the mask, and return how many keys it covers.

    From opset 24, a mask that is shorter than the keys leaves out the rest. Before, it must broadcast.
    """
    covered = mask.shape[-1] if mask and mask.ndim and node.version >= _PADS_MASK else keys
    if mask and (
        mask.dtype not in (FLOAT32, bool)
        or covered > keys
        or mask.shape[-1:] not in ((), (1,), (covered,))
        or np.broadcast_shapes(mask.shape[:-1], rows) != rows
    ):
        raise ValueError(f"attn_mask must be float32 or bool, and broadcast to {(*rows, keys)}")
    return covered


def cached_tokens(k: Shape, v: Shape, past_key: Tensor | None, past_value: Tensor | None) -> int:
    """Check the cache, and return how many tokens it holds."""
    past = past_key.shape[2] if past_key and past_key.ndim == 4 else 0
    shapes = [one and one.shape for one in (past_key, past_value)]
    if shapes not in ([None, None], [with_length(k, 2, past), with_length(v, 2, past)]):
        raise ValueError("past_key and past_value must come together, and differ from K and V only in tokens")
    return past


def _scoring(node: Node, depth: int) -> Scoring:
    attributes = node.attributes
    return Scoring(
        attributes.get("scale", max(depth, 1) ** -0.5),
        attributes.get("softcap", 0),
        attributes.get("left_window_size", -1),
        0 if attributes["is_causal"] else attributes.get("right_window_size", -1),
        attributes.get("qk_matmul_output_mode", 0),
    )


def bind_present(past: Array | None, new: Array, present: Array | None) -> tuple[Array, Call]:
    """Return the keys or values of all tokens, and the call that gathers them."""
    if past is None:
        return new, (lambda: None) if present is None else partial(np.copyto, present, new)
    if present is None:
        present = np.empty(with_length(new.shape, 2, past.shape[2] + new.shape[2]), FLOAT32)
    return present, partial(np.concatenate, (past, new), 2, present)


def _attend_by_entry(arrays: Sequence[Any], how: Scoring, lengths: Array, covered: int) -> None:
    """Attend to a cache that each batch entry has filled to a length of its own.

    The arrays are the query, key, value, mask, result and scores, all with four axes.
    """
    for entry, length in enumerate(lengths.tolist()):
        q, k, v, mask, out, scores = (
            one if one is None or len(one) == 1 else one[entry : entry + 1] for one in arrays
        )
        if not 0 <= length <= k.shape[2]:
            raise ValueError(f"nonpad_kv_seqlen has {length}, but there are {k.shape[2]} keys")
        offset, valid = length - q.shape[2], min(length, covered)
        bind_heads(q, k, v, mask, how, out, offset=offset, valid=valid, scores=scores)()


@operator(
    "Attention",
    float32_only=True,
    outputs=4,
    joint=True,
    lacks=lambda node, _: unknown_choice(node, {"qk_matmul_output_mode": range(WEIGHTS + 1)}),
)
def attention(node: Node, query: Tensor, key: Tensor, value: Tensor, *others: Tensor | None) -> Kernel:
    mask, past_key, past_value, lengths = by_place(others, 4)
    batch, heads, queries, depth = q = _by_heads(node, query, "q_num_heads")
    k, v = (_by_heads(node, one, "kv_num_heads") for one in (key, value))
    if k[:3] != v[:3] or (k[0], k[3]) != (batch, depth) or heads % k[1] or value.dtype != FLOAT32:
        raise ValueError("the batches, heads, tokens, depths or dtypes of Q, K and V do not agree")
    if lengths and (past_key or lengths.shape != (batch,)):
        raise ValueError("nonpad_kv_seqlen needs a value for each batch entry, and excludes past_key")
    past, rows, how = cached_tokens(k, v, past_key, past_value), q[:3], _scoring(node, depth)
    covered = _covered(node, mask, rows, total := past + k[2])

    def bind(out: Sequence[Any], inputs: Sequence[Any], _: bool) -> Call:
        qs, ks, vs = map(by_heads, inputs[:3], (q, k, v))
        ks, gather_keys = bind_present(past_key and inputs[4], ks, out[1])
        vs, gather_values = bind_present(past_value and inputs[5], vs, out[2])
        result = np.empty((*rows, v[3]), FLOAT32) if out[0] is None else by_heads(out[0], (*rows, v[3]))
        seen = mask and np.broadcast_to(inputs[3], (*(1, 1, 1, *mask.shape[:-1])[-3:], covered))
        attend: Call
        if lengths:
            attend = partial(_attend_by_entry, (qs, ks, vs, seen, result, out[3]), how, inputs[6], covered)
        else:
            attend = bind_heads(qs, ks, vs, seen, how, result, offset=past, valid=covered, scores=out[3])
        return lambda: (gather_keys(), gather_values(), attend())

    scores = (*rows, total) if 3 in node.wanted else ()  # which may be beyond the limit of a tensor
    shape = (*rows, v[3]) if query.ndim == 4 else (batch, queries, heads * v[3])
    return Kernel(shape, bind, others=(with_length(k, 2, total), with_length(v, 2, total), scores))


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
