"""Colour spaces, coloured labels, exposure and block reductions."""

from typing import Any

import numpy as np
from skimage import color, exposure, measure

from . import Work, case, photo, volume


def _on_photo(name: str, module: Any, function: str, dtype: str, channels: tuple[int, ...] = ()) -> None:
    @case(f"`{module.__name__.removeprefix('skimage.')}.{function}`, {name}")
    def make(size: int) -> Work:
        pixels = photo((size, size, *channels), dtype)
        return lambda: getattr(module, function)(pixels)


_on_photo("uint8", color, "rgb2gray", "uint8", (3,))
_on_photo("uint8", color, "gray2rgb", "uint8")
_on_photo("uint8", color, "rgb2hsv", "uint8", (3,))
_on_photo("float64", color, "hsv2rgb", "float64", (3,))
_on_photo("uint8", color, "rgb2lab", "uint8", (3,))
_on_photo("float64", color, "rgb2lab", "float64", (3,))
_on_photo("uint8", exposure, "equalize_adapthist", "uint8")
_on_photo("float64", exposure, "equalize_hist", "float64")
_on_photo("uint8", exposure, "equalize_hist", "uint8")
_on_photo("float64", exposure, "rescale_intensity", "float64")
_on_photo("uint16", exposure, "rescale_intensity", "uint16")


@case("`color.lab2rgb`, float64")
def _lab2rgb(size: int) -> Work:
    lab = photo((size, size, 3)) * (80, 60, 60) + (10, -30, -30)
    return lambda: color.lab2rgb(lab)


@case("`color.label2rgb`, over a grey image")
def _label2rgb(size: int) -> Work:
    grey, (y, x) = photo((size, size), "uint8"), np.indices((size, size), np.int32, sparse=True)
    labels = (y // 32 * size + x // 32) * (grey > 100)
    return lambda: color.label2rgb(labels, grey)


@case("`exposure.equalize_adapthist`, float32 volume")
def _equalize_volume(size: int) -> Work:
    stack = photo(volume(size), "float32")
    return lambda: exposure.equalize_adapthist(stack)


@case("`measure.block_reduce`, mean of 4x4, uint16")
def _block_reduce(size: int) -> Work:
    pixels = photo((size, size), "uint16")
    return lambda: measure.block_reduce(pixels, 4, np.mean)
