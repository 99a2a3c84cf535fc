"""Warps by a matrix, a function or an array of coordinates, and rotation."""

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops import ndimage
from fastops._arrays import Array, in_a_row, real_number, unmasked, whole_number
from fastops._kernels.enhancement import drivers
from fastops._refusals import RefusedValue, Uncovered
from fastops.skimage._dtypes import as_float, float_type, nominal_range, real_pixels
from fastops.skimage._library import stands_for
from fastops.skimage._pictures import PAD_MODES, pad_mode, picture, value_range

_SPLINE_MODES = PAD_MODES | {"constant": "grid-constant", "wrap": "grid-wrap"}
_HOMOGRAPHIES = ("SimilarityTransform", "AffineTransform", "ProjectiveTransform")
_BAND_POINTS = 1 << 14  # whose homogeneous coordinates stay in the cache


def _matrix_of(inverse_map: Any) -> Array | None:
    """Return the matrix of an array or a transform for which scikit-image has its own interpolation."""
    if isinstance(inverse_map, np.ndarray):
        return real_pixels(inverse_map, "inverse_map") if inverse_map.shape == (3, 3) else None
    library = sys.modules.get("skimage.transform._geometric")
    classes = tuple(getattr(library, name) for name in _HOMOGRAPHIES) if library else ()
    if isinstance(inverse_map, classes):
        matrix = np.asarray(inverse_map.params)
        if matrix.shape != (3, 3):
            raise Uncovered(f"inverse_map has a matrix of shape {matrix.shape}, but fastops covers only 3x3")
        return matrix
    if getattr(inverse_map, "__name__", None) == "inverse":
        raise Uncovered("inverse_map is a method named inverse, which fastops does not cover")
    return None


def _output_shape(output_shape: Any, image: Array) -> tuple[int, ...]:
    if output_shape is None:
        return image.shape
    lengths = real_pixels(output_shape, "output_shape").astype(float)
    if lengths.ndim != 1 or len(lengths) < 2 or not (np.abs(lengths - np.rint(lengths)) <= 1e-3).all():
        raise RefusedValue(f"output_shape is {output_shape}, but it must have two or more whole numbers")
    if not ((lengths >= 1) & (lengths < 2**30)).all():
        raise Uncovered(f"output_shape is {output_shape}, but fastops covers lengths from 1 to 2**30")
    return tuple(map(round, lengths))


def _present_range(image: Array) -> tuple[Any, Any]:
    """Return the extremes of the values that are not NaN."""
    low, high = value_range(image)
    return (np.fmin.reduce(image, None), np.fmax.reduce(image, None)) if low != low else (low, high)


def _by_matrix(
    image: Array,
    matrix: Array,
    shape: tuple[int, ...],
    cubic: bool,
    mode: str,
    cval: float,
    clip: bool,
    scaled: bool,
) -> Array:
    """Interpolate an image of two or three axes. Integers are `scaled` to [0, 1] on the way."""
    dtype, scale = float_type(image.dtype), 1.0
    if cubic or image.dtype.char not in "BH":
        image = as_float(image, preserve_range=not scaled)
    elif scaled:
        scale = 1 / nominal_range(image.dtype)[1]
    source = in_a_row(np.atleast_3d(image))
    target = np.empty((*shape[:2], source.shape[2]), dtype)
    cval = float(dtype.type(cval))
    low, high = (float(one) * scale for one in _present_range(source)) if clip else (-math.inf, math.inf)
    # The range takes in `cval` only if that turns out to be among the results.
    wider = (min(low, cval), max(high, cval)) if mode == "constant" else (low, high)
    numbers = matrix.astype(dtype).ravel().tolist()
    reached = drivers.warp_homography(source, target, numbers, cubic, scale, pad_mode(mode), cval, *wider)
    if math.isnan(low) or (wider != (low, high) and not reached):
        np.clip(target, low, high, out=target)
    return target if image.ndim == 3 else target[..., 0]


