"""Grey, HSV and Lab, to and from RGB."""

import warnings
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import Array, in_a_row, overlap
from fastops._kernels.color.drivers import CONVERSIONS, convert_space, look_up_levels, repeat_thrice
from fastops._refusals import RefusedValue, Uncovered
from fastops.skimage._dtypes import as_float, float_type, nominal_range, real_pixels
from fastops.skimage._library import stands_for
from fastops.skimage._pictures import channel_number

# Of ITU-R BT.709's primaries: their luminance as Poynton rounds it, and their XYZ under D65.
_LUMINANCE = 0.2125, 0.7154, 0.0721
_XYZ_FROM_RGB = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
)
_D65 = 0.95047, 1.0, 1.08883
_BYTES_AS_FLOATS = as_float(np.arange(256, dtype=np.uint8))
PIECE = 1 << 13  # pixels, whose three channels of float64 stay in the second-level cache


def from_scikit_image(name: str, why: str) -> Any:
    """Return a table of `skimage.color`, for an argument that names one of its entries."""
    try:
        return getattr(import_module("skimage.color"), name)
    except ImportError:
        raise Uncovered(why) from None


def _channels_last(image: ArrayLike, channel_axis: Any, argument: str) -> Array:
    pixels = real_pixels(image, argument)
    axis = channel_number(channel_axis, pixels.ndim)
    if pixels.shape[axis] != 3:
        raise RefusedValue(f"{argument} has shape {pixels.shape}, but must have size 3 along `channel_axis`")
    return pixels if axis == pixels.ndim - 1 else np.moveaxis(pixels, axis, -1)


def converted(pixels: Array, conversion: str, matrix: Any = None, reuse: bool = False) -> tuple[Array, int]:
    """Return pixels whose channels are last in another space, and how many had a negative Z.

    With `reuse`, or if they had to be copied anyway, the result may take the pixels' memory.
    """
    dtype, is_integer = float_type(pixels.dtype), pixels.dtype.kind in "iu"
    source = in_a_row(pixels) if is_integer else np.require(pixels, dtype, ["C", "A"])
    target = (
        source
        if source.dtype == dtype and (reuse or not overlap(source, pixels))
        else np.empty(source.shape, dtype)
    )
    scale = 1 / nominal_range(pixels.dtype)[1] if is_integer else 1.0
    return target, convert_space(source, target, CONVERSIONS[conversion], scale, matrix)


def _white(illuminant: Any, observer: Any) -> Array:
    if not (isinstance(illuminant, str) and isinstance(observer, str)):
        raise Uncovered("illuminant or observer is not a string")
    if (illuminant.upper(), observer) == ("D65", "2"):
        return np.array(_D65)
    look_up = from_scikit_image("xyz_tristimulus_values", "the white is not that of D65 at 2 degrees")
    try:
        return np.asarray(look_up(illuminant=illuminant, observer=observer))
    except ValueError:
        raise RefusedValue(
            f"no white is known for illuminant {illuminant!r} and observer {observer!r}"
        ) from None


def _piece_as_float(piece: Array) -> Array:
    """Return `as_float(piece)`, by a table for packed bytes."""
    if piece.dtype != np.uint8 or not piece.flags.c_contiguous:
        return as_float(piece)
    floats = np.empty(piece.shape)
    look_up_levels(piece, _BYTES_AS_FLOATS, floats)
    return floats


@stands_for("color")
def rgb2gray(rgb: ArrayLike, *, channel_axis: int = -1) -> Array:
    """Return the luminance, from 0 to 1 for unsigned integers.

    Examples
    --------
    >>> rgb2gray(np.array([[0, 255, 0]], np.uint8))
    array([0.7154])
    """
    pixels = _channels_last(rgb, channel_axis, "rgb")
    weights = np.array(_LUMINANCE, float_type(pixels.dtype))
    # NumPy's product, since the order of its sums depends on the machine and later steps break ties by them.
    if pixels.ndim < 3 or pixels.dtype == weights.dtype or not pixels.size:
        product: Array = as_float(pixels) @ weights
        return product
    grey, step = np.empty(pixels.shape[:-1], weights.dtype), 1 + 3 * PIECE // pixels[0].size
    for start in range(0, len(pixels), step):
        np.matmul(_piece_as_float(pixels[start : start + step]), weights, out=grey[start : start + step])
    return grey


@stands_for("color")
def gray2rgb(image: ArrayLike, *, channel_axis: int = -1) -> Array:
    """Return the image with a new axis of three equal channels, in its own dtype.

    Examples
    --------
    >>> gray2rgb([7, 9]).tolist()
    [[7, 7, 7], [9, 9, 9]]
    """
    grey = real_pixels(image)
    axis = channel_number(channel_axis, grey.ndim + 1)
    if axis < grey.ndim or grey.dtype.char == "e" or not grey.dtype.isnative:
        return np.stack([grey] * 3, axis)
    rgb = np.empty((*grey.shape, 3), grey.dtype)
    repeat_thrice(in_a_row(grey), rgb)
    return rgb


@stands_for("color")
def rgb2hsv(rgb: ArrayLike, *, channel_axis: int = -1) -> Array:
    """Return hue, saturation and value, each from 0 to 1.

    Examples
    --------
    >>> rgb2hsv([0.0, 0.5, 0.5]).tolist()
    [0.5, 1.0, 0.5]
    """
    return np.moveaxis(converted(_channels_last(rgb, channel_axis, "rgb"), "rgb2hsv")[0], -1, channel_axis)


@stands_for("color")
def hsv2rgb(hsv: ArrayLike, *, channel_axis: int = -1) -> Array:
    """Undo `rgb2hsv`.

    Examples
    --------
    >>> hsv2rgb([0.5, 1.0, 0.5]).tolist()
    [0.0, 0.5, 0.5]
    """
    return np.moveaxis(converted(_channels_last(hsv, channel_axis, "hsv"), "hsv2rgb")[0], -1, channel_axis)


@stands_for("color")
def rgb2lab(rgb: ArrayLike, illuminant: str = "D65", observer: str = "2", *, channel_axis: int = -1) -> Array:
    """Return the CIE Lab of sRGB, with a lightness from 0 to 100.

    Another white than the default is looked up in scikit-image.

    Examples
    --------
    >>> rgb2lab([1.0, 0.0, 0.0]).round(1).tolist()
    [53.2, 80.1, 67.2]
    """
    pixels, white = _channels_last(rgb, channel_axis, "rgb"), _white(illuminant, observer)
    return np.moveaxis(converted(pixels, "rgb2lab", _XYZ_FROM_RGB / white[:, None])[0], -1, channel_axis)


@stands_for("color")
def lab2rgb(lab: ArrayLike, illuminant: str = "D65", observer: str = "2", *, channel_axis: int = -1) -> Array:
    """Undo `rgb2lab`, and clip to the range from 0 to 1. A colour with a negative Z gives a warning.

    Examples
    --------
    >>> lab2rgb([53.24, 80.09, 67.2]).round(2).tolist()
    [1.0, 0.0, 0.0]
    """
    pixels, white = _channels_last(lab, channel_axis, "lab"), _white(illuminant, observer)
    rgb, clipped = converted(pixels, "lab2rgb", np.ascontiguousarray(np.linalg.inv(_XYZ_FROM_RGB) * white))
    if clipped:  # programs filter this warning by its first words
        message = f"Conversion from CIE-LAB took {clipped} negative Z values as 0: those are no real colours"
        warnings.warn(message, stacklevel=3)
    return np.moveaxis(rgb, -1, channel_axis)
