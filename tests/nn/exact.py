"""The network operators in float64, straight from their definitions, and ways to hold ours against them."""

import ctypes
import math
import mmap

import numpy as np

_erfc = np.vectorize(math.erfc, [float])


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


CURVES = {
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: np.clip(x, 0, 6),
    "leaky_relu": lambda x: np.where(x > 0, x, 0.01 * x),
    "sigmoid": sigmoid,
    "tanh": np.tanh,
    "silu": lambda x: x * sigmoid(x),
    "hardsigmoid": lambda x: np.clip(x + 3, 0, 6) / 6,
    "hardswish": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "gelu": lambda x: x / 2 * _erfc(-x / math.sqrt(2)),
    "gelu_tanh": lambda x: x * sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3)),
    None: lambda x: x,
}


def fenced(array):
    """A copy that ends where its memory does, so that reading past it is a crash and not luck."""
    size = -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + size), mmap.PAGESIZE, 0) == 0
    copy = memory[size - array.nbytes : size].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def normal(*shape, seed=0):
    return fenced(np.asarray(np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)))


def blank(shape):
    return fenced(np.full(shape, np.nan, np.float32))


def laid_out(array, layout):
    """From channels first."""
    return fenced(array if layout[1] == "C" else np.moveaxis(array, 1, -1))


def assert_close(found, right, tolerance=1e-5, scale=None):
    """Relative to the largest finite value."""
    assert (found.shape, found.dtype) == (right.shape, np.float32)
    if scale is None:
        scale = np.max(np.abs(right), where=np.isfinite(right), initial=0)
    np.testing.assert_allclose(found, right, rtol=0, atol=tolerance * scale)


def windows(x, size, stride, padding, dilation, fill):
    """(N, C, rows, columns, window rows, window columns)"""
    padded = np.pad(x.astype(float), [(0, 0), (0, 0), *padding], constant_values=fill)
    reach = [(n - 1) * step + 1 for n, step in zip(size, dilation, strict=True)]
    views = np.lib.stride_tricks.sliding_window_view(padded, reach, (2, 3))
    return views[:, :, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]


def convolution(x, weight, stride=(1, 1), padding=((0, 0), (0, 0)), dilation=(1, 1), groups=1):
    seen = np.split(windows(x, weight.shape[2:], stride, padding, dilation, 0), groups, 1)
    parts = zip(seen, np.split(weight.astype(float), groups), strict=True)
    return np.concatenate(
        [np.einsum("ncyxij,fcij->nfyx", *part, optimize=x.size > 5000) for part in parts], 1
    )
