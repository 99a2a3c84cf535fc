"""One-dimensional weights, prepared for the drivers."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastops._kernels.filters.drivers import Line
from fastops._kernels.filters.drivers import negligible as negligible
from fastops._kernels.filters.drivers import weighted_line as weighted_line
from fastops._refusals import RefusedValue

LONGEST_WINDOW = 2**20  # or 16 times the axis, if that is more
HIGHEST_ORDER = 32
_LONGEST_CACHED = 2048


def check_window(size: float, length: int, argument: str, value: object) -> None:
    limit = max(LONGEST_WINDOW, 16 * length)
    if not size <= limit:
        raise RefusedValue(
            f"{argument} is {value}, which makes a window longer than {limit}, "
            f"the limit for an axis of length {length}"
        )


def gaussian_weights(sigma: Any, order: int, radius: int) -> NDArray[np.float64]:
    # Results must equal SciPy's, so every rounding here is the one its weights go through.
    variance = sigma * sigma
    offsets = np.arange(-radius, radius + 1, dtype=np.float64)
    weights: NDArray[np.float64] = np.exp(-0.5 / variance * offsets**2)
    weights /= weights.sum()
    if order:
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


def _gaussian(sigma: Any, order: int, radius: int) -> Line:
    return weighted_line(gaussian_weights(sigma, order, radius))


_cached_gaussian = lru_cache(maxsize=128, typed=True)(_gaussian)


def gaussian_radius(sigma: float, truncate: float, length: int) -> int:
    radius = truncate * sigma + 0.5
    if not 0 <= radius < LONGEST_WINDOW // 2:
        if math.isnan(radius) or radius <= -1:
            raise RefusedValue(f"sigma ({sigma}) and truncate ({truncate}) must not be negative or NaN")
        check_window(2 * radius, length, "sigma", f"{sigma:g} with truncate {truncate:g}")
    return int(radius)


def gaussian_line(sigma: Any, order: int, radius: int) -> Line:
    """Return the weights of a Gaussian or its derivative, from a cache if they are short.

    `sigma` is a Python or NumPy scalar, and is squared in its own type.
    """
    make = _cached_gaussian if radius <= _LONGEST_CACHED else _gaussian
    return make(sigma, order, radius)
