"""Checks the arguments that all filters share, with SciPy's exception types.

Where programs and SciPy's tests match on a phrase of its message, ours contains that phrase.
"""

import operator
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from fastops._arrays import Array, empty_beside, not_lazy, unmasked, unmasked_or_lazy
from fastops._filtering.borders import border_mode
from fastops._lazy import Lazy
from fastops._refusals import RefusedAxis, RefusedCall, RefusedType, RefusedValue

Output = Array | DTypeLike | None
Modes = str | Sequence[str]
Axes = int | Sequence[int] | None

_LARGEST = {"b": 1, "i": 8, "u": 8, "f": 8, "c": 16}


def _check_dtype(dtype: np.dtype[Any], argument: str) -> None:
    if dtype.itemsize > _LARGEST.get(dtype.kind, -1) or dtype.char == "e":
        raise RefusedCall(
            f"data type not supported: {argument} has dtype {dtype}; "
            "use bool, an integer type, float32, float64, complex64 or complex128"
        )


def as_input(input: ArrayLike) -> Array:
    array = unmasked(input, "input")
    _check_dtype(array.dtype, "input")
    return array


def as_filter_input(input: ArrayLike) -> Array:
    """Return what `as_input` does, but leave a lazy array as it is."""
    array = unmasked_or_lazy(input, "input")
    _check_dtype(array.dtype, "input")
    return array


def as_output(output: Output, input: Array, complex_weights: bool = False, promote: bool = False) -> Array:
    """Return the array to fill, which is lazy only if the input is.

    With `promote`, a real dtype for a complex result is widened with a warning.
    """
    is_complex = complex_weights or input.dtype.kind == "c"
    if output is None:
        dtype = input.dtype if input.dtype.isnative else input.dtype.newbyteorder("=")
        return empty_beside(input, np.promote_types(dtype, np.complex64) if is_complex else dtype)
    if isinstance(output, np.ndarray):
        output = output if isinstance(input, Lazy) else not_lazy(output)
        if unmasked_or_lazy(output, "output").shape != input.shape:
            raise RefusedCall(f"output shape not correct: output is {output.shape}, input {input.shape}")
        if not isinstance(output, Lazy) and not output.flags.writeable:
            raise RefusedValue("output array is read-only")
        dtype = output.dtype
    else:
        try:
            dtype = np.dtype(output)
        except (TypeError, ValueError):
            raise RefusedType(f"output must be an array or a dtype, not {output!r:.80}") from None
        if not np.issubdtype(dtype, np.number) and isinstance(output, str):
            raise RefusedCall(f"output must have numeric dtype, not {dtype}")
        if is_complex and promote and dtype.kind in "biuf" and not isinstance(output, str):
            warnings.warn("promoting specified output dtype to complex", stacklevel=4)
            dtype = np.promote_types(dtype, np.complex64)
    _check_dtype(dtype, "output")
    if is_complex and dtype.kind != "c":
        raise RefusedCall(f"output must have complex dtype for complex input or weights, not {dtype}")
    if dtype.kind == "c" and not is_complex:
        raise RefusedCall(f"data type not supported: output has dtype {dtype}, but the result is real")
    return output if isinstance(output, np.ndarray) else empty_beside(input, dtype)


def as_integer(value: Any, argument: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise RefusedType(f"{argument} is {value!r:.80}, which cannot be interpreted as an integer") from None


def as_axis(axis: int, ndim: int) -> int:
    axis = as_integer(axis, "axis")
    if not -ndim <= axis < ndim:
        raise RefusedAxis(axis, ndim)
    return axis % ndim


def as_axes(axes: Axes, ndim: int) -> Sequence[int]:
    if axes is None:
        return range(ndim)
    if not (np.isscalar(axes) or isinstance(axes, Iterable)):
        raise RefusedValue(f"axes must be an integer, iterable of integers, or None, not {axes!r:.80}")
    given = [as_integer(axis, "axes") for axis in (axes if isinstance(axes, Iterable) else [axes])]
    for axis in given:
        if not -ndim <= axis < ndim:
            raise RefusedValue(f"axes holds {axis}, which is out of range for an input with {ndim} axes")
    found = [axis % ndim for axis in given]
    if len(set(found)) < len(found):
        raise RefusedValue(f"axes must be unique, not {tuple(given)}")
    return found


def per_axis(value: Any, count: int, argument: str) -> list[Any]:
    """Return a value for each filtered axis, from either one for all or a sequence."""
    if value is None or isinstance(value, (str, int, float)) or not np.iterable(value):
        return [value] * count
    values = list(value)
    if len(values) != count:
        raise RefusedCall(
            f"{argument} has {len(values)} values for {count} axes: "
            "a sequence argument must have length equal to input rank, or to that of `axes`"
        )
    return values


def expand_window(
    sizes: Sequence[int], origins: Sequence[Any], axes: Sequence[int], ndim: int
) -> tuple[list[int], list[Any]]:
    """Extend a window over `axes` to all `ndim` axes, and return its shape and origins.

    As in SciPy, the window's axes stand for the chosen ones in ascending order, and so do the origins if all
    are chosen.
    """
    size_of = dict(zip(sorted(axes), sizes, strict=True))
    origin_of = dict(zip(axes if len(axes) < ndim else sorted(axes), origins, strict=True))
    return [size_of.get(axis, 1) for axis in range(ndim)], [origin_of.get(axis, 0) for axis in range(ndim)]


def as_modes(mode: Modes, count: int) -> list[int]:
    if isinstance(mode, str):
        return [border_mode(mode, RefusedCall)] * count
    return [border_mode(one, RefusedCall) for one in per_axis(mode, count, "mode")]


def as_origin(origin: Any, size: int, flipped: bool = False) -> int:
    """Return the origin of a correlation.

    A convolution's weights are `flipped`, and their origin with them.
    """
    given = as_integer(origin, "origin")
    shift = -given - (size % 2 == 0) if flipped else given
    if not -(size // 2) <= shift <= (size - 1) // 2:
        raise RefusedValue(
            f"invalid origin {given}: a window of {size} allows {-(size // 2)} to {(size - 1) // 2}"
        )
    return shift
