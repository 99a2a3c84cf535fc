"""Checks images and outputs."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from fastops._filtering.execution import Array

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


def as_pixels(image: ArrayLike, argument: str = "image") -> Array:
    array = np.asarray(image)
    if array.dtype.char not in "BHfd":
        raise TypeError(
            f"{argument} has dtype {array.dtype}, not uint8, uint16, float32 or float64; "
            "convert it with .astype(np.float32)"
        )
    return array


def as_image(image: ArrayLike) -> Array:
    array = as_pixels(image)
    if not 2 <= array.ndim <= 3:
        raise ValueError(f"image has shape {array.shape}, not (H, W) or (H, W, C)")
    return array


def float_dtype(image: Array) -> np.dtype[Any]:
    return FLOAT64 if image.itemsize == 8 else FLOAT32


def check_out(out: Array, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array, not {type(out).__name__}")
    if out.shape != shape:
        raise ValueError(f"out has shape {out.shape}, but the result has shape {shape}")
    if out.dtype.char != dtype.char:
        raise TypeError(f"out has dtype {out.dtype}, but the result has dtype {dtype.name}")
    if not out.flags.writeable:
        raise ValueError("out is read-only")
    return out


def filter_output(image: Array, dtype: DTypeLike | None, out: Array | None) -> Array:
    try:
        wanted = np.dtype(image.dtype.char if dtype is None else dtype)
    except TypeError:
        raise TypeError(f"dtype is {dtype!r}, which is not a dtype") from None
    if wanted.char not in ("f", "d", image.dtype.char):
        raise TypeError(f"dtype must be float32, float64 or the image's own, not {wanted}")
    return np.empty(image.shape, wanted) if out is None else check_out(out, image.shape, wanted)


def in_a_row(array: Array) -> Array:
    """`array`, copied unless it is C-contiguous, aligned and in native byte order."""
    flags = array.flags
    if flags.c_contiguous and flags.aligned and array.dtype.isnative:
        return array
    return np.array(array, dtype=array.dtype.char, order="C")


def writable_in_a_row(out: Array, source: Array) -> bool:
    """Whether the rescaling driver can fill `out` directly while it reads `source`."""
    flags = out.flags
    return (
        flags.c_contiguous and flags.aligned and out.dtype.isnative and not np.may_share_memory(out, source)
    )
