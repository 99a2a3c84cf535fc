"""HSV and Lab, to and from RGB."""

import warnings
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import Array, in_a_row, overlap
from fastops._kernels.color.drivers import CONVERSIONS, convert_space
from fastops._refusals import RefusedValue, Uncovered
from fastops.image._color import XYZ_FROM_RGB
from fastops.skimage._dtypes import float_type, nominal_range, real_pixels
from fastops.skimage._library import stands_for
from fastops.skimage._pictures import channel_number

D65 = 0.95047, 1.0, 1.08883
PIECE = 1 << 13  # pixels, whose three channels of float64 stay in the second-level cache


def from_scikit_image(name: str, why: str) -> Any:
    """Return a table of `skimage.color`, for an argument that names one of its entries."""
    try:
        return getattr(import_module("skimage.color"), name)
    except ImportError:
        raise Uncovered(why) from None


def channels_last(image: ArrayLike, channel_axis: Any, argument: str) -> Array:
    """Return a view of an image of three channels, with those along the last axis."""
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
        return np.array(D65)
    look_up = from_scikit_image("xyz_tristimulus_values", "the white is not that of D65 at 2 degrees")
    try:
        return np.asarray(look_up(illuminant=illuminant, observer=observer))
    except ValueError:
        raise RefusedValue(
            f"no white is known for illuminant {illuminant!r} and observer {observer!r}"
        ) from None


@stands_for("color")
def rgb2hsv(rgb: ArrayLike, *, channel_axis: int = -1) -> Array:
    """Return hue, saturation and value, each from 0 to 1.

    Examples
    --------
    >>> rgb2hsv([0.0, 0.5, 0.5]).tolist()
    [0.5, 1.0, 0.5]
    """
    return np.moveaxis(converted(channels_last(rgb, channel_axis, "rgb"), "rgb2hsv")[0], -1, channel_axis)


@stands_for("color")
def hsv2rgb(hsv: ArrayLike, *, channel_axis: int = -1) -> Array:
    """Undo `rgb2hsv`.

    Examples
    --------
    >>> hsv2rgb([0.5, 1.0, 0.5]).tolist()
    [0.0, 0.5, 0.5]
    """
    return np.moveaxis(converted(channels_last(hsv, channel_axis, "hsv"), "hsv2rgb")[0], -1, channel_axis)


@stands_for("color")
def rgb2lab(rgb: ArrayLike, illuminant: str = "D65", observer: str = "2", *, channel_axis: int = -1) -> Array:
    """Return the CIE Lab of sRGB, with a lightness from 0 to 100.

    Another white than the default is looked up in scikit-image.

    Examples
    --------
    >>> rgb2lab([1.0, 0.0, 0.0]).round(1).tolist()
    [53.2, 80.1, 67.2]
    """
    pixels, white = channels_last(rgb, channel_axis, "rgb"), _white(illuminant, observer)
    return np.moveaxis(converted(pixels, "rgb2lab", XYZ_FROM_RGB / white[:, None])[0], -1, channel_axis)


@stands_for("color")
def lab2rgb(lab: ArrayLike, illuminant: str = "D65", observer: str = "2", *, channel_axis: int = -1) -> Array:
    """Undo `rgb2lab`, and clip to the range from 0 to 1. A colour with a negative Z gives a warning.

    Examples
    --------
    >>> lab2rgb([53.24, 80.09, 67.2]).round(2).tolist()
    [1.0, 0.0, 0.0]
    """
    pixels, white = channels_last(lab, channel_axis, "lab"), _white(illuminant, observer)
    rgb, clipped = converted(pixels, "lab2rgb", np.ascontiguousarray(np.linalg.inv(XYZ_FROM_RGB) * white))
    if clipped:  # programs filter this warning by its first words
        message = f"Conversion from CIE-LAB took {clipped} negative Z values as 0: those are no real colours"
        warnings.warn(message, stacklevel=3)
    return np.moveaxis(rgb, -1, channel_axis)
