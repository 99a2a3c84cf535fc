"""The prefilter, which turns samples into the coefficients of a B-spline that passes through them."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import FLOAT64, Array, in_c_order, is_fortran, writable_in_a_row
from fastops._filtering.borders import CONSTANT, NEAREST, REFLECT, border_mode
from fastops._filtering.execution import detached
from fastops._filtering.ordering import store
from fastops._kernels.core.drivers import aligned_empty
from fastops._kernels.interpolation.drivers import SPLINE_MODES, prefilter_axis
from fastops._refusals import RefusedCall
from fastops.ndimage._arguments import Output, as_axis, as_input, as_integer, as_output

CUT_OFF, ENDS_SHARED = SPLINE_MODES["constant"], SPLINE_MODES["wrap"]

_PADDING = 12  # samples on either side, in the modes for which the prefilter has no exact start
_ROUNDING = 1e-13  # of a coefficient, relative to it
_SLAB = 1 << 17  # elements that are filtered at a time on their way to another dtype


def as_order(order: Any, least: int = 0) -> int:
    if not least <= (number := as_integer(order, "order")) <= 5:
        raise RefusedCall(f"spline order not supported: order is {number}, not from {least} to 5")
    return number


def as_mode(mode: str) -> int:
    code = border_mode(mode, RefusedCall)
    return SPLINE_MODES.get(mode.lower(), code)


def padding_for(order: int, mode: int, prefilter: bool) -> int:
    return _PADDING if prefilter and order > 1 and mode in (NEAREST, CONSTANT) else 0


def coefficients(samples: Array, axes: Sequence[int], order: int, mode: int, cval: float) -> Array:
    """Return the spline's coefficients along `axes`, as a new float64 array.

    Those axes are longer by `padding_for` on either side.
    """
    padding = padding_for(order, mode, True)
    margins = [padding * (axis in axes) for axis in range(samples.ndim)]
    shape = tuple(n + 2 * margin for n, margin in zip(samples.shape, margins, strict=True))
    result = aligned_empty(shape, FLOAT64)
    inside = tuple(slice(margin, n - margin) for n, margin in zip(shape, margins, strict=True))
    result[inside] = in_c_order(samples) if is_fortran(samples) else samples
    for axis in reversed(axes) if padding else ():
        lines = np.moveaxis(result[inside[:axis]], axis, 0)
        lines[:padding] = lines[padding].copy() if mode == NEAREST else cval
        lines[-padding:] = lines[-padding - 1].copy() if mode == NEAREST else cval
    for axis in axes:
        prefilter_axis(result, axis, order, mode)
    return result


def _slabs(shape: tuple[int, ...], axis: int) -> Iterator[tuple[slice, ...]]:
    """Return the indices of pieces of about _SLAB elements that hold whole lines along `axis`."""
    room, steps = _SLAB // shape[axis], list(shape)
    for other in reversed(range(len(shape))):
        if other != axis:
            steps[other] = max(1, min(room, shape[other]))
            room //= steps[other]
    return product(*([slice(i, i + s) for i in range(0, n, s)] for n, s in zip(shape, steps, strict=True)))


def _made_whole(values: Array) -> Array:
    """Round, in place, the values that miss a whole number by rounding alone, lest truncation take off 1."""
    whole = np.rint(values)
    with np.errstate(invalid="ignore"):
        np.copyto(values, whole, where=np.abs(values - whole) <= _ROUNDING * np.abs(whole))
    return values


def _filter(source: Array, target: Array, axes: Sequence[int], order: int, mode: int) -> None:
    if source.dtype.kind == "c":
        _filter(source.real, target.real, axes, order, mode)
        _filter(source.imag, target.imag, axes, order, mode)
        return
    in_place = writable_in_a_row(target, FLOAT64)
    if in_place or not axes:
        np.copyto(target, source, casting="unsafe")
    for axis in axes if source.size else ():
        if in_place:
            prefilter_axis(target, axis, order, mode)
            continue
        for slab in _slabs(source.shape, axis):
            piece = source[slab].astype(FLOAT64, order="C")
            prefilter_axis(piece, axis, order, mode)
            store(piece if target.dtype.kind == "f" else _made_whole(piece), target[slab])
        source = target


def _filtered(input: Array, output: Output, axes: Sequence[int], order: int, mode: int) -> Array:
    result = as_output(output, input, promote=True)
    _filter(detached(input, np.asarray(result)), np.asarray(result), axes, order, mode)
    return result


def spline_filter1d(
    input: ArrayLike, order: int = 3, axis: int = -1, output: Output = np.float64, mode: str = "mirror"
) -> Array:
    """Return the coefficients, along one axis, of the spline of `order` 0 to 5 that passes through the input.

    Orders 0 and 1 only copy. A NaN reaches its whole line.

    Examples
    --------
    >>> spline_filter1d([0, 0, 7, 0, 0]).round(2)
    array([ 1.75, -3.5 , 12.25, -3.5 ,  1.75])
    """
    order, array = as_order(order), as_input(input)
    if order < 2:
        return _filtered(array, output, [], order, REFLECT)
    code = as_mode(mode)
    return _filtered(array, output, [as_axis(axis, array.ndim)], order, code)


def spline_filter(
    input: ArrayLike, order: int = 3, output: Output = np.float64, mode: str = "mirror"
) -> Array:
    """Apply `spline_filter1d` along every axis, for an `order` of 2 to 5.

    Each pass ends in the output's dtype.

    The result is the input that the interpolating functions expect with ``prefilter=False``.

    Examples
    --------
    >>> spline_filter([[0, 0], [0, 1]]).round(2)
    array([[ 1., -2.],
           [-2.,  4.]])
    """
    order, array = as_order(order, 2), as_input(input)
    return _filtered(array, output, range(array.ndim), order, as_mode(mode))
