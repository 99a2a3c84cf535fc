"""NumPy's functions and the methods of arrays, as far as they can be recorded.

Each rule takes the trace and then the call's own arguments. It returns NotImplemented for a call that NumPy
must make itself, which includes every call that NumPy would refuse.
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastops._arrays import Array
from fastops._fusion import reductions
from fastops._fusion.graph import (
    Dtype,
    Node,
    fused_dtype,
    in_c_order,
    leaf,
    memory_order,
    miniature,
    packed_strides,
)
from fastops._fusion.planning import MOST_UNROLLED
from fastops._fusion.pointwise import as_dtype, copied, elementwise_node, ufunc_node, where_node
from fastops._fusion.trace import StandIn, Trace, node_of, replaced, seen_through, values_of
from fastops._fusion.views import Shape, is_integer, rearranged

Rule = Callable[..., Any]

_CASTINGS = ("same_kind", "unsafe")
_MOST_REARRANGED = 12  # axes; the model of an array has two elements along each
_QUIET = frozenset({"ignore", "warn"})  # the settings of np.errstate under which a stage may stay silent


def _operands(trace: Trace, values: Sequence[Any]) -> list[Any] | None:
    if not _QUIET.issuperset(np.geterr().values()):
        return None
    operands = [trace.operand(value) for value in values]
    return None if None in operands else operands


def fits(node: Node, target: Any) -> bool:
    """Whether a node broadcasts to a target that is a stand-in or a plain array."""
    if not isinstance(target, StandIn) and type(target) is not np.ndarray:
        return False
    shape = target.shape  # type: ignore[union-attr]
    pairs = zip(node.shape[::-1], shape[::-1], strict=False)
    return len(node.shape) <= len(shape) and all(own in (1, other) for own, other in pairs)


def apply_ufunc(
    trace: Trace,
    ufunc: np.ufunc,
    inputs: Sequence[Any],
    out: Any = None,
    dtype: Any = None,
    casting: Any = "same_kind",
) -> Any:
    operands, result = _operands(trace, inputs), None if dtype is None else fused_dtype(dtype)
    if operands is None or casting not in _CASTINGS or (result is None and dtype is not None):
        return NotImplemented
    node = ufunc_node(ufunc, operands, result)
    if node is None:
        return NotImplemented
    if out is None:
        return trace.result(node)
    if not fits(node, out) or not np.can_cast(node.dtype, out.dtype, casting):
        return NotImplemented
    is_direct = any(one is out for one in inputs) or all(one.array is not None for one in node.inputs)
    if is_direct and not trace.is_replaceable(out):
        return NotImplemented  # NumPy works in place, with no array between
    trace.write(out, node, is_new=True)
    return out


def elementwise(trace: Trace, function: Callable[..., Any], *inputs: Any, dtype: Dtype, out: Any) -> Any:
    """Record a checked call of one of `fastops.elementwise`'s functions, which computes in `dtype`."""
    operands = [trace.operand(one) for one in inputs]
    if None in operands or not (out is None or isinstance(out, StandIn) or type(out) is np.ndarray):
        return trace.call(function, inputs, {"out": out}, f"{function.__name__} on these operands")
    node = elementwise_node(function, [as_dtype(one, dtype) for one in operands if one is not None])
    if out is None:
        return trace.result(node)
    trace.write(out, node, is_new=True)
    return out


def _where(trace: Trace, condition: Any, yes: Any, no: Any, /) -> Any:
    operands = _operands(trace, [condition, yes, no])
    node = operands and where_node(*operands)
    return trace.result(node) if node else NotImplemented


def masked(trace: Trace, array: StandIn, mask: Any, value: Node) -> Node:
    """Return the node of an array with a scalar put in where the mask is true."""
    condition = trace.operand(mask)
    node = where_node(leaf(np.array(mask)) if condition is None else condition, value, node_of(array))
    assert node is not None
    return node


def _clip(trace: Trace, array: Any, /, min: Any = None, max: Any = None, out: Any = None) -> Any:
    if min is None and max is None:
        return NotImplemented
    if min is None or max is None:
        ufunc, bound = (np.minimum, max) if min is None else (np.maximum, min)
        return apply_ufunc(trace, ufunc, [array, bound], out)
    return apply_ufunc(trace, np._core.umath.clip, [array, min, max], out)  # type: ignore[attr-defined]


def _clip_function(trace: Trace, a: Any, *bounds: Any, out: Any = None, **named: Any) -> Any:
    if len(bounds) in (2, 3) and not named:
        return _clip(trace, a, *(*bounds, out)[:3])
    if not bounds and named.keys() == {"a_min", "a_max"}:
        return _clip(trace, a, named["a_min"], named["a_max"], out)
    if not bounds and named.keys() <= {"min", "max"}:
        return _clip(trace, a, out=out, **named)
    return NotImplemented


