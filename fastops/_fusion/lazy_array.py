"""The stand-in for an ndarray. A call on it is recorded if it can be, or else made on true arrays."""

import functools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fastops._arrays import Array
from fastops._fusion import filters, functions
from fastops._fusion.functions import apply_ufunc, fits, only_reads
from fastops._fusion.graph import Dtype, Node, leaf
from fastops._fusion.trace import StandIn, Trace, are_small, lend, node_of, replaced, seen_through, values_of
from fastops._fusion.views import Shape, indexed, is_integer

_PLAIN = (np.ndarray, bool, int, float, list, tuple)  # the operands that leave an operator to NumPy's ufunc
_ARITHMETIC = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide, "floordiv": np.floor_divide,
    "mod": np.remainder, "pow": np.power, "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor,
    "lshift": np.left_shift, "rshift": np.right_shift, "matmul": np.matmul,
}  # fmt: skip
_COMPARISONS = {
    "lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal, "eq": np.equal,
    "ne": np.not_equal,
}  # fmt: skip
_UNARY = {"neg": np.negative, "pos": np.positive, "abs": np.absolute, "invert": np.invert}
_READING = ("bool", "int", "float", "complex", "index", "contains", "repr", "str", "format")
_ADDRESSES = ("ctypes", "data", "base")  # what these give may outlive the array that they came from


def _is_plain(value: Any) -> bool:
    return type(value) in _PLAIN or isinstance(value, StandIn | np.generic)


def _small_operand(value: Any) -> Any:
    """Return the true array for a stand-in that is too small to record anything on."""
    if not isinstance(value, StandIn):
        return value
    if value._storage.node.array is None:
        value._storage.trace.compute(value, "a small part of an array is used")
    return values_of(value)


