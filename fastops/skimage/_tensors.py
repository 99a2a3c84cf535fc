"""Hessians, structure tensors and their eigenvalues."""

import math
import warnings
from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops import ndimage
from fastops._arrays import Array, in_a_row, real_number
from fastops._filtering.execution import AxisPass, run_passes
from fastops._filtering.windows import gaussian_radius, gaussian_weights
from fastops._fusion import fuse
from fastops._kernels.enhancement import drivers
from fastops._kernels.filters.drivers import Weights1D, weights_1d
from fastops._refusals import RefusedValue, Uncovered
from fastops.ndimage._arguments import as_modes
from fastops.skimage._dtypes import as_float, real_pixels
from fastops.skimage._library import stands_for
from fastops.skimage._pictures import is_finite, picture, smooth

Pairs = list[tuple[int, int]]

_NEGLIGIBLE = 1e-40  # of the largest weight


def _axis_pairs(ndim: int, order: str) -> Pairs:
    """Return the axes of each element of a symmetric matrix's upper triangle."""
    if order != "rc" and (order != "xy" or ndim > 2):
        raise RefusedValue(f"order is {order!r}, but it must be 'rc', or for two axes 'xy'")
    return list(combinations_with_replacement(range(ndim)[:: 1 if order == "rc" else -1], 2))


class GaussianHessian:
    """Second derivatives of a float image at any scale, each as two Gaussian first derivatives in a row.

    The arrays are allocated once, and each call overwrites the last one's results.
    """

    def __init__(self, image: Array, mode: Any, cval: Any, order: str = "rc") -> None:
        self._image, self._pairs = image, _axis_pairs(image.ndim, order)
        self._modes, self._cval = as_modes(mode, image.ndim), real_number(cval, "cval")
        self._trims = is_finite(image) and math.isfinite(self._cval)
        self._elements = [np.empty(image.shape, image.dtype) for _ in self._pairs]

    def _weights(self, sigma: Any, order: int, truncate: int, length: int) -> Weights1D:
        """Return SciPy's weights, less the tails that cannot count unless they meet a NaN or an infinity."""
        width = real_number(sigma, "sigma")
        if not 1e-3 < width < math.inf:
            raise Uncovered(
                f"sigma is {sigma}, but fastops covers only Gaussian derivatives of a positive width"
            )
        half = (sigma if isinstance(sigma, np.float32) else width) * (1 / math.sqrt(2))
        weights = gaussian_weights(half, order, gaussian_radius(float(half), truncate, length))
        tail = int(np.argmax(np.abs(weights) > _NEGLIGIBLE * np.abs(weights).max())) if self._trims else 0
        return weights_1d(weights[tail : len(weights) - tail])

    def _derivatives(self, sigma: Any) -> list[list[AxisPass]]:
        """Return the passes of the first derivative along each axis."""
        shape = self._image.shape
        sigmas = [sigma] * len(shape) if np.isscalar(sigma) else list(sigma)
        if len(sigmas) != len(shape):
            raise Uncovered(f"sigma has {len(sigmas)} values, but the image has {len(shape)} axes")
        truncate = 8 if all(real_number(one, "sigma") > 1 for one in sigmas) else 100
        weights = [
            [self._weights(one, order, truncate, length) for order in (0, 1)]
            for one, length in zip(sigmas, shape, strict=True)
        ]
        axes = range(len(shape))
        return [
            [(axis, weights[axis][axis == along], 0, self._modes[axis]) for axis in axes] for along in axes
        ]

    def __call__(self, sigma: Any) -> list[Array]:
        derivatives, slope, held = self._derivatives(sigma), self._elements[-1], None
        for (first, second), element in zip(self._pairs, self._elements, strict=True):
            if first != held:  # the last element's array holds the slope until it is filtered in place
                run_passes(self._image, slope, derivatives[first], self._cval)
                held = first
            run_passes(slope, element, derivatives[second], self._cval)
        return self._elements


def _along(values: Any, axis: int, ndim: int) -> Array:
    return np.reshape(values, [-1 if one == axis else 1 for one in range(ndim)])


def _half_difference(array: Array, axis: int) -> Array:
    """Return what `np.gradient` does along one axis, but only half of it at both ends."""
    return ndimage.correlate(array, _along([-0.5, 0.0, 0.5], axis, array.ndim), mode="nearest")


@fuse
def _second_differences(image: Array, sigma: Any, mode: Any, cval: Any, pairs: Pairs) -> list[Array]:
    blurred, slopes = smooth(as_float(image), sigma, mode, cval), []
    for axis, length in enumerate(image.shape):
        factors = np.ones(length, blurred.dtype)
        factors[[0, -1]] = 2
        slopes.append(_half_difference(blurred, axis) * _along(factors, axis, image.ndim))
    return [_half_difference(slopes[first], second) for first, second in pairs]


def _hessian_by_differences(image: Array, sigma: Any, mode: Any, cval: Any, pairs: Pairs) -> list[Array]:
    elements = _second_differences(image, sigma, mode, cval, pairs)
    for element, (_, second) in zip(elements, pairs, strict=True):
        element.swapaxes(0, second)[[0, -1]] *= 2  # here rather than in the stage, where it costs a pass
    return elements


