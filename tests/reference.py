"""Filters as a padded array and a plain sum, and inputs to try them on."""

import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np

MODES = ["reflect", "mirror", "nearest", "wrap", "constant"]
ROOT = Path(__file__).parent.parent
_PADDING = {"reflect": "symmetric", "mirror": "reflect", "nearest": "edge", "wrap": "wrap"}


def padded(array, widths, mode, cval):
    array = np.asarray(array, float)
    if mode == "constant" and widths:
        return np.pad(array, widths, constant_values=cval)
    for axis, width in enumerate(widths):
        array = array.take(np.pad(np.arange(array.shape[axis]), width, _PADDING[mode]), axis)
    return array


def correlation(array, weights, mode="reflect", cval=0.0, origin=0):
    """In float64; `weights` has an axis for each of the array's, and its zeros are skipped."""
    weights = np.asarray(weights, float)
    origins = np.broadcast_to(origin, weights.ndim)
    widths = [(n // 2 + o, (n - 1) // 2 - o) for n, o in zip(weights.shape, origins, strict=True)]
    total, array = np.zeros(np.shape(array)), padded(array, widths, mode, cval)
    with np.errstate(all="ignore"):
        for index in zip(*np.nonzero(weights), strict=True):
            window = tuple(slice(i, i + n) for i, n in zip(index, total.shape, strict=True))
            total += weights[index] * array[window]
    return total


def windows(array, shape, mode="reflect", cval=0):
    """A view with the window of each element on further axes."""
    for axis, n in enumerate(shape):
        widths = [(n // 2, (n - 1) // 2) if i == axis else (0, 0) for i in range(array.ndim)]
        if mode == "constant":
            array = np.pad(array, widths, constant_values=cval)
        else:
            array = array.take(np.pad(np.arange(array.shape[axis]), widths[axis], _PADDING[mode]), axis)
    return np.lib.stride_tricks.sliding_window_view(array, shape)


def along(weights, axis, ndim):
    return np.reshape(weights, [-1 if i == axis else 1 for i in range(ndim)])


def separable(array, lines, mode="reflect", cval=0.0):
    for axis, weights in enumerate(lines):
        array = correlation(array, along(weights, axis, np.ndim(array)), mode, cval)
    return array


def bell(sigma):
    radius = int(4 * sigma + 0.5)
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    return weights / weights.sum()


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
        return np.asarray(dtype.type(np.iinfo(dtype).max) - rng.integers(0, 9, shape, dtype))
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


def assert_same_bits(result, expected):
    """Zeros must have the same sign too. One NaN is as good as another."""
    result, expected = (np.asarray(a, a.dtype.newbyteorder("=")) for a in (result, expected))
    assert result.dtype == expected.dtype
    if result.dtype == bool:
        result, expected = result.view("u1"), expected.view("u1")
    np.testing.assert_array_equal(result, expected, strict=True)
    for part in (np.real, np.imag) if result.dtype.kind in "fc" else ():
        zeros = part(expected) == 0
        np.testing.assert_array_equal(np.signbit(part(result))[zeros], np.signbit(part(expected))[zeros])


def _unaligned(array):
    return np.ndarray(array.shape, array.dtype, np.zeros(array.nbytes + 1, np.uint8).data, 1)


def _spaced(array, step):
    room = np.zeros([abs(step) * n for n in array.shape], array.dtype)
    return room[(*[slice(None, None, step)] * array.ndim, ...)]


LAYOUTS = {
    "C": lambda array: np.empty(array.shape, array.dtype),
    "Fortran": lambda array: np.empty(array.shape, array.dtype, order="F"),
    "reversed": lambda array: _spaced(array, -1),
    "strided": lambda array: _spaced(array, 2),
    "cropped": lambda array: _spaced(array, 2).base[(*map(slice, array.shape), ...)],
    "swapped": lambda array: np.empty(array.shape, array.dtype.newbyteorder()),
    "unaligned": _unaligned,
}


def laid_out(array, layout):
    """The same values in another arrangement of memory."""
    result = LAYOUTS[layout](array)
    result[...] = array
    return result


def peak_memory(call):
    call()
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def python(code, *, env=None, before=(), check=True):
    """Run `code` in a new interpreter, with `env` added to a clean environment."""
    clean = {k: v for k, v in os.environ.items() if not k.endswith(("_NUM_THREADS", "FASTOPS_TIER"))}
    done = subprocess.run(
        [*before, sys.executable, "-c", code],
        env=clean | (env or {}),
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert not check or done.returncode == 0, done.stderr
    return done
