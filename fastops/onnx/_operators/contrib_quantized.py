"""The quantized operators that ONNX Runtime's tools write, as conversions around the operators on floats.

The passes then treat them as they do a file in that form.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fastops._arrays import FLOAT32
from fastops.onnx._graph import Node
from fastops.onnx._operators.arguments import other_than
from fastops.onnx._operators.contrib import CONV_ATTRIBUTES, attend, embed_norm, plus
from fastops.onnx._operators.integer_layers import qlinear_conv, write_quantize
from fastops.onnx._operators.quantization import UINT8
from fastops.onnx._operators.registry import OPERATORS, Lower, Signature, Writer, lowered

_BYTE = "uint8|int8"
_OPERAND, _RESULT = f"{_BYTE} float {_BYTE}?", f"float {_BYTE}?"
_INTEGERS = f"{_BYTE}|uint16|int16|uint4|int4"
_MOST_JOINED = 256  # inputs of a QLinearConcat
_WINDOW = {"auto_pad": "NOTSET", "ceil_mode": 0} | dict.fromkeys(("kernel_shape", "pads", "strides"), tuple)
_ONLY_IMAGES = "`channels_last` only for images"


def _type_of(place: int, default: Any = UINT8) -> Callable[[Mapping[str, Any], Sequence[Any]], list[Any]]:
    """Return an `Operator.result_types` that takes the dtype of an input, if it is there."""
    return lambda _, dtypes: [default if len(dtypes) <= place or dtypes[place] is None else dtypes[place]]


def _quantized(
    name: str, inputs: str, attributes: Any = None, *required: str, **traits: Any
) -> Callable[[Lower], Lower]:
    """Enter an operator that gives bytes: by default, those of its first input's dtype."""
    signature = Signature(inputs, _BYTE, attributes or {}, required)
    return lowered(f"com.microsoft.{name}", signature, **{"result_types": _type_of(0)} | traits)


def _without(node: Node, name: str) -> Node:
    return replace(node, attributes={key: one for key, one in node.attributes.items() if key != name})


def _real(write: Writer, *operand: str) -> str:
    return write("DequantizeLinear", *operand, single=True)


def _channels_first(write: Writer, x: str, dtype: Any, compute: Callable[[str], str]) -> str:
    """Write an operator on channels-first images for those that have the channels last."""
    y = compute(write("Transpose", x, dtype=dtype, perm=(0, 3, 1, 2)))
    return write("Transpose", y, dtype=dtype, perm=(0, 2, 3, 1))


@lowered(
    "com.microsoft.QuantizeLinear",
    Signature(f"float float {_INTEGERS}?", _INTEGERS, {"axis": 1}),
    result_types=_type_of(2),
)
@lowered(
    "com.microsoft.DequantizeLinear",
    Signature(f"{_INTEGERS}|int32 float {_INTEGERS}|int32?", "float", {"axis": 1}),
)
def convert(write: Writer, node: Node, *inputs: str) -> str:
    return write(node.op.removeprefix("com.microsoft."), *inputs, dtype=node.dtype, **node.attributes)


@_quantized("QLinearSigmoid", f"{_OPERAND} {_RESULT}")
@_quantized("QLinearLeakyRelu", f"{_OPERAND} {_RESULT}", {"alpha": 0.01})
@_quantized("QLinearGlobalAveragePool", f"{_OPERAND} {_RESULT}", {"channels_last": 0}, limits=_ONLY_IMAGES)
@_quantized(
    "QLinearAveragePool",
    f"{_OPERAND} {_RESULT}",
    _WINDOW | {"channels_last": 0, "count_include_pad": 0},
    "kernel_shape",
    limits=_ONLY_IMAGES,
)
def unary(write: Writer, node: Node, x: str, *others: str) -> str:
    def compute(source: str) -> str:
        op, attributes = node.op.partition("QLinear")[2], _without(node, "channels_last").attributes
        y = write(op, _real(write, source, *others[:2]), **attributes)
        return write_quantize(write, node, y, *others[2:])

    if node.attributes.get("channels_last"):
        return _channels_first(write, x, node.dtype, compute)
    return compute(x)


