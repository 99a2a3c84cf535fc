"""Sums, means and extremes over axes, global pooling among them."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from fastops._arrays import FLOAT32, FLOAT64, Array
from fastops._kernels.nn import drivers
from fastops.onnx._graph import Node, Tensor
from fastops.onnx._operators.arguments import axes_given, distinct_axes
from fastops.onnx._operators.registry import Kernel, as_stored, costs_as, operator, stored_order
from fastops.runtime.timing import Call

Axes = tuple[int, ...]
_LONG = 512  # terms; a running float32 sum of more that are alike is off by over 1e-5


def _count(x: Array, axes: Axes) -> int:
    return math.prod(x.shape[axis] for axis in axes)


def dtype_of_sum(dtype: np.dtype[Any], terms: int) -> np.dtype[Any]:
    """Return the dtype in which to add so many terms, one after another."""
    return FLOAT64 if dtype == FLOAT32 and terms > _LONG else dtype


def _sum(x: Array, axes: Axes) -> Any:
    is_row = axes == tuple(range(x.ndim - len(axes), x.ndim))  # which NumPy adds pairwise
    return x.sum(axes, x.dtype if is_row else dtype_of_sum(x.dtype, _count(x, axes)), keepdims=True)


def _mean(x: Array, axes: Axes) -> Any:
    return np.divide(x.sum(axes, FLOAT64, keepdims=True), _count(x, axes))


def _range_of(dtype: np.dtype[Any]) -> tuple[float, float]:
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return (False, True) if dtype.kind == "b" else (-math.inf, math.inf)


_REDUCTIONS: dict[str, Callable[[Array, Axes], Any]] = {
    "ReduceSum": _sum,
    "ReduceMean": _mean,
    "ReduceMax": lambda x, axes: x.max(axes, keepdims=True, initial=_range_of(x.dtype)[0]),
    "ReduceMin": lambda x, axes: x.min(axes, keepdims=True, initial=_range_of(x.dtype)[1]),
    "ReduceProd": lambda x, axes: x.prod(axes, keepdims=True),
    "ReduceL2": lambda x, axes: np.sqrt(_sum(np.square(x, dtype=FLOAT64), axes)),
}
_POOLS = {"GlobalAveragePool": "ReduceMean", "GlobalMaxPool": "ReduceMax"}


def _reduction(op: str, x: Tensor, reduced: Axes, keeps: bool) -> Kernel:
    ones = tuple(1 if axis in reduced else length for axis, length in enumerate(x.shape))
    shape = ones if keeps else tuple(length for axis, length in enumerate(x.shape) if axis not in reduced)

    def bind(out: Array, inputs: Sequence[Any], channels_last: bool) -> Call:
        source, target = as_stored(inputs[0], channels_last), as_stored(out.reshape(ones), channels_last)
        axes = tuple(sorted(stored_order(x.ndim, channels_last).index(axis) for axis in reduced))
        if op == "ReduceMean" and x.dtype == FLOAT32 and x.size and axes and axes[-1] - axes[0] < len(axes):
            outer, inner = math.prod(source.shape[: axes[0]]), math.prod(source.shape[axes[-1] + 1 :])
            return partial(
                drivers.global_average, source, target, (outer, inner, _count(source, axes)), inner > 1
            )
        return lambda: np.copyto(target, _REDUCTIONS[op](source, axes), "unsafe")

    kind = "reduction" if set(reduced) == set(range(2, x.ndim)) else "elementwise"
    return Kernel(shape, bind, costs_as(kind, x.shape, volumes=True) if keeps else None)


@operator(*_REDUCTIONS, reads=(1,))
def reduce(node: Node, x: Tensor, axes: Tensor | None = None) -> Kernel:
    reduced = distinct_axes(axes_given(node, axes), x.ndim)
    if not reduced and not node.attributes.get("noop_with_empty_axes"):
        reduced = tuple(range(x.ndim))
    return _reduction(node.op, x, reduced, node.attributes["keepdims"])


@operator(*_POOLS)
def global_pool(node: Node, x: Tensor) -> Kernel:
    if x.ndim < 2:
        raise ValueError("the input must have a batch axis and a channel axis")
    return _reduction(_POOLS[node.op], x, tuple(range(2, x.ndim)), True)
