"""Records ufuncs, casts and `where`, with NumPy's broadcasting and promotion, and names their kernels."""

import sys
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from fastops._arrays import Array
from fastops._fusion.graph import (
    COSTLY_UFUNCS,
    FUSED_DTYPES,
    Dtype,
    Kind,
    Node,
    in_c_order,
    leaf,
    memory_order,
    miniature,
    packed_strides,
)
from fastops._fusion.views import Shape
from fastops._kernels.fusion.drivers import type_of
from fastops._kernels.tensor.drivers import BINARY_MATH, UNARY_MATH

Operand = Node | int | float  # a Python number takes its type from the other operands

BOOL = np.dtype(bool)
_LARGEST_FLOAT32 = np.finfo(np.float32).max.item()
_CHAINED = {
    "add": "v+w",
    "subtract": "v-w",
    "multiply": "v*w",
    "divide": "v/w",
    "square": "v*v",
    "sqrt": "sqrt",
    "maximum": "max(v,w)",
    "minimum": "min(v,w)",
}
# The other cheap ones. No loop here needs Python or can fail, but for an integer's negative power.
_LOOPED = """
    negative positive absolute fabs sign copysign reciprocal floor ceil trunc rint less less_equal greater
    greater_equal equal not_equal isnan isinf isfinite signbit logical_and logical_or logical_xor logical_not
    bitwise_and bitwise_or bitwise_xor invert left_shift right_shift fmin fmax clip degrees radians deg2rad
    rad2deg
"""
_NAMES = frozenset([*_CHAINED, *_LOOPED.split(), *COSTLY_UFUNCS])


def _is_known(ufunc: np.ufunc) -> bool:
    """Whether this is the ufunc that its name says, and one that a stage can run."""
    name = ufunc.__name__
    home = sys.modules.get("scipy.special" if name == "erf" else "numpy._core.umath")
    return name in _NAMES and getattr(home, name, None) is ufunc


@lru_cache(maxsize=1024)
def _loop_dtypes(ufunc: np.ufunc, given: tuple[Any, ...], result: Dtype | None) -> tuple[Dtype, ...] | None:
    """Return the dtypes of the inputs and the result; None unless a stage can run that loop."""
    if not _is_known(ufunc):
        return None
    try:
        dtypes = ufunc.resolve_dtypes((*given, None), signature=(*[None] * len(given), result))
    except TypeError:
        return None
    signature = "".join(dtype.char for dtype in dtypes[:-1]) + "->" + dtypes[-1].char
    return dtypes if FUSED_DTYPES.issuperset(dtypes) and signature in ufunc.types else None


@lru_cache(maxsize=1024)
def _result_layout(itemsize: int, *operands: tuple[Shape, Shape]) -> tuple[Shape, Shape]:
    """Return the shape and strides that NumPy gives a ufunc's result, from those of its operands."""
    shape, order = np.broadcast_shapes(*(shape for shape, _ in operands)), None
    if not all(in_c_order(*one) for one in operands):
        order = memory_order(np.nditer([*(miniature(*one) for one in operands), None]).operands[-1].strides)
    return shape, packed_strides(shape, itemsize, order)


def _node(
    kind: Kind, parameters: Any, inputs: Sequence[Node], dtype: Dtype, run: Callable[..., object]
) -> Node:
    """Return an elementwise node. Inputs that do not broadcast raise a ValueError."""
    shape, strides = _result_layout(dtype.itemsize, *[(one.shape, one.strides) for one in inputs])
    return Node(kind, parameters, inputs, shape, dtype, strides, run)


def _copy(target: Array, source: Array) -> None:
    np.copyto(target, source, casting="unsafe")


def _choose(target: Array, condition: Array, yes: Array, no: Array) -> None:
    np.copyto(target, np.where(condition, yes, no))


def _applied(ufunc: np.ufunc, inputs: Sequence[Node], dtype: Dtype) -> Node:
    signature = "".join([one.dtype.char for one in inputs])
    return _node("ufunc", (ufunc, signature), inputs, dtype, lambda out, *arrays: ufunc(*arrays, out=out))


def _is_zero_or_one(truths: Node) -> bool:
    """Whether booleans come from a test of numbers. In Pillow's, say, any byte but 0 stands for True."""
    inputs = truths.inputs  # which another thread may take away, by settling the node
    return truths.kind == "ufunc" and bool(inputs) and inputs[0].dtype != BOOL


def copied(source: Node, dtype: Dtype, shape: Shape, order: Shape | None) -> Node:
    """Return a new array's node, to which the source is broadcast and cast. None stands for C's order."""
    if dtype == BOOL != source.dtype:
        source = _applied(np.not_equal, [source, leaf(np.zeros((), source.dtype))], BOOL)
    elif source.dtype == BOOL != dtype and not _is_zero_or_one(source):
        source = _applied(np.logical_or, [source, source], BOOL)
    return Node("cast", None, [source], shape, dtype, packed_strides(shape, dtype.itemsize, order), _copy)