@_quantized("QLinearAdd", f"{_OPERAND} {_OPERAND} {_RESULT}")
@_quantized("QLinearMul", f"{_OPERAND} {_OPERAND} {_RESULT}")
def binary(write: Writer, node: Node, *inputs: str) -> str:
    y = write(node.op[-3:], _real(write, *inputs[:3]), _real(write, *inputs[3:6]))
    return write_quantize(write, node, y, *inputs[6:])


@_quantized("QLinearWhere", f"bool {_OPERAND} {_OPERAND} {_RESULT}", result_types=_type_of(1))
def where(write: Writer, node: Node, condition: str, *inputs: str) -> str:
    y = write("Where", condition, _real(write, *inputs[:3]), _real(write, *inputs[3:6]))
    return write_quantize(write, node, y, *inputs[6:])


@_quantized("QLinearSoftmax", f"{_OPERAND} {_RESULT}", {"axis": -1, "opset": int}, "opset")
def softmax(write: Writer, node: Node, *inputs: str) -> str:
    x, axis = _real(write, *inputs[:3]), node.attributes["axis"]
    if node.attributes["opset"] >= 13 or axis == -1:
        y = write("Softmax", x, axis=axis)
    else:  # over all axes from that one on
        rows = write("Softmax", write("Flatten", x, axis=axis))
        y = write("Reshape", rows, write("Shape", x, dtype=np.int64), allowzero=1)
    return write_quantize(write, node, y, *inputs[3:])


@_quantized(
    "QLinearConcat",
    f"float {_BYTE} {_OPERAND}" + f" {_BYTE}? float? {_BYTE}?" * (_MOST_JOINED - 1),
    {"axis": int},
    "axis",
    result_types=_type_of(1),
    lacks=lambda node, _: "an incomplete input" if len(node.inputs) % 3 != 2 or "" in node.inputs else None,
    limits=f"up to {_MOST_JOINED} tensors",
)
def concat(write: Writer, node: Node, scale: str, zero_point: str, *inputs: str) -> str:
    parts = [_real(write, *inputs[start : start + 3]) for start in range(0, len(inputs), 3)]
    return write_quantize(write, node, write("Concat", *parts, **node.attributes), scale, zero_point)


@_quantized("NhwcMaxPool", _BYTE, _WINDOW | {"dilations": tuple}, "kernel_shape", limits="only for images")
def channels_last_max_pool(write: Writer, node: Node, x: str) -> str:
    def compute(source: str) -> str:
        return write("MaxPool", source, dtype=node.dtype, **node.attributes)

    return _channels_first(write, x, node.dtype, compute)


@_quantized(
    "QLinearConv",
    f"{_BYTE} float {_BYTE} {_BYTE} float {_BYTE} float {_BYTE} int32?",
    CONV_ATTRIBUTES | {"channels_last": 0},
    limits=_ONLY_IMAGES,
)
def conv(write: Writer, node: Node, x: str, *others: str) -> str:
    def compute(source: str) -> str:
        return qlinear_conv(write, _without(node, "channels_last"), source, *others)

    if not node.attributes["channels_last"]:
        return compute(x)
    return _channels_first(write, x, node.dtype, compute)


@_quantized(
    "QGemm",
    f"{_BYTE} float {_BYTE} {_BYTE} float {_BYTE} int32? float? {_BYTE}?",
    {"alpha": 1.0, "transA": 0, "transB": 0},
    result_types=_type_of(8, FLOAT32),
    lacks=lambda node, _: "a y_scale or y_zero_point alone" if sum(map(bool, node.inputs[7:])) == 1 else None,
)
def gemm(write: Writer, node: Node, *inputs: str) -> str:
    y = write("IntegerMatMul", *inputs[:7], **_without(node, "alpha").attributes)
    alpha = node.attributes["alpha"]
    y = y if alpha == 1 else write("Mul", y, np.array(alpha, FLOAT32))
    return write_quantize(write, node, y, *inputs[7:]) if inputs[7:] else y


