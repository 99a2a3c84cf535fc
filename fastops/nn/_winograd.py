"""When Winograd's method pays, and how it is run."""

import math
from collections.abc import Callable
from functools import lru_cache

from fastops._arrays import FLOAT32, Array, output_for
from fastops._kernels.drivers import convolution, winograd
from fastops.formats import convert_layout
from fastops.nn._activations import Curve
from fastops.nn._geometry import Axis

# Costs, in the time of one multiplication in a matrix product.
_FETCH = 4  # reading a weight
_PREPARE = 3  # making a transformed weight
_TRANSFORM = 20  # transforming a channel's value, either way
_CONVERT = 40  # changing the layout of one


@lru_cache(maxsize=1024)
def pays(images: int, height: int, width: int, channels: int, filters: int, last: bool) -> bool:
    """Whether tiles of 4x4 outputs, with 36 points each, are cheaper than direct convolution."""
    pixels, weights = images * height * width, channels * filters
    tiles = images * math.ceil(height / 4) * math.ceil(width / 4)
    values = max(channels, 16) + max(filters, 16)  # fewer would not fill a vector
    point = weights * (tiles + _PREPARE) + tiles * values * _TRANSFORM
    return 36 * point + (0 if last else pixels * values * _CONVERT) < 9 * weights * (pixels + _FETCH)


def by_tiles(
    x: Array,
    packed: Array,
    pack_for_direct: Callable[[], Array],
    bias: Array | None,
    residual: Array | None,
    curve: Curve,
    out: Array,
    axes: tuple[Axis, Axis],
    last: bool,
) -> None:
    """Falls back on direct convolution, which keeps an infinity or NaN in its place."""
    result = out
    if not last:
        x = convert_layout(x, "NCHW", "NHWC")
        residual = None if residual is None else convert_layout(residual, "NCHW", "NHWC")
        result = output_for(None, (len(x), axes[0].out, axes[1].out, out.shape[1]), FLOAT32)
    if not winograd.convolve(x, packed, bias, residual, curve, result, axes):
        convolution.convolve(x, pack_for_direct(), bias, residual, curve, result, axes, 1, True)
    if not last:
        convert_layout(result, "NHWC", "NCHW", out=out)
