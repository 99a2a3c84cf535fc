"""Checks the length of windows, and makes the weights of a Gaussian and its derivatives."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastops._kernels.filters import drivers
from fastops._kernels.filters.drivers import Weights1D
from fastops._refusals import RefusedValue

HIGHEST_ORDER = 32
_LONGEST_CACHED = 2048


def _too_long(length: int, argument: str, value: object) -> RefusedValue:
    return RefusedValue(
        f"{argument} is {value}, which makes a window longer than {drivers.longest_window(length):.0f}, "
        f"the limit for an axis of length {length}"
    )


def check_window(size: float, length: int, argument: str, value: object) -> None:
    """Refuse a window that is too long for an axis of this length. It came from `argument`'s `value`."""
    if not size <= drivers.longest_window(length):
        raise _too_long(length, argument, value)


def gaussian_weights(sigma: Any, order: int, radius: int) -> NDArray[np.float64]:
    """Return the weights that correlate with a Gaussian or its derivative."""
    weights = drivers.gaussian_bell(sigma, radius)
    if order:
        # Results must equal SciPy's, so every rounding here is the one its weights go through.
        variance = sigma * sigma
        offsets = np.arange(-radius, radius + 1, dtype=np.float64)
        # The derivative of p(x) * bell(x) is (p'(x) - x * p(x) / variance) * bell(x).
        powers = np.arange(order + 1)
        differentiate = np.zeros((order + 1, order + 1))
        differentiate[powers[:-1], powers[1:]] = powers[1:]
        differentiate[powers[1:], powers[:-1]] = np.float64(1) / -variance
        polynomial = (powers == 0).astype(np.float64)
        for _ in range(order):
            polynomial = differentiate.dot(polynomial)
        monomials = np.vander(offsets, order + 1, increasing=True)
        weights *= monomials.dot(polynomial)
    return weights[::-1]


def _gaussian(sigma: Any, order: int, radius: int) -> Weights1D:
    return drivers.weights_1d(gaussian_weights(sigma, order, radius))


_cached_gaussian = lru_cache(maxsize=128, typed=True)(_gaussian)


def gaussian_radius(sigma: float, truncate: float, length: int) -> int:
    """Return the radius of a Gaussian along an axis of this length, or refuse its arguments."""
    radius = drivers.gaussian_radius(sigma, truncate, length)
    if radius >= 0:
        return radius
    if not truncate * sigma > 0:
        raise RefusedValue(f"sigma ({sigma}) and truncate ({truncate}) must not be negative or NaN")
    raise _too_long(length, "sigma", f"{sigma:g} with truncate {truncate:g}")


def prepared_gaussian(sigma: Any, order: int, radius: int) -> Weights1D:
    """Return the prepared weights of a Gaussian or its derivative, from a cache if they are short.

    `sigma` is a float or a NumPy float32, and is squared in its own type.
    """
    make = _cached_gaussian if radius <= _LONGEST_CACHED else _gaussian
    return make(sigma, order, radius)
