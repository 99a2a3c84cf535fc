"""Gradients and Laplacians. As in SciPy, the terms are added and squared in the output's dtype."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import Array, real_number
from fastops._filtering.execution import AxisPass, run_two_terms
from fastops._kernels.filters.drivers import SECOND_DIFFERENCE, edge_passes
from fastops._refusals import RefusedType
from fastops.ndimage._arguments import (
    Axes,
    Modes,
    Output,
    as_axes,
    as_axis,
    as_filter_input,
    as_modes,
    as_output,
    per_axis,
)
from fastops.ndimage._complex import apply_passes
from fastops.ndimage._smoothing import gaussian_passes


def _edges(input: ArrayLike, axis: int, output: Output, mode: Modes, cval: Any, prewitt: bool) -> Array:
    source = as_filter_input(input)
    axis = as_axis(axis, source.ndim)
    target = as_output(output, source)
    return apply_passes(source, target, edge_passes(axis, as_modes(mode, source.ndim), prewitt), cval)


def sobel(
    input: ArrayLike, axis: int = -1, output: Output = None, mode: Modes = "reflect", cval: complex = 0.0
) -> Array:
    """Return the central difference along `axis`, smoothed by [1, 2, 1] along every other axis.

    Unsigned integers wrap around; `fastops.image.sobel_gradients` keeps the sign. See `fastops.ndimage`
    for the shared arguments.

    Examples
    --------
    >>> sobel([[0, 0, 1, 1]])
    array([[0, 4, 4, 0]])
    """
    return _edges(input, axis, output, mode, cval, prewitt=False)


def prewitt(
    input: ArrayLike, axis: int = -1, output: Output = None, mode: Modes = "reflect", cval: complex = 0.0
) -> Array:
    """Return the central difference along `axis`, smoothed by [1, 1, 1] along every other axis.

    See `fastops.ndimage` for the shared arguments.

    Examples
    --------
    >>> prewitt([[0, 0, 1, 1]])
    array([[0, 3, 3, 0]])
    """
    return _edges(input, axis, output, mode, cval, prewitt=True)


def _sum_terms(
    term: Callable[[Array, int, Any], Any], count: int, source: Array, target: Array, magnitude: bool
) -> Array:
    """Write the sum of `count` terms to `target`, or with `magnitude` the root of their squares' sum.

    term(source, i, output) fills the array, or returns a new one of the dtype, that it is given.
    """
    if count == 0:
        np.copyto(target, source, casting="unsafe")
        return target
    if count > 1 and np.may_share_memory(source, target):
        source = source.copy("K")
    term(source, 0, target)
    if magnitude:
        with np.errstate(all="ignore"):
            np.multiply(target, target, out=target)
    for i in range(1, count):
        part = term(source, i, target.dtype)
        with np.errstate(all="ignore"):
            target += np.multiply(part, part, out=part) if magnitude else part
        del part  # before the next is allocated
    if magnitude:
        with np.errstate(all="ignore"):
            np.sqrt(target, out=target, casting="unsafe")
    return target


def _sum_chains(
    terms: list[list[AxisPass]], source: Array, target: Array, cval: Any, magnitude: bool
) -> Array:
    fusable = len(terms) == 2 and target.dtype.kind in "iuf"
    if fusable and run_two_terms(source, target, terms[0], terms[1], magnitude, real_number(cval, "cval")):
        return target

    def term(source: Array, i: int, output: Output) -> Array:
        return apply_passes(source, as_output(output, source), terms[i], cval)

    return _sum_terms(term, len(terms), source, target, magnitude)


def laplace_terms(ndim: int, mode: Modes, axes: Axes) -> list[list[AxisPass]]:
    """Check the arguments of `laplace`, and return the passes of each of its terms."""
    chosen = as_axes(axes, ndim)
    modes = as_modes(mode, len(chosen))
    return [[(axis, SECOND_DIFFERENCE, 0, modes[i])] for i, axis in enumerate(chosen)]


def laplace(
    input: ArrayLike,
    output: Output = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    *,
    axes: Axes = None,
) -> Array:
    """Return the sum of the second differences, [1, -2, 1], along the filtered axes.

    See `fastops.ndimage` for the shared arguments.

    Examples
    --------
    >>> laplace([[0, 0, 0], [0, 1, 0], [0, 0, 0]])
    array([[ 0,  1,  0],
           [ 1, -4,  1],
           [ 0,  1,  0]])
    """
    source = as_filter_input(input)
    target = as_output(output, source)
    return _sum_chains(laplace_terms(source.ndim, mode, axes), source, target, cval, magnitude=False)


def _gaussian_terms(
    target: Array, sigma: Any, order: int, mode: Modes, chosen: Sequence[int], options: dict[str, Any]
) -> list[list[AxisPass]]:
    if unknown := options.keys() - {"truncate", "radius"}:
        raise RefusedType(
            f"unexpected keyword argument {min(unknown)!r}; a Gaussian takes truncate and radius"
        )
    return [
        gaussian_passes(target, sigma, [order * (i == axis) for i in range(target.ndim)], one, **options)
        for axis, one in zip(chosen, per_axis(mode, len(chosen), "mode"), strict=True)
    ]


def gaussian_laplace_terms(
    target: Array, sigma: Any, mode: Modes, axes: Axes, options: dict[str, Any]
) -> list[list[AxisPass]]:
    """Check the arguments of `gaussian_laplace`, and return the passes of each of its terms."""
    chosen = as_axes(axes, target.ndim)
    sigmas = per_axis(sigma, len(chosen), "sigma")
    if len(chosen) < target.ndim:
        sigmas = [sigmas[chosen.index(axis)] if axis in chosen else 0 for axis in range(target.ndim)]
    return _gaussian_terms(target, sigmas, 2, mode, chosen, options)


def gaussian_gradient_terms(
    target: Array, sigma: Any, mode: Modes, axes: Axes, options: dict[str, Any]
) -> list[list[AxisPass]]:
    """Check the arguments of `gaussian_gradient_magnitude`, and return the passes of each of its terms."""
    return _gaussian_terms(target, sigma, 1, mode, as_axes(axes, target.ndim), options)


def gaussian_laplace(
    input: ArrayLike,
    sigma: float | Sequence[float],
    output: Output = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    *,
    axes: Axes = None,
    **kwargs: Any,
) -> Array:
    """Return the sum of the Gaussian second derivatives along the filtered axes.

    `sigma`, and `truncate` or `radius` among `kwargs`, are those of `gaussian_filter`. Each derivative
    takes one of the modes. See `fastops.ndimage` for the shared arguments.

    Examples
    --------
    >>> gaussian_laplace([0.0, 0.0, 1.0, 0.0, 0.0], 1).round(1)
    array([ 0.2,  0. , -0.4,  0. ,  0.2])
    """
    source = as_filter_input(input)
    target = as_output(output, source)
    terms = gaussian_laplace_terms(target, sigma, mode, axes, kwargs)
    return _sum_chains(terms, source, target, cval, magnitude=False)


def gaussian_gradient_magnitude(
    input: ArrayLike,
    sigma: float | Sequence[float],
    output: Output = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    *,
    axes: Axes = None,
    **kwargs: Any,
) -> Array:
    """Return the length of the vector of Gaussian first derivatives along `axes`.

    As in SciPy, `sigma` is for all of the input's axes, whatever `axes` is: give 0 for an axis that must
    not be smoothed. Otherwise the arguments are those of `gaussian_laplace`.

    Examples
    --------
    >>> gaussian_gradient_magnitude([0.0, 0.0, 0.0, 1.0, 1.0, 1.0], 1).round(1)
    array([0. , 0.1, 0.4, 0.4, 0.1, 0. ])
    """
    source = as_filter_input(input)
    target = as_output(output, source)
    terms = gaussian_gradient_terms(target, sigma, mode, axes, kwargs)
    return _sum_chains(terms, source, target, cval, magnitude=True)


def _generic(
    input: ArrayLike,
    derivative: Callable[..., Any],
    output: Output,
    mode: Modes,
    extra: tuple[Any, ...],
    keywords: Mapping[str, Any] | None,
    axes: Axes,
    magnitude: bool,
) -> Array:
    source = as_filter_input(input)
    target = as_output(output, source)
    chosen = as_axes(axes, source.ndim)
    modes = per_axis(mode, len(chosen), "mode")

    def term(source: Array, i: int, output: Output) -> Any:
        return derivative(source, chosen[i], output, modes[i], *extra, **(keywords or {}))

    return _sum_terms(term, len(chosen), source, target, magnitude)


def generic_laplace(
    input: ArrayLike,
    derivative2: Callable[..., Any],
    output: Output = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    extra_arguments: Sequence[Any] = (),
    extra_keywords: Mapping[str, Any] | None = None,
    *,
    axes: Axes = None,
) -> Array:
    """Return the sum of a second derivative of your own along the filtered axes.

    It is called as ``derivative2(input, axis, output, mode, cval, *extra_arguments, **extra_keywords)``,
    where `output` is either an array to fill or the dtype of a new one to return.

    Examples
    --------
    >>> from fastops.ndimage import correlate1d
    >>> generic_laplace([0, 1, 0], lambda a, axis, *rest: correlate1d(a, [1, -2, 1], axis, *rest))
    array([ 1, -2,  1])
    """
    extra = (cval, *extra_arguments)
    return _generic(input, derivative2, output, mode, extra, extra_keywords, axes, magnitude=False)


def generic_gradient_magnitude(
    input: ArrayLike,
    derivative: Callable[..., Any],
    output: Output = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    extra_arguments: Sequence[Any] = (),
    extra_keywords: Mapping[str, Any] | None = None,
    *,
    axes: Axes = None,
) -> Array:
    """Return the length of the vector of a derivative of your own, which is called as in `generic_laplace`.

    Examples
    --------
    >>> generic_gradient_magnitude([[0.0, 3.0], [4.0, 7.0]], sobel)
    array([[20., 20.],
           [20., 20.]])
    """
    extra = (cval, *extra_arguments)
    return _generic(input, derivative, output, mode, extra, extra_keywords, axes, magnitude=True)
