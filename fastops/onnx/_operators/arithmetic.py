"""Elementwise arithmetic, comparison and logic, with broadcasting and in both layouts."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from fastops import elementwise
from fastops._arrays import FLOAT32, Array
from fastops._kernels.nn import drivers
from fastops._kernels.operators.drivers import divide_int64, fmod_float32
from fastops._kernels.tensor.drivers import OPERATORS, UNARY_MATH, apply_sqrt, apply_unary, combine_arrays
from fastops.onnx._graph import Node, Shape, Tensor, checked_shape
from fastops.onnx._operators.arguments import unknown_choice
from fastops.onnx._operators.registry import Kernel, as_stored, costs_as, operator
from fastops.runtime.timing import Call

Function = Callable[..., object]  # of the inputs and `out`

_LARGE = 2**14  # values in an image that is worth a call of its own: an estimate


def _elementary(name: str) -> Function:
    """Return one of `fastops.elementwise`'s functions of floats, without its checks."""
    return lambda x, out: apply_unary(UNARY_MATH[name], x, x.dtype, out)


def _error_function(x: Array, *, out: Array) -> None:
    """Write erf(x) to `out`. Before opset 13, ONNX allows integers."""
    if x.dtype.kind == "f":
        elementwise.erf(x.reshape(out.shape), out=out)
    else:
        out[...] = elementwise.erf(x)


def _negative_part(x: Array, scale: float = 1.0) -> Array:
    """Return exp(x / scale) - 1 where x is negative, and 0 elsewhere."""
    return np.expm1(np.minimum(x, 0) / scale)


def _prelu(x: Array, slope: Array, out: Array) -> None:
    if np.isfinite(slope).all():  # quicker than a choice for each value
        np.add(np.maximum(x, 0), slope * np.minimum(x, 0), out=out)
    else:
        np.copyto(out, np.where(x < 0, slope * x, x))


def _softplus(x: Array, *, out: Array) -> Array:
    return np.add(np.maximum(x, 0), np.log1p(np.exp(-np.abs(x))), out=out)


def _where(condition: Array, a: Array, b: Array, *, out: Array) -> None:
    np.copyto(out, b)
    np.copyto(out, a, where=condition)


def _is_flat(dtype: type, a: Array, b: Array, out: Array) -> bool:
    """Whether a plain loop over this dtype serves: nothing is broadcast, unless `b` is a single value."""
    alike = a.shape == out.shape and b.size in (1, a.size) and out.dtype == dtype
    return alike and all(one.flags.c_contiguous for one in (a, b, out))


def _divide_integers(a: Array, b: Array, *, out: Array) -> None:
    """Divide integers, rounding towards zero."""
    if _is_flat(np.int64, a, b, out):
        divide_int64(a, b, out)
    else:
        np.floor_divide(a - np.fmod(a, b), b, out=out)


def _fmod(a: Array, b: Array, *, out: Array) -> None:
    (fmod_float32 if _is_flat(np.float32, a, b, out) else np.fmod)(a, b, out)


def _power(a: Array, b: Array, *, out: Array) -> None:
    """Write a ** b to `out`, for integers or for two different dtypes."""
    if "f" in (a.dtype.kind, b.dtype.kind):
        np.copyto(out, np.float_power(a, b), "unsafe")
    else:  # a negative power rounds to 0, except that of 1 or -1; as unsigned it keeps its parity
        powers = np.power(a.astype(np.uint64), b.astype(np.uint64))
        np.copyto(out, powers * ((b >= 0) | (np.abs(a) == 1)), "unsafe")


def _threaded(how: int, a: Array, b: Array, *, out: Array) -> None:
    combine_arrays(how, a, b, out.dtype, out)


def _fold(function: Function, first: Array, *others: Array, out: Array) -> None:
    for other in others:
        function(first, other, out=out)
        first = out


