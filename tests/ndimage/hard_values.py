"""Random arrays on which arithmetic in a narrower type, or in another order, shows."""

import numpy as np

WIDE_DTYPES = ["i4", "u4", "i8", "u8", "f4", "f8"]


def hard_values(shape, dtype, seed):
    """Integers over their whole range or floats on a large offset, as noise, plateaus or a constant."""
    rng, size = np.random.default_rng(seed), int(np.prod(shape))
    if dtype[0] == "f":
        values = (rng.choice([0.1, 4000, -1e9, 1e15, 1e30]) * (1 + rng.normal(0, 1e-6, size))).astype(dtype)
    else:
        limits = np.iinfo(dtype)
        least, most = [(limits.min, limits.max), (limits.max - 9, limits.max), (limits.min, limits.min + 9)][
            rng.choice([0, 0, 1, 2])
        ]
        values = rng.integers(least, most, size, dtype, endpoint=True)
    return values[np.arange(size) // rng.choice([1, 1, 7, 90, size])].reshape(shape)
