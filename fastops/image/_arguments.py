"""Checks the dtypes, shapes and arrays of results."""

import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from fastops._arrays import FLOAT32, FLOAT64, Array, check_out, empty_beside, whole_numbers
from fastops._lazy import Lazy


def float_dtype(image: Array) -> np.dtype[Any]:
    return FLOAT64 if image.itemsize == 8 else FLOAT32


def filter_dtype(image: Array, dtype: DTypeLike | None) -> np.dtype[Any]:
    try:
        wanted = np.dtype(image.dtype.char if dtype is None else dtype)
    except TypeError:
        raise TypeError(f"dtype is {dtype!r}, which is not a dtype") from None
    if wanted.char not in ("f", "d", image.dtype.char):
        raise TypeError(f"dtype must be float32, float64 or the image's own, not {wanted}")
    return wanted


def filter_output(image: Array, dtype: DTypeLike | None, out: Array | None) -> Array:
    wanted = filter_dtype(image, dtype)
    if out is None:
        return empty_beside(image, wanted)
    return check_out(out, image.shape, wanted, fusable=isinstance(image, Lazy))


def as_size(shape: Sequence[int]) -> tuple[int, ...]:
    """Return the argument `shape` as (height, width)."""
    if type(shape) is tuple and len(shape) == 2:  # the usual case, several times quicker
        height, width = shape
        if type(height) is type(width) is int and 0 <= height <= sys.maxsize and 0 <= width <= sys.maxsize:
            return shape
    size = whole_numbers(shape, "shape", 0)
    if len(size) != 2:
        raise ValueError(f"shape is {size}, not (height, width)")
    return size


def check_size(shape: tuple[int, ...], dtype: np.dtype[Any], size: tuple[int, ...]) -> int:
    """Return the number of elements in a result, for which the caller asked with `size`."""
    count = math.prod(shape)
    if count * dtype.itemsize > sys.maxsize:
        raise ValueError(f"shape is {size}, which is too large for an array")
    return count
