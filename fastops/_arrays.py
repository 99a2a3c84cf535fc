"""Checks the numbers and outputs that every family of operators takes."""

import operator
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastops._kernels.core.drivers import aligned_empty
from fastops._kernels.tensor.drivers import reverse_axes, transpose
from fastops._lazy import Lazy
from fastops._refusals import RefusedType, RefusedValue, refusal_like

Array = NDArray[Any]
FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
_NUMBERS = frozenset({bool, int, float})
_WORDS = "?bBhHiIlLqQefd"  # the types that the kernels transpose
_LEAST_TRANSPOSED = 2048  # elements, an estimate; NumPy copies fewer quicker
_MOST_AXES = 64  # NumPy's limit, which also ends the search of a list that holds itself


def _has_masked(value: Any, depth: int = 0) -> bool:
    """Whether an element of an array, or of one in nested lists, is masked. It reads what `np.ma` reads."""
    if not isinstance(value, list | tuple):
        return isinstance(value, np.ndarray) and bool(np.count_nonzero(getattr(value, "_mask", False)))
    if depth == _MOST_AXES or "numpy.ma" not in sys.modules or _NUMBERS.issuperset(map(type, value)):
        return False
    return any(_has_masked(item, depth + 1) for item in value)


def unmasked(value: Any, argument: str) -> Array:
    """Return `np.asarray(value)`, but refuse a value that has masked elements or makes no array."""
    if type(value) is np.ndarray:
        return value
    if not _has_masked(value):
        try:
            array = np.asanyarray(value)  # a netCDF variable turns into a masked array only here
        except (TypeError, ValueError) as error:
            raise refusal_like(error, f"{argument} must be an array of numbers: {error}") from None
        if type(array) is np.ndarray or not _has_masked(array):
            return np.asarray(array)
    raise RefusedValue(
        f"{argument} has masked elements, and its mask would be ignored; "
        "give them a value with .filled(value), or pass .data to use the values under the mask"
    )


def unmasked_or_lazy(value: Any, argument: str) -> Array:
    """Return what `unmasked` does, but leave a lazy array as it is, for an operator that can be fused."""
    return value if type(value) is np.ndarray or isinstance(value, Lazy) else unmasked(value, argument)  # type: ignore[return-value]


def not_lazy(array: Array) -> Array:
    """Return the memory of an output that may be lazy, for a driver to write to."""
    return np.asarray(array) if isinstance(array, Lazy) else array


def empty_beside(source: Array, dtype: DTypeLike) -> Array:
    """Return a new array of the source's shape in C's order, which is lazy if the source is."""
    return np.empty_like(source, dtype, "C") if isinstance(source, Lazy) else np.empty(source.shape, dtype)


def real_number(value: Any, argument: str) -> float:
    if type(value) is float:
        return value
    try:
        if not isinstance(value, str | bytes | complex):
            return float(value)
    except (TypeError, ValueError):
        pass
    except OverflowError:
        raise RefusedValue(f"{argument} is too large for a float") from None
    raise RefusedType(f"{argument} must be a real number, not {value!r}")


def whole_number(value: Any, argument: str, least: int, most: int = sys.maxsize) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise RefusedType(f"{argument} must be an integer, not {value!r}") from None
    if not least <= number <= most:
        limit = f"at least {least}" if number < least else f"at most {most}"
        raise RefusedValue(f"{argument} is {number}, but it must be {limit}")
    return number


def whole_numbers(values: Any, argument: str, least: int, most: int = sys.maxsize) -> tuple[int, ...]:
    if not isinstance(values, Iterable):
        raise RefusedType(f"{argument} must be a sequence of integers, not {values!r}")
    return tuple(whole_number(value, f"{argument}[{i}]", least, most) for i, value in enumerate(values))


def same_memory(a: Array, b: Array) -> bool:
    """Whether each element of `a` lies exactly on that of `b`."""
    return a is b or (
        (a.shape, a.strides, a.itemsize) == (b.shape, b.strides, b.itemsize)
        and a.ctypes.data == b.ctypes.data
    )


def overlap(a: Array, b: Array) -> bool:
    """Return whether two arrays may share memory.

    Views that only interleave, such as two channels of an image, do not, if that is quick to prove.
    """
    if type(a) is type(b) is np.ndarray and a.base is b.base is None and a.flags.owndata and b.flags.owndata:
        return a is b and a.size > 0
    return np.may_share_memory(a, b, max_work=1000)  # type: ignore[arg-type]


def check_out(out: Array, shape: tuple[int, ...], dtype: np.dtype[Any], fusable: bool = False) -> Array:
    """Return the array to fill. It stays lazy only for a `fusable` operator, whose write checks the rest."""
    if not isinstance(out, np.ndarray):
        raise RefusedType(f"out must be a NumPy array, not {type(out).__name__}")
    out = out if fusable else not_lazy(out)
    if unmasked_or_lazy(out, "out").shape != shape:
        raise RefusedValue(f"out has shape {out.shape}, but the result has shape {shape}")
    if out.dtype.newbyteorder("=") != dtype.newbyteorder("="):
        raise RefusedType(f"out has dtype {out.dtype}, but the result has dtype {dtype.name}")
    if not isinstance(out, Lazy) and not out.flags.writeable:
        raise RefusedValue("out is read-only")
    return out


def is_fortran(array: Array) -> bool:
    """Whether the array lies in Fortran's order alone, and is large enough to repay `in_c_order`."""
    flags = array.flags
    return flags.fnc and flags.aligned and array.size >= _LEAST_TRANSPOSED and array.dtype.char in _WORDS


def in_c_order(array: Array) -> Array:
    """Return a C-contiguous copy of an array that `is_fortran`, in its own byte order."""
    result = aligned_empty(array.shape, array.dtype)
    lengths = [n for n in array.shape if n > 1]
    if len(lengths) == 2:
        transpose(array.T, result, (1, lengths[1], lengths[0]))
    else:
        reverse_axes(array, result.view(array.dtype.char))
    return result


def in_a_row(array: Array) -> Array:
    """Return `array`, copied unless it is C-contiguous, aligned and in native byte order."""
    flags = array.flags
    if flags.c_contiguous and flags.aligned and array.dtype.isnative:
        return array
    if is_fortran(array):
        return in_c_order(array).astype(array.dtype.char, copy=False)
    return np.array(array, dtype=array.dtype.char, order="C")


def writable_in_a_row(out: Array, dtype: np.dtype[Any], *sources: Array | None) -> bool:
    """Whether a driver can fill `out` directly while it reads `sources`."""
    if not (out.flags.c_contiguous and out.flags.aligned and out.dtype == dtype):
        return False
    return not any(source is not None and np.may_share_memory(out, source) for source in sources)


def output_for(
    out: Array | None, shape: tuple[int, ...], dtype: np.dtype[Any], *sources: Array | None
) -> Array:
    """`out` if a driver can fill it, or else a new array; `deliver` takes either."""
    if out is not None and writable_in_a_row(check_out(out, shape, dtype), dtype, *sources):
        return np.asarray(out)
    return aligned_empty(shape, dtype)


def deliver(result: Array, out: Array | None) -> Array:
    if out is None or out is result:
        return result
    out[...] = result
    return out


def stand_in(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Return a read-only array that takes no memory, for code that looks only at shapes and dtypes."""
    dtype = np.dtype(dtype)
    return np.ndarray(shape, dtype, bytes(dtype.itemsize), 0, (0,) * len(shape))
