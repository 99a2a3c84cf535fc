"""Checks tensors, their layouts and their parameters."""

import math

from numpy.typing import ArrayLike

from fastops._arrays import FLOAT32, Array, in_a_row, unmasked
from fastops.formats import DataLayout, layouts_of_rank

_LAYOUTS = {rank: layouts_of_rank(rank + 2) for rank in (2, 3)}


def as_float32(value: ArrayLike, argument: str) -> Array:
    """Return `value` as a float32 array with any strides. Arrays of other dtypes are refused."""
    array = unmasked(value, argument)
    if array.dtype is FLOAT32:
        return array
    if array.dtype.char == "f" or (array.dtype.kind in "iuf" and type(value) in (list, tuple, int, float)):
        return array.astype(FLOAT32, copy=False)
    raise TypeError(f"{argument} has dtype {array.dtype}, not float32; convert it with .astype(np.float32)")


def as_tensor(value: ArrayLike, argument: str) -> Array:
    """Return `value` as a contiguous float32 array."""
    return in_a_row(as_float32(value, argument))


def one_each(value: ArrayLike, argument: str, count: int, what: str) -> Array:
    array = as_tensor(value, argument)
    if array.shape != (count,):
        raise ValueError(f"{argument} has shape {array.shape}, not ({count},): one value for each {what}")
    return array


def optional(value: ArrayLike | None, argument: str, count: int, what: str) -> Array | None:
    return None if value is None else one_each(value, argument, count, what)


def kept(array: Array) -> Array:
    """Return a read-only copy for a layer, whose packed weights could not follow a change to the caller's."""
    array = array.copy()
    array.flags.writeable = False
    return array


def as_images(x: ArrayLike, layout: DataLayout | str, rank: int = 2) -> tuple[Array, bool]:
    """Return a batch of images or one alone, with any strides, and whether the channels are last.

    With a `rank` of 3 they are volumes.
    """
    array, layout = as_float32(x, "x"), DataLayout.parse(layout, "layout")
    first, last = _LAYOUTS[rank]
    if layout is not first and layout is not last:
        raise ValueError(f"layout is {layout}, not {first} or {last}")
    if not 1 <= array.ndim - rank <= 2:
        raise ValueError(f"x has shape {array.shape}, not ({', '.join(layout)}) or ({', '.join(layout[1:])})")
    return array, layout is last


def as_channels(x: ArrayLike, layout: DataLayout | str) -> tuple[Array, tuple[int, int, int], bool]:
    """Return a tensor with any strides, its (images, channels, pixels), and whether the channels are last."""
    array, layout = as_float32(x, "x"), DataLayout.parse(layout, "layout")
    shape = array.shape
    if len(shape) not in (2, len(layout)):
        raise ValueError(f"x has shape {shape}, but layout is {layout}, which has {len(layout)} axes")
    if layout[1] == "C":
        return array, (shape[0], shape[1], math.prod(shape[2:])), False
    return array, (shape[0], shape[-1], math.prod(shape[1:-1])), True
