"""Threaded arithmetic and comparison in float32 and float64, with NumPy's broadcasting and results.

The operands' dtypes must promote to float32 or float64; a Python number takes the other operand's. Unlike
NumPy, these functions never warn of overflow or division by zero, and they return a 0-d array for two
numbers.

Examples
--------
>>> add(np.float32([[1], [2]]), np.float32([10, 20]))
array([[11., 21.],
       [12., 22.]], dtype=float32)
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import FLOAT32, FLOAT64, Array, check_out, overlap, same_memory, unmasked
from fastops._kernels.tensor.drivers import OPERATORS, combine_arrays

__all__ = ["add", "divide", "equal", "multiply", "not_equal", "power", "subtract"]

_COMPARISONS = ("equal", "not_equal")
_NUMBERS = (float, int)


def _apply(name: str, a: ArrayLike, b: ArrayLike, out: Array | None) -> Array:
    left, right = unmasked(a, "a"), unmasked(b, "b")
    dtype = left.dtype
    if dtype is not right.dtype or (dtype is not FLOAT32 and dtype is not FLOAT64):
        left, right, dtype = promoted(a if type(a) in _NUMBERS else left, b if type(b) in _NUMBERS else right)
    if out is not None:
        check_out(out, broadcast_shape(left, right), np.dtype(bool) if name in _COMPARISONS else dtype)
        left, right = (x.copy() if overlap(x, out) and not same_memory(x, out) else x for x in (left, right))
    try:
        return combine_arrays(OPERATORS[name], left, right, dtype, out)
    except ValueError:
        broadcast_shape(left, right)
        raise


def promoted(a: ArrayLike, b: ArrayLike) -> tuple[Array, Array, np.dtype]:
    """Return both operands as arrays, and the dtype to compute in."""
    left, right = unmasked(a, "a"), unmasked(b, "b")
    weak_a, weak_b = type(a) in _NUMBERS, type(b) in _NUMBERS
    real = (weak_a or left.dtype.kind in "biuf") and (weak_b or right.dtype.kind in "biuf")
    dtype = np.result_type(a if weak_a else left, b if weak_b else right) if real else None
    if dtype is None or dtype.char not in "fd":
        raise TypeError(
            f"a has dtype {left.dtype} and b has dtype {right.dtype}, which do not make float32 or float64; "
            "convert them with .astype(np.float32)"
        )
    return _number(a, dtype) if weak_a else left, _number(b, dtype) if weak_b else right, dtype


def _number(value: Any, dtype: np.dtype) -> Array:
    if abs(value) < 3e38:
        return np.asarray(value, dtype)
    with np.errstate(over="ignore"):
        return np.asarray(value, dtype)


def broadcast_shape(a: Array, b: Array) -> tuple[int, ...]:
    try:
        return np.broadcast(a, b).shape
    except ValueError:
        raise ValueError(f"a has shape {a.shape} and b has shape {b.shape}, which do not broadcast") from None


def add(a: ArrayLike, b: ArrayLike, *, out: Array | None = None) -> Array:
    """Return a + b, element by element."""
    return _apply("add", a, b, out)


def subtract(a: ArrayLike, b: ArrayLike, *, out: Array | None = None) -> Array:
    """Return a - b, element by element."""
    return _apply("subtract", a, b, out)


def multiply(a: ArrayLike, b: ArrayLike, *, out: Array | None = None) -> Array:
    """Return a * b, element by element."""
    return _apply("multiply", a, b, out)


def divide(a: ArrayLike, b: ArrayLike, *, out: Array | None = None) -> Array:
    """Return a / b, element by element."""
    return _apply("divide", a, b, out)


def power(a: ArrayLike, b: ArrayLike, *, out: Array | None = None) -> Array:
    """Return a ** b, element by element."""
    return _apply("power", a, b, out)


def equal(a: ArrayLike, b: ArrayLike, *, out: Array | None = None) -> Array:
    """Return a == b as booleans, element by element."""
    return _apply("equal", a, b, out)


def not_equal(a: ArrayLike, b: ArrayLike, *, out: Array | None = None) -> Array:
    """Return a != b as booleans, element by element."""
    return _apply("not_equal", a, b, out)
