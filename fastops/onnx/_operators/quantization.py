"""The conversions between real and quantized values, and the checks of their scales and zero points.

A level q stands for (q - zero point) * scale. Bytes with one scale have kernels; NumPy does the rest.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from fastops._arrays import FLOAT32, Array
from fastops.nn._quantization import Quantization, dequantize, quantize, quantize_dynamically
from fastops.onnx._graph import Node, Shape, Tensor, bits_of
from fastops.onnx._operators.arguments import by_place, within
from fastops.onnx._operators.concat_slice_pad import with_length
from fastops.onnx._operators.registry import (
    Kernel,
    Signature,
    as_stored,
    axis_of,
    calling,
    costs_as,
    operator,
)
from fastops.runtime.timing import Call

BYTES = UINT8, INT8 = np.dtype(np.uint8), np.dtype(np.int8)
LEAST_BLOCK = 16  # of ONNX Runtime's operators, whose blocks are powers of two


def integer_range(dtype: np.dtype[Any]) -> tuple[int, int]:
    count = 1 << bits_of(dtype)
    return (0, count - 1) if dtype.name.startswith("u") else (-count // 2, count // 2 - 1)


def per_tensor(scale: Array | None, zero_point: Array | None, dtype: np.dtype[Any]) -> Quantization:
    """Return a `Quantization` on these very arrays. Those left out are 1 and 0."""
    return Quantization(
        np.ones((), FLOAT32) if scale is None else scale,
        np.zeros((), dtype) if zero_point is None else zero_point,
    )


def check_scale(scale: Tensor | None, name: str, *, zeros: bool = False, negative: bool = False) -> None:
    """Refuse a constant scale unless it is finite and positive, or of one of the other kinds allowed."""
    if not scale:
        return
    values = scale.known
    right = np.isfinite(values) & ((values > 0) | (values == 0) & zeros | (values < 0) & negative)
    if not right.all():
        wanted = "finite" + (" and not negative" if zeros else " and positive") * (not negative)
        raise ValueError(f"{name} has the value {values[~right].flat[0]}, but it must be {wanted}")


def check_pair(x: Tensor | None, scale: Tensor | None, zero_point: Tensor | None) -> None:
    """Check a zero point against the quantized values and the scale, as far as these are given."""
    if x and zero_point and x.dtype != zero_point.dtype:
        raise ValueError(f"the zero point is {zero_point.dtype}, but the values are {x.dtype}")
    if scale and zero_point and scale.shape != zero_point.shape and not scale.size == zero_point.size == 1:
        raise ValueError(f"the zero point has shape {zero_point.shape}, but the scale has {scale.shape}")


def check_block_size(node: Node) -> int:
    block: int = node.attributes["block_size"]
    if block < LEAST_BLOCK or block & (block - 1):
        raise ValueError(f"block_size is {block}, not a power of two from {LEAST_BLOCK} on")
    return block


def scaled_axis(node: Node, shape: Shape, scale: Shape) -> int | None:
    """Check the shape of a conversion's scale, and return the axis of its channels or blocks, if any."""
    block = node.attributes.get("block_size", 0)
    if not block and scale in ((), (1,)):
        return None
    axis = axis_of(node.attributes.get("axis", 1), len(shape))
    wanted = with_length(shape, axis, -(-shape[axis] // block)) if block > 0 else (shape[axis],)
    if scale != wanted:
        kind = f"a block_size of {block}" if block else "a scale for each place"
        raise ValueError(f"the scale has shape {scale}, but {kind} along axis {axis} takes {wanted}")
    return axis


def _check_conversion(node: Node, *inputs: Tensor | None) -> None:
    (x, scale, zero_point), block = by_place(inputs, 3), node.attributes.get("block_size", 0)
    divides = node.op == "QuantizeLinear"
    if block < 0:
        raise ValueError(f"block_size is {block}, which is negative")
    check_pair(Tensor((), node.dtype) if divides else x, scale, zero_point)
    if not scale:
        return
    if (scale.ndim == 0) if block else (scale.ndim > 1):
        raise ValueError(f"the scale has shape {scale.shape}, which does not suit a block_size of {block}")
    if node.attributes.get("single") and scale.size != 1:
        raise ValueError(f"the scale has shape {scale.shape}, but it must be a single number")
    # A channel of zeros may have a scale of 0, as may a bias whose scale has underflowed. Symmetric blocks
    # take the sign of their largest value.
    may_vanish = scale.size > 1 or bool(x and x.dtype.itemsize == 4)
    check_scale(scale, "the scale", zeros=may_vanish and not divides, negative=block > 0)
    if x:
        scaled_axis(node, x.shape, scale.shape)


def _spread(values: Array, shape: Shape, axis: int | None, block: int) -> Array:
    """Return scales or zero points as float32 that broadcast over `shape`."""
    values = values.astype(FLOAT32, copy=False)
    if axis is None:
        return values.reshape(())
    if block:
        return values.take(np.arange(shape[axis]) // block, axis)
    return values.reshape(-1, *[1] * (len(shape) - axis - 1))


def real_values(node: Node, x: Array, scale: Array, zero_point: Array | None = None) -> Array:
    """Return the result of a DequantizeLinear."""
    form = x.shape, scaled_axis(node, x.shape, scale.shape), node.attributes.get("block_size", 0)
    values = x.astype(FLOAT32)
    if zero_point is not None:
        values -= _spread(zero_point, *form)
    values *= _spread(scale, *form)
    return values


def _rounded(node: Node, x: Array, scale: Array, zero_point: Array | None = None) -> Array:
    """Return the result of a QuantizeLinear, in floats. A NaN becomes the least value, as in the kernel."""
    form = x.shape, scaled_axis(node, x.shape, scale.shape), node.attributes.get("block_size", 0)
    values, (least, most) = np.rint(x / _spread(scale, *form)), integer_range(node.dtype)
    if zero_point is not None:
        values += _spread(zero_point, *form)
    return np.asarray(np.fmin(np.fmax(values, least), most))


def _quantized_type(attributes: Mapping[str, Any], dtypes: Sequence[Any]) -> list[Any]:
    zero_point = by_place(dtypes, 3)[2]
    return [attributes.get("output_dtype") or (UINT8 if zero_point is None else zero_point)]


def _real_type(attributes: Mapping[str, Any], dtypes: Sequence[Any]) -> list[Any]:
    return [attributes.get("output_dtype") or dtypes[1]]


def _lacks_dtype(node: Node, _: object) -> str | None:
    suits = "int" in node.dtype.name if node.op == "QuantizeLinear" else node.dtype == FLOAT32
    return None if suits or node.dtype.name in ("void", "object") else f"a result of {node.dtype}"


@operator("QuantizeLinear", check=_check_conversion, result_types=_quantized_type, lacks=_lacks_dtype)
@operator("DequantizeLinear", check=_check_conversion, result_types=_real_type, lacks=_lacks_dtype)
def convert(node: Node, x: Tensor, scale: Tensor, zero_point: Tensor | None = None) -> Kernel:
    rounds = node.op == "QuantizeLinear"
    real, stored = (x.dtype, node.dtype) if rounds else (node.dtype, x.dtype)
    check_pair(Tensor((), stored), scale, zero_point)
    axis = scaled_axis(node, x.shape, scale.shape)

    def bind(out: Array, inputs: Sequence[Any], channels_last: bool) -> Call:
        if axis is not None or stored not in BYTES or not real == scale.dtype == FLOAT32:
            return lambda: np.copyto(out, (_rounded if rounds else real_values)(node, *inputs), "unsafe")
        source, target = as_stored(inputs[0], channels_last), as_stored(out, channels_last)
        quantization = per_tensor(inputs[1], by_place(inputs, 3)[2], stored)
        return partial(quantize if rounds else dequantize, source, quantization, out=target)

    return Kernel(x.shape, bind, None if scale.ndim > 1 else costs_as("elementwise", x.shape, volumes=True))


@operator(
    "DynamicQuantizeLinear",
    outputs=3,
    joint=True,
    result_types=lambda *_: (UINT8, FLOAT32, UINT8),
)
def quantize_by_range(node: Node, x: Tensor) -> Kernel:
    def bind(out: Sequence[Any], inputs: Sequence[Any], channels_last: bool) -> Call:
        values = np.empty(x.shape, UINT8) if out[0] is None else out[0]
        scale = np.empty((), FLOAT32) if out[1] is None else out[1]
        zero_point = np.empty((), UINT8) if out[2] is None else out[2]
        source, target = as_stored(inputs[0], channels_last), as_stored(values, channels_last)
        return partial(quantize_dynamically, source, Quantization(scale, zero_point), out=target)

    return Kernel(x.shape, bind, None if node.place else costs_as("elementwise", x.shape), others=((), ()))


def unpacked(data: Array, bits: int) -> Array:
    """Return the values that bytes hold along their last axis, the low bits first, with a byte for each."""
    values = np.empty((*data.shape[:-1], data.shape[-1] * 8 // bits), UINT8)
    for place, shift in enumerate(range(0, 8, bits)):
        values[..., place :: 8 // bits] = (data >> shift) & ((1 << bits) - 1)
    return values


def packed_in_pairs(values: Array) -> Array:
    """Return bytes that each hold two neighbours of the last axis, which are below 16."""
    return np.asarray(values[..., ::2] | (values[..., 1::2] << 4))


def _table_form(
    node: Node, data: Tensor, scales: Tensor, zero_points: Tensor | None
) -> tuple[Shape, int, int, int]:
    """Check a table of blocks. Return its unpacked shape, its two axes, and the bits of a packed value."""
    bits, block = node.attributes["bits"] if data.dtype == UINT8 else 8, node.attributes["block_size"]
    picked, blocked = (axis_of(node.attributes[name], data.ndim) for name in ("gather_axis", "quantize_axis"))
    if bits not in (2, 4, 8):
        raise ValueError(f"bits is {bits}, not 2, 4 or 8")
    if bits < 8 and picked == data.ndim - 1:
        raise ValueError(f"gather_axis is {picked}, along which the values are packed")
    shape = (*data.shape[:-1], data.shape[-1] * 8 // bits)
    wanted = with_length(shape, blocked, -(-shape[blocked] // block))
    if scales.shape != wanted:
        raise ValueError(f"the scales have shape {scales.shape}, but a block_size of {block} takes {wanted}")
    if zero_points and zero_points.dtype == UINT8:
        wanted = (*wanted[:-1], -(-wanted[-1] * bits // 8))
    if zero_points and zero_points.shape != wanted:
        raise ValueError(f"the zero points have shape {zero_points.shape}, not {wanted}")
    return shape, picked, blocked, bits


def _check_table(node: Node, *inputs: Tensor | None) -> None:
    data, _, scales, zero_points = by_place(inputs, 4)
    check_block_size(node)
    check_scale(scales, "the scale", zeros=True, negative=True)
    check_pair(data, None, zero_points)
    if data and scales:
        _table_form(node, data, scales, zero_points)


@operator(
    "com.microsoft.GatherBlockQuantized",
    signature=Signature(
        "uint8|int4|uint4 int32|int64 float uint8|int4|uint4?",
        attributes={"bits": 4, "block_size": 128, "quantize_axis": 1, "gather_axis": 0},
    ),
    check=_check_table,
)
def gather_blocks(
    node: Node, data: Tensor, indices: Tensor, scales: Tensor, zero_points: Tensor | None = None
) -> Kernel:
    """Build a Gather that dequantizes only the values that it picks."""
    (shape, picked, blocked, bits), block = (
        _table_form(node, data, scales, zero_points),
        node.attributes["block_size"],
    )
    middle = 1 << (bits - 1) if data.dtype == UINT8 else 0

    def run(table: Array, places: Array, factors: Array, zeros: Array | None = None, *, out: Array) -> None:
        places = within(places, shape[picked]).reshape(-1) % shape[picked]

        def of_each_value(blocks: Array, packed: bool) -> Array:
            blocks = blocks.take(places // block if picked == blocked else places, picked)
            if packed:
                blocks = unpacked(blocks, bits)[..., : scales.shape[-1]]
            return blocks.astype(FLOAT32) if picked == blocked else _spread(blocks, shape, blocked, block)

        values = table.take(places, picked)
        values = (unpacked(values, bits) if bits < 8 else values).astype(FLOAT32)
        values -= middle if zeros is None else of_each_value(zeros, bits < 8 and zeros.dtype == UINT8)
        np.multiply(values, of_each_value(factors, False), out=out.reshape(values.shape))

    return Kernel(with_length(shape, picked, *indices.shape), calling(run))
