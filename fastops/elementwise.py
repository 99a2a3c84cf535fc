"""Threaded arithmetic, comparison and elementary functions in float32 and float64, with NumPy's broadcasting.

The operands must be such that NumPy computes in float32 or float64; a Python number takes the other operand's
dtype. Arithmetic and `sqrt` give NumPy's bits. The other functions are within 2 ulp of the true value, with
NumPy's infinities, NaNs and signs of zero. Unlike NumPy, these functions never warn of overflow or division
by zero, and they return a 0-d array for numbers.

Examples
--------
>>> add(np.float32([[1], [2]]), np.float32([10, 20]))
array([[11., 21.],
       [12., 22.]], dtype=float32)
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import FLOAT32, FLOAT64, Array, check_out, overlap, same_memory, unmasked_or_lazy
from fastops._kernels.tensor.drivers import (
    BINARY_MATH,
    OPERATORS,
    UNARY_MATH,
    apply_binary,
    apply_sqrt,
    apply_unary,
    combine_arrays,
)
from fastops._lazy import Lazy

__all__ = [
    "add",
    "arccos",
    "arcsin",
    "arctan",
    "arctan2",
    "cbrt",
    "cos",
    "divide",
    "equal",
    "erf",
    "exp",
    "hypot",
    "log",
    "multiply",
    "not_equal",
    "power",
    "sin",
    "sqrt",
    "subtract",
    "tan",
    "tanh",
]

_COMPARISONS = ("equal", "not_equal")
_NUMBERS = (float, int)
_OF_REALS = ("hypot", "arctan2")  # which NumPy computes in floats, also for two integers
_UNARY: dict[str, Callable[[Array, np.dtype, Array | None], Array]] = {
    **{name: partial(apply_unary, function) for name, function in UNARY_MATH.items()},
    "sqrt": apply_sqrt,
}


def _apply(name: str, a: ArrayLike, b: ArrayLike, out: Array | None) -> Array:
    left, right = unmasked_or_lazy(a, "a"), unmasked_or_lazy(b, "b")
    dtype = left.dtype
    if dtype is not right.dtype or (dtype is not FLOAT32 and dtype is not FLOAT64):
        a, b = a if type(a) in _NUMBERS else left, b if type(b) in _NUMBERS else right
        left, right, dtype = promoted(a, b, integers=name in _OF_REALS)
    if isinstance(left, Lazy) or isinstance(right, Lazy):
        return _recorded(name, [left, right], dtype, out)
    if out is not None:
        out = check_out(out, broadcast_shape(left, right), np.dtype(bool) if name in _COMPARISONS else dtype)
        left, right = (x.copy() if overlap(x, out) and not same_memory(x, out) else x for x in (left, right))
    try:
        if name in _OF_REALS:
            return apply_binary(BINARY_MATH[name], left, right, dtype, out)
        return combine_arrays(OPERATORS[name], left, right, dtype, out)
    except ValueError:
        broadcast_shape(left, right)
        raise


def _apply_unary(name: str, x: ArrayLike, out: Array | None) -> Array:
    values = unmasked_or_lazy(x, "x")
    dtype = values.dtype
    if dtype is not FLOAT32 and dtype is not FLOAT64:
        dtype = _unary_dtype(name, dtype)
    if isinstance(values, Lazy):
        return _recorded(name, [values], dtype, out)
    if out is not None:
        out = check_out(out, values.shape, dtype)
        if overlap(values, out) and not same_memory(values, out):
            values = values.copy()
    return _UNARY[name](values, dtype, out)


def _recorded(name: str, operands: list[Array], dtype: np.dtype, out: Array | None) -> Array:
    """Hand a call to the lazy array among its operands."""
    shape = broadcast_shape(operands[0], operands[-1])
    if out is not None:
        check_out(out, shape, np.dtype(bool) if name in _COMPARISONS else dtype, fusable=True)
    lazy = next(one for one in operands if isinstance(one, Lazy))
    return lazy.__fastops_function__(globals()[name], *operands, dtype=dtype, out=out)  # type: ignore[no-any-return]


def _unary_dtype(name: str, dtype: np.dtype) -> np.dtype:
    """Return the dtype in which NumPy, or for `erf` SciPy, computes a function of an array."""
    if dtype.kind in "biuf":
        result = np.promote_types(dtype, np.float64 if name == "erf" and dtype.char != "f" else np.float16)
        if result.char in "fd":
            return result
    raise TypeError(
        f"x has dtype {dtype}, which does not make float32 or float64; convert it with .astype(np.float32)"
    )


def promoted(a: ArrayLike, b: ArrayLike, *, integers: bool = False) -> tuple[Array, Array, np.dtype]:
    """Return both operands as arrays, and the dtype to compute in.

    With `integers`, two of those are computed in the narrowest float that holds both.
    """
    left, right = unmasked_or_lazy(a, "a"), unmasked_or_lazy(b, "b")
    weak_a, weak_b = type(a) in _NUMBERS, type(b) in _NUMBERS
    real = (weak_a or left.dtype.kind in "biuf") and (weak_b or right.dtype.kind in "biuf")
    dtype = np.result_type(a if weak_a else left, b if weak_b else right) if real else None
    if integers and dtype is not None and dtype.kind != "f":
        arrays = [x for x, weak in ((left, weak_a), (right, weak_b)) if not weak] or [left]
        dtype = np.result_type(*(np.promote_types(x.dtype, np.float16) for x in arrays))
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
        return np.broadcast_shapes(a.shape, b.shape)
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
    """Return a ** b, element by element.

    The result is exact if the dtype can hold it. One exponent of 0.5 for all elements makes this `sqrt`.

    Examples
    --------
    >>> power([2.0, -3.0, 16.0], [5, 3, 0.25])
    array([ 32., -27.,   2.])
    """
    return _apply("power", a, b, out)


def equal(a: ArrayLike, b: ArrayLike, *, out: Array | None = None) -> Array:
    """Return a == b as booleans, element by element."""
    return _apply("equal", a, b, out)


def not_equal(a: ArrayLike, b: ArrayLike, *, out: Array | None = None) -> Array:
    """Return a != b as booleans, element by element."""
    return _apply("not_equal", a, b, out)


def hypot(a: ArrayLike, b: ArrayLike, *, out: Array | None = None) -> Array:
    """Return sqrt(a**2 + b**2), element by element, with no overflow or underflow in the squares.

    Examples
    --------
    >>> hypot([3.0, 3e300], [4.0, 4e300])
    array([5.e+000, 5.e+300])
    """
    return _apply("hypot", a, b, out)


def arctan2(a: ArrayLike, b: ArrayLike, *, out: Array | None = None) -> Array:
    """Return the angle from -pi to pi of the point (x, y) = (b, a), element by element.

    Examples
    --------
    >>> np.degrees(arctan2([1.0, -1.0], [1.0, -1.0]))
    array([  45., -135.])
    """
    return _apply("arctan2", a, b, out)


def exp(x: ArrayLike, *, out: Array | None = None) -> Array:
    """Return e ** x, element by element.

    Examples
    --------
    >>> exp([0.0, 1.0])
    array([1.        , 2.71828183])
    """
    return _apply_unary("exp", x, out)


def log(x: ArrayLike, *, out: Array | None = None) -> Array:
    """Return the natural logarithm of x, element by element.

    Examples
    --------
    >>> log([1.0, 0.0, -1.0])
    array([  0., -inf,  nan])
    """
    return _apply_unary("log", x, out)


def sqrt(x: ArrayLike, *, out: Array | None = None) -> Array:
    """Return the square root of x, element by element.

    Examples
    --------
    >>> sqrt(np.float32([4, 9]))
    array([2., 3.], dtype=float32)
    """
    return _apply_unary("sqrt", x, out)


def cbrt(x: ArrayLike, *, out: Array | None = None) -> Array:
    """Return the cube root of x, element by element.

    Examples
    --------
    >>> cbrt([27.0, -8.0])
    array([ 3., -2.])
    """
    return _apply_unary("cbrt", x, out)


def sin(x: ArrayLike, *, out: Array | None = None) -> Array:
    """Return the sine of x in radians, element by element.

    Examples
    --------
    >>> sin([0, np.pi / 2])
    array([0., 1.])
    """
    return _apply_unary("sin", x, out)


def cos(x: ArrayLike, *, out: Array | None = None) -> Array:
    """Return the cosine of x in radians, element by element.

    Examples
    --------
    >>> cos([0, np.pi])
    array([ 1., -1.])
    """
    return _apply_unary("cos", x, out)


def tan(x: ArrayLike, *, out: Array | None = None) -> Array:
    """Return the tangent of x in radians, element by element.

    Examples
    --------
    >>> tan([0, np.pi / 4])
    array([0., 1.])
    """
    return _apply_unary("tan", x, out)


def arcsin(x: ArrayLike, *, out: Array | None = None) -> Array:
    """Return the angle from -pi / 2 to pi / 2 whose sine is x, element by element.

    Examples
    --------
    >>> arcsin([1.0, 2.0])
    array([1.57079633,        nan])
    """
    return _apply_unary("arcsin", x, out)


def arccos(x: ArrayLike, *, out: Array | None = None) -> Array:
    """Return the angle from 0 to pi whose cosine is x, element by element.

    Examples
    --------
    >>> arccos([1.0, -1.0])
    array([0.        , 3.14159265])
    """
    return _apply_unary("arccos", x, out)


def arctan(x: ArrayLike, *, out: Array | None = None) -> Array:
    """Return the angle from -pi / 2 to pi / 2 whose tangent is x, element by element.

    Examples
    --------
    >>> arctan([1.0, np.inf])
    array([0.78539816, 1.57079633])
    """
    return _apply_unary("arctan", x, out)


def tanh(x: ArrayLike, *, out: Array | None = None) -> Array:
    """Return the hyperbolic tangent of x, element by element.

    Examples
    --------
    >>> tanh([0.5, -np.inf])
    array([ 0.46211716, -1.        ])
    """
    return _apply_unary("tanh", x, out)


def erf(x: ArrayLike, *, out: Array | None = None) -> Array:
    """Return the error function of x, element by element. Its dtype is that of `scipy.special.erf`.

    Examples
    --------
    >>> erf([1.0, np.inf])
    array([0.84270079, 1.        ])
    """
    return _apply_unary("erf", x, out)
