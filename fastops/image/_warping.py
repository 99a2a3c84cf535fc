"""Warps: each output is interpolated at a place in the source that a matrix or two arrays give."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import FLOAT32, FLOAT64, Array, check_out, deliver, output_for, unmasked
from fastops._filtering.borders import border_mode
from fastops._kernels.pixels import drivers
from fastops._support.enums import Name
from fastops.image._arguments import as_size, check_size
from fastops.image._batches import (
    as_images,
    flipped_sign,
    narrowed,
    needs_conversion,
    widened,
    with_plain_rows,
    with_size,
)

Maps = (
    Array | tuple[Array, ...]
)  # (N, 3, 3) matrices, or x and y as (N, H, W, 1); N is 1 if the images share them


class WarpMethod(Name):
    NEAREST = "nearest"
    LINEAR = "linear"
    CUBIC = "cubic"


TAPS = {WarpMethod.NEAREST: 1, WarpMethod.LINEAR: 2, WarpMethod.CUBIC: 4}


def _as_source(image: ArrayLike, method: WarpMethod | str) -> tuple[Array, int]:
    """Return the images, and the method's taps along each axis."""
    taps = TAPS[WarpMethod.parse(method, "method")]
    return as_images(image, copies=taps == 1), taps


def _real_numbers(values: ArrayLike, argument: str) -> Array:
    array = unmasked(values, argument)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{argument} must hold real numbers, not {array.dtype}")
    return array


def _fill_pixel(cval: ArrayLike, source: Array) -> Array:
    """Return `cval` as a pixel of the source's dtype: rounded and saturated, if that holds integers."""
    channels, dtype = source.shape[-1] if source.ndim > 2 else 1, np.dtype(source.dtype.char)
    if type(cval) is int and cval == 0:
        return np.zeros(channels, dtype)
    given = _real_numbers(cval, "cval")
    if given.ndim > 1 or given.size not in (1, channels):
        raise ValueError(
            f"cval has shape {given.shape}; give one value, or one for each of {channels} channels"
        )
    values: list[Any] = given.ravel().tolist()
    if dtype.kind != "f":
        if any(map(math.isnan, values)):
            raise ValueError(f"cval is NaN, which an image of {dtype} cannot hold")
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        values = [round(min(max(value, low), high)) for value in values]
    with np.errstate(over="ignore"):
        return np.array(values * channels if given.size == 1 else values, dtype)


def _each_or_all(count: int, source: Array, argument: str, what: str) -> None:
    if source.ndim != 4:
        raise ValueError(
            f"{argument} holds {count} {what}, but image has shape {source.shape} and is no batch"
        )
    if count not in (1, len(source)):
        raise ValueError(f"{argument} holds {count} {what}, but the batch has {len(source)} images")


def _as_matrices(matrix: ArrayLike, source: Array, affine: bool, inverse: bool) -> Array:
    """Return the 3x3 matrices from the result to the source."""
    given = _real_numbers(matrix, "matrix")
    if given.ndim not in (2, 3) or given.shape[-2:] not in (((2, 3), (3, 3)) if affine else ((3, 3),)):
        rows = 2 if affine else 3
        raise ValueError(f"matrix has shape {given.shape}, not ({rows}, 3), or (N, {rows}, 3) for a batch")
    if given.ndim == 3:
        _each_or_all(len(given), source, "matrix", "matrices")
    if affine and given.shape[-2] == 3:
        if not np.allclose(given[..., 2, :], (0, 0, 1), rtol=0, atol=1e-12):
            raise ValueError("matrix has a last row other than (0, 0, 1); use warp_perspective for it")
        given = given[..., :2, :]
    return drivers.complete_matrices(given if given.ndim == 3 else given[None], not inverse)


def _as_maps(x: ArrayLike, y: ArrayLike, source: Array) -> tuple[Array, ...]:
    maps = [_real_numbers(x, "x"), _real_numbers(y, "y")]
    shapes = f"x has shape {maps[0].shape} and y {maps[1].shape}"
    if maps[0].shape != maps[1].shape:
        try:
            maps = list(np.broadcast_arrays(*maps))
        except ValueError:
            raise ValueError(f"{shapes}, which do not broadcast") from None
    if maps[0].ndim not in (2, 3):
        raise ValueError(f"{shapes}, not the result's (H, W), or (N, H, W) for a batch")
    if maps[0].ndim == 3:
        _each_or_all(len(maps[0]), source, "x", "maps")
    dtype = (
        FLOAT32 if np.can_cast(maps[0].dtype, FLOAT32) and np.can_cast(maps[1].dtype, FLOAT32) else FLOAT64
    )
    return tuple((one if one.ndim == 3 else one[None]).astype(dtype, copy=False)[..., None] for one in maps)


def _run_narrow(source: Array, target: Array, maps: Maps, taps: int, mode: int, fill: Array) -> None:
    """Make rows that are too short for the driver: as one long row, or with further columns."""
    count = len(source) if source.ndim == 4 else 1
    height, width = target.shape[target.ndim == 4 :][:2]
    if isinstance(maps, tuple):
        height, width = 1, height * width
        extra = ((0, 0), (0, 0), (0, max(drivers.NARROWEST_WARP - width, 0)), (0, 0))
        maps = tuple(np.pad(one.reshape(-1, 1, width, 1), extra) for one in maps)
    wide = np.empty((count, height, max(width, drivers.NARROWEST_WARP), fill.size), target.dtype)
    run_warp(source, wide, maps, taps, mode, fill)
    target[...] = wide[:, :, :width].reshape(target.shape)


