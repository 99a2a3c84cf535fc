"""Seeded arrays to try the operators on."""

import numpy as np


def noise(shape, dtype, seed=0):
    """Values over the whole range of narrow integers, and of both signs where the type has them."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return np.asarray(rng.integers(max(limits.min, -(2**20)), min(limits.max, 2**20) + 1, shape), dtype)
    values = rng.uniform(-100, 100, shape)
    return np.asarray(values + 1j * rng.uniform(-100, 100, shape) if dtype.kind == "c" else values, dtype)


SCENES = ["noise", "whole range", "offset", "plateaus", "constant"]
WIDE_DTYPES = ["i4", "u4", "i8", "u8", "f4", "f8"]


def scene(kind, shape, dtype, seed=0):
    """Values like users', on which a sum that rounds otherwise shows. `kind` is one of SCENES."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if kind == "noise" or dtype.kind == "b":
        return noise(shape, dtype, seed)
    if dtype.kind == "c":
        real, imaginary = (scene(kind, shape, f"f{dtype.itemsize // 2}", seed + i) for i in range(2))
        return np.asarray(real + 1j * imaginary, dtype)
    if kind == "offset" and dtype.kind == "f":
        return np.asarray(rng.choice([4000, -1e6, 1e9]) + rng.random(shape), dtype)
    if kind == "offset":
        least = np.iinfo(dtype).min if dtype.kind == "i" and seed % 2 else np.iinfo(dtype).max - 8
        return np.asarray(rng.integers(least, least + 8, shape, dtype, endpoint=True))
    if dtype.kind == "f":
        values = rng.standard_normal(shape) * 10.0 ** rng.integers(-12, 13, shape)
    else:
        values = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    values = np.array(values, dtype)
    if kind == "plateaus":
        values[rng.random(shape) < 0.3] = -0.0
        for axis, length in enumerate(values.shape):
            values = values.take(np.arange(length) // 11, axis)
    elif kind == "constant":
        values[...] = values.flat[:1].sum()
    return values