_FUNCTIONS: dict[str, Function] = {
    "Neg": np.negative,
    "Abs": np.abs,
    "Sqrt": lambda x, out: apply_sqrt(x, x.dtype, out),
    "Reciprocal": np.reciprocal,
    **{op: _elementary(op.lower()) for op in ("Exp", "Log", "Sin", "Cos", "Tan")},
    **{op: _elementary(f"arc{op[1:]}") for op in ("Asin", "Acos", "Atan")},
    "Erf": _error_function,
    "Expm1": np.expm1,
    "Log1p": np.log1p,
    "Sinh": np.sinh,
    "Cosh": np.cosh,
    "Asinh": np.arcsinh,
    "Acosh": np.arccosh,
    "Atanh": np.arctanh,
    "Softsign": lambda x, out: np.divide(x, np.add(np.abs(x, out=out), 1, out=out), out=out),
    "Floor": np.floor,
    "Ceil": np.ceil,
    "Round": np.rint,
    "Sign": np.sign,
    "Softplus": _softplus,
    "Mish": lambda x, out: np.multiply(x, np.tanh(_softplus(x, out=out)), out=out),
    "PRelu": _prelu,
    "Equal": np.equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Not": np.logical_not,
    "And": np.logical_and,
    "Or": np.logical_or,
    "Xor": np.logical_xor,
    "BitwiseNot": np.invert,
    "BitwiseAnd": np.bitwise_and,
    "BitwiseOr": np.bitwise_or,
    "BitwiseXor": np.bitwise_xor,
    "Where": _where,
    "IsNaN": np.isnan,
}
# Functions of the input and the node's attributes.
_RECTIFIERS: dict[str, Callable[..., Any]] = {
    "Elu": lambda x, alpha, **_: np.maximum(x, 0) + alpha * _negative_part(x),
    "Celu": lambda x, alpha: np.maximum(x, 0) + alpha * _negative_part(x, alpha),
    "Selu": lambda x, alpha, gamma, **_: gamma * (np.maximum(x, 0) + alpha * _negative_part(x)),
    "ThresholdedRelu": lambda x, alpha: np.where(x > alpha, x, 0),
    "Shrink": lambda x, bias, lambd: np.where(x < -lambd, x + bias, np.where(x > lambd, x - bias, 0)),
}
# The driver's code for floats, and the function for the rest.
_BINARY: dict[str, tuple[int, Function]] = {
    "Add": (OPERATORS["add"], np.add),
    "Sub": (OPERATORS["subtract"], np.subtract),
    "Mul": (OPERATORS["multiply"], np.multiply),
    "Div": (OPERATORS["divide"], _divide_integers),
    "Pow": (OPERATORS["power"], _power),
}
_MULTIPLY = partial(_threaded, OPERATORS["multiply"])
_FOLDS: dict[str, Function] = {
    "Min": np.minimum,
    "Max": np.maximum,
    "Sum": partial(_threaded, OPERATORS["add"]),
}


def _common_shape(inputs: Sequence[Tensor]) -> Shape:
    return _broadcast_shape(*[one.shape for one in inputs])


@lru_cache(maxsize=256)
def _broadcast_shape(*shapes: Shape) -> Shape:
    if len(distinct := set(shapes) - {()}) == 1:
        return distinct.pop()
    try:
        shape = np.broadcast_shapes(*distinct)
    except ValueError:
        raise ValueError("the inputs do not broadcast") from None
    return checked_shape(shape)


def _broadcasting(inputs: Sequence[Tensor], prepare: Callable[..., Call]) -> Kernel:
    """Build an elementwise kernel that broadcasts its inputs, in either layout.

    `prepare(*inputs, out=out)` gets the arrays in the order of memory, and single values without axes.
    """
    shape = _common_shape(inputs)

    def bind(out: Array, arrays: Sequence[Any], channels_last: bool) -> Call:
        operands = (
            one.reshape(()) if one.size == 1 else as_stored(one, channels_last, out.ndim) for one in arrays
        )
        return prepare(*operands, out=as_stored(out, channels_last, out.ndim))

    return Kernel(shape, bind, costs_as("elementwise", shape, volumes=True))


def _applying(function: Function, *inputs: Tensor) -> Kernel:
    return _broadcasting(inputs, partial(partial, function))


def _has_channel_operand(a: Tensor, b: Tensor) -> bool:
    """Whether `a` is large float32 images, and `b` one value for each channel, or each image and channel."""
    if a.ndim != 4 or a.dtype != FLOAT32 or math.prod(a.shape[1:]) < _LARGE or math.prod(a.shape[2:]) == 1:
        return False
    return b.shape[-3:] == (a.shape[1], 1, 1) and b.shape[:-3] in ((), (1,), a.shape[:1])


