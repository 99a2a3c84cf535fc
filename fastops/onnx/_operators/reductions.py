"""Sums, means and extremes over axes, global pooling among them."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from fastops import elementwise
from fastops._arrays import FLOAT32, FLOAT64, Array, output_for
from fastops.onnx._graph import Node, Tensor
from fastops.onnx._operators.arguments import axes_given, distinct_axes
from fastops.onnx._operators.folds import Fold, Pass, bind_fold, folded, passes_over
from fastops.onnx._operators.registry import Kernel, as_stored, calling, costs_as, operator
from fastops.runtime.timing import Call

Axes = tuple[int, ...]
Passes = Sequence[Pass]
_SUM, _MAX = Fold("sum", "sum"), Fold("max", "max")


def _range_of(dtype: np.dtype[Any]) -> tuple[float, float]:
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return (False, True) if dtype.kind == "b" else (-math.inf, math.inf)


def _sum(x: Array, passes: Passes) -> Array:
    return folded(np.add, x, passes, 0)


def _wide_sum(x: Array, passes: Passes) -> Array:
    return _sum(x.astype(FLOAT64, copy=False), passes)


def _largest(x: Array, passes: Passes) -> Array:
    return folded(np.maximum, x, passes, _range_of(x.dtype)[0])


# For each operator: the function for any dtype, and the driver's fold for float32.
_REDUCTIONS: dict[str, tuple[Callable[[Array, Passes], Array], Fold]] = {
    "ReduceSum": (_sum, _SUM),
    "ReduceMean": (
        lambda x, by: _wide_sum(x, by) / math.prod(one[1] for one in by),
        _SUM._replace(averages=True),
    ),
    "ReduceMax": (_largest, _MAX),
    "ReduceMin": (lambda x, by: folded(np.minimum, x, by, _range_of(x.dtype)[1]), Fold("min", "min")),
    "ReduceProd": (lambda x, by: folded(np.multiply, x, by, 1), Fold("product", "product")),
    "ReduceSumSquare": (lambda x, by: _sum(x * x, by), Fold("squares", "sum")),
    "ReduceL1": (lambda x, by: _sum(np.abs(x), by), Fold("magnitudes", "sum")),
    "ReduceL2": (
        lambda x, by: np.sqrt(_sum(np.square(x, dtype=FLOAT64), by)),
        Fold("squares", "squares", root=True),
    ),
    "ReduceLogSum": (lambda x, by: np.log(_wide_sum(x, by)), _SUM),
}
_POOLS = {"GlobalAveragePool": "ReduceMean", "GlobalMaxPool": "ReduceMax"}


def _bind(op: str, x: Array, passes: Passes, out: Array) -> Call:
    plain, fold = _REDUCTIONS[op]
    if x.dtype != FLOAT32 or not x.size:
        return lambda: np.copyto(out, plain(x, passes).reshape(out.shape), "unsafe")
    call = bind_fold(x, passes, out, fold)
    return (lambda: (call(), np.log(out, out=out))) if op == "ReduceLogSum" else call


def _log_sum_exp(x: Array, passes: Passes, out: Array) -> None:
    """Subtract the largest value first, so that no exponential overflows. `out` has all the axes of `x`."""
    x = np.ascontiguousarray(x, FLOAT32 if x.dtype == FLOAT32 else FLOAT64)
    shift, logarithms, terms = (output_for(None, one.shape or (1,), x.dtype) for one in (out, out, x))
    _bind("ReduceMax", x, passes, shift)()
    shift[~np.isfinite(shift)] = 0
    _bind("ReduceLogSum", elementwise.exp(np.subtract(x, shift, out=terms), out=terms), passes, logarithms)()
    out[...] = (logarithms + shift).reshape(out.shape)


def _reduction(op: str, x: Tensor, reduced: Axes, keeps: bool) -> Kernel:
    ones = tuple(1 if axis in reduced else length for axis, length in enumerate(x.shape))
    shape = ones if keeps else tuple(length for axis, length in enumerate(x.shape) if axis not in reduced)

    def bind(out: Array, inputs: Sequence[Any], channels_last: bool) -> Call:
        source, target = as_stored(inputs[0], channels_last), as_stored(out.reshape(ones), channels_last)
        passes = passes_over(x.shape, reduced, channels_last)
        if op == "ReduceLogSumExp":
            return partial(_log_sum_exp, source, passes, target)
        return _bind(op, source, passes, target)

    kind = "reduction" if set(reduced) == set(range(2, x.ndim)) else "elementwise"
    return Kernel(shape, bind, costs_as(kind, x.shape, volumes=True) if keeps else None)


@operator(*_REDUCTIONS, "ReduceLogSumExp", reads=(1,))
def reduce(node: Node, x: Tensor, axes: Tensor | None = None) -> Kernel:
    reduced = distinct_axes(axes_given(node, axes), x.ndim)
    if not reduced and not node.attributes.get("noop_with_empty_axes"):
        reduced = tuple(range(x.ndim))
    return _reduction(node.op, x, reduced, node.attributes["keepdims"])


def _over_space(op: str, x: Tensor) -> Kernel:
    if x.ndim < 2:
        raise ValueError("the input must have a batch axis and a channel axis")
    return _reduction(op, x, tuple(range(2, x.ndim)), True)


@operator(*_POOLS)
def global_pool(node: Node, x: Tensor) -> Kernel:
    return _over_space(_POOLS[node.op], x)


def norm_order(node: Node) -> float:
    order: float = node.attributes.get("p", 2)
    if not order > 0:
        raise ValueError(f"p is {order}, but it must be positive")
    return order


def powers(x: Array, order: float) -> Array:
    """Return a new array of the magnitudes of float32 to this power."""
    if order == 2:
        return np.asarray(x * x)
    return np.asarray(np.abs(x) if order == 1 else elementwise.power(np.abs(x), order))


def take_root(sums: Array, order: float) -> None:
    if order == 2:
        np.sqrt(sums, out=sums)
    elif order != 1:
        elementwise.power(sums, 1 / order, out=sums)


@operator("GlobalLpPool", float32_only=True)
def global_norm(node: Node, x: Tensor) -> Kernel:
    order = norm_order(node)
    kernel = _over_space({1.0: "ReduceL1", 2.0: "ReduceL2"}.get(order, "ReduceSum"), x)
    if order in (1, 2):
        return kernel

    def run(data: Array, *, out: Array) -> None:
        assert kernel.bind
        kernel.bind(out, [powers(data, order)], False)()
        take_root(out, order)

    return Kernel(kernel.shape, calling(run))
