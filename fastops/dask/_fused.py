"""Calls a fused function on stand-ins for its Dask arrays, which record terms, and returns Dask arrays.

Elementwise operations and filters become terms of one stage. Any other operation ends the stage and is left
to Dask, and its result is a source of the next. The function runs once, here; a task only replays the terms.
"""

import math
import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from fastops._arrays import Array, unmasked
from fastops._fusion.decorator import map_lazy
from fastops._fusion.lazy_array import _ARITHMETIC, _COMPARISONS, _UNARY
from fastops._lazy import Lazy
from fastops.dask._blocks import in_chunks
from fastops.dask._filter_terms import filter_terms
from fastops.dask._inputs import as_lazy, dask_module
from fastops.dask._stages import Term, settle

_LABEL = "fused"
_MOST_COMPUTED = 1 << 10  # elements of an argument that may serve as weights or the like
_ELEMENTWISE = {np.clip, np.copy, np.isclose, np.nan_to_num, np.round, np.around, np.where}
_LIKE = {np.empty_like, np.full_like, np.ones_like, np.zeros_like}
_OF_LAYOUT = {np.can_cast, np.iscomplexobj, np.isrealobj, np.result_type}
# NumPy returns views from these, which a later write to their array would have to change.
_VIEWS = {
    "T", "atleast_1d", "atleast_2d", "atleast_3d", "broadcast_to", "diagonal", "expand_dims", "flip",
    "fliplr", "flipud", "getitem", "moveaxis", "ravel", "reshape", "rollaxis", "rot90", "squeeze",
    "swapaxes", "transpose", "view",
}  # fmt: skip


def _source(array: Any, is_given: bool) -> Term:
    return Term(array.shape, array.dtype, array, is_given=is_given)


def _operand(value: Any) -> Any:
    """Return the term of an array, and a scalar or an option as it is."""
    if isinstance(value, Recorded):
        return value._term
    if isinstance(value, dask_module("array").Array):
        return _source(as_lazy(value, "an operand"), False)
    if isinstance(value, np.ndarray | list | tuple):
        array = unmasked(value, "an operand").copy()
        return _source(as_lazy(array, "an operand"), True) if array.ndim else array
    return value


def _for_dask(value: Any) -> Any:
    """Replace stand-ins by Dask arrays without empty chunks, on which Dask's `min` and `max` fail."""
    if isinstance(value, Recorded):
        array = value.to_dask_array()
        return in_chunks(array, tuple(tuple(filter(None, one)) or (0,) for one in array.chunks), "an operand")
    return type(value)(map(_for_dask, value)) if type(value) in (list, tuple) else value


def _recorded(value: Any, read_only: bool) -> Any:
    if type(value) in (list, tuple):
        return type(value)(_recorded(one, read_only) for one in value)
    is_known = isinstance(value, dask_module("array").Array) and not math.isnan(value.size)
    return Recorded(_source(value, False), read_only) if is_known else value


