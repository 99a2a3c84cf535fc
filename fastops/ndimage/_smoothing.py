"""Gaussian and box filters."""

import math
from collections.abc import Sequence
from functools import lru_cache
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import Array, real_number, stand_in
from fastops._filtering.borders import border_mode
from fastops._filtering.execution import AxisPass
from fastops._filtering.nan_policy import omits_nan
from fastops._filtering.windows import HIGHEST_ORDER, check_window, gaussian_radius, prepared_gaussian
from fastops._kernels.filters.drivers import Weights1D, box_weights, gaussian_smooths
from fastops._refusals import RefusedCall, RefusedValue
from fastops.ndimage._arguments import (
    Axes,
    Modes,
    Output,
    as_axes,
    as_axis,
    as_filter_input,
    as_integer,
    as_modes,
    as_origin,
    as_output,
    per_axis,
)
from fastops.ndimage._complex import apply_passes
from fastops.ndimage._gaps import smooth_over_gaps


def gaussian_along(target: Array, axis: int, sigma: Any, order: Any, truncate: Any, radius: Any) -> Weights1D:
    """Check a Gaussian's arguments for one of the target's axes, and return its weights."""
    width = real_number(sigma, "sigma")
    if not 1e-150 < abs(width) < math.inf:
        raise RefusedValue(f"sigma must be positive and finite, not {sigma}")
    if radius is None:
        radius = gaussian_radius(width, real_number(truncate, "truncate"), target.shape[axis])
    elif isinstance(radius, Integral) and int(radius) >= 0:
        check_window(2 * int(radius) + 1, target.shape[axis], "radius", radius)
    else:
        raise RefusedValue(f"Radius must be a nonnegative integer, but radius is {radius!r}")
    order = as_integer(order, "order") if order != 0 else 0
    if not 0 <= order <= HIGHEST_ORDER:
        raise RefusedValue(f"order must be non-negative and at most {HIGHEST_ORDER}, not {order}")
    if isinstance(sigma, np.ndarray):
        sigma = sigma[()]
    sigma = sigma if isinstance(sigma, np.float32) else width  # SciPy squares a float32 as a float32
    return prepared_gaussian(sigma, order, int(radius))


def gaussian_passes(
    target: Array,
    sigma: Any,
    order: Any,
    mode: Modes,
    truncate: float = 4.0,
    radius: Any = None,
    axes: Axes = None,
) -> list[AxisPass]:
    """Check the arguments of `gaussian_filter`, and return its passes."""
    chosen = as_axes(axes, target.ndim)
    count = len(chosen)
    sigmas, orders = per_axis(sigma, count, "sigma"), per_axis(order, count, "order")
    radii, modes = per_axis(radius, count, "radius"), as_modes(mode, count)
    return [
        (axis, gaussian_along(target, axis, sigmas[i], orders[i], truncate, radii[i]), 0, modes[i])
        for i, axis in enumerate(chosen)
        if gaussian_smooths(real_number(sigmas[i], "sigma"))
    ]


@lru_cache(maxsize=64)
def _usual_passes(ndim: int, sigma: float, order: int, mode: str, truncate: float) -> list[AxisPass]:
    """Return the passes of a Gaussian filter with plain arguments, for a cache to keep.

    Checking the arguments takes longer than filtering a small array. Short windows suit any shape.
    """
    return gaussian_passes(stand_in((1,) * ndim, np.float64), sigma, order, mode, truncate)


def gaussian_filter1d(
    input: ArrayLike,
    sigma: float,
    axis: int = -1,
    order: int = 0,
    output: Output = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    truncate: float = 4.0,
    *,
    radius: int | None = None,
) -> Array:
    """Apply `gaussian_filter` along one axis.

    Examples
    --------
    >>> gaussian_filter1d([0.0, 0.0, 1.0, 0.0, 0.0], 1).round(2)
    array([0.06, 0.24, 0.4 , 0.24, 0.06])
    """
    source = as_filter_input(input)
    target = as_output(output, source, promote=True)
    axis = as_axis(axis, source.ndim)
    weights = gaussian_along(target, axis, sigma, order, truncate, radius)
    return apply_passes(source, target, [(axis, weights, 0, border_mode(mode, RefusedCall))], cval)