def run_warp(source: Array, target: Array, maps: Maps, taps: int, mode: int, fill: Array) -> None:
    """Fill a contiguous target of the source's dtype, which the driver must take. Neither is empty."""
    if target.shape[1 + (target.ndim == 4)] < drivers.NARROWEST_WARP:
        _run_narrow(source, target, maps, taps, mode, fill)
    else:
        maps = tuple(map(with_plain_rows, maps)) if isinstance(maps, tuple) else maps
        drivers.warp(with_plain_rows(source), target, maps, taps, mode, fill)


def _warp(
    source: Array, maps: Maps, size: tuple[int, ...], taps: int, mode: str, cval: ArrayLike, out: Array | None
) -> Array:
    code, fill, shape = border_mode(mode, ValueError), _fill_pixel(cval, source), with_size(source, size)
    count = check_size(shape, fill.dtype, size)
    if count and not source.size:
        raise ValueError(f"image has shape {source.shape}, so there is nothing to fill shape {size} with")
    if count and taps > 1 and needs_conversion(source):
        out = None if out is None else check_out(out, shape, fill.dtype)
        convert = flipped_sign if fill.dtype.kind == "i" else widened
        result = _warp(convert(source), maps, size, taps, mode, convert(fill), None)
        return (
            deliver(flipped_sign(result), out)
            if fill.dtype.kind == "i"
            else narrowed(result, fill.dtype, out)
        )
    target = output_for(out, shape, fill.dtype, source, *(maps if isinstance(maps, tuple) else ()))
    if count:
        run_warp(source, target, maps, taps, code, fill)
    return deliver(target, out)


def warp_affine(
    image: ArrayLike,
    matrix: ArrayLike,
    shape: Sequence[int],
    *,
    method: WarpMethod | str = "linear",
    mode: str = "constant",
    cval: ArrayLike = 0,
    inverse: bool = False,
    out: Array | None = None,
) -> Array:
    """Move each point (x, y) of the image to ``matrix @ (x, y, 1)``.

    Coordinates are OpenCV's: x is the column, and whole numbers lie at the centres of pixels. Nothing is
    smoothed, so `resize` an image first if it is to shrink much.

    Parameters
    ----------
    matrix : (2, 3) array, or (N, 2, 3) with one for each image of a batch
        A third row of (0, 0, 1) may follow.
    shape : (height, width)
        Of the result, in NumPy's order.
    method : {"nearest", "linear", "cubic"}
        "cubic" is Catmull-Rom, as in `resize`. "nearest" also takes any integers, and booleans.
    mode : {"constant", "reflect", "mirror", "nearest", "wrap"}
        How the image continues past its edges. Outputs within a pixel of an edge blend with that.
    cval : float, or one for each channel
        The constant, which is first rounded to the image's dtype.
    inverse : bool
        The matrix leads from the result to the image instead.
    out : array, optional
        Where the result goes. It may be, or overlap, the image.

    Examples
    --------
    >>> warp_affine(np.array([[0, 100, 200]], np.uint8), [[1, 0, 1.5], [0, 1, 0]], (1, 5))
    array([[  0,   0,  50, 150, 100]], dtype=uint8)
    """
    source, taps = _as_source(image, method)
    return _warp(source, _as_matrices(matrix, source, True, inverse), as_size(shape), taps, mode, cval, out)


def warp_perspective(
    image: ArrayLike,
    matrix: ArrayLike,
    shape: Sequence[int],
    *,
    method: WarpMethod | str = "linear",
    mode: str = "constant",
    cval: ArrayLike = 0,
    inverse: bool = False,
    out: Array | None = None,
) -> Array:
    """Move each point (x, y) of the image to (u / w, v / w), where (u, v, w) is ``matrix @ (x, y, 1)``.

    `matrix` is (3, 3), or (N, 3, 3) with one for each image of a batch. An output whose source lies at
    infinity gets `cval`. See `warp_affine` for the other arguments.

    Examples
    --------
    >>> warp_perspective(np.array([[0, 100, 200]], np.uint8), np.diag([1, 1, 0.5]), (1, 5))
    array([[  0,  50, 100, 150, 200]], dtype=uint8)
    """
    source, taps = _as_source(image, method)
    return _warp(source, _as_matrices(matrix, source, False, inverse), as_size(shape), taps, mode, cval, out)


def remap(
    image: ArrayLike,
    x: ArrayLike,
    y: ArrayLike,
    *,
    method: WarpMethod | str = "linear",
    mode: str = "constant",
    cval: ArrayLike = 0,
    out: Array | None = None,
) -> Array:
    """Return the image at column ``x[i, j]`` and row ``y[i, j]``, for each pixel (i, j) of the result.

    `x` and `y` broadcast to (H, W), or to (N, H, W) with a map for each image of a batch. A coordinate that
    is not finite gives `cval`, in every mode. See `warp_affine` for the other arguments.

    Examples
    --------
    >>> remap(np.array([[0, 100, 200]], np.uint8), [[2, 0.25, np.nan]], [[0]], cval=9)
    array([[200,  25,   9]], dtype=uint8)
    """
    source, taps = _as_source(image, method)
    maps = _as_maps(x, y, source)
    return _warp(source, maps, maps[0].shape[1:3], taps, mode, cval, out)
