"""Colour spaces. A conversion is a chain of steps through RGB, which the driver runs on each pixel."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import Array, deliver, output_for
from fastops._kernels.pixels import drivers
from fastops._support.enums import Name
from fastops.image._batches import as_images, with_plain_rows

Step = tuple[
    str, int, int, Sequence[float]
]  # its name, the channels and bytes per value after it, coefficients


class ColorSpace(Name):
    GRAY = "gray"
    RGB = "rgb"
    BGR = "bgr"
    RGBA = "rgba"
    HSV = "hsv"
    LAB = "lab"
    YCRCB = "ycrcb"


_CHANNELS = dict.fromkeys(ColorSpace, 3) | {ColorSpace.GRAY: 1, ColorSpace.RGBA: 4}
# The channels that hold red, green and blue, in the spaces that only arrange those.
_ORDERS = {
    ColorSpace.GRAY: (0, 0, 0),
    ColorSpace.RGB: (0, 1, 2),
    ColorSpace.BGR: (2, 1, 0),
    ColorSpace.RGBA: (0, 1, 2),
}
_LUMA = np.array([0.299, 0.587, 0.114])  # ITU-R BT.601
_YCRCB = np.array([_LUMA, 0.713 * ((1, 0, 0) - _LUMA), 0.564 * ((0, 0, 1) - _LUMA)])
XYZ_FROM_RGB = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
)
_XYZ_OVER_WHITE = XYZ_FROM_RGB / XYZ_FROM_RGB.sum(1, keepdims=True)  # sRGB's primaries, under D65
_LEAST_HUE = -0.501  # of uint8: a lower one is wrapped, and a higher one rounds to 0 rather than to 180


def _formula(
    space: ColorSpace, dtype: np.dtype[Any], blue_first: bool, back: bool
) -> tuple[str, Sequence[float]]:
    """Return the step from RGB or BGR to `space`, or `back` from it, in the ranges of the dtype."""
    is_bytes, order = dtype.itemsize == 1, [2, 1, 0] if blue_first else [0, 1, 2]
    if space is ColorSpace.GRAY:
        return "gray", _LUMA[order].tolist()
    if space is ColorSpace.HSV:
        ranges = (30, _LEAST_HUE, 255) if is_bytes else (60, 0, 1)
        return "from_hsv" if back else "to_hsv", (blue_first, *ranges)
    matrix = (_XYZ_OVER_WHITE if space is ColorSpace.LAB else _YCRCB)[:, order]
    matrix = np.linalg.inv(matrix) if back else matrix
    if space is ColorSpace.LAB:
        return "from_lab" if back else "to_lab", (
            *matrix.ravel(),
            *((255, 255, 128) if is_bytes else (1, 100, 0)),
        )
    middle = 0.5 if dtype.kind == "f" else 0 if dtype.kind == "i" else 256**dtype.itemsize / 2
    offsets = np.array([0, middle, middle])
    return "matrix", np.column_stack([matrix, -matrix @ offsets if back else offsets]).ravel().tolist()


def _shuffle(order: Sequence[int], target: ColorSpace, dtype: np.dtype[Any]) -> Step:
    """Return the step that arranges red, green and blue, which lie in this order, as `target` does."""
    alpha = np.array(1 if dtype.kind == "f" else np.iinfo(dtype).max, dtype).tobytes()
    return "shuffle", _CHANNELS[target], dtype.itemsize, (*(order[c] for c in _ORDERS[target]), -1, *alpha)


def _arithmetic(source: ColorSpace, target: ColorSpace, dtype: np.dtype[Any]) -> list[Step]:
    """Return the steps between two spaces, of which at least one needs a formula, but for those of alpha."""
    formulas = []
    if source not in _ORDERS:
        formulas.append((3, *_formula(source, dtype, target is ColorSpace.BGR, back=True)))
    if target not in _ORDERS or target is ColorSpace.GRAY:
        formulas.append((_CHANNELS[target], *_formula(target, dtype, source is ColorSpace.BGR, back=False)))
    size = dtype.itemsize
    if size > 2 or (dtype.kind == "u" and len(formulas) == 1):
        return [(name, channels, size, numbers) for channels, name, numbers in formulas]
    widen, narrow = {"f": ("from_float16", "to_float16"), "i": ("from_integers", "to_int16")}.get(
        dtype.kind, ("from_integers", "to_unsigned")
    )
    steps: list[Step] = [(name, channels, 4, numbers) for channels, name, numbers in formulas]
    return [(widen, 3, 4, ()), *steps, (narrow, formulas[-1][0], size, ())]


def _conversion(source: ColorSpace, target: ColorSpace, letter: str) -> drivers.Conversion:
    dtype = np.dtype(letter)
    if letter in "Hh" and (odd := {source, target} & {ColorSpace.HSV, ColorSpace.LAB}):
        raise TypeError(
            f"image has dtype {dtype}, for which {min(odd)} has no range; use uint8, or floats from 0 to 1"
        )
    if source in _ORDERS and target in _ORDERS and target is not ColorSpace.GRAY:
        steps = [_shuffle(_ORDERS[source], target, dtype)]
    elif (source, target) == (ColorSpace.RGBA, ColorSpace.GRAY) and letter in "BHf":
        steps = _arithmetic(source, target, dtype)
    else:
        before = [_shuffle(_ORDERS[source], ColorSpace.RGB, dtype)] if _CHANNELS[source] != 3 else []
        after = [_shuffle((0, 1, 2), target, dtype)] if target is ColorSpace.RGBA else []
        steps = before + _arithmetic(source, target, dtype) + after
    return drivers.Conversion(_CHANNELS[source], dtype.itemsize, dtype.kind == "i", steps)


@lru_cache(maxsize=512)
def _plan(source: str, target: str, letter: str) -> tuple[drivers.Conversion | None, np.dtype[Any], int, int]:
    """Return the conversion, or None for a copy, its dtype, and its channels before and after."""
    first, second = ColorSpace.parse(source, "source"), ColorSpace.parse(target, "target")
    conversion = None if first is second else _conversion(first, second, letter)
    return conversion, np.dtype(letter), _CHANNELS[first], _CHANNELS[second]


def convert_color(
    image: ArrayLike, source: ColorSpace | str, target: ColorSpace | str, *, out: Array | None = None
) -> Array:
    """Convert an image or a batch from one colour space to another, in OpenCV's ranges.

    The dtype is kept. A grey result is (H, W), or (N, H, W, 1) for a batch.

    Parameters
    ----------
    source, target : {"gray", "rgb", "bgr", "rgba", "hsv", "lab", "ycrcb"}
        In floats, RGB, saturation and value run from 0 to 1, hue to 360 and L to 100, and Cr and Cb centre on
        0.5. In uint8, hue is halved, a and b have 128 added, and the rest run to 255. Alpha is dropped, or
        added as opaque. "hsv" and "lab" do not take 16-bit integers.
    out : array, optional
        Where the result goes. It may be, or overlap, the image.

    Examples
    --------
    >>> convert_color(np.array([[[255, 0, 0], [0, 0, 100]]], np.uint8), "rgb", "hsv").tolist()
    [[[0, 255, 255], [120, 255, 100]]]
    """
    pixels = as_images(image)
    if not (isinstance(source, str) and isinstance(target, str)):
        raise TypeError(f"source and target must name colour spaces, not {source!r} and {target!r}")
    conversion, dtype, needed, wanted = _plan(source, target, pixels.dtype.char)
    shape = pixels.shape
    if (shape[-1] if len(shape) > 2 else 1) != needed:
        raise ValueError(f"image has shape {shape}, but {source} has {needed} channel(s) on the last axis")
    shape = (*shape[:3], wanted) if len(shape) == 4 else (*shape[:2], wanted) if wanted > 1 else shape[:2]
    result = output_for(out, shape, dtype, pixels)
    if conversion is None:
        result[...] = pixels.reshape(shape)
    elif pixels.size:
        drivers.convert(with_plain_rows(pixels), result, conversion)
    return deliver(result, out)