def as_dtype(operand: Operand, dtype: Dtype) -> Node:
    """Return the operand in this dtype. A Python number that does not fit raises an ArithmeticError."""
    if not isinstance(operand, Node):
        if dtype.char == "f" and _LARGEST_FLOAT32 < abs(operand) < np.inf:
            raise OverflowError
        return leaf(np.array(operand, dtype))
    if operand.dtype.char == dtype.char:
        return operand
    if operand.array is not None and operand.size == 1:
        return leaf(operand.array.astype(dtype))
    return copied(operand, dtype, operand.shape, memory_order(operand.strides))


def _scalar(node: Node) -> Any:
    return node.array.item() if node.array is not None and not node.shape else None


def _exact_power(base: Node, exponent: Node) -> Node | None:
    """Return a power by a correctly rounded operation, for the exponents that NumPy does that for."""
    number = _scalar(exponent)
    if number == 2 or number == 0.5:
        return _applied(np.square if number == 2 else np.sqrt, [base], base.dtype)
    if number == -1 and base.dtype.kind == "f":
        return _applied(np.divide, [as_dtype(1, base.dtype), base], base.dtype)
    return None


def _power(base: Node, exponent: Node) -> Node | None:
    if base.dtype.kind != "f" and (_scalar(exponent) is None or _scalar(exponent) < 0):
        return None
    return _exact_power(base, exponent) or _applied(np.power, [base, exponent], base.dtype)


def ufunc_node(ufunc: np.ufunc, operands: Sequence[Operand], result: Dtype | None = None) -> Node | None:
    """Return a ufunc's node; None if a stage cannot run it, or if NumPy may have something to say."""
    given: tuple[Any, ...] = tuple([one.dtype if type(one) is Node else type(one) for one in operands])
    if (dtypes := _loop_dtypes(ufunc, given, result)) is None:
        return None
    try:
        inputs = [as_dtype(one, dtype) for one, dtype in zip(operands, dtypes, strict=False)]
        return _power(*inputs) if ufunc is np.power else _applied(ufunc, inputs, dtypes[-1])
    except (ArithmeticError, ValueError):
        return None


def elementwise_node(function: Any, inputs: Sequence[Node]) -> Node:
    """Return the node for a function of `fastops.elementwise`, whose inputs have one float dtype."""
    if function.__name__ in ("equal", "not_equal"):
        return _applied(getattr(np, function.__name__), inputs, BOOL)
    exact = _exact_power(*inputs) if function.__name__ == "power" else None
    return exact or _applied(function, inputs, inputs[0].dtype)


def where_node(condition: Operand, yes: Operand, no: Operand) -> Node | None:
    dtype = np.result_type(*(one.dtype if isinstance(one, Node) else one for one in (yes, no)))
    if dtype not in FUSED_DTYPES:
        return None
    try:
        inputs = [as_dtype(condition, BOOL), as_dtype(yes, dtype), as_dtype(no, dtype)]
        return _node("where", None, inputs, dtype, _choose)
    except (ArithmeticError, ValueError):
        return None


def _cast_step(source: Dtype, dtype: Dtype) -> tuple[str, int, int] | None:
    if source == dtype or (source.itemsize == dtype.itemsize and "f" not in (source.kind, dtype.kind)):
        return None
    if dtype.kind == "f":
        return "load", type_of(source), int(dtype.itemsize == 8)
    if source.kind == "f":
        return "truncate", type_of(dtype), int(source.itemsize == 8)
    return "resize", type_of(source), dtype.itemsize.bit_length() - 1


def step_for(node: Node, source: Dtype) -> tuple[str, Any, Any] | None:
    """Return the kind of an elementwise node's kernel and its place in the table; None if no bit changes."""
    if node.kind == "cast":
        return _cast_step(source, node.dtype)
    if node.kind == "where":
        return "choose", node.dtype.itemsize.bit_length() - 1, 0
    ufunc, signature = node.parameters
    if node.dtype.kind == "f":
        if ufunc.__name__ == "clip" and not any(bound.shape for bound in node.inputs[1:]):
            return "chain", "clip", int(node.dtype.itemsize == 8)
        for kind, table in (("chain", _CHAINED), ("unary", UNARY_MATH), ("binary", BINARY_MATH)):
            if ufunc.__name__ in table:
                return kind, table[ufunc.__name__], int(node.dtype.itemsize == 8)
    return "ufunc", ufunc, signature
