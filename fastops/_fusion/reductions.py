"""Sums, means, extremes and deviations. They are computed at once, as the end of a stage.

Long sums of floats are made in float64, so they are at least as accurate as NumPy's. A short axis, such as
that of an image's channels, is reduced by elementwise operations, which ends no stage.
"""

import functools
import itertools
import math
from typing import Any

import numpy as np

from fastops._arrays import FLOAT64
from fastops._fusion.graph import Dtype, fused_dtype
from fastops._fusion.planning import Reduction
from fastops._fusion.trace import StandIn, Trace, are_small, node_of
from fastops._fusion.views import Shape

_LONGEST_SHORT = 7  # up to here NumPy too adds one term after another
_MOST_REPEATS = 2  # after a call has computed arrays twice more often, it stores them before a reduction
_EXTREMES = {"min": np.minimum, "max": np.maximum}


def _as_axes(axis: Any, ndim: int) -> Shape | None:
    given = range(ndim) if axis is None else axis if type(axis) is tuple else (axis,)
    if not all(type(one) is int and -ndim <= one < ndim for one in given):
        return None
    axes = sorted({one % ndim for one in given})
    return tuple(axes) if 0 < len(axes) == len(given) else None


def _combined(trace: Trace, array: Any, ufunc: np.ufunc, axes: Shape, dtype: Dtype) -> Any:
    """Return a reduction in this dtype, with the reduced axes kept."""
    if not isinstance(array, StandIn):
        return ufunc.reduce(array, axes, dtype, keepdims=True)
    cast = array.astype(dtype, copy=False)  # type: ignore[attr-defined]
    picks = [
        [slice(i, i + 1) for i in range(min(length, _LONGEST_SHORT + 1))] if axis in axes else [slice(None)]
        for axis, length in enumerate(cast.shape)
    ]
    if math.prod(map(len, picks)) <= _LONGEST_SHORT:
        first, *others = (cast[pick] for pick in itertools.product(*picks))
        return functools.reduce(ufunc, others, first) if others else first.copy("K")
    if not isinstance(cast, StandIn):
        return ufunc.reduce(cast, axes, dtype, keepdims=True)
    with trace.lock:
        return trace.adopt(trace.evaluator.reduce(node_of(cast), Reduction(ufunc, axes)))


def _result_dtype(name: str, own: Dtype, wanted: Any) -> Dtype | None:
    """Return the dtype of a reduction, given its `dtype` argument; None if NumPy must judge that."""
    if wanted is not None:
        dtype = fused_dtype(wanted)
        suits = dtype is not None and (dtype.kind == "f" or (name == "sum" and dtype.kind != "b"))
        return dtype if suits else None
    if name in _EXTREMES or own.kind == "f":
        return own
    return np.dtype(np.uint if own.kind == "u" else np.int_) if name == "sum" else FLOAT64


def _statistic(trace: Trace, name: str, array: Any, axes: Shape, ddof: float, dtype: Dtype) -> Any:
    count = math.prod(array.shape[axis] for axis in axes)
    if name in _EXTREMES or dtype.kind != "f":
        return _combined(trace, array, _EXTREMES.get(name, np.add), axes, dtype)
    work = dtype if count <= _LONGEST_SHORT else FLOAT64
    result = _combined(trace, array, np.add, axes, work)
    if name != "sum":
        result = result / count
    if name in ("var", "std"):
        result = _combined(trace, np.square(array - result), np.add, axes, work) / (count - ddof)
    return (np.sqrt(result) if name == "std" else result).astype(dtype, copy=False)


def reduce(name: str, trace: Trace, array: Any, /, *others: Any, **options: Any) -> Any:
    """Return what NumPy's function or method of this name does; NotImplemented for its rarer arguments."""
    keeps, ddof = options.pop("keepdims", False), options.pop("ddof", 0) if name in ("var", "std") else 0
    axis = others[0] if others else options.pop("axis", None)
    wanted = None if name in _EXTREMES else options.pop("dtype", None)
    if others[1:] or options or not isinstance(array, StandIn) or trace.is_closed or are_small([array]):
        return NotImplemented
    node = node_of(array)
    shape, axes, dtype = node.shape, _as_axes(axis, len(node.shape)), _result_dtype(name, node.dtype, wanted)
    if axes is None or dtype is None:
        return NotImplemented
    if type(ddof) is not int or ddof >= math.prod(shape[axis] for axis in axes):
        return NotImplemented
    is_long = math.prod(shape[axis] for axis in axes) > _LONGEST_SHORT
    if node.array is not None and is_long and name not in ("var", "std"):  # there is nothing to fuse it with
        given = {} if wanted is None else {"dtype": wanted}
        return trace.adopt(getattr(node.array, name)(axes, keepdims=keeps, **given))
    if node.costly and trace.evaluator.repeats > _MOST_REPEATS:
        trace.end_chain(node, "a loop goes on from the arrays that it reduces")
    with np.errstate(all="ignore"):
        result = _statistic(trace, name, array, axes, ddof, dtype)
    return (
        result if keeps else result[tuple(0 if axis in axes else slice(None) for axis in range(len(shape)))]
    )
