"""Matrix products and convolutions of quantized values.

ONNX's and ONNX Runtime's are all lowered to "IntegerMatMul" and "IntegerConv". Their inputs are the values,
the scale and the zero point of each operand, and a bias in int32. Without scales they give the sums, and
otherwise float32. With constant weights, a pass makes "QuantizedLinear" and "QuantizedConv" of them.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from fastops import nn
from fastops._arrays import FLOAT32, Array, in_a_row, stand_in
from fastops.nn._activations import activation_spec
from fastops.nn._block_weights import BlockWeights
from fastops.nn._dot_panels import row_shape
from fastops.nn._matrices import product_shape
from fastops.nn._quantized_layers import QuantizedTransposedWeights, QuantizedVolumeWeights
from fastops.nn._quantized_weights import NO_EPILOGUE, QuantizedWeights
from fastops.onnx._graph import Node, Shape, Tensor
from fastops.onnx._operators.arguments import by_place, other_than
from fastops.onnx._operators.convolution import check_filters, conv_geometry
from fastops.onnx._operators.matmul import takes_matrices
from fastops.onnx._operators.quantization import (
    UINT8,
    check_block_size,
    check_pair,
    check_scale,
    packed_in_pairs,
    per_tensor,
    unpacked,
)
from fastops.onnx._operators.registry import Bind, Kernel, Signature, Writer, calling, lowered, operator
from fastops.onnx._operators.sliding import UP_TO_THREE, as_images, at_least_two, lacks_rank
from fastops.onnx._operators.transposed import swap_channels_and_filters, transposed_geometry
from fastops.runtime.timing import Call

INT32 = np.dtype(np.int32)
_EXACT_TERMS = 256  # products of up to 255 * 255 whose sum stays below 2**24, and so is exact in float32


def on_channels_last(bind: Callable[[Array, Sequence[Any]], Call], images: Sequence[int]) -> Bind:
    """Return a `Bind` for a kernel that has only channels-last images: its result, and the inputs `images`.

    The layouts' pass sees to that, so the copies of the other case are made only when constants are folded.
    """

    def bind_either(out: Array, inputs: Sequence[Any], channels_last: bool) -> Call:
        def views(prepare: Callable[[Array], Array]) -> list[Any]:
            return [prepare(as_images(one, True)) if i in images else one for i, one in enumerate(inputs)]

        def through_copies() -> None:
            target = as_images(out, True)
            bind(result := np.empty(target.shape, out.dtype), views(in_a_row))()
            target[...] = result

        return bind(as_images(out, True), views(np.asarray)) if channels_last else through_copies

    return bind_either


def _for_each_row(shape: Shape) -> Shape:
    return (*shape, 1) if len(shape) == 1 else shape


def _check_operand(x: Tensor | None, scale: Tensor | None, zero_point: Tensor | None, side: int) -> None:
    """Check that the left operand (0) has a scale and zero point by row, or the right one (1) by column."""
    check_pair(x, None, zero_point)
    for name, one in (("scale", scale), ("zero point", zero_point)):
        if x and one and one.size != 1:
            wanted = (*x.shape[:-2], 1, *x.shape[-1:]) if side else (*x.shape[:-1], 1)
            shape = one.shape if side else _for_each_row(one.shape)
            pairs = zip(shape[::-1], wanted[::-1], strict=False)
            if x.ndim < max(one.ndim, 2) or any(own not in (1, length) for own, length in pairs):
                raise ValueError(
                    f"a {name} has shape {one.shape}, but it must be one number, "
                    f"or one for each {'column' if side else 'row'} of {x.shape}"
                )


def _check_scales(inputs: Sequence[Tensor | None]) -> None:
    check_scale(inputs[1], "the input's scale")
    check_scale(inputs[4], "the weight's scale", zeros=bool(inputs[4] and inputs[4].size > 1))


def _checked_operands(node: Node, inputs: Sequence[Tensor | None]) -> list[Any]:
    """Check a product's operands, and return them as transposed by QGemm's `transA` and `transB`."""
    operands = [inputs[0], inputs[3]]
    for side, (x, name) in enumerate(zip(operands, ("transA", "transB"), strict=True)):
        if x and name in node.attributes and x.ndim != 2:
            raise ValueError("A and B must be matrices")
        operands[side] = Tensor(x.shape[::-1], x.dtype) if x and node.attributes.get(name) else x
        _check_operand(operands[side], inputs[3 * side + 1], inputs[3 * side + 2], side)
    return operands


def _check_product(node: Node, *inputs: Tensor | None) -> None:
    _check_scales(by_place(inputs, 7))
    _checked_operands(node, by_place(inputs, 7))


def _broadcasting(values: Array | None, side: int, default: int) -> Any:
    if values is None:
        return FLOAT32.type(default)
    return values.reshape(() if values.size == 1 else values.shape if side else _for_each_row(values.shape))


def _multiply_integers(*inputs: Any, node: Node, out: Array) -> None:
    """Multiply on the kernels of float32, a few terms at a time so that nothing is rounded."""
    a, a_scale, a_zero, b, b_scale, b_zero, bias = by_place(inputs, 7)
    a = (a.T if node.attributes.get("transA") else a).astype(FLOAT32)
    b = (b.T if node.attributes.get("transB") else b).astype(FLOAT32)
    a -= _broadcasting(a_zero, 0, 0)
    b -= _broadcasting(b_zero, 1, 0)
    sums = np.zeros(out.shape, INT32)
    for start in range(0, a.shape[-1], _EXACT_TERMS):
        terms = slice(start, start + _EXACT_TERMS)
        sums += nn.matmul(a[..., terms], b[..., terms, :] if b.ndim > 1 else b[terms]).astype(INT32)
    if bias is not None:
        sums += bias
    np.copyto(out, sums, "unsafe")
    if out.dtype == FLOAT32:
        scale = _broadcasting(a_scale, 0, 1) * _broadcasting(b_scale, 1, 1)
        out *= scale[..., 0] if b.ndim == 1 and scale.ndim else scale.reshape(scale.shape[-out.ndim :])


@operator("IntegerMatMul", internal=True, check=_check_product)
def integer_matmul(node: Node, *inputs: Tensor | None) -> Kernel:
    given = by_place(inputs, 7)
    shape = product_shape(*(stand_in(one.shape, FLOAT32) for one in _checked_operands(node, given)))[1]
    if given[6] and np.broadcast_shapes(given[6].shape, shape) != shape:
        raise ValueError(f"the bias does not broadcast to the product's shape, {shape}")
    return Kernel(shape, calling(_multiply_integers, node=node), method=lambda _: "exact in float32")


def _check_filters(node: Node, inputs: Sequence[Tensor | None]) -> None:
    x, x_scale, x_zero, weight, scale, zero_point, bias = inputs
    check_pair(x, None, x_zero)
    check_pair(weight, None, zero_point)
    if any(one and one.size != 1 for one in (x_scale, x_zero)):
        raise ValueError("the input's scale and zero point must be single numbers")
    if weight:
        check_filters(node, weight.shape, bias and bias.shape)
        if any(one and one.size != 1 and one.shape != weight.shape[:1] for one in (scale, zero_point)):
            raise ValueError(f"the weight's scale and zero point must have 1 or {weight.shape[0]} values")


def _check_conv(node: Node, *inputs: Tensor | None) -> None:
    _check_scales(by_place(inputs, 7))
    _check_filters(node, by_place(inputs, 7))


def byte_weights(
    weight: Array, scale: Any, zero_point: Any, bias: Any, groups: int, steps: Sequence[Shape] = ()
) -> Any:
    """Pack a layer whose outputs are the weight's rows. A signal's filters become images of one row.

    `steps` has the strides and dilations of a transposed convolution.
    """
    weight = as_images(weight, False)
    others = (
        np.ones(1, FLOAT32) if scale is None else in_a_row(scale.reshape(-1)),
        None if zero_point is None else in_a_row(zero_point.reshape(-1)),
        bias,
        groups,
    )
    if steps:
        strides, dilations = (at_least_two(one, 1) for one in steps)
        return QuantizedTransposedWeights(
            swap_channels_and_filters(weight, groups), *others, strides, dilations
        )
    return (QuantizedVolumeWeights if weight.ndim == 5 else QuantizedWeights)(weight, *others)


@operator("IntegerConv", internal=True, check=_check_conv, channels_last=True)
def integer_conv(node: Node, x: Tensor, *others: Tensor | None) -> Kernel:
    """Build a convolution whose weights may differ on every run."""
    given = by_place((x, *others), 7)
    _check_filters(node, given)
    axes, shape, _ = conv_geometry(node, x, given[3].shape)

    def bind(out: Array, inputs: Sequence[Any]) -> Call:
        source, scale, zero_point, weight, *parameters = by_place(inputs, 7)
        quantization, groups = per_tensor(scale, zero_point, x.dtype), node.attributes["group"]
        return lambda: byte_weights(weight, parameters[0], parameters[1], parameters[2], groups).bind(
            source, quantization, None, out, axes=axes
        )()

    return Kernel(shape, on_channels_last(bind, [0]), method=lambda _: "packed on every run")


def _layer_kernel(node: Node, shape: Shape, bind: Bind, residual: Tensor | None) -> Kernel:
    overwrites = bool(residual and residual.dtype == node.dtype)
    return Kernel(shape, bind, None, lambda _: node.attributes["packed"].method(), lambda _: overwrites)


@operator("QuantizedConv", internal=True, channels_last=True)
def quantized_conv(
    node: Node, x: Tensor, scale: Tensor | None, zero_point: Tensor | None, residual: Tensor | None = None
) -> Kernel:
    check_pair(x, scale, zero_point)
    axes, shape, _ = conv_geometry(node, x, node.attributes["weight_shape"])

    def bind(out: Array, inputs: Sequence[Any]) -> Call:
        weights: QuantizedWeights = node.attributes["packed"]
        quantization = per_tensor(inputs[1], inputs[2], x.dtype)
        epilogue = node.attributes.get("epilogue", NO_EPILOGUE)
        return weights.bind(inputs[0], quantization, residual and inputs[3], out, epilogue, axes)

    return _layer_kernel(node, shape, on_channels_last(bind, [0, 3]), residual)


@operator("QuantizedConvTranspose", internal=True, channels_last=True)
def quantized_conv_transpose(node: Node, x: Tensor, scale: Tensor, zero_point: Tensor | None) -> Kernel:
    check_pair(x, scale, zero_point)
    before, shape, _ = transposed_geometry(node, x, node.attributes["weight_shape"])
    weights: QuantizedTransposedWeights = node.attributes["packed"]

    def bind(out: Array, inputs: Sequence[Any]) -> Call:
        finish = per_tensor(inputs[1], inputs[2], x.dtype), node.attributes.get("epilogue", NO_EPILOGUE)
        return weights.bind(inputs[0], out, before, True, finish)

    return _layer_kernel(node, shape, on_channels_last(bind, [0]), None)


@operator("QuantizedLinear", internal=True, binds_node=True)
def quantized_linear(
    node: Node, x: Tensor, scale: Tensor | None, zero_point: Tensor | None, residual: Tensor | None = None
) -> Kernel:
    check_pair(x, scale, zero_point)
    outputs, depth = node.attributes["weight_shape"]
    if x.shape[-1:] != (depth,) or (takes_matrices(node) and x.ndim != 2):
        raise ValueError(f"the weight takes rows of {depth} values")
    shape = row_shape(math.prod(x.shape[:-1]), depth, outputs)

    def bind(out: Array, inputs: Sequence[Any], _: bool) -> Call:
        attributes, quantization = inputs[-1].attributes, per_tensor(inputs[1], inputs[2], x.dtype)
        weights: QuantizedWeights = attributes["packed"]
        epilogue = attributes.get("epilogue", NO_EPILOGUE)
        return weights.bind_shape(shape, inputs[0], quantization, residual and inputs[3], out, epilogue)

    return _layer_kernel(node, (*x.shape[:-1], outputs), bind, residual)


def write_quantize(write: Writer, node: Node, x: str, scale: str, zero_point: str = "") -> str:
    """Write the QuantizeLinear, with one scale, that gives a node's result."""
    return write("QuantizeLinear", x, scale, zero_point, dtype=node.dtype, single=True)