def _grid(rows: int, columns: int) -> Array:
    """Return the (x, y) of all pixels, in the order in which scikit-image maps them."""
    points = np.empty((2, columns, rows))
    points[0], points[1] = np.arange(columns)[:, None], np.arange(rows)
    return points.reshape(2, -1).T


def _matrix_coordinates(matrix: Array, rows: int, columns: int) -> Array:
    """Return the (row, column) of each pixel's source, with the roundings of NumPy's matrix product."""
    found, band = np.empty((2, rows, columns)), max(1, _BAND_POINTS // columns)
    points = np.ones((band, columns, 3))
    points[..., 0] = np.arange(columns)
    for top in range(0, rows, band):
        part = found[:, top : top + band]
        points[..., 1] = np.arange(top, top + band)[:, None]
        x, y, z = (points[: part.shape[1]].reshape(-1, 3) @ matrix.T).T.reshape(3, -1, columns)
        z = np.where(z == 0, np.finfo(float).eps, z)
        np.divide(y, z, out=part[0])
        np.divide(x, z, out=part[1])
    return found


def _source_points(inverse_map: Any, map_args: dict[str, Any], shape: tuple[int, ...]) -> Array:
    """Return the (row, column) of each pixel's source, for a 3x3 matrix or a function of (x, y)."""
    rows, columns = shape[:2]
    if isinstance(inverse_map, np.ndarray):
        return _matrix_coordinates(inverse_map, rows, columns)
    mapped: Callable[..., Array] = inverse_map
    points = np.asarray(mapped(_grid(rows, columns), **map_args), float)
    return points.T.reshape(-1, columns, rows)[1::-1].swapaxes(1, 2)


def _by_spline(image: Array, points: Array, channels: bool, order: int, mode: str, cval: float) -> Array:
    """Interpolate at `points`, which are the same for all `channels` along the last axis."""
    options: dict[str, Any] = {
        "order": order,
        "mode": _SPLINE_MODES[mode],
        "cval": cval,
        "prefilter": order > 1,
    }
    if not channels:
        return ndimage.map_coordinates(image, points, **options)
    target = np.empty((*points.shape[1:], image.shape[2]), image.dtype)
    if order == 0:
        for channel in range(image.shape[2]):
            ndimage.map_coordinates(image[..., channel], points, target[..., channel], **options)
        return target
    everywhere = np.empty((3, *target.shape))  # a NaN, and the prefilter's error, reach across channels
    everywhere[:2], everywhere[2] = points[..., None], np.arange(image.shape[2])
    return ndimage.map_coordinates(image, everywhere, target, **options)


def _clip_like(image: Array, warped: Array, mode: str, cval: float) -> None:
    """Limit the results to the image's range, which takes in `cval` if the results' range holds it."""
    low, high = _present_range(image)
    if mode == "constant" and not low <= cval <= high:
        least, greatest = _present_range(warped)
        if least <= cval <= greatest:
            low, high = min(low, image.dtype.type(cval)), max(high, image.dtype.type(cval))
    np.clip(warped, low, high, out=warped)


def _spline_order(order: Any, image: Array) -> int:
    is_boolean = image.dtype.kind == "b"
    number = int(not is_boolean) if order is None else whole_number(order, "order", 0, 0 if is_boolean else 5)
    if number == 2 or (number == 0 and image.dtype.char == "e"):
        raise Uncovered(f"order is {number} for {image.dtype}, which fastops does not cover")
    return number


@stands_for("transform")
def warp(
    image: ArrayLike,
    inverse_map: Any,
    map_args: dict[str, Any] | None = None,
    output_shape: Any = None,
    order: int | None = None,
    mode: str = "constant",
    cval: float = 0.0,
    clip: bool = True,
    preserve_range: bool = False,
) -> Array:
    """Return the image as seen through `inverse_map`, which gives the source of each pixel of the result.

    That is a 3x3 matrix or a function, both of (x, y), or an array of coordinates as for `map_coordinates`.
    `order` is 1 by default, and 0 for booleans. `mode` has the meaning that it has in `np.pad`.

    Examples
    --------
    >>> shift = np.array([[1, 0, 0.5], [0, 1, 0], [0, 0, 1]])
    >>> warp(np.array([[0.0, 2.0, 4.0]]), shift, mode="edge")
    array([[1., 3., 4.]])
    """
    source, cval = picture(image), real_number(cval, "cval")
    order, shape = _spline_order(order, source), _output_shape(output_shape, source)
    pad_mode(mode)
    matrix, is_array = _matrix_of(inverse_map), isinstance(inverse_map, np.ndarray)
    has_points = is_array and matrix is None
    if not has_points and source.ndim not in (2, 3):
        raise RefusedValue(
            f"image has {source.ndim} axes, but a matrix or a function warps only two or three"
        )
    if matrix is not None and order in (1, 3) and not map_args:
        return _by_matrix(source, matrix, shape, order == 3, mode, cval, clip, not preserve_range)
    if not has_points and (shape[2:] not in ((), source.shape[2:]) or (is_array and map_args)):
        raise Uncovered("output_shape has other channels than the image, or a matrix has map_args")
    source = (
        as_float(source, preserve_range)
        if order
        else source.astype(source.dtype.newbyteorder("="), copy=False)
    )
    if has_points:
        warped = _by_spline(source, unmasked(inverse_map, "inverse_map"), False, order, mode, cval)
    else:
        is_plain = matrix is not None and not map_args and type(inverse_map).__module__.startswith("skimage.")
        points = _source_points(matrix if is_plain else inverse_map, map_args or {}, shape)
        warped = _by_spline(source, points, source.ndim == 3, order, mode, cval)
    if clip:
        _clip_like(source, warped, mode, cval)
    return warped


def _translation(offset: Any) -> Array:
    matrix = np.eye(3)
    matrix[:2, 2] = offset
    return matrix


@stands_for("transform")
def rotate(
    image: ArrayLike,
    angle: float,
    resize: bool = False,
    center: ArrayLike | None = None,
    order: int | None = None,
    mode: str = "constant",
    cval: float = 0,
    clip: bool = True,
    preserve_range: bool = False,
) -> Array:
    """Turn an image counter-clockwise by `angle` degrees about `center`, an (x, y).

    With `resize` the result is large enough for the whole image. The other arguments are those of `warp`.

    Examples
    --------
    >>> rotate(np.array([[1, 2], [3, 4]]), 90, order=0)
    array([[2, 4],
           [1, 3]])
    """
    source = picture(image, (2, 3))
    if not math.isfinite(real_number(angle, "angle")):
        raise Uncovered(f"angle is {angle}, which fastops does not cover")
    rows, columns = source.shape[:2]
    middle = np.array([columns, rows]) / 2 - 0.5 if center is None else real_pixels(center, "center")
    if middle.shape != (2,):
        raise Uncovered(f"center has shape {middle.shape}, but fastops covers only an (x, y)")
    turn, radians = np.eye(3), np.deg2rad(angle)
    turn[:2, :2] = [[np.cos(radians), -np.sin(radians)], [np.sin(radians), np.cos(radians)]]
    matrix, shape = _translation(middle) @ (turn @ _translation(-middle)), None
    if resize:
        corners = np.array([[0.0, 0, 1], [0, rows - 1, 1], [columns - 1, rows - 1, 1], [columns - 1, 0, 1]])
        landed = corners @ np.linalg.inv(matrix).T
        landed = landed[:, :2] / landed[:, 2:]
        shape = np.rint(np.ptp(landed, axis=0) + 1)[::-1]
        matrix = matrix @ _translation(landed.min(axis=0))
    source = source.astype(np.float32) if source.dtype.char == "e" else source
    plain_warp = warp.__wrapped__  # type: ignore[attr-defined]
    return plain_warp(source, matrix, None, shape, order, mode, cval, clip, preserve_range)  # type: ignore[no-any-return]