def _round(trace: Trace, a: Any, decimals: Any = 0) -> Any:
    is_whole = a.dtype.kind == "f" and type(decimals) is int and not decimals
    return apply_ufunc(trace, np.rint, [a]) if is_whole else NotImplemented


def _diff(trace: Trace, a: Any, n: Any = 1, axis: Any = -1) -> Any:
    if not (is_integer(n) and is_integer(axis) and -a.ndim <= axis < a.ndim and 0 < n < a.shape[axis]):
        return NotImplemented
    before, ufunc = (slice(None),) * (axis % a.ndim), np.not_equal if a.dtype == bool else np.subtract
    for _ in range(n):
        a = ufunc(a[(*before, slice(1, None))], a[(*before, slice(-1))])
    return a


def _nan_to_num(trace: Trace, x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    if x.dtype.kind != "f" or not {type(nan), type(posinf), type(neginf)} <= {int, float, type(None)}:
        return NotImplemented
    low, high, zero = np.nan_to_num(np.array([-np.inf, np.inf, np.nan], x.dtype), True, nan, posinf, neginf)
    return np.where(x == -np.inf, low, np.where(x == np.inf, high, np.where(x != x, zero, x)))


def _order(node: Node, order: str) -> Shape | None:
    return memory_order(node.strides) if order == "K" else None


def _astype(trace: Trace, array: Any, dtype: Any, order: str = "K", *, copy: bool = True) -> Any:
    operands, wanted = _operands(trace, [array]), fused_dtype(dtype)
    if not operands or wanted is None or order not in ("K", "C") or (order == "C" and not copy):
        return NotImplemented
    (node,) = operands
    if wanted == node.dtype and not copy:
        return array
    return trace.result(copied(node, wanted, node.shape, _order(node, order)))


def _copy(default: str) -> Rule:
    return lambda trace, a, order=default: _astype(trace, a, a.dtype, order)


def _full_like(
    trace: Trace, a: Any, fill_value: Any, dtype: Any = None, order: str = "K", subok: bool = True
) -> Any:
    node, wanted = node_of(a), fused_dtype(a.dtype if dtype is None else dtype)
    if trace.is_closed or wanted is None or order not in ("K", "C") or not np.isscalar(fill_value):
        return NotImplemented
    return trace.result(
        copied(leaf(np.full((), fill_value, wanted)), wanted, node.shape, _order(node, order))
    )


def _like(value: int) -> Rule:
    return lambda trace, a, dtype=None, order="K", subok=True: _full_like(trace, a, value, dtype, order)


def _copyto(trace: Trace, dst: Any, src: Any, casting: Any = "same_kind") -> Any:
    (node,) = _operands(trace, [src]) or [None]
    if not isinstance(node, Node) or not fits(node, dst):
        return NotImplemented
    if casting not in _CASTINGS or not np.can_cast(node.dtype, dst.dtype, casting):
        return NotImplemented
    trace.write(dst, node)
    return None


def _stack(trace: Trace, arrays: Any, axis: int = 0) -> Any:
    is_short = type(arrays) in (list, tuple) and len(arrays) <= MOST_UNROLLED
    nodes = _operands(trace, arrays) if is_short else None
    if not nodes or not all(isinstance(one, Node) and one.shape == nodes[0].shape for one in nodes):
        return NotImplemented
    if type(axis) is not int or not -len(nodes[0].shape) - 1 <= axis <= len(nodes[0].shape):
        return NotImplemented
    axis, dtype, order = axis % (len(nodes[0].shape) + 1), np.result_type(*(one.dtype for one in nodes)), None
    shape = (*nodes[0].shape[:axis], len(nodes), *nodes[0].shape[axis:])
    if not all(in_c_order(one.shape, one.strides) for one in nodes):
        order = memory_order(np.stack([miniature(one.shape, one.strides) for one in nodes], axis).strides)

    def run(target: Array, *members: Array) -> None:
        np.stack(members, axis, target)

    members, strides = [as_dtype(one, dtype) for one in nodes], packed_strides(shape, dtype.itemsize, order)
    return trace.result(Node("stack", axis, members, shape, dtype, strides, run))


def _dstack(trace: Trace, tup: Any) -> Any:
    planes = type(tup) in (list, tuple) and all(getattr(one, "ndim", 0) == 2 for one in tup)
    return _stack(trace, tup, 2) if planes else NotImplemented


def _rearranged(function: Callable[..., Array]) -> Rule:
    """Return the rule for a function that only reorders, reverses, adds or drops axes.

    NumPy applies it to a tiny model of the array, which also checks the arguments.
    """

    def rule(trace: Trace, array: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(array, StandIn) or len(shape := node_of(array).shape) > _MOST_REARRANGED:
            return NotImplemented
        model = np.empty([min(length, 2) for length in shape], bool)
        view = rearranged(shape, model, function(model, *args, **kwargs))
        return seen_through(array, view) if view.shape else NotImplemented

    return rule


def _shares_memory(function: Callable[..., bool]) -> Rule:
    def rule(trace: Trace, a: Any, b: Any, /, max_work: Any = None) -> Any:
        storages = [one._storage for one in (a, b) if isinstance(one, StandIn)]
        if len(set(storages)) == len(storages) and any(one.node.array is None for one in storages):
            return False
        return a is b or function(*replaced([a, b], values_of), max_work)

    return rule


def _result_type(trace: Trace, *given: Any) -> Dtype:
    return np.result_type(*replaced(given, lambda array: node_of(array).dtype))


def _checked(rule: Rule) -> Rule:
    """Return the rule, but declining arguments that it has no parameters for."""
    signature = inspect.signature(rule)

    @functools.cache
    def takes(count: int, *names: str) -> bool:
        try:
            signature.bind(*range(count), **dict.fromkeys(names))
        except TypeError:
            return False
        return True

    def checked(*args: Any, **kwargs: Any) -> Any:
        return rule(*args, **kwargs) if takes(len(args), *kwargs) else NotImplemented

    return checked


_STATISTICS = ("sum", "mean", "min", "max", "var", "std")
_REARRANGING = ("transpose", "swapaxes", "moveaxis", "squeeze", "expand_dims", "flip", "fliplr", "flipud")
_REDUCTIONS = {name: functools.partial(reductions.reduce, name) for name in _STATISTICS}
_FUNCTIONS: dict[str, Rule] = {
    **_REDUCTIONS,
    **{name: _rearranged(getattr(np, name)) for name in _REARRANGING},
    "amin": _REDUCTIONS["min"],
    "amax": _REDUCTIONS["max"],
    "where": _where,
    "clip": _clip_function,
    "round": _round,
    "around": _round,
    "diff": _diff,
    "nan_to_num": _nan_to_num,
    "astype": lambda trace, x, dtype, /, *, copy=True: _astype(trace, x, dtype, copy=copy),
    "stack": _stack,
    "dstack": _dstack,
    "copy": _copy("K"),
    "copyto": _copyto,
    "full_like": _full_like,
    "empty_like": _like(0),
    "zeros_like": _like(0),
    "ones_like": _like(1),
    "may_share_memory": _shares_memory(np.may_share_memory),
    "shares_memory": _shares_memory(np.shares_memory),
    "shape": lambda trace, a: a.shape,
    "ndim": lambda trace, a: a.ndim,
    "size": lambda trace, a: a.size,
    "iscomplexobj": lambda trace, x: False,
    "isrealobj": lambda trace, x: True,
    "result_type": _result_type,
}
_METHODS: dict[str, Rule] = {
    **_REDUCTIONS,
    **{name: _rearranged(getattr(np.ndarray, name)) for name in ("transpose", "swapaxes", "squeeze")},
    "astype": _astype,
    "clip": _clip,
    "round": _round,
    "copy": _copy("C"),
}
FUNCTIONS = {getattr(np, name): _checked(rule) for name, rule in _FUNCTIONS.items() if hasattr(np, name)}
METHODS = {name: _checked(rule) for name, rule in _METHODS.items()}

# Unless they get an `out`, these only read their arrays, and return nothing but new ones.
_READERS = """
    all allclose amax amin any argmax argmin argsort argwhere array_equal bincount concatenate count_nonzero
    cumsum dot flatnonzero flatten gradient hstack isclose isin item kron max mean median min nanmax nanmean
    nanmedian nanmin nanpercentile nanstd nansum nonzero pad percentile ptp quantile repeat roll searchsorted
    select stack std sum take take_along_axis tensordot tile tobytes tolist var vstack where
"""
READING_METHODS = frozenset(_READERS.split())
READING_FUNCTIONS = frozenset(
    [np.sort, np.linalg.norm, *(getattr(np, name) for name in READING_METHODS if hasattr(np, name))]
)


def only_reads(args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
    """Whether the arguments of one of those leave it a reader: no output, and no scratch use of the input.

    By position, `out` comes third or later, and `overwrite_input` comes after it.
    """
    has_out = any(one is None or isinstance(one, np.ndarray) for one in args[2:])
    return not has_out and kwargs.keys().isdisjoint(("out", "overwrite_input"))