@stands_for("feature")
def hessian_matrix(
    image: ArrayLike,
    sigma: Any = 1,
    mode: str = "constant",
    cval: float = 0,
    order: str = "rc",
    use_gaussian_derivatives: bool | None = None,
) -> list[Array]:
    """Return the upper triangle of each pixel's matrix of second derivatives, as a list of arrays.

    They are Gaussian derivatives with `use_gaussian_derivatives`, and else differences of the blurred image.

    Examples
    --------
    >>> bowl = np.add.outer(np.arange(41.0) ** 2, np.zeros(41))
    >>> [float(one[20, 20].round(6)) for one in hessian_matrix(bowl, use_gaussian_derivatives=False)]
    [2.0, 0.0, 0.0]
    """
    source = picture(image)
    pairs = _axis_pairs(source.ndim, order)
    if use_gaussian_derivatives:
        return GaussianHessian(as_float(source), mode, cval, order)(sigma)
    if min(source.shape) < 2:
        raise RefusedValue(f"image has shape {source.shape}, but differences need two pixels along each axis")
    elements = _hessian_by_differences(source, sigma, mode, cval, pairs)
    if use_gaussian_derivatives is None:
        message = "scikit-image will change the default of use_gaussian_derivatives from False to True"
        warnings.warn(message, FutureWarning, stacklevel=3)
    return elements


@fuse
def _structure_tensor(image: Array, sigma: Any, mode: Any, cval: Any, pairs: Pairs) -> list[Array]:
    pixels = as_float(image)
    slopes = [ndimage.sobel(pixels, axis, mode=mode, cval=cval) for axis in range(image.ndim)]
    return [smooth(slopes[first] * slopes[second], sigma, mode, cval) for first, second in pairs]


@stands_for("feature")
def structure_tensor(
    image: ArrayLike, sigma: Any = 1, mode: str = "constant", cval: float = 0, order: str = "rc"
) -> list[Array]:
    """Return the blurred products of the Sobel derivatives: the tensor's upper triangle, as a list of arrays.

    Axes of length 1 are dropped.

    Examples
    --------
    >>> ramp = np.add.outer(np.arange(15.0), np.zeros(15))
    >>> [float(one[7, 7].round(6)) for one in structure_tensor(ramp)]
    [64.0, 0.0, 0.0]
    """
    source = real_pixels(image)
    _axis_pairs(source.ndim, order)
    if not np.isscalar(sigma) and len(sigma := tuple(sigma)) != source.ndim:
        raise RefusedValue(f"sigma has {len(sigma)} values, but the image has {source.ndim} axes")
    source = picture(source.squeeze(), (2, 3, 4, 5))
    return _structure_tensor(source, sigma, mode, cval, _axis_pairs(source.ndim, order))


def eigenvalues_2x2(a: Array, b: Array, c: Array) -> tuple[Array, Array]:
    """Return the larger and the smaller eigenvalue of [[a, b], [b, c]], in operations that can be fused."""
    mean, half = (a + c) * 0.5, (a - c) * 0.5
    radius = np.sqrt(b * b + half * half)
    return mean + radius, mean - radius


@fuse
def _stacked_2x2(a: Array, b: Array, c: Array) -> Array:
    return np.stack(eigenvalues_2x2(a, b, c))


def _eigenvalues(given: Sequence[ArrayLike], argument: str) -> Array:
    elements = [real_pixels(one, argument) for one in given]
    if len(elements) not in (3, 6) or (len(elements) == 6 and elements[0].ndim != 3):
        raise Uncovered(f"{argument} has {len(elements)} arrays, but fastops covers only 2-D and 3-D images")
    shape, dtype = elements[0].shape, elements[0].dtype
    if dtype.char not in "fd" or any((one.shape, one.dtype) != (shape, dtype) for one in elements):
        raise Uncovered(f"the arrays in {argument} are not all float32 or all float64, or differ in shape")
    if len(elements) == 3:
        return _stacked_2x2(*elements)
    found = np.empty((3, *shape), dtype.char)
    drivers.eigenvalues_3x3([*map(in_a_row, elements), *found])
    return found


@stands_for("feature")
def hessian_matrix_eigvals(H_elems: Sequence[ArrayLike]) -> Array:
    """Return the eigenvalues of `hessian_matrix`'s result along a new first axis, the largest first.

    Examples
    --------
    >>> hessian_matrix_eigvals([np.full((1, 1), value) for value in (2.0, 1.0, 2.0)]).ravel()
    array([3., 1.])
    """
    return _eigenvalues(H_elems, "H_elems")


@stands_for("feature")
def structure_tensor_eigenvalues(A_elems: Sequence[ArrayLike]) -> Array:
    """Return the eigenvalues of `structure_tensor`'s result along a new first axis, the largest first.

    Examples
    --------
    >>> structure_tensor_eigenvalues([np.ones((1, 1, 1))] * 6).ravel().round(9)
    array([3., 0., 0.])
    """
    return _eigenvalues(A_elems, "A_elems")
