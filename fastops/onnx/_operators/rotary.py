"""Rotary position embeddings."""

import math

import numpy as np

from fastops._arrays import Array
from fastops._kernels.operators import drivers
from fastops.onnx._graph import Node, Shape, Tensor
from fastops.onnx._operators.arguments import other_than
from fastops.onnx._operators.registry import Kernel, Signature, calling, operator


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
        if places is None:  # each token has its own row of the tables
            places = np.arange(math.prod(cos.shape[:2]), dtype=np.int64).reshape(cos.shape[:2])
            cosines, sines = (one.reshape(places.size, cos.shape[2]) for one in (cosines, sines))
        interleaved = node.attributes["interleaved"]
        drivers.rotate(by_heads(data, shape), cosines, sines, places, interleaved, by_heads(out, shape))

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
        places = places + np.arange(shape[2])[None] if consecutive else places
        interleaved = node.attributes["interleaved"]
        drivers.rotate(by_heads(data, shape), cosines, sines, places, interleaved, by_heads(out, shape))

    return Kernel(x.shape, calling(run))
