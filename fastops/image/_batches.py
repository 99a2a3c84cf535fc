"""Batches, and the dtypes that have no kernels of their own.

An operator takes its input with `as_images`. Its driver sees `as_batch` of it, or else `each_image` calls the
driver for one image at a time. If the input `needs_conversion`, the operator calls itself on a converted
copy, through `via_floats` or `flipped_sign`.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from fastops._arrays import (
    FLOAT32,
    FLOAT64,
    Array,
    check_out,
    deliver,
    in_a_row,
    not_lazy,
    output_for,
    unmasked,
    unmasked_or_lazy,
)
from fastops._kernels.pixels import drivers
from fastops.image._arguments import filter_dtype

_FROM_FLOAT16 = drivers.Conversion(1, 2, False, [("from_float16", 1, 4, ())])
_FROM_FLOAT32 = {
    "e": drivers.Conversion(1, 4, False, [("to_float16", 1, 2, ())]),
    "h": drivers.Conversion(1, 4, False, [("to_int16", 1, 2, ())]),
}


def as_values(
    image: ArrayLike, argument: str = "image", fusable: bool = False, copies: bool = False
) -> Array:
    """Return an array of any rank in an image's dtype. An operator that only `copies` takes any integers."""
    array = unmasked_or_lazy(image, argument) if fusable else unmasked(image, argument)
    if array.dtype.char not in "BHfdhe" and not (copies and array.dtype.kind in "biu"):
        raise TypeError(
            f"{argument} has dtype {array.dtype}, not uint8, uint16, int16, float16, float32 or float64; "
            "convert it with .astype(np.float32)"
        )
    return array


def as_images(
    image: ArrayLike, argument: str = "image", fusable: bool = False, copies: bool = False
) -> Array:
    """Return an image or a batch as an array. For a `fusable` operator, a lazy one stays so."""
    array = as_values(image, argument, fusable, copies)
    if not 2 <= array.ndim <= 4:
        raise ValueError(
            f"{argument} has shape {array.shape}, not (H, W) or (H, W, C), or a batch (N, H, W, C)"
        )
    return array


def row_axis(ndim: int) -> int:
    """Return the axis that runs down an image or a batch. The next one runs across."""
    return int(ndim == 4)


def as_batch(images: Array) -> Array:
    """Return an (N, H, W, C) view of an image or a batch."""
    return images if images.ndim == 4 else images[None] if images.ndim == 3 else images[None, :, :, None]


def with_size(images: Array, size: tuple[int, ...]) -> tuple[int, ...]:
    """Return the shape of an image or a batch with another (height, width)."""
    first = row_axis(images.ndim)
    return images.shape[:first] + size + images.shape[first + 2 :]


def each_image(source: Array, *others: Array) -> Iterator[tuple[Array, ...]]:
    """Yield each image of a batch with those of the `others`; for a single image, the arrays themselves."""
    return zip(source, *others, strict=True) if source.ndim == 4 else iter([(source, *others)])


def has_plain_rows(images: Array) -> bool:
    """Whether each row of a non-empty image or batch is contiguous, aligned and in native byte order."""
    flags = images.flags
    if not (flags.aligned and images.dtype.isnative):
        return False
    return flags.c_contiguous or (images[0, 0] if images.ndim == 4 else images[0]).flags.c_contiguous


def with_plain_rows(images: Array) -> Array:
    """Return the images, copied unless they have plain rows, as a crop does."""
    return images if has_plain_rows(images) else np.array(images, images.dtype.char, order="C")


def needs_conversion(images: Array) -> bool:
    """Whether the dtype is int16 or float16."""
    return images.dtype.char in "he"


def _converted(
    values: Array, step: drivers.Conversion, dtype: np.dtype[Any], out: Array | None = None
) -> Array:
    """Apply a step to each value of an array of any rank."""
    source = in_a_row(values)
    target = output_for(out, source.shape, dtype, source)
    if source.size:
        drivers.convert(source.reshape(1, -1), target.reshape(1, -1), step)
    return deliver(target, out)


def widened(images: Array, out: Array | None = None) -> Array:
    """Return int16 or float16 as float32, which is exact, and any other array as it is.

    Only float16 is converted in `out`.
    """
    if not needs_conversion(images):
        return images
    values = not_lazy(images)
    return (
        _converted(values, _FROM_FLOAT16, FLOAT32, out)
        if values.dtype.kind == "f"
        else values.astype(FLOAT32)
    )


def narrowed(values: Array, dtype: np.dtype[Any], out: Array | None = None) -> Array:
    """Return floats as `dtype`, in `out` if given. int16 is rounded and saturated, with 0 for a NaN."""
    if dtype.char == "h" and values.itemsize == 8:
        values = np.rint(values.clip(-32768, 32767)).astype(FLOAT32)
    if dtype.char in _FROM_FLOAT32 and values.itemsize == 4:
        return _converted(values, _FROM_FLOAT32[dtype.char], np.dtype(dtype.char), out)
    with np.errstate(over="ignore"):
        return deliver(values.astype(dtype, copy=False), out)


def via_floats(
    operator: Callable[..., Array],
    source: Array,
    dtype: DTypeLike | None,
    out: Array | None,
    shape: tuple[int, ...] | None = None,
    in_float64: bool = False,
) -> Array:
    """Apply `operator(image, dtype=...)` to int16 or float16. The result's `shape` may be another."""
    kind = filter_dtype(source, dtype)
    if out is not None:
        out = check_out(out, source.shape if shape is None else shape, kind)
    work = FLOAT64 if in_float64 or kind.itemsize == 8 else FLOAT32
    return narrowed(operator(widened(source), dtype=work), kind, out)


def flipped_sign(images: Array) -> Array:
    """Return int16 as uint16 with 32768 added, or the reverse. Both keep the order and the differences."""
    bits: Array = not_lazy(images).astype(images.dtype.char, copy=False).view(np.uint16) ^ np.uint16(32768)
    return bits if images.dtype.kind == "i" else bits.view(np.int16)
