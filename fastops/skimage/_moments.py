"""What follows from the moments of regions. The first axis of each array runs over the regions."""

import math

import numpy as np

from fastops._arrays import Array

POWERS = 4  # the orders along each axis, from 0
_NEARLY_ZERO = 1e-9  # of the second moments; far above their rounding
_EXACT_FRACTION = 16  # sums of products of two multiples of 1/16 do not round, in a region of any usual size


def _moment(moments: Array, *axes: int) -> Array:
    """Return the moment that has one power for each mention of an axis."""
    return np.asarray(np.moveaxis(moments, 0, -1)[tuple(map(axes.count, range(moments.ndim - 1)))])


def centres(raw: Array) -> Array:
    with np.errstate(all="ignore"):  # a region without weight has none
        return np.stack([_moment(raw, axis) / _moment(raw) for axis in range(raw.ndim - 1)], axis=1)


def shifted(moments: Array, distances: Array) -> Array:
    """Return the moments of regions that have moved by `distances`, by the binomial theorem.

    `distances` has a column for each axis. Any further axes of `moments` are channels.
    """
    for axis, distance in enumerate(distances.T.astype(float), 1):
        by_power, step = np.moveaxis(moments, axis, 0), distance.reshape(-1, *[1] * (moments.ndim - 2))
        moved = [
            sum(math.comb(power, k) * step ** (power - k) * by_power[k] for k in range(power + 1))
            for power in range(POWERS)
        ]
        moments = np.stack(moved, axis)
    return moments


def normalized(central: Array, spacing: Array) -> Array:
    """Return the moments that do not depend on scale. Those of orders 0 and 1 are NaN."""
    ndim = central.ndim - 1
    orders = np.indices(central.shape[1:]).sum(0)
    mass = _moment(central).reshape(-1, *[1] * ndim)
    with np.errstate(all="ignore"):
        return np.where(
            orders < 2, np.nan, central / float(spacing.min()) ** orders / mass ** (orders / ndim + 1)
        )


def hu_invariants(normalized: Array) -> Array:
    """Return the seven invariants of Hu (1962), from the complex moments that they abbreviate."""
    n = np.moveaxis(normalized, 0, -1)
    with np.errstate(all="ignore"):
        c20 = n[2, 0] - n[0, 2] + 2j * n[1, 1]
        c21 = n[3, 0] + n[1, 2] + 1j * (n[2, 1] + n[0, 3])
        c30 = n[3, 0] - 3 * n[1, 2] + 1j * (3 * n[2, 1] - n[0, 3])
        third, mixed = c30 * c21.conj() ** 3, c20 * c21.conj() ** 2
        squares = [one.real**2 + one.imag**2 for one in (c20, c30, c21)]
    return np.stack([n[2, 0] + n[0, 2], *squares, third.real, mixed.real, third.imag], axis=1)


def inertia_tensors(central: Array) -> Array:
    axes = range(central.ndim - 1)
    total = sum(_moment(central, axis, axis) for axis in axes)
    rows = [
        [total - _moment(central, i, j) if i == j else -_moment(central, i, j) for j in axes] for i in axes
    ]
    return np.ascontiguousarray(np.moveaxis(np.array(rows) / _moment(central), -1, 0))


def _rounds(lengths: Array) -> Array:
    return np.asarray(lengths * float(_EXACT_FRACTION) % 1 != 0)


def hang_on_rounding(central: Array, centroids: Array, spacing: Array) -> Array:
    """Return for which regions of a picture the last bits of the sums decide the orientation.

    Those lie along a row, where the angle jumps from -pi/2 to pi/2, or are as wide in all directions.
    """
    down, mixed, across = central[:, 2, 0], central[:, 1, 1], central[:, 0, 2]
    noise = _NEARLY_ZERO * (down + across)
    exact = ~_rounds(centroids).any(1) & ~_rounds(spacing).any()
    return np.asarray((abs(mixed) < noise) & (down < across + noise) & ~exact)


def _by_products(weights: Array, centre: Array, spacing: Array) -> Array:
    rows, columns = (
        (np.arange(n, dtype=float) * pitch - middle)[:, None] ** np.arange(float(POWERS))
        for n, pitch, middle in zip(weights.shape, spacing, centre, strict=True)
    )
    down = np.einsum(weights, [2, 1], rows, [2, 3], [3, 1], optimize=True)
    return np.asarray(np.einsum(down, [0, 2], columns, [2, 3], [0, 3], optimize=True))


def central_by_products(mask: Array, centre: Array, spacing: Array) -> Array:
    """Return one picture's central moments as matrix products, which round as scikit-image's do."""
    weights = mask.astype(float)
    if _rounds(spacing).any():
        centre = centres(_by_products(weights, np.zeros(2), spacing)[None])[0]
    return _by_products(weights, centre, spacing)