@lowered(
    "com.microsoft.MatMulIntegerToFloat", Signature(f"{_BYTE} {_BYTE} float float {_BYTE}? {_BYTE}? float?")
)
def matmul_to_float(write: Writer, _: Node, a: str, b: str, a_scale: str, b_scale: str, *others: str) -> str:
    a_zero, b_zero, bias = (*others, "", "", "")[:3]
    return plus(write, write("IntegerMatMul", a, a_scale, a_zero, b, b_scale, b_zero), bias)


@lowered("com.microsoft.DynamicQuantizeMatMul", Signature(f"float {_OPERAND} float?"))
def dynamic_matmul(write: Writer, _: Node, a: str, b: str, scale: str, zero: str = "", bias: str = "") -> str:
    operand = [
        write("DynamicQuantizeLinear", a, dtype=dtype, place=place, places=3)
        for place, dtype in enumerate((UINT8, FLOAT32, UINT8))
    ]
    return plus(write, write("IntegerMatMul", *operand, b, scale, zero), bias)


@lowered(
    "com.microsoft.QAttention",
    Signature(
        f"{_BYTE} {_BYTE} float float float int32? {_BYTE}? {_BYTE}? float?",
        "float float",
        {"num_heads": int, "scale": 0.0, "mask_filter_value": -10000.0, "unidirectional": 0}
        | {"do_rotary": 0, "past_present_share_buffer": 0},
        ("num_heads",),
    ),
    lacks=lambda node, _: other_than(node, do_rotary=0, past_present_share_buffer=0),
    limits="no rotation or shared cache buffer",
)
def attention(write: Writer, node: Node, x: str, weight: str, bias: str, *others: str) -> str:
    x_scale, scale, mask, x_zero, zero, past = (*others, "", "", "", "")[:6]
    y = plus(write, write("IntegerMatMul", x, x_scale, x_zero, weight, scale, zero), bias)
    return attend(write, node, [write("Split", y, axis=-1, place=i, places=3) for i in range(3)], mask, past)


@lowered(
    "com.microsoft.QEmbedLayerNormalization",
    Signature(
        f"int32 int32? {_BYTE} {_BYTE} {_BYTE}? {_BYTE} {_BYTE} int32? float float float? float float "
        f"{_BYTE} {_BYTE} {_BYTE}? {_BYTE} {_BYTE}",
        "float int32",
        {"epsilon": 1e-12},
    ),
)
def quantized_embed_norm(write: Writer, node: Node, ids: str, segments: str, *others: str) -> str:
    operands = zip(others[:5], others[6:11], others[11:], strict=True)
    tables = [_real(write, *one) if one[0] and one[1] else "" for one in operands]
    return embed_norm(write, node, ids, segments, *tables, others[5])


@lowered(
    "com.microsoft.DynamicQuantizeLSTM",
    Signature(
        f"float {_BYTE} {_BYTE} float? int32? float? float? float? float {_BYTE} float {_BYTE}",
        "float float float",
        {"direction": "forward", "hidden_size": int, "input_forget": 0, "clip": float}
        | dict.fromkeys(("activations", "activation_alpha", "activation_beta"), tuple),
    ),
    lacks=lambda node, known: OPERATORS["LSTM"].lacks(replace(node, op="LSTM"), known),
    limits="float32 arithmetic on the 8-bit weights",
)
def lstm(write: Writer, node: Node, x: str, *others: str) -> str:
    return write("LSTM", x, *others, place=node.place, places=3, quantized=True, **node.attributes)
