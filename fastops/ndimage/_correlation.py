"""Correlation and convolution with weights that the caller gives."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import Array, unmasked
from fastops._filtering.borders import border_mode
from fastops._filtering.execution import run_dense, run_passes
from fastops._kernels.filters.drivers import weights_1d
from fastops._refusals import RefusedCall, RefusedValue, refusal_like
from fastops.ndimage._arguments import (
    Axes,
    Output,
    as_axes,
    as_axis,
    as_filter_input,
    as_origin,
    as_output,
    expand_window,
    per_axis,
)
from fastops.ndimage._complex import RealFilter, with_complex_weights, with_real_weights


def _as_weights(weights: ArrayLike, input: Array, cval: Any, flipped: bool) -> Array:
    """Return the weights to correlate with: a convolution flips them, and a correlation conjugates them."""
    array = unmasked(weights, "weights")
    try:
        array = array.astype(np.complex128 if array.dtype.kind == "c" else np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise refusal_like(error, f"weights must be an array of numbers: {error}") from None
    if array.dtype.kind == "c" and input.dtype.kind != "c" and np.iscomplexobj(cval):
        raise RefusedValue("Cannot provide a complex-valued cval when the input is real")
    if flipped:
        return np.flip(array) if array.ndim else array
    return np.asarray(array.conj()) if array.dtype.kind == "c" else array


def _apply(
    make: Callable[[Array], RealFilter], weights: Array, input: Array, output: Array, cval: Any
) -> Array:
    if weights.dtype.kind == "c":
        with_complex_weights(make(weights.real), make(weights.imag), input, output, cval)
    else:
        with_real_weights(make(weights), input, output, cval)
    return output


def _along_axis(
    input: Array,
    weights: ArrayLike,
    axis: int,
    output: Output,
    mode: str,
    cval: Any,
    origin: int,
    flipped: bool,
) -> Array:
    kernel = _as_weights(weights, input, cval, flipped)
    target = as_output(output, input, kernel.dtype.kind == "c", promote=True)
    if kernel.ndim != 1 or kernel.size == 0:
        raise RefusedCall(f"no filter weights given: weights must be a row of values, not {kernel.shape}")
    axis, origin = as_axis(axis, input.ndim), as_origin(origin, kernel.size, flipped)
    code = border_mode(mode, RefusedCall)

    def make(part: Array) -> RealFilter:
        passes = [(axis, weights_1d(part), origin, code)]
        return lambda a, b, value: run_passes(a, b, passes, value)

    return _apply(make, kernel, input, target, cval)


def placed_weights(
    sizes: Sequence[int], origins: Sequence[Any], axes: Sequence[int], ndim: int, flipped: bool
) -> tuple[list[int], list[int]]:
    """Return the shape and origins, along all `ndim` axes, with which weights over `axes` are correlated."""
    shape, given = expand_window(sizes, origins, axes, ndim)
    return shape, [as_origin(one, size, flipped) for one, size in zip(given, shape, strict=True)]


def _over_axes(
    input: Array,
    weights: ArrayLike,
    output: Output,
    mode: str,
    cval: Any,
    origin: Any,
    axes: Axes,
    flipped: bool,
) -> Array:
    kernel = _as_weights(weights, input, cval, flipped)
    target = as_output(output, input, kernel.dtype.kind == "c", promote=True)
    chosen = as_axes(axes, input.ndim)
    given = per_axis(origin, len(chosen), "origin")
    if kernel.ndim != len(chosen) or kernel.size == 0:
        raise RefusedCall(
            f"weights.ndim ({kernel.ndim}) must match len(axes) ({len(chosen)}), "
            f"and no axis of the weights may be empty; their shape is {kernel.shape}"
        )
    if not isinstance(mode, str) and np.iterable(mode):
        raise RefusedCall("A sequence of modes is not supported: these weights take one mode for all axes")
    code = border_mode(mode, RefusedCall)
    shape, origins = placed_weights(kernel.shape, given, chosen, input.ndim, flipped)
    shape.append(1)  # these two are for the parts of a complex array
    origins.append(0)

    def make(part: Array) -> RealFilter:
        part = part.copy()  # the output might be the same memory, and is written between two runs
        return lambda a, b, value: run_dense(a, b, part.reshape(shape[: a.ndim]), origins, code, value)

    return _apply(make, kernel, input, target, cval)


def correlate1d(
    input: ArrayLike,
    weights: ArrayLike,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
) -> Array:
    """Slide `weights` along `axis` and sum the products. Complex weights are conjugated.

    See `fastops.ndimage` for the shared arguments.

    Examples
    --------
    >>> correlate1d([1, 2, 4, 8], [1, 0, -1])
    array([-1, -3, -6, -4])
    """
    return _along_axis(as_filter_input(input), weights, axis, output, mode, cval, origin, flipped=False)


def convolve1d(
    input: ArrayLike,
    weights: ArrayLike,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
) -> Array:
    """Slide the reversed `weights` along `axis` and sum the products.

    See `fastops.ndimage` for the shared arguments.

    Examples
    --------
    >>> convolve1d([1, 2, 4, 8], [1, 0, -1])
    array([1, 3, 6, 4])
    """
    return _along_axis(as_filter_input(input), weights, axis, output, mode, cval, origin, flipped=True)


def correlate(
    input: ArrayLike,
    weights: ArrayLike,
    output: Output = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int | Sequence[int] = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Slide `weights`, which have one axis per filtered axis, over the input and sum the products.

    Weights of zero are skipped, so a NaN under one does not count. Complex weights are conjugated.
    See `fastops.ndimage` for the shared arguments.

    Examples
    --------
    >>> correlate([[0, 0, 0], [0, 1, 0]], [[1, 2, 3]], mode="constant")
    array([[0, 0, 0],
           [3, 2, 1]])
    """
    return _over_axes(as_filter_input(input), weights, output, mode, cval, origin, axes, flipped=False)


def convolve(
    input: ArrayLike,
    weights: ArrayLike,
    output: Output = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int | Sequence[int] = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Slide `weights`, reversed along every axis, over the input and sum the products.

    Weights of zero are skipped, so a NaN under one does not count. See `fastops.ndimage` for the shared
    arguments.

    Examples
    --------
    >>> convolve([[0, 0, 0], [0, 1, 0]], [[1, 2, 3]], mode="constant")
    array([[0, 0, 0],
           [1, 2, 3]])
    """
    return _over_axes(as_filter_input(input), weights, output, mode, cval, origin, axes, flipped=True)