class LazyArray(StandIn):
    """What a fused function gets in place of an ndarray. It passes for one under `isinstance`."""

    __slots__ = ()
    __hash__ = None  # type: ignore[assignment]

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return np.ndarray

    @property
    def _trace(self) -> Trace:
        return self._storage.trace

    @property
    def shape(self) -> Shape:
        return (self._view or self._storage.node).shape

    @property
    def dtype(self) -> Dtype:
        return self._storage.node.dtype

    @property
    def strides(self) -> Shape:
        return node_of(self).strides

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def real(self) -> "LazyArray":
        return self

    @property
    def T(self) -> Any:
        return self.transpose()

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        self._trace.compute(self, "a true ndarray is needed")
        if copy:
            return np.array(values_of(self), dtype)
        return np.asarray(lend(self), dtype, copy=copy)

    def __copy__(self) -> Any:
        return self.copy("K")

    def __deepcopy__(self, memo: Any) -> Any:
        return self.copy("K")

    def __reduce_ex__(self, protocol: Any) -> Any:
        return np.asarray(self).__reduce_ex__(protocol)

    def __dlpack__(self, **options: Any) -> Any:
        return np.asarray(self).__dlpack__(**options)

    def __array_namespace__(self, **options: Any) -> Any:
        return np.empty(0).__array_namespace__(**options)

    def resize(self, *shape: Any, **options: Any) -> None:
        raise ValueError("a stand-in cannot be resized in place: use np.resize or reshape")

    def __dlpack_device__(self) -> Any:
        return np.empty(0).__dlpack_device__()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"'numpy.ndarray' object has no attribute {name!r}")
        if callable(getattr(np.ndarray, name)):
            return functools.partial(self._call_method, name)
        self._trace.compute(self, f"ndarray.{name}")
        array = lend(self)
        if name in _ADDRESSES and not self._trace.is_closed:
            self._trace.pinned.append(array)
        return getattr(values_of(self) if name == "base" else array, name)

    def _call_method(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        args, rule = (self, *args), functions.METHODS.get(name)
        if rule and (result := rule(self._trace, *args, **kwargs)) is not NotImplemented:
            return result
        reads = name in functions.READING_METHODS and only_reads(args, kwargs)
        return self._trace.call(getattr(np.ndarray, name), args, kwargs, f"ndarray.{name}", reads)

    def __array_function__(self, function: Callable[..., Any], types: Any, args: Any, kwargs: Any) -> Any:
        rule, plain = functions.FUNCTIONS.get(function), all(one in (LazyArray, np.ndarray) for one in types)
        if rule and plain and (result := rule(self._trace, *args, **kwargs)) is not NotImplemented:
            return result
        reads = plain and function in functions.READING_FUNCTIONS and only_reads(args, kwargs)
        # Where stand-ins lie in other containers, NumPy's own code converts them without asking again.
        implementation = getattr(function, "_implementation", function) if plain else function
        return self._trace.call(implementation, args, kwargs, f"np.{function.__name__}", reads)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
        plain, (out, *others) = all(map(_is_plain, inputs)), kwargs.get("out", (None,))
        is_simple = method == "__call__" and not others and kwargs.keys() <= {"out", "dtype", "casting"}
        if plain and is_simple and not are_small((*inputs, out)):
            result = apply_ufunc(self._trace, ufunc, inputs, **{**kwargs, "out": out})
            if result is not NotImplemented:
                return result
        reads = plain and method != "at" and "out" not in kwargs
        cause = f"{ufunc.__name__}{'' if method == '__call__' else f'.{method}'} on these operands"
        return self._trace.call(getattr(ufunc, method), inputs, kwargs, cause, reads)

    def __fastops_function__(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        record = functions.elementwise if function.__module__ == "fastops.elementwise" else filters.record
        return record(self._trace, function, *args, **kwargs)

    def _is_one_element(self, key: Any) -> bool:
        """Whether an index is an integer for every axis of values that exist, as in a loop over pixels."""
        parts = key if type(key) is tuple else (key,)
        exists = self._storage.node.array is not None
        return exists and len(parts) == len(self.shape) and all(map(is_integer, parts))

    def __getitem__(self, key: Any) -> Any:
        if self._is_one_element(key):
            return values_of(self)[key]
        if (view := indexed(self.shape, key)) is not None:
            return seen_through(self, view)
        self._trace.compute([self, key], "an index that selects single elements")
        values, index = values_of(self), replaced(key, values_of)
        result = values[index]
        return lend(self)[index] if np.may_share_memory(result, values) else self._trace.adopt(result)

    def _assigned(self, value: Any) -> Node | None:
        """Return the node of a value that is assigned, with a scalar converted as NumPy does it."""
        if not np.isscalar(value):
            node = self._trace.operand(value) if isinstance(value, np.ndarray) else None
            return node if isinstance(node, Node) else None
        cell = np.empty((), self.dtype)
        cell[...] = value
        return leaf(cell)

    def __setitem__(self, key: Any, value: Any) -> None:
        trace = self._trace
        if self._is_one_element(key) and np.isscalar(value):
            trace.writable(self)[key] = value
            return None
        if (view := indexed(self.shape, key)) is not None and not trace.is_closed:
            target = seen_through(self, view)
            if are_small([target, value]) and _is_plain(value) and type(value) not in (list, tuple):
                values = _small_operand(value)
                trace.writable(target)[...] = values
                return None
            node = self._assigned(value)
            if node and fits(node, target):
                return trace.write(target, node)
        is_mask = isinstance(key, np.ndarray) and key.dtype == bool and key.shape == self.shape
        if is_mask and np.isscalar(value) and trace.is_replaceable(self) and (node := self._assigned(value)):
            return trace.write(self, functions.masked(trace, self, key, node), is_new=True)
        trace.compute([self, key, value], "an assignment to single elements")
        index, values = replaced(key, values_of), replaced(value, values_of)
        trace.writable(self)[index] = values
        return None


def _operator(name: str, ufunc: np.ufunc, style: str) -> Callable[..., Any]:
    """Return the method for an operator. Its `style` is "", or "r" for reflected, or "i" for in place."""
    on_arrays = getattr(operator, f"__{'i' * (style == 'i')}{name}__")

    def method(self: LazyArray, *others: Any) -> Any:
        operands = (*others, self) if style == "r" else (self, *others)
        plain = all(map(_is_plain, others))
        if plain and style != "i" and are_small(operands):
            return self._trace.adopt(on_arrays(*map(_small_operand, operands)))
        if plain and not (name == "pow" and self.dtype == bool):  # NumPy's ** squares those as int8
            result = apply_ufunc(self._trace, ufunc, operands, self if style == "i" else None)
            if result is not NotImplemented:
                return result
        cause = f"{ufunc.__name__} {'in place' if style == 'i' else 'on these operands'}"
        return self._trace.call(on_arrays, operands, {}, cause, plain and style != "i")

    return method


def _reading(name: str) -> Callable[..., Any]:
    function = getattr(np.ndarray, f"__{name}__")
    return lambda *args: args[0]._trace.call(
        function, args, {}, f"{name}() needs the values", only_reads=True
    )


def _divmod(name: str) -> Callable[..., Any]:
    return lambda *args: args[0]._trace.call(getattr(np.ndarray, name), args, {}, "divmod")


for _name, _ufunc in (_ARITHMETIC | _COMPARISONS | _UNARY).items():
    for _style in ("", "r", "i") if _name in _ARITHMETIC else ("",):
        setattr(LazyArray, f"__{_style}{_name}__", _operator(_name, _ufunc, _style))
for _name in _READING:
    setattr(LazyArray, f"__{_name}__", _reading(_name))
for _name in ("__divmod__", "__rdivmod__"):
    setattr(LazyArray, _name, _divmod(_name))