def _by_dask(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Make a call on Dask arrays, and return stand-ins for its results."""
    if kwargs.get("out") is not None:
        raise TypeError(f"{function.__name__} takes no out on Dask arrays")
    result = function(*_for_dask(args), **{k: _for_dask(v) for k, v in kwargs.items()})
    return _recorded(result, function.__name__ in _VIEWS)


def _elementwise(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Term:
    operands, options = list(map(_operand, args)), {key: _operand(value) for key, value in kwargs.items()}
    terms = [one for one in (*operands, *options.values()) if isinstance(one, Term)]
    shape = np.broadcast_shapes(*(one.shape for one in terms))

    def pixel(one: Any) -> Any:
        return np.ones([1] * len(one.shape), one.dtype) if isinstance(one, Term) else one

    def within_stage(one: Any) -> Any:
        if not isinstance(one, Term) or one.shape == shape:
            return one
        settle(_LABEL, [one])
        return _source(one.array, one.is_given)

    with np.errstate(all="ignore"):
        dtype = function(*map(pixel, operands), **{key: pixel(value) for key, value in options.items()}).dtype
    operands, options = list(map(within_stage, operands)), {k: within_stage(v) for k, v in options.items()}
    is_given = all(one.is_given for one in terms)
    if all(one.shape != shape for one in terms):  # as in an outer product, no operand has the result's chunks
        frame = _source(dask_module("array").zeros(shape, dtype=bool), True)
        function, operands = partial(_framed, function), [frame, *operands]
    return Term(shape, dtype, None, function, operands, options, is_given=is_given)


def _framed(function: Callable[..., Any], frame: Array, *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)


def _cast(array: Array, dtype: Any, casting: Any = "unsafe") -> Array:
    return array.astype(dtype, casting=casting)


def _assigned(old: Array, new: Any, mask: Any, casting: Any) -> Array:
    result = np.copy(old)
    if casting is None:
        result[...] = new
    else:
        np.copyto(result, new, casting=casting)
    return result if mask is True else np.where(mask, result, old)


def _one_output(ufunc: np.ufunc, which: int, *args: Any, **kwargs: Any) -> Any:
    return ufunc(*args, **kwargs)[which]


def _delivered(term: Term, out: Any, mask: Any = True, casting: Any = "same_kind") -> "Recorded":
    if out is None:
        return Recorded(term)
    if not isinstance(out, Recorded):
        raise TypeError(
            "a NumPy array cannot take a result of Dask arrays; make it with np.zeros_like of one"
        )
    out._write(Recorded(term), mask, casting)
    return out


class Recorded(Lazy):
    """What a fused function gets in place of a Dask array. It passes for an ndarray under `isinstance`."""

    def __init__(self, term: Term, read_only: bool = False) -> None:
        self._term, self._read_only = term, read_only
        # A Dask array asks the instance, and then leaves its operators to this one. NumPy asks the class.
        vars(self)["__array_ufunc__"] = None

    __class__ = property(lambda self: np.ndarray)
    __hash__ = None  # type: ignore[assignment]
    shape: Any = property(lambda self: self._term.shape)
    dtype: Any = property(lambda self: self._term.dtype)
    ndim: Any = property(lambda self: len(self.shape))
    size: Any = property(lambda self: math.prod(self.shape))
    itemsize = property(lambda self: self.dtype.itemsize)

    def __repr__(self) -> str:
        return f"<stand-in for a Dask array of shape {self.shape} and dtype {self.dtype}>"

    def __len__(self) -> int:
        return len(self.to_dask_array()) if not self.shape else int(self.shape[0])

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def to_dask_array(self) -> Any:
        """Return the Dask array, which ends a stage. `dask.array.asarray` calls this."""
        settle(_LABEL, [self._term])
        return self._term.array

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if self.shape and not (self._read_only and self.size <= _MOST_COMPUTED):
            raise TypeError(
                f"this call needs all values of a Dask array of shape {self.shape} in memory, so it cannot "
                "be part of a fused function; use its namesake in fastops.dask or dask.array"
            )
        values = np.array(self.to_dask_array().compute(), dtype)
        values.flags.writeable = bool(copy)
        return values

    def __bool__(self) -> bool:
        return bool(np.asarray(self))

    def __float__(self) -> float:
        return float(np.asarray(self))

    def __int__(self) -> int:
        return int(np.asarray(self))

    def __dask_tokenize__(self) -> None:
        raise TypeError("in a fused function, call NumPy's function instead of Dask's, or pass da.asarray(x)")

    def _write(self, value: Any, mask: Any = True, casting: Any = None) -> None:
        if self._read_only:
            raise ValueError(
                "on Dask arrays, a fused function cannot write to an argument, a view, or an array that has "
                "views; write to a .copy()"
            )
        if isinstance(value, Recorded) and value.shape == self.shape and mask is True:
            same = value.dtype == self.dtype
            term = value._term if same else _elementwise(_cast, value, self.dtype, casting or "unsafe")
        else:
            term = _elementwise(_assigned, self, value, mask, casting)
        if term.shape != self.shape:
            raise ValueError(f"an array of shape {self.shape} cannot take a value of shape {term.shape}")
        self._term = term

    def _by_dask(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        result = _by_dask(function, *args, **kwargs)
        self._read_only |= function.__name__ in _VIEWS
        return result

    def __getitem__(self, key: Any) -> Any:
        return self if key is Ellipsis else self._by_dask(operator.getitem, self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        is_mask = getattr(key, "dtype", None) == np.dtype(bool) and key.shape == self.shape
        if is_mask and not np.ndim(value):
            self._write(value, key)
        elif key is Ellipsis or (isinstance(key, slice) and key == slice(None)):
            self._write(value)
        else:
            raise TypeError(
                "on Dask arrays, a fused function can assign only to [...], or one value to [mask]"
            )

    def astype(self, dtype: Any, order: Any = "K", casting: Any = "unsafe", copy: bool = True) -> Any:
        if not copy and np.dtype(dtype) == self.dtype:
            return self
        return Recorded(_elementwise(_cast, self, np.dtype(dtype), casting))

    def copy(self, order: Any = "C") -> Any:
        return Recorded(self._term)

    def __getattr__(self, name: str) -> Any:
        if name in ("clip", "round", "conj"):
            return partial(getattr(np, name), self)
        if name in ("real", "imag"):
            return getattr(np, name)(self)
        if name.startswith("_") or not hasattr(dask_module("array").Array, name):
            raise AttributeError(f"the stand-in for a Dask array has no attribute {name!r}")
        self._read_only |= name in _VIEWS
        found = getattr(_for_dask(self), name)
        return partial(_by_dask, found) if callable(found) else _recorded(found, True)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
        if method != "__call__" or ufunc.signature:
            return _by_dask(getattr(ufunc, method), *inputs, **kwargs)
        outs, mask = kwargs.pop("out", [None] * ufunc.nout), kwargs.pop("where", True)
        functions = [partial(_one_output, ufunc, i) for i in range(ufunc.nout)] if ufunc.nout > 1 else [ufunc]
        terms = [_elementwise(one, *inputs, **kwargs) for one in functions]
        casting = kwargs.get("casting", "same_kind")
        results = [_delivered(term, out, mask, casting) for term, out in zip(terms, outs, strict=True)]
        return tuple(results) if ufunc.nout > 1 else results[0]

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function in (np.shape, np.ndim, np.size) and len(args) == 1 and not kwargs:
            return getattr(self, function.__name__)
        if function in _OF_LAYOUT:
            return function(*(np.empty(0, one.dtype) if isinstance(one, Recorded) else one for one in args))
        if function in (np.may_share_memory, np.shares_memory):
            return args[0] is args[1]
        if function is np.copyto:
            term = _elementwise(np.copy, args[1]) if isinstance(args[1], Recorded) else None
            casting, mask = kwargs.get("casting", (*args, "same_kind")[2]), kwargs.get("where", True)
            return (
                _delivered(term, args[0], mask, casting) if term else args[0]._write(args[1], mask, casting)
            )
        if function is np.nan_to_num and not kwargs.pop("copy", (*args, True)[1]):
            return _delivered(_elementwise(function, self, True, *args[2:], **kwargs), self)
        if function in (np.real, np.imag):
            self._read_only |= self.dtype.kind == "c"
            is_whole = function is np.real and self.dtype.kind != "c"
            return self if is_whole else Recorded(_elementwise(function, self), read_only=True)
        if function in _LIKE and kwargs.get("shape") is None:
            return Recorded(_elementwise(function, *args, **kwargs))
        if function in _ELEMENTWISE and (function is not np.where or len(args) == 3):
            place = {np.clip: 3, np.round: 2, np.around: 2}.get(function, len(args))  # of a positional out
            out = kwargs.pop("out", (*args[place:], None)[0])
            return _delivered(_elementwise(function, *args[:place], **kwargs), out)
        if function.__module__ != "numpy" or not hasattr(dask_module("array"), function.__name__):
            return self._by_dask(function, *args, **kwargs)
        return self._by_dask(getattr(dask_module("array"), function.__name__), *args, **kwargs)

    def __fastops_function__(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if function.__module__ == "fastops.elementwise":
            operands = [one.astype(kwargs["dtype"], copy=False) for one in args]
            return _delivered(_elementwise(function, *operands), kwargs["out"])
        source, target, *rest = args
        terms = filter_terms(function, _operand(source), target.dtype, rest, kwargs)
        for term, one in zip(terms, (target, *rest), strict=False):
            _delivered(term, one)
        return bool(terms)


def _operator(name: str, ufunc: np.ufunc, style: str) -> Callable[..., Any]:
    """Return the method for an operator. Its `style` is "", or "r" for reflected, or "i" for in place."""
    function = operator.pow if name == "pow" else ufunc  # NumPy's ** takes shortcuts that its ufunc may not

    def method(self: Recorded, *others: Any) -> Any:
        operands = (*others, self) if style == "r" else (self, *others)
        if ufunc.signature:
            return _by_dask(operator.matmul, *operands)
        return _delivered(_elementwise(function, *operands), self if style == "i" else None)

    return method


for _name, _ufunc in (_ARITHMETIC | _COMPARISONS | _UNARY).items():
    for _style in ("", "r", "i") if _name in _ARITHMETIC else ("",):
        setattr(Recorded, f"__{_style}{_name}__", _operator(_name, _ufunc, _style))


def call(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Call the function of a `fuse`, with Dask arrays among its arguments."""

    def stand_in(value: Any) -> Any:
        is_array = isinstance(value, dask_module("array").Array)
        return Recorded(_source(as_lazy(value, "an argument"), True), read_only=True) if is_array else value

    result = function(*map(stand_in, args), **{name: stand_in(value) for name, value in kwargs.items()})
    terms: list[Term] = []

    def note(array: Any) -> Any:
        terms.extend([array._term] if isinstance(array, Recorded) else [])
        return array

    map_lazy(result, note)
    settle(_LABEL, terms)
    return map_lazy(result, lambda one: one.to_dask_array() if isinstance(one, Recorded) else one)
