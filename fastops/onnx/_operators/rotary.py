"""Rotary position embeddings."""

from typing import Any

import numpy as np

from fastops._arrays import Array
from fastops._fusion.prepared import prepare
from fastops.onnx._graph import Node, Shape, Tensor
from fastops.onnx._operators.arguments import other_than
from fastops.onnx._operators.registry import Kernel, Signature, calling, operator

_LARGE = 1 << 13  # pairs; with fewer, a model's layers would not win back the millisecond of a new schedule


def _turned(_: None, real: Any, imaginary: Any, cos: Any, sin: Any) -> tuple[Any, Any]:
    return real * cos - imaginary * sin, real * sin + imaginary * cos


def rotate(x: Array, cos: Array, sin: Array, interleaved: bool, out: Array) -> None:
    """Rotate the leading pairs of (batch, heads, tokens, depth) by angles of (batch, tokens, pairs)."""
    pairs, cos, sin = cos.shape[-1], cos[:, None], sin[:, None]
    end = 2 * pairs
    first, second = (
        (np.s_[..., 0:end:2], np.s_[..., 1:end:2])
        if interleaved
        else (np.s_[..., :pairs], np.s_[..., pairs:end])
    )
    inputs, outs = (x[first], x[second], cos, sin), (out[first], out[second])
    if outs[0].size >= _LARGE:
        prepare(_turned, None, inputs, outs)(*inputs, *outs)
    else:
        outs[0][...], outs[1][...] = _turned(None, *inputs)
    out[..., end:] = x[..., end:]


def angles_at(positions: Array, cos: Array, sin: Array) -> tuple[Array, Array]:
    """Return the rows of the tables for `positions`."""
    if positions.size and not 0 <= positions.min() <= positions.max() < len(cos):
        raise ValueError(
            f"the positions run from {positions.min()} to {positions.max()}, but cos_cache has {len(cos)}"
        )
    return cos[positions], sin[positions]


def by_heads(array: Array, shape: Shape) -> Array:
    """Return a view of a 3-D or 4-D operand with `shape`, which is (batch, heads, tokens, depth)."""
    batch, heads, tokens, depth = shape
    return array if array.ndim == 4 else array.reshape(batch, tokens, heads, depth).swapaxes(1, 2)


def _rotated_shape(node: Node, x: Tensor, cos: Tensor, sin: Tensor, heads: int) -> Shape:
    """Check the operands, and return the input's (batch, heads, tokens, depth)."""
    if x.ndim != 4 and (x.ndim != 3 or heads < 1 or x.shape[2] % heads):
        raise ValueError(
            "the input needs an axis of heads, or three axes and a num_heads that divides the last"
        )
    shape = x.shape if x.ndim == 4 else (x.shape[0], heads, x.shape[1], x.shape[2] // heads)
    rotated = node.attributes["rotary_embedding_dim"] or shape[3]
    if rotated % 2 or not 0 <= rotated <= shape[3]:
        raise ValueError(f"{rotated} values of a head of {shape[3]} cannot be rotated in pairs")
    if cos.shape != sin.shape or cos.shape[-1:] != (rotated // 2,):
        raise ValueError(f"cos_cache and sin_cache must have one shape, which ends in {rotated // 2}")
    return shape


@operator("RotaryEmbedding")
def rotary_embedding(
    node: Node, x: Tensor, cos: Tensor, sin: Tensor, positions: Tensor | None = None
) -> Kernel:
    shape = _rotated_shape(node, x, cos, sin, node.attributes.get("num_heads", 0))
    if cos.ndim != (2 if positions else 3):
        raise ValueError("cos_cache must have two axes with position_ids, and three without")
    if (positions.shape if positions else cos.shape[:2]) not in (shape[::2], (1, shape[2])):
        raise ValueError(f"there must be a position or an angle for each of {shape[::2]} tokens")

    def run(data: Array, cosines: Array, sines: Array, places: Array | None = None, *, out: Array) -> None:
        angles = (cosines, sines) if places is None else angles_at(places, cosines, sines)
        rotate(by_heads(data, shape), *angles, node.attributes["interleaved"], by_heads(out, shape))

    return Kernel(x.shape, calling(run))


@operator(
    "com.microsoft.RotaryEmbedding",
    signature=Signature(
        "float int64 float float",
        attributes={
            "interleaved": 0,
            "is_packed_batching": 0,
            "num_heads": 0,
            "rotary_embedding_dim": 0,
            "scale": 1.0,
        },
    ),
    lacks=lambda node, _: other_than(node, is_packed_batching=0, scale=1),
    limits="no packed batches or scale",
)
def contrib_rotary_embedding(node: Node, x: Tensor, positions: Tensor, cos: Tensor, sin: Tensor) -> Kernel:
    """Build ONNX Runtime's form, in which a single position is that of the first token."""
    if cos.ndim != 2 or not cos.size or not x.ndim:
        raise ValueError("cos_cache must be (positions, pairs), and the input have three or four axes")
    shape = _rotated_shape(
        node, x, cos, sin, node.attributes["num_heads"] or x.shape[-1] // (2 * cos.shape[1])
    )
    consecutive = positions.ndim < 2 and positions.size == 1
    if not consecutive and positions.shape != shape[::2]:
        raise ValueError(f"position_ids must be one number, or have the shape {shape[::2]}")

    def run(data: Array, places: Array, cosines: Array, sines: Array, *, out: Array) -> None:
        angles = angles_at(places + np.arange(shape[2])[None] if consecutive else places, cosines, sines)
        rotate(by_heads(data, shape), *angles, node.attributes["interleaved"], by_heads(out, shape))

    return Kernel(x.shape, calling(run))
