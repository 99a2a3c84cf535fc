"""Resizing."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from fastops._arrays import FLOAT64, Array, check_out, deliver, overlap
from fastops._kernels.core.drivers import aligned_empty
from fastops._kernels.interpolation import drivers
from fastops._kernels.pixels.drivers import shrink
from fastops._support.enums import Name
from fastops.image._arguments import as_size, check_size, filter_dtype
from fastops.image._batches import (
    as_batch,
    as_images,
    has_plain_rows,
    needs_conversion,
    via_floats,
    with_plain_rows,
    with_size,
)

_SAME_SIZE = {1: np.uint8, 2: np.uint16, 4: np.float32, 8: np.float64}  # as which "nearest" copies any bits


class ResizeMethod(Name):
    NEAREST = "nearest"
    LINEAR = "linear"
    CUBIC = "cubic"
    LANCZOS = "lanczos"
    AREA = "area"


def _shrink(source: Array, target: Array) -> bool:
    """Interpolate linearly from the pixels around each output, if they suit. Halving is quicker."""
    return source.size != 4 * target.size and shrink(source, target)


def _resample(source: Array, target: Array, method: ResizeMethod, antialias: bool) -> None:
    """Resize an image or a batch with plain rows into another."""
    if method is ResizeMethod.LINEAR and not antialias and _shrink(source, target):
        return
    source, target = as_batch(source), as_batch(target)
    (count, height, width, channels), (rows, columns) = source.shape, target.shape[1:3]
    resample_filter = drivers.RESAMPLE_FILTERS[method]
    copies = method is ResizeMethod.NEAREST and source.dtype == target.dtype
    if not copies and rows * width > 8 * (height * width + rows * columns):
        # The driver changes the height first, which here would make far more than goes in and comes out.
        narrow = aligned_empty((count, height, columns, channels), FLOAT64)
        drivers.resize(source, narrow, resample_filter, antialias)
        source = narrow
    drivers.resize(source, target, resample_filter, antialias)


def resize(
    image: ArrayLike,
    shape: Sequence[int],
    *,
    method: ResizeMethod | str = "lanczos",
    antialias: bool = True,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> Array:
    """Resample an image to another size. The outer edges of the two images coincide.

    Parameters
    ----------
    shape : (height, width)
        In NumPy's order, unlike in OpenCV and Pillow.
    method : {"nearest", "linear", "cubic", "lanczos", "area"}
        "cubic" is Catmull-Rom and "lanczos" has three lobes. Weights that would fall outside the image are
        left out, and the others scaled to add up to 1. "area" weighs each pixel by how much of it the
        output covers. "nearest" also takes any integers, and booleans.
    antialias : bool
        Widen the window along an axis that shrinks, as Pillow does. "nearest" and "area" ignore it.
    dtype, out
        See `fastops.image`.

    Examples
    --------
    >>> resize(np.array([[0, 100]], np.uint8), (1, 4), method="linear")
    array([[  0,  25,  75, 100]], dtype=uint8)
    """
    method, size = ResizeMethod.parse(method, "method"), as_size(shape)
    source = as_images(image, copies=method is ResizeMethod.NEAREST)
    kind, full = filter_dtype(source, dtype), with_size(source, size)
    count = check_size(full, kind, size)
    if count and not source.size:
        raise ValueError(f"image has shape {source.shape}, so there is nothing to fill shape {size} with")
    if out is not None:
        out = check_out(out, full, kind)
    if not count:
        return np.empty(full, kind) if out is None else out
    if method is ResizeMethod.NEAREST and source.dtype.char not in "BHfd":
        bits = source.astype(source.dtype.char, copy=False).view(_SAME_SIZE[source.itemsize])
        return deliver(
            resize(bits, size, method=method).view(source.dtype.char).astype(kind, copy=False), out
        )
    if needs_conversion(source):
        return via_floats(
            partial(resize, shape=size, method=method, antialias=antialias), source, dtype, out, full
        )
    direct = out is not None and has_plain_rows(out) and not overlap(out, source)
    target = out if direct and out is not None else aligned_empty(full, kind.newbyteorder("="))
    _resample(with_plain_rows(source), target, method, antialias)
    return deliver(target, out)
