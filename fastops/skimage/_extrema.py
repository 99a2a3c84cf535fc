"""Regional maxima and minima, and grey reconstruction."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops import ndimage
from fastops._arrays import FLOAT32, FLOAT64, Array, in_a_row, unmasked
from fastops._fusion import fuse
from fastops._kernels.segmentation import drivers
from fastops._refusals import RefusedAssertion, RefusedType, RefusedValue, Uncovered
from fastops.skimage._dtypes import float_type, nominal_range
from fastops.skimage._library import stands_for
from fastops.skimage._runs import check_size, flat_offsets, neighbourhood, refuse_nan, some_pixels, steps_to


def _adjacent(footprint: ArrayLike | None, connectivity: int | None, ndim: int) -> Array:
    if footprint is None:
        return neighbourhood(ndim, ndim if connectivity is None else connectivity)
    array = unmasked(footprint, "footprint").astype(bool)
    if array.shape != (3,) * ndim:
        raise RefusedValue(f"footprint has shape {array.shape}, but it must be {(3,) * ndim}")
    nested = all((array.take(0, axis) <= array.take(1, axis)).all() for axis in range(ndim))
    if not (nested and array[neighbourhood(ndim, 1)].all() and np.array_equal(array, np.flip(array))):
        raise Uncovered("fastops covers only a symmetric, convex footprint that reaches along every axis")
    return array


@fuse
def _unbeaten(pixels: Array, extreme: Callable[..., Array], near: Array, worst: Any) -> tuple[Array, Array]:
    """Return the pixels that no neighbour beats, and those of them that equal a neighbour which is beaten.

    A NaN is marked in the second alone, which spares a pass to look for one.
    """
    found = extreme(pixels, footprint=near, mode="nearest") == pixels
    spoilt = found & (extreme(np.where(found, worst, pixels), footprint=near, mode="nearest") == pixels)
    return found, spoilt | (pixels != pixels) if pixels.dtype.kind == "f" else spoilt


def regional_extrema(image: Array, lowest: bool, near: Array, allow_borders: bool) -> Array:
    """Return the plateaus that lie above all their neighbours, or for `lowest` below them.

    Unbeaten neighbours are equal, so a plateau that has one beaten pixel is wiped out from there.
    """
    pixels = in_a_row(image)
    if pixels.dtype.char == "e":
        raise RefusedType("image has dtype float16; convert it to float32")
    if pixels.dtype == bool:
        pixels = (pixels.view(np.uint8) != 0).view(np.uint8)
    limits = (-np.inf, np.inf) if pixels.dtype.kind == "f" else nominal_range(pixels.dtype)
    worst = pixels.dtype.type(limits[lowest])
    found, spoilt = _unbeaten(
        pixels, ndimage.minimum_filter if lowest else ndimage.maximum_filter, near, worst
    )
    if found.all():  # a constant image
        return ~found
    for axis in range(0 if allow_borders else pixels.ndim):
        spoilt.swapaxes(0, axis)[[0, -1]] |= found.swapaxes(0, axis)[[0, -1]]
    if spoilt.any():
        if pixels.dtype.kind == "f" and (spoilt > found).any():
            refuse_nan(np.nan, "image")
        ndimage.binary_propagation(spoilt, near, found, output=spoilt)
        found ^= spoilt
    return np.asarray(found)


def _plateaus(
    image: ArrayLike, lowest: bool, footprint: Any, connectivity: Any, allow_borders: bool
) -> Array:
    pixels = some_pixels(image, "image")
    if not allow_borders and min(pixels.shape) < 3:
        warnings.warn("every pixel of this image is on the border, so it has no extrema", stacklevel=4)
        return np.zeros(pixels.shape, bool)
    return regional_extrema(pixels, lowest, _adjacent(footprint, connectivity, pixels.ndim), allow_borders)


@stands_for("morphology")
def local_maxima(
    image: ArrayLike,
    footprint: ArrayLike | None = None,
    connectivity: int | None = None,
    indices: bool = False,
    allow_borders: bool = True,
) -> Any:
    """Mark the connected groups of equal pixels whose neighbours are all lower. A constant image has none.

    Parameters
    ----------
    footprint : array of shape (3, 3, ...), optional
        Which pixels are neighbours. It takes the place of `connectivity`.
    connectivity : int, optional
        Along how many axes at once a neighbour may be a step away; by default all.
    indices : bool
        Whether to return what `np.nonzero` gives for the boolean image.
    allow_borders : bool
        Whether a group may touch the image's border.

    Examples
    --------
    >>> local_maxima([1, 3, 3, 2, 2, 4], indices=True)[0].tolist()
    [1, 2, 5]
    """
    found = _plateaus(image, False, footprint, connectivity, allow_borders)
    return np.nonzero(found) if indices else found


@stands_for("morphology")
def local_minima(
    image: ArrayLike,
    footprint: ArrayLike | None = None,
    connectivity: int | None = None,
    indices: bool = False,
    allow_borders: bool = True,
) -> Any:
    """Mark the connected groups of equal pixels whose neighbours are all higher. See `local_maxima`.

    Examples
    --------
    >>> local_minima(np.array([1, 3, 3, 2, 2, 4]), indices=True)[0].tolist()
    [0, 3, 4]
    """
    found = _plateaus(image, True, footprint, connectivity, allow_borders)
    return np.nonzero(found) if indices else found


def _spreading_steps(footprint: ArrayLike | None, offset: Array | None, ndim: int) -> Array:
    near = np.ones((3,) * ndim, bool) if footprint is None else unmasked(footprint, "footprint").astype(bool)
    if offset is not None or near.ndim != ndim:
        raise Uncovered("fastops covers only a footprint with the image's axes, and no offset")
    if not all(n % 2 for n in near.shape):
        raise RefusedValue(f"footprint has shape {near.shape}, but each length must be odd")
    steps = steps_to(near)
    return steps[steps.any(1)]


def _padded(image: Array, halo: Array, dtype: np.dtype[Any], negated: bool) -> tuple[Array, Array]:
    """Return the image or its negative within a border of minus infinity, and a view of what is inside."""
    padded = np.empty(image.shape + 2 * halo, dtype)
    inside = padded
    for axis, width in enumerate(halo):
        inside = inside.swapaxes(0, axis)
        inside[:width] = inside[len(inside) - width :] = -np.inf
        inside = inside[width : len(inside) - width].swapaxes(0, axis)
    if negated:
        np.negative(image, out=inside, dtype=dtype)
    else:
        inside[...] = image
    return padded, inside


@stands_for("morphology")
def reconstruction(
    seed: ArrayLike,
    mask: ArrayLike,
    method: str = "dilation",
    footprint: ArrayLike | None = None,
    offset: Array | None = None,
) -> Array:
    """Dilate `seed` again and again without exceeding `mask`, or erode it without falling below.

    The result is float32 for a mask of float16 or float32, and else float64.

    Parameters
    ----------
    method : {"dilation", "erosion"}
    footprint : array, optional
        The pixels to which a value spreads from the middle one; by default all that touch it.

    Examples
    --------
    >>> reconstruction(np.array([0, 3, 0, 0, 0]), np.array([2, 5, 4, 1, 6])).tolist()
    [2.0, 3.0, 3.0, 1.0, 1.0]
    """
    start, limit = some_pixels(seed, "seed"), some_pixels(mask, "mask")
    if start.shape != limit.shape:
        raise RefusedAssertion(f"seed has shape {start.shape}, but mask has shape {limit.shape}")
    if method not in ("dilation", "erosion"):
        raise RefusedValue(f"method is {method!r}, but it must be 'dilation' or 'erosion'")
    eroding = method == "erosion"
    if not (start >= limit if eroding else start <= limit).all():
        if (start < limit if eroding else start > limit).any():
            raise RefusedValue(f"seed must nowhere be {'below' if eroding else 'above'} mask for {method}")
        refuse_nan(np.nan, "seed or mask")
    steps, dtype = _spreading_steps(footprint, offset, start.ndim), float_type(limit.dtype)
    halo = abs(steps).max(0, initial=0)
    check_size(tuple((start.shape + 2 * halo).tolist()), "mask")
    work = FLOAT32 if dtype == FLOAT32 or max(start.itemsize, limit.itemsize) <= 2 else FLOAT64
    values, result = _padded(start, halo, work, eroding)
    drivers.reconstruct(values, _padded(limit, halo, work, eroding)[0], flat_offsets(steps, values))
    if eroding:
        np.subtract(0, values, out=values)
    return result.astype(dtype, copy=False)
