"""Grey, to and from RGB.

Scikit-image's grey is a matrix product, whose last bit depends on the order in which the machine's BLAS adds.
Later steps break ties by that bit, so our kernel runs only in an order that is seen to give NumPy's bits.
"""

from functools import cache
from itertools import permutations

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import Array, in_a_row
from fastops._kernels.pixels.drivers import Conversion, convert
from fastops.runtime.tiers import Tier, active_tier
from fastops.skimage._color_spaces import PIECE, channels_last
from fastops.skimage._dtypes import as_float, float_type, nominal_range, real_pixels
from fastops.skimage._library import stands_for
from fastops.skimage._pictures import channel_number

_LUMINANCE = 0.2125, 0.7154, 0.0721  # of ITU-R BT.709's primaries, as Poynton rounds it
_PROBE_SHAPES = (128, 2, 3), (32, 63, 3), (2, 1023, 3)  # odd rows, for the tails of unrolled loops
_REPEATS = {size: Conversion(1, size, False, [("shuffle", 3, size, (0, 0, 0))]) for size in (1, 2, 4, 8)}


def _luminance(pixels: Array, conversion: Conversion) -> Array:
    grey = np.empty(pixels.shape[:-1])
    convert(in_a_row(pixels).reshape(1, -1, 3), grey.reshape(1, -1), conversion)
    return grey


@cache
def _as_numpy_adds(letter: str, _tier: Tier) -> Conversion | None:
    """Return the luminance of uint8 or uint16 whose roundings on this tier are NumPy's, if there is one."""
    dtype, rng = np.dtype(letter), np.random.default_rng(0)
    top = nominal_range(dtype)[1]
    probes = [rng.integers(0, top, shape, dtype) for shape in _PROBE_SHAPES]
    widening = [("from_integers", 3, 4, ())] if dtype.itemsize > 1 else []
    for order in permutations(range(3)):
        step = "luminance", 1, 8, (1 / top, *_LUMINANCE, *order)
        conversion = Conversion(3, dtype.itemsize, False, [*widening, step])
        if all(np.array_equal(_luminance(one, conversion), as_float(one) @ _LUMINANCE) for one in probes):
            return conversion
    return None


def _has_rows_of_pixels(pixels: Array) -> bool:
    """Whether NumPy would multiply rows of several interleaved pixels, as it does for the probes."""
    steps = [abs(step) for step in pixels.strides]
    return pixels.ndim > 1 and pixels.shape[-2] > 1 and steps[-1] < steps[-2] and min(steps[:-1]) == steps[-2]


@stands_for("color")
def rgb2gray(rgb: ArrayLike, *, channel_axis: int = -1) -> Array:
    """Return the luminance, from 0 to 1 for unsigned integers.

    Examples
    --------
    >>> rgb2gray(np.array([[0, 255, 0]], np.uint8))
    array([0.7154])
    """
    pixels = channels_last(rgb, channel_axis, "rgb")
    weights, letter = np.array(_LUMINANCE, float_type(pixels.dtype)), pixels.dtype.char
    if letter in "BH" and pixels.size and _has_rows_of_pixels(pixels):
        conversion = _as_numpy_adds(letter, active_tier())
        if conversion is not None:
            return _luminance(pixels, conversion)
    if pixels.ndim < 3 or letter in "fd" or not pixels.size:
        product: Array = (pixels if letter in "fd" else as_float(pixels)) @ weights
        return product
    grey, step = np.empty(pixels.shape[:-1], weights.dtype), 1 + 3 * PIECE // pixels[0].size
    for start in range(0, len(pixels), step):
        np.matmul(as_float(pixels[start : start + step]), weights, out=grey[start : start + step])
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
    if axis < grey.ndim or not grey.size or not grey.dtype.isnative:
        return np.stack([grey] * 3, axis)
    rgb = np.empty((*grey.shape, 3), grey.dtype)
    convert(in_a_row(grey).reshape(1, -1), rgb.reshape(1, -1, 3), _REPEATS[grey.itemsize])
    return rgb
