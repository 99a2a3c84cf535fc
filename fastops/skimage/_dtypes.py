"""Scikit-image's conventions for pixel types. The conversions also take the stand-ins of `fuse`."""

from typing import Any

import numpy as np

from fastops._arrays import FLOAT32, FLOAT64, Array, unmasked
from fastops._refusals import Uncovered


def real_pixels(image: Any, argument: str = "image") -> Array:
    """Return an array of booleans, integers or floats of up to 64 bits, and leave others to scikit-image."""
    array = unmasked(image, argument)
    if array.dtype.kind not in "biuf" or array.itemsize > 8:
        raise Uncovered(f"{argument} has dtype {array.dtype}, which fastops does not cover")
    return array


def float_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return the type in which scikit-image computes: float32 for the narrow floats, and else float64."""
    return FLOAT32 if dtype.char in "ef" else FLOAT64


def nominal_range(dtype: np.dtype[Any]) -> tuple[int, int]:
    """Return the darkest and the brightest value that an image of this type is taken to have."""
    if dtype.kind in "iu":
        return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    return (0, 1) if dtype.kind == "b" else (-1, 1)


def as_float(image: Array, preserve_range: bool = False) -> Array:
    """Return the image in its `float_type`, with integers scaled so that their type's largest becomes 1.

    A native float32 or float64 image is returned itself.
    """
    kind = image.dtype.kind
    if preserve_range or kind not in "iu":
        return image.astype(float_type(image.dtype), copy=False)
    scaled = image * np.float64(1 / nominal_range(image.dtype)[1])
    return np.maximum(scaled, -1.0, out=scaled) if kind == "i" else scaled