def _by_channel(scales: bool, shape: Shape, order: int) -> Kernel:
    """Build a scale or shift of each channel on the kernel of batch normalization.

    That is quicker than broadcasting in short rows.

    It is exact: subtracting 0, multiplying by 1 and adding -0 change no value.
    """
    count, planes = shape[1], (1, shape[1], shape[2] * shape[3])

    def bind(out: Array, inputs: Sequence[Any], channels_last: bool) -> Call:
        (images, values), zeros, ones = inputs[::order], np.zeros(count, FLOAT32), np.ones(count, FLOAT32)
        rows = np.broadcast_to(values.reshape(-1, count), shape[:2])
        calls = []
        for source, row, target in zip(
            as_stored(images, channels_last), rows, as_stored(out, channels_last), strict=True
        ):
            scale, bias = (row, -zeros) if scales else (None, row)
            calls.append(
                partial(
                    drivers.batch_norm, source, zeros, ones, scale, bias, target, planes, 0, channels_last
                )
            )
        return lambda: [call() for call in calls]

    return Kernel(shape, bind, costs_as("elementwise", shape))


@operator(*_FUNCTIONS, passes_lengths=True)
def plain(node: Node, *inputs: Tensor) -> Kernel:
    if node.op == "PRelu" and _common_shape(inputs) != inputs[0].shape:
        raise ValueError("slope does not broadcast to the shape of X")
    return _applying(_FUNCTIONS[node.op], *inputs)


@operator(*_BINARY, passes_lengths=True)
def binary(node: Node, a: Tensor, b: Tensor) -> Kernel:
    how, function = _BINARY[node.op]
    for order in (1, -1) if node.op in ("Add", "Mul") else ():
        if _has_channel_operand(*(a, b)[::order]):
            return _by_channel(node.op == "Mul", (a, b)[::order][0].shape, order)
    exponent = b.value.item() if node.op == "Pow" and b.value is not None and b.size == 1 else None
    if a.dtype.kind == "f" and exponent in (2, 3):
        return _applying(lambda x, _, out: _fold(_MULTIPLY, *[x] * int(exponent), out=out), a, b)
    if a.dtype.kind == "f" and a.dtype == b.dtype:
        return _broadcasting((a, b), lambda x, y, out: partial(combine_arrays, how, x, y, a.dtype, out))
    return _applying(function, a, b)


@operator(*_FOLDS, passes_lengths=True)
def fold(node: Node, *inputs: Tensor) -> Kernel:
    shape = _common_shape(inputs)
    return Kernel(shape, None) if len(inputs) == 1 else _applying(partial(_fold, _FOLDS[node.op]), *inputs)


@operator("Mod", passes_lengths=True)
def modulo(node: Node, a: Tensor, b: Tensor) -> Kernel:
    return _applying(_fmod if node.attributes["fmod"] else np.mod, a, b)


@operator("Mean")
def mean(_: Node, *inputs: Tensor) -> Kernel:
    def run(*arrays: Array, out: Array) -> None:
        _fold(_FOLDS["Sum"], *arrays, out=out)
        out /= len(arrays)

    return Kernel(inputs[0].shape, None) if len(inputs) == 1 else _applying(run, *inputs)


@operator("BitShift", lacks=lambda node, _: unknown_choice(node, {"direction": ("LEFT", "RIGHT")}))
def bit_shift(node: Node, x: Tensor, bits: Tensor) -> Kernel:
    return _applying(np.left_shift if node.attributes["direction"] == "LEFT" else np.right_shift, x, bits)


@operator(*_RECTIFIERS, passes_lengths=True)
def rectifier(node: Node, x: Tensor) -> Kernel:
    formula = partial(_RECTIFIERS[node.op], **node.attributes)
    return _applying(lambda x, out: np.copyto(out, formula(x), "unsafe"), x)


@operator("IsInf")
def is_infinite(node: Node, x: Tensor) -> Kernel:
    low, high = node.attributes["detect_negative"], node.attributes["detect_positive"]
    if low and high:
        return _applying(np.isinf, x)
    wanted = -np.inf if low else np.inf if high else np.nan  # which equals nothing
    return _applying(lambda x, out: np.equal(x, wanted, out=out), x)