def gaussian_filter(
    input: ArrayLike,
    sigma: float | Sequence[float],
    order: int | Sequence[int] = 0,
    output: Output = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    truncate: float = 4.0,
    *,
    radius: int | Sequence[int | None] | None = None,
    axes: Axes = None,
    nan_policy: str = "propagate",
) -> Array:
    """Convolve with a Gaussian, or with one of its derivatives.

    Parameters
    ----------
    sigma : float, or one per filtered axis
        The standard deviation in pixels. An axis with 0 is left alone.
    order : int, or one per filtered axis
        How often to differentiate.
    truncate : float
        The window has a radius of ``int(truncate * sigma + 0.5)`` pixels.
    radius : int, or one per filtered axis, optional
        That radius, given directly.
    nan_policy : {"propagate", "omit", "raise"}
        With "omit", the weights are renormalized over the values that are not NaN.

    See `fastops.ndimage` for the shared arguments.

    Examples
    --------
    >>> gaussian_filter([[0.0, 0.0, 0.0], [0.0, 9.0, 0.0]], 1).round(1)
    array([[0.9, 1.3, 0.9],
           [1.7, 2.4, 1.7]])
    """
    source = as_filter_input(input)
    target = as_output(output, source)
    plain = radius is axes is None and type(order) is int and type(mode) is str and type(truncate) is float
    if plain and (type(sigma) is float or type(sigma) is int) and 0 < sigma <= 100 and 0 < truncate <= 16:
        passes = _usual_passes(target.ndim, sigma, order, mode, truncate)
    else:
        passes = gaussian_passes(target, sigma, order, mode, truncate, radius, axes)
    if not omits_nan(nan_policy, source, "input"):
        return apply_passes(source, target, passes, cval)
    if np.any(order):
        raise RefusedValue(f"order is {order}, but nan_policy='omit' cannot renormalize a derivative")
    return smooth_over_gaps(source, target, passes, cval)


def _box(source: Array, axis: int, size: int, origin: Any, mode: int) -> AxisPass:
    check_window(size, source.shape[axis], "size", size)
    return axis, box_weights(size), as_origin(origin, size), mode


def box_passes(source: Array, size: Any, mode: Modes, origin: Any, axes: Axes) -> list[AxisPass]:
    """Check the arguments of `uniform_filter`, and return its passes."""
    chosen = as_axes(axes, source.ndim)
    sizes = [real_number(one, "size") for one in per_axis(size, len(chosen), "size")]
    origins, modes = per_axis(origin, len(chosen), "origin"), as_modes(mode, len(chosen))
    if not all(map(math.isfinite, sizes)):
        raise RefusedValue(f"size must be finite, not {size}")
    return [
        _box(source, axis, int(sizes[i]), origins[i], modes[i])
        for i, axis in enumerate(chosen)
        if sizes[i] > 1
    ]


def uniform_filter1d(
    input: ArrayLike,
    size: int,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
) -> Array:
    """Apply `uniform_filter` along one axis.

    Examples
    --------
    >>> uniform_filter1d([0.0, 0.0, 3.0, 0.0, 0.0], 3)
    array([0., 1., 1., 1., 0.])
    """
    source = as_filter_input(input)
    axis = as_axis(axis, source.ndim)
    if real_number(size, "size") < 1:
        raise RefusedCall(f"incorrect filter size: size must be at least 1, not {size}")
    target = as_output(output, source, promote=True)
    box = _box(source, axis, as_integer(size, "size"), origin, border_mode(mode, RefusedCall))
    return apply_passes(source, target, [box], cval)


def uniform_filter(
    input: ArrayLike,
    size: int | Sequence[int] = 3,
    output: Output = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: int | Sequence[int] = 0,
    *,
    axes: Axes = None,
    nan_policy: str = "propagate",
) -> Array:
    """Return the mean of a box of `size` pixels along each filtered axis.

    A NaN, an infinity or a huge value affects only the boxes that hold it, and equal boxes give equal
    results. See `fastops.ndimage` for the shared arguments.

    Examples
    --------
    >>> uniform_filter([1.0, float("nan"), 1.0, 1.0, 1.0], 3)
    array([nan, nan, nan,  1.,  1.])
    >>> uniform_filter([1.0, float("nan"), 4.0, 1.0, 1.0], 3, nan_policy="omit")
    array([1. , 2.5, 2.5, 2. , 1. ])
    """
    source = as_filter_input(input)
    target = as_output(output, source, promote=True)
    smooth = smooth_over_gaps if omits_nan(nan_policy, source, "input") else apply_passes
    return smooth(source, target, box_passes(source, size, mode, origin, axes), cval)