@lowered("MatMulInteger", None, outputs=1)
def matmul_integer(write: Writer, _: Node, a: str, b: str, a_zero: str = "", b_zero: str = "") -> str:
    return write("IntegerMatMul", a, "", a_zero, b, "", b_zero, dtype=INT32)


@lowered("QLinearMatMul", None, outputs=1, limits="one scale for the result")
def qlinear_matmul(write: Writer, node: Node, *inputs: str) -> str:
    return write_quantize(write, node, write("IntegerMatMul", *inputs[:6]), *inputs[6:])


@lowered("ConvInteger", None, outputs=1, lacks=lacks_rank, limits=UP_TO_THREE)
def conv_integer(write: Writer, node: Node, x: str, weight: str, x_zero: str = "", zero: str = "") -> str:
    return write("IntegerConv", x, "", x_zero, weight, "", zero, dtype=INT32, **node.attributes)


@lowered("QLinearConv", None, outputs=1, limits=UP_TO_THREE)
def qlinear_conv(write: Writer, node: Node, *inputs: str) -> str:
    y = write("IntegerConv", *inputs[:6], *inputs[8:], **node.attributes)
    return write_quantize(write, node, y, *inputs[6:8])


def _check_block_shapes(node: Node, inputs: Sequence[Tensor | None]) -> None:
    _, weight, scales, zero_points, _, bias = inputs
    (outputs, depth, bits), block = (
        map(node.attributes.__getitem__, ("N", "K", "bits")),
        check_block_size(node),
    )
    if min(outputs, depth) < 1 or bits not in (2, 4, 8):
        raise ValueError(f"N and K are {outputs} and {depth} and bits is {bits}, not positive and 2, 4 or 8")
    blocks = -(-depth // block)
    zeros = -(-blocks * bits // 8) if zero_points and zero_points.dtype == UINT8 else blocks
    for name, one, shape in (
        ("B", weight, (outputs, blocks, block * bits // 8)),
        ("scales", scales, (outputs, blocks)),
        ("zero_points", zero_points, (outputs, zeros)),
        ("bias", bias, (outputs,)),
    ):
        if one and one.shape not in (shape, (math.prod(shape),), (outputs, math.prod(shape[1:]))):
            raise ValueError(f"{name} has shape {one.shape}, but N, K, bits and block_size make it {shape}")


def _check_blocks(node: Node, *inputs: Tensor | None) -> None:
    given = by_place(inputs, 6)
    _check_block_shapes(node, given)
    check_scale(given[2], "scales", zeros=True, negative=True)
    if given[3] and given[3].dtype == FLOAT32:
        check_scale(given[3], "zero_points", zeros=True, negative=True)
    if given[4]:
        _block_order(node.attributes, given[4].known)


def _block_order(form: Mapping[str, int], places: Array | None) -> Array | None:
    """Return the order of the inputs in which those of each block of `g_idx` lie together, if it is new."""
    if places is None:
        return None
    if places.size < form["K"]:
        raise ValueError(f"g_idx has {places.size} values, but K is {form['K']}")
    places, usual = places.reshape(-1)[: form["K"]], np.arange(form["K"]) // form["block_size"]
    order = np.argsort(places, kind="stable")
    if not np.array_equal(places[order], usual):
        raise ValueError("g_idx must give each block as many of the K inputs as it would have without")
    return None if np.array_equal(places, usual) else order


def _reordered(weight: Array, order: Array, bits: int) -> Array:
    """Return packed levels whose first inputs are in a new order."""
    levels = unpacked(weight.reshape(len(weight), -1), bits)
    levels[:, : len(order)] = levels[:, order]
    return (packed_in_pairs(levels) if bits == 4 else levels).reshape(weight.shape)


def block_weights(
    form: Mapping[str, int],
    weight: Array,
    scales: Array,
    zero_points: Array | None,
    places: Array | None,
    bias: Array | None,
) -> BlockWeights:
    """Pack the inputs of a MatMulNBits that has the attributes `form`. Values of 2 bits take 4."""
    outputs, bits, block = form["N"], form["bits"], form["block_size"]
    scales, weight = scales.reshape(outputs, -1), weight.reshape(outputs, -1, block * bits // 8)
    if zero_points is not None:
        zero_points = zero_points.reshape(outputs, -1)
        if zero_points.dtype == UINT8:
            zero_points = in_a_row(unpacked(zero_points, bits)[:, : scales.shape[1]])
    if bits == 2:
        weight, bits = packed_in_pairs(unpacked(weight, 2)), 4
        zero_points = np.full(scales.shape, 2, UINT8) if zero_points is None else zero_points
    if (order := _block_order(form, places)) is not None:
        weight = _reordered(weight, order, bits)
    return BlockWeights(weight, scales, zero_points, form["K"], bits, block, bias, order)


@operator(
    "com.microsoft.MatMulNBits",
    signature=Signature(
        "float uint8 float uint8|float? int32? float?",
        attributes={"K": int, "N": int, "block_size": int, "bits": 4}
        | {"accuracy_level": 0, "weight_prepacked": 0},
        required=("K", "N", "block_size"),
    ),
    check=_check_blocks,
    lacks=lambda node, _: other_than(node, weight_prepacked=0),
    limits="2, 4 or 8 bits",
)
def matmul_blocks(node: Node, x: Tensor, *others: Tensor | None) -> Kernel:
    """Build a MatMulNBits whose weights may differ on every run."""
    _check_block_shapes(node, by_place((x, *others), 6))
    outputs, depth = node.attributes["N"], node.attributes["K"]
    if x.shape[-1:] != (depth,):
        raise ValueError(f"the weight takes rows of {depth} values")

    def run(*inputs: Any, out: Array) -> None:
        source, weight, scales, zero_points, places, bias = by_place(inputs, 6)
        block_weights(node.attributes, weight, scales, zero_points, places, bias).bind(
            source.reshape(-1, depth), None, out.reshape(-1, outputs), activation_spec(None)
        )()

    return Kernel((*x.shape[:-1], outputs), calling(run), method=lambda _: "packed on every run")


@operator("BlockConv", internal=True, channels_last=True)
def block_conv(node: Node, x: Tensor, residual: Tensor | None = None) -> Kernel:
    """Build a pointwise convolution of floats, whose weights are held as those of a MatMulNBits."""
    _, shape, _ = conv_geometry(node, x, node.attributes["weight_shape"])
    weights: BlockWeights = node.attributes["packed"]
    activation = node.attributes.get("activation", activation_spec(None))

    def bind(out: Array, inputs: Sequence[Any]) -> Call:
        source, added = inputs[0].reshape(-1, weights.inputs), residual and inputs[1]
        return weights.bind(source, added, out.reshape(-1, weights.outputs), activation)

    return Kernel(shape, on_channels_last(bind, [0, 1]))
