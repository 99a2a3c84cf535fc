"""Resizing."""

import math
import sys
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from fastops._arrays import FLOAT64, Array, check_out, deliver, overlap, whole_numbers
from fastops._kernels.core.drivers import aligned_empty
from fastops._kernels.interpolation import drivers
from fastops._support.enums import Name
from fastops.image._arguments import as_image, filter_dtype


class ResizeMethod(Name):
    NEAREST = "nearest"
    LINEAR = "linear"
    CUBIC = "cubic"
    LANCZOS = "lanczos"
    AREA = "area"


def _has_plain_rows(image: Array) -> bool:
    flags = image.flags
    return flags.aligned and image.dtype.isnative and (flags.c_contiguous or image[0].flags.c_contiguous)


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
        output covers.
    antialias : bool
        Widen the window along an axis that shrinks, as Pillow does. "nearest" and "area" ignore it.
    dtype, out
        See `fastops.image`.

    Examples
    --------
    >>> resize(np.array([[0, 100]], np.uint8), (1, 4), method="linear")
    array([[  0,  25,  75, 100]], dtype=uint8)
    """
    source, size = as_image(image), whole_numbers(shape, "shape", 0)
    if len(size) != 2:
        raise ValueError(f"shape is {size}, not (height, width)")
    resample_filter = drivers.RESAMPLE_FILTERS[ResizeMethod.parse(method, "method")]
    kind, (height, width), channels = filter_dtype(source, dtype), source.shape[:2], source.shape[2:]
    full, count = size + channels, math.prod(size + channels)
    if count * kind.itemsize > sys.maxsize:
        raise ValueError(f"shape is {size}, which is too large for an array")
    if count and not source.size:
        raise ValueError(f"image has shape {source.shape}, so there is nothing to fill shape {size} with")
    if out is not None:
        out = check_out(out, full, kind)
    if not count:
        return np.empty(full, kind) if out is None else out
    direct = out is not None and _has_plain_rows(out) and not overlap(out, source)
    target = out if direct and out is not None else aligned_empty(full, kind.newbyteorder("="))
    if not _has_plain_rows(source):
        source = np.array(source, source.dtype.char, order="C")
    if size[0] * width > 8 * (height * width + size[0] * size[1]):
        # The driver changes the height first, which here would make far more than goes in and comes out.
        narrow = aligned_empty((height, size[1], *channels), FLOAT64)
        drivers.resize(source, narrow, resample_filter, antialias)
        source = narrow
    drivers.resize(source, target, resample_filter, antialias)
    return deliver(target, out)
