"""When Winograd's method pays, and how it is run."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from fastops._arrays import FLOAT32, Array, in_a_row, output_for
from fastops._kernels.nn import drivers
from fastops.formats import convert_layout
from fastops.nn._activations import ActivationSpec
from fastops.nn._geometry import Axis

# Costs, in the time of one multiplication in a matrix product. They are estimates, and are fixed so that the
# choice, which changes a result's last digits, is the same on every machine.
_FETCH = 4  # reading a weight
_PREPARE = 3  # making a transformed weight
_TRANSFORM = 20  # transforming a channel's value, either way
_CONVERT = 40  # changing the layout of one
_LANES = 16  # of the widest vector; fewer channels cost as much as these

_TAPS = 3 * 3
_SIDE = 4  # of a tile's outputs
_POINTS = (_SIDE + 2) ** 2  # of a transformed tile, each of which is a matrix product
_MOST_REDONE = 1 / 3  # of the tiles, an estimate; beyond it, gathering their pixels costs more than it saves
_TILE = Axis(size=_SIDE + 2, out=_SIDE, window=3, stride=1, dilation=1, before=0, after=0)


@lru_cache(maxsize=1024)
def winograd_is_cheaper(
    images: int, height: int, width: int, channels: int, filters: int, channels_last: bool
) -> bool:
    """Whether tiles of 4x4 outputs, with 36 points each, are cheaper than direct convolution."""
    pixels, weights = images * height * width, channels * filters
    tiles = images * math.ceil(height / _SIDE) * math.ceil(width / _SIDE)
    values = max(channels, _LANES) + max(filters, _LANES)
    point = weights * (tiles + _PREPARE) + tiles * values * _TRANSFORM
    conversions = 0 if channels_last else pixels * values * _CONVERT
    return _POINTS * point + conversions < _TAPS * weights * (pixels + _FETCH)


def _squares(images: Array, tiles: tuple[Array, ...], top: int, left: int, side: int) -> tuple[Array, ...]:
    """Return the index into channels-last `images` of a square at each tile, and which pixels lie inside.

    A square starts `top` rows above its tile and `left` columns before it. The index stops at the edges.
    """
    image, row, column = (one[:, None, None] for one in tiles)
    y, x = row * _SIDE - top + np.arange(side)[:, None], column * _SIDE - left + np.arange(side)
    rows, columns = y.clip(0, images.shape[1] - 1), x.clip(0, images.shape[2] - 1)
    return image, rows, columns, (rows == y) & (columns == x)


def _redo(
    marks: Array,
    x: Array,
    weights: Array,
    bias: Array | None,
    residual: Array | None,
    activation: ActivationSpec,
    out: Array,
    axes: tuple[Axis, Axis],
) -> None:
    """Convolve the marked tiles directly, as a batch of small images."""
    tiles = marks.nonzero()
    if len(tiles[0]) > _MOST_REDONE * marks.size or not x.size:
        return drivers.direct_conv(x, weights, bias, residual, activation, out, axes, 1, True)
    image, rows, columns, inside = _squares(x, tiles, axes[0].before, axes[1].before, _TILE.size)
    patches = in_a_row(x[image, rows, columns])
    patches[~inside] = 0
    image, rows, columns, inside = _squares(out, tiles, 0, 0, _SIDE)
    added = None if residual is None else in_a_row(residual[image, rows, columns])
    redone = output_for(None, (*inside.shape, out.shape[3]), FLOAT32)
    drivers.direct_conv(patches, weights, bias, added, activation, redone, (_TILE, _TILE), 1, True)
    out[tuple(one[inside] for one in np.broadcast_arrays(image, rows, columns))] = redone[inside]
    return None


def winograd_convolve(
    x: Array,
    packed: Array,
    peaks: Array,
    pack_for_direct: Callable[[], Array],
    bias: Array | None,
    residual: Array | None,
    activation: ActivationSpec,
    out: Array,
    axes: tuple[Axis, Axis],
    channels_last: bool,
) -> None:
    """Convolve by Winograd's method, but directly where it would spread an outlier, infinity or NaN."""
    result = out
    if not channels_last:
        x = convert_layout(x, "NCHW", "NHWC")
        residual = None if residual is None else convert_layout(residual, "NCHW", "NHWC")
        result = output_for(None, (len(x), axes[0].out, axes[1].out, out.shape[1]), FLOAT32)
    marks = drivers.winograd_conv(x, packed, peaks, bias, residual, activation, result, axes)
    if np.count_nonzero(marks):
        _redo(marks, x, pack_for_direct(), bias, residual, activation, result, axes)
    if not channels_last:
        convert_layout(result, "NHWC", "NCHW", out=out)
