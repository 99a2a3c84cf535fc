"""When Winograd's method pays, and the weights that it needs."""

import math
from functools import cache, lru_cache

import numpy as np

from fastops._arrays import FLOAT32, Array
from fastops._kernels.drivers import winograd
from fastops.nn._matrices import matmul

# Costs, in the time of one multiplication in a matrix product.
_FETCH = 10  # reading a weight
_PREPARE = 60  # making a transformed weight
_TRANSFORM = 20  # transforming a channel's value, either way
_CONVERT = 40  # changing the layout of one


@lru_cache(maxsize=1024)
def best_side(
    images: int, height: int, width: int, channels: int, filters: int, last: bool, reused: bool, forced: bool
) -> int:
    """The side of the cheapest output tile, 2 or 4; or, unless `forced`, 0 for direct convolution."""
    pixels, weights = images * height * width, channels * filters
    values = max(channels, 16) + max(filters, 16)  # fewer would not fill a vector
    costs = {} if forced else {0: 9 * weights * (pixels + _FETCH)}
    for side in (2, 4):
        tiles = images * math.ceil(height / side) * math.ceil(width / side)
        point = weights * (tiles + _FETCH + (0 if reused else _PREPARE)) + tiles * values * _TRANSFORM
        costs[side] = (side + 2) ** 2 * point + (0 if last else pixels * values * _CONVERT)
    return min(costs, key=costs.__getitem__)


@cache
def _taps_to_points(side: int) -> Array:
    """A row for each point: the polynomial's value there, over Lagrange's denominator."""
    points = winograd.finite_points(side)
    rows = [np.array([1, p, p * p]) / math.prod(p - q for q in points if q != p) for p in points]
    along_one_axis = np.array([*rows, (0, 0, 1)])
    return np.kron(along_one_axis, along_one_axis).astype(FLOAT32)


def transformed(packed: Array, side: int) -> Array:
    """From weights that are packed for direct convolution."""
    return matmul(_taps_to_points(side), packed.reshape(packed.shape[1], 9, -1))
