"""ONNX Runtime's MultiHeadAttention and GroupQueryAttention, whose masks and caches differ from ONNX's."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from fastops._arrays import FLOAT32, Array
from fastops._kernels.operators import drivers
from fastops.onnx._graph import Node, Shape, Tensor, checked_shape
from fastops.onnx._operators.arguments import by_place, number, other_than
from fastops.onnx._operators.attention import bind_present, cached_tokens
from fastops.onnx._operators.concat_slice_pad import with_length
from fastops.onnx._operators.registry import Kernel, Signature, operator
from fastops.onnx._operators.rotary import by_heads
from fastops.onnx._operators.scoring import Scoring, bind_heads
from fastops.runtime.timing import Call


def _lacks_inputs(node: Node, first: int) -> str | None:
    return next((f"input {place}" for place, name in enumerate(node.inputs) if name and place >= first), None)


def _heads_of(x: Tensor | None, heads: int, name: str) -> Shape:
    """Return the shape of an operand as (batch, heads, tokens, depth)."""
    if x and x.ndim == 4 and x.shape[1] == heads > 0:
        return x.shape
    if not x or x.ndim != 3 or heads < 1 or x.shape[2] % heads:
        raise ValueError(f"{name} must be (batch, tokens, values), with values for each of {heads} heads")
    return x.shape[0], heads, x.shape[1], x.shape[2] // heads


def _scale(node: Node, depth: int) -> float:
    return float(node.attributes["scale"] or max(depth, 1) ** -0.5)


def _check_added(added: Tensor | None, q: Shape, keys: int) -> None:
    if added and (added.shape[2:] != (q[2], keys) or np.broadcast_shapes(added.shape[:2], q[:2]) != q[:2]):
        raise ValueError(f"attention_bias must be ({q[0]} or 1, {q[1]} or 1, {q[2]}, {keys})")


def _padding_shape(mask: Tensor, q: Shape, keys: int) -> Shape:
    """Check a padding mask, and return the shape of what it adds to the scores."""
    batch, _, queries, _ = q
    if mask.shape not in ((batch,), (2 * batch,), (batch, keys), (batch, 1), (1, 1), (batch, queries, keys)):
        raise ValueError(
            f"the mask must have {batch} lengths, as many ends and starts, or a flag for each of {keys} keys"
        )
    return batch, 1, queries if mask.ndim == 3 else 1, keys


def _fill_padding(mask: Array, filler: float, added: Array | None, padding: Array, total: Array) -> None:
    """Set `padding` to `filler` where the mask hides a key, and `total` to that plus `added`."""
    if mask.ndim == 1:  # the ends, and then perhaps the starts
        bounds, keys = mask.reshape(-1, len(padding), 1), np.arange(padding.shape[3])
        mask = (keys < bounds[0]) & (keys >= (bounds[1] if len(bounds) > 1 else 0))
    padding[:, 0] = np.where(mask[:, None] if mask.ndim == 2 else mask, 0, filler)
    if added is not None:
        np.add(padding, added, out=total)


def _bind_biases(
    arrays: Sequence[Array], bias: Array | None, widths: Sequence[int]
) -> tuple[list[Array], Call]:
    """Return the biased query, key and value, and the call that updates them. A cache is biased already."""
    biased, calls = list(arrays), []
    for place, part in enumerate([] if bias is None else np.split(bias, np.cumsum(widths[:2]))):
        if arrays[place].ndim == 3:
            biased[place] = np.empty_like(arrays[place])
            calls.append(partial(np.add, arrays[place], part, biased[place]))
    return biased, lambda: [call() for call in calls]


@operator(
    "com.microsoft.MultiHeadAttention",
    signature=Signature(
        "float float? float? float? int32? float? float? float? int32? int32?",
        "float float float float",
        {"num_heads": int, "scale": 0.0, "mask_filter_value": -10000.0, "unidirectional": 0},
        ("num_heads",),
    ),
    outputs=3,
    joint=True,
    lacks=lambda node, _: _lacks_inputs(node, 8) if all(by_place(node.inputs, 3)[:3]) else "packed inputs",
    limits="no packed inputs, shared cache buffer or output of scores",
)
def multi_head_attention(
    node: Node, query: Tensor, key: Tensor, value: Tensor, *others: Tensor | None
) -> Kernel:
    bias, mask, added, past_key, past_value = by_place(others, 5)
    q, k, v = map(
        _heads_of, (query, key, value), [node.attributes["num_heads"]] * 3, ("query", "key", "value")
    )
    if query.ndim != 3 or k[:3] != v[:3] or (k[0], k[3]) != (q[0], q[3]):
        raise ValueError("the batches, tokens or depths of query, key and value do not agree")
    widths, past = [one[1] * one[3] for one in (q, k, v)], cached_tokens(k, v, past_key, past_value)
    if bias and bias.shape != (sum(widths),):
        raise ValueError(f"bias must have {sum(widths)} values")
    _check_added(added, q, total := past + k[2])
    padded = mask and _padding_shape(mask, q, total)
    how = Scoring(_scale(node, q[3]), right=0 if node.attributes["unidirectional"] and q[2] > 1 else -1)
    shape = q[0], q[2], widths[2]

    def bind(out: Sequence[Any], inputs: Sequence[Any], _: bool) -> Call:
        inputs = by_place(inputs, 8)
        biased, add_biases = _bind_biases(inputs[:3], inputs[3], widths)
        qs, ks, vs = map(by_heads, biased, (q, k, v))
        ks, gather_keys = bind_present(inputs[6], ks, out[1])
        vs, gather_values = bind_present(inputs[7], vs, out[2])
        calls, seen = [add_biases, gather_keys, gather_values], inputs[5]
        if padded:
            padding = np.empty(padded, FLOAT32)
            seen = (
                np.empty(checked_shape(np.broadcast_shapes(padded, added.shape)), FLOAT32)
                if added
                else padding
            )
            calls.append(
                partial(
                    _fill_padding, inputs[4], node.attributes["mask_filter_value"], inputs[5], padding, seen
                )
            )
        result = by_heads(np.empty(shape, FLOAT32) if out[0] is None else out[0], (*q[:3], v[3]))
        calls.append(bind_heads(qs, ks, vs, seen, how, result, offset=past))
        return lambda: [call() for call in calls]

    return Kernel(shape, bind, others=(with_length(k, 2, total), with_length(v, 2, total)))


_PLAIN_GROUPS: Mapping[str, Any] = {
    **{"causal": 1, "sliding_window_cache": 0, "qk_output": 0, "kv_cache_bit_width": 0},
    **{"k_quant_type": "NONE", "v_quant_type": "NONE"},
}


def _lacks_groups(node: Node, _: object) -> str | None:
    smooth = node.attributes["smooth_softmax"] == 1
    return "smooth_softmax" if smooth else _lacks_inputs(node, 11) or other_than(node, **_PLAIN_GROUPS)


def _group_shapes(node: Node, query: Tensor, key: Tensor | None, value: Tensor | None) -> tuple[Shape, Shape]:
    """Return the (batch, heads, tokens, depth) of the queries and of the keys. `query` may hold all three."""
    heads, groups = node.attributes["num_heads"], node.attributes["kv_num_heads"]
    if min(heads, groups) < 1 or heads % groups or query.ndim != 3:
        raise ValueError("query must have three axes, and kv_num_heads divide num_heads")
    given = _heads_of(query, heads if key else heads + 2 * groups, "query")
    q, k = with_length(given, 1, heads), with_length(given, 1, groups)
    if [one and one.shape for one in (key, value)] not in ([None] * 2, [(k[0], k[2], groups * k[3])] * 2):
        raise ValueError(f"key and value must both be {k[0], k[2], groups * k[3]}, or both be left out")
    return q, k


def _check_rotation(q: Shape, cos: Tensor | None, sin: Tensor | None, positions: Tensor | None) -> None:
    if not (cos and sin) or cos.shape != sin.shape or cos.ndim != 2 or 2 * cos.shape[1] > q[3]:
        raise ValueError(f"do_rotary needs cos_cache and sin_cache of (positions, at most {q[3] // 2} pairs)")
    if positions and (positions.ndim != 2 or positions.shape[0] != q[0] or positions.shape[1] < q[2]):
        raise ValueError(f"position_ids must have the shape {q[::2]}")


def _rotated(node: Node, x: Array, cos: Array, sin: Array, places: Array) -> Array:
    drivers.rotate(
        x, cos, sin, places, node.attributes["rotary_interleaved"], out := np.empty(x.shape, FLOAT32)
    )
    return out


def _append(past: Array, new: Array, start: int, present: Array) -> None:
    end = start + new.shape[2]
    present[:, :, :start], present[:, :, start:end], present[:, :, end:] = past[:, :, :start], new, 0


@operator(
    "com.microsoft.GroupQueryAttention",
    signature=Signature(
        "float float? float? float? float? int32 int32 float? float? int64? float?"
        + " float?" * 5
        + " int32?",
        "float float float float",
        {"num_heads": int, "kv_num_heads": int, "scale": 0.0, "softcap": 0.0, "local_window_size": -1}
        | {
            "do_rotary": 0,
            "rotary_interleaved": 0,
            "smooth_softmax": -1,
            "qk_norm_epsilon": float,
            **_PLAIN_GROUPS,
        },
        ("num_heads", "kv_num_heads"),
    ),
    reads=(6,),
    outputs=3,
    joint=True,
    lacks=_lacks_groups,
    limits="causal only; no head sink, smooth softmax, norms, sliding cache or output of scores",
)
def group_query_attention(node: Node, query: Tensor, *others: Any) -> Kernel:
    """Build an attention that appends to a cache, which each batch entry has filled to its own length."""
    key, value, past_key, past_value, lengths, longest, cos, sin, positions, added = by_place(others, 10)
    q, k = _group_shapes(node, query, key, value)
    (batch, heads, tokens, depth), window = q, node.attributes["local_window_size"]
    room, total = cached_tokens(k, k, past_key, past_value), number(longest, "total_sequence_length")
    if not window:
        raise ValueError("local_window_size is 0, which leaves no key")
    if lengths.size != batch or total < tokens:
        raise ValueError(f"seqlens_k needs {batch} values, and total_sequence_length at least {tokens}")
    _check_added(added, q, total)
    if node.attributes["do_rotary"]:
        _check_rotation(q, cos, sin, positions)
    how = Scoring(_scale(node, depth), node.attributes["softcap"], max(window - 1, -1), 0)
    is_prompt, shapes = (
        total == tokens,
        ((batch, tokens, heads * depth), *[with_length(k, 2, max(room, total))] * 2),
    )

    def run(out: Sequence[Any], inputs: Sequence[Any]) -> None:
        result, keys, values = (
            np.empty(shape, FLOAT32) if one is None else one for one, shape in zip(out, shapes, strict=True)
        )
        if key:
            qs, ks, vs = map(by_heads, inputs[:3], (q, k, k))
        else:
            qs, ks, vs = np.split(
                by_heads(inputs[0], with_length(q, 1, heads + 2 * k[1])), [heads, heads + k[1]], 1
            )
        ends = [length + 1 for length in inputs[5].reshape(-1).tolist()]
        starts = [0 if is_prompt else end - tokens for end in ends]
        if min(*starts, *ends) < 0 or max(starts) > room or max(ends) > total:
            raise ValueError(
                f"seqlens_k does not suit {tokens} new tokens, a cache of {room} and a total of {total}"
            )
        if node.attributes["do_rotary"]:
            places = np.add.outer(starts, np.arange(tokens))
            if positions:  # of which a prompt takes only the very first
                places = places + inputs[9][:1, :1] if is_prompt else inputs[9][:, :tokens]
            angles = *inputs[7:9], np.ascontiguousarray(places, np.int64)
            qs, ks = _rotated(node, qs, *angles), _rotated(node, ks, *angles)
        pasts, result = inputs[3:5] if past_key else (ks, vs), by_heads(result, q)
        for entry, (start, end) in enumerate(zip(starts, ends, strict=True)):
            one = slice(entry, entry + 1)
            _append(pasts[0][one], ks[one], start, keys[one])
            _append(pasts[1][one], vs[one], start, values[one])
            seen = added and (inputs[10] if added.shape[0] == 1 else inputs[10][one])
            bind_heads(qs[one], keys[one], values[one], seen, how, result[one], offset=start, valid=end)()

    return Kernel(shapes[0], lambda out, inputs, _: partial(run, out, inputs), others=shapes[1:])
