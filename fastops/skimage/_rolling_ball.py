"""The background under a rolling ball, as an erosion with heights."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops import ndimage
from fastops._arrays import Array, in_a_row, real_number
from fastops._filtering.borders import CONSTANT
from fastops._filtering.ordering import minmax_over_footprint
from fastops._kernels.enhancement import drivers
from fastops._refusals import Uncovered
from fastops.skimage._dtypes import as_float, float_type
from fastops.skimage._library import stands_for
from fastops.skimage._pictures import picture, value_range

_NEARLY_WHOLE = 1e-9  # a height that is farther below a whole number stays below it when a level is added


def _ball(radius: Any, shape: tuple[int, ...]) -> Array:
    """Return the heights of a ball's upper half, as far as an image of this shape can meet them."""
    if not 0 <= real_number(radius, "radius") < 1e7:
        raise Uncovered(f"radius is {radius}, which fastops does not cover")
    halos = [min(math.ceil(radius), length - 1) for length in shape]
    squares = functools.reduce(np.add.outer, (np.arange(-halo, halo + 1.0) ** 2 for halo in halos))
    return np.where(np.sqrt(squares) > radius, np.inf, np.sqrt(np.maximum(radius**2 - squares, 0)))


def _erode(image: Array, rises: Array, cells: Array, beyond: Any) -> Array:
    """Return the least sum of a pixel and its rise, over the `cells`, which include the central one."""
    middle, used = np.array(cells.shape) // 2, np.nonzero(cells)
    box = tuple(slice(places.min(), places.max() + 1) for places in used)
    windows = [
        (int(at - part.start), int(part.stop - 1 - at), CONSTANT)
        for at, part in zip(middle, box, strict=True)
    ]
    heights = np.where(cells, rises, 0)[box].astype(image.dtype, order="C")
    target = np.empty(image.shape, image.dtype)
    minmax_over_footprint(image, target, windows, np.ascontiguousarray(cells[box]), beyond, False, heights)
    return target


def _erode_floats(image: Array, rises: Array, cells: Array) -> Array:
    """Erode an image without NaN; in a quarter of the steps if the kernel is symmetric, as a ball is."""
    rises = np.where(cells, rises, np.inf)
    if image.ndim not in (2, 3) or any((rises != np.flip(rises, axis)).any() for axis in range(image.ndim)):
        return _erode(image, rises, cells, math.inf)
    corner = rises[tuple(slice(side // 2, None) for side in rises.shape)]
    corner, image = (in_a_row(one if one.ndim == 3 else one[None]) for one in (corner, image))
    radii = np.where(corner < np.inf, np.arange(corner.shape[2]), -1).max(axis=2)
    target = np.empty_like(image)
    drivers.roll_ball(image, target, corner, radii.astype(np.intp))
    return target if cells.ndim == 3 else target[0]


def _erode_levels(image: Array, rises: Array, cells: Array, brightest: int) -> Array | None:
    """Erode in the narrowest integers, or return None if their sums would not be the floats' rounded down."""
    used = rises[cells]
    if used.min() < 0 or (np.floor(used + _NEARLY_WHOLE) != np.floor(used)).any() or brightest >= 2**17:
        return None
    narrow = np.min_scalar_type(brightest + int(used.max()))
    found = _erode(image.astype(narrow, copy=False), np.floor(rises), cells, brightest)
    return found.astype(image.dtype, copy=False)


@stands_for("restoration")
def rolling_ball(
    image: ArrayLike,
    *,
    radius: float = 100,
    kernel: ArrayLike | None = None,
    nansafe: bool = False,
    num_threads: Any = None,
    workers: int | None = None,
) -> Array:
    """Return the background: the height of the apex of a ball that rolls beneath the image's surface.

    `kernel` replaces the ball, with infinity outside its shape. A NaN is skipped, or with `nansafe` fills the
    kernel's box around it. `workers` is ignored, as fastops has its own thread count.

    Examples
    --------
    >>> rolling_ball(np.array([10, 10, 90, 10, 10], np.uint8), radius=2)
    array([10, 10, 10, 10, 10], dtype=uint8)
    """
    source = picture(image)
    if num_threads is not None:
        raise Uncovered("num_threads is deprecated, and fastops does not cover it")
    dtype = float_type(source.dtype)
    surface = (_ball(radius, source.shape) if kernel is None else picture(kernel, None, "kernel")).astype(
        dtype
    )
    middle = tuple(length // 2 for length in surface.shape)
    if surface.ndim != source.ndim or not all(length % 2 for length in surface.shape):
        raise Uncovered(f"kernel has shape {surface.shape}, not an odd length for each of the image's axes")
    if not (np.isfinite(surface[middle]) and (surface > -np.inf).all()):
        raise Uncovered("kernel has a NaN, a negative infinity or an infinite centre")
    rises = np.where(surface == np.inf, np.inf, surface[middle] - surface)
    low, high = value_range(source)
    missing = np.isnan(source) if low != low else None
    with np.errstate(invalid="ignore"):  # a cell that lifts the darkest pixel above the brightest never wins
        cells = (rises < np.inf) & ~(rises + dtype.type(low) >= dtype.type(high))
    cells[middle] = True
    if source.dtype.kind in "iu" and low >= 0:
        found = _erode_levels(source, rises, cells, int(high))
        if found is not None:
            return found
    pixels = as_float(source, preserve_range=True)
    found = _erode_floats(pixels if missing is None else np.where(missing, np.inf, pixels), rises, cells)
    if nansafe and missing is not None:
        found[ndimage.maximum_filter(missing, surface.shape, mode="constant")] = np.nan
    return found.astype(source.dtype, copy=False)
