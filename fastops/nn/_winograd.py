"""Runs Winograd's method, and then convolves directly the tiles that it would spoil."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fastops._arrays import FLOAT32, Array, in_a_row, output_for
from fastops._kernels.nn.drivers import WINOGRAD_TILE_SIDE as _SIDE
from fastops._kernels.nn.drivers import PreparedConv, PreparedWinograd
from fastops.nn._activations import ActivationSpec
from fastops.nn._geometry import ConvAxis, ConvShape
from fastops.nn._memory_format import through_channels_last
from fastops.runtime.timing import Call

_MOST_REDONE = 1 / 3  # of the tiles, an estimate; beyond it, gathering their pixels costs more than it saves
_TILE = ConvAxis(size=_SIDE + 2, out=_SIDE, window=3, stride=1, dilation=1, before=0, after=0)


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
    out: Array,
    axes: tuple[ConvAxis, ...],
    activation: ActivationSpec,
) -> None:
    """Convolve the marked tiles of channels-last images directly, as a batch of small images."""

    def convolve(images: Array, added: Array | None, result: Array, along: tuple[ConvAxis, ...]) -> None:
        layer = PreparedConv((len(images), x.shape[3], out.shape[3], 1, along, True), activation)
        layer(images, weights, bias, added, result)

    tiles = marks.nonzero()
    if len(tiles[0]) > _MOST_REDONE * marks.size or not x.size:
        convolve(x, residual, out, axes)
        return
    image, rows, columns, inside = _squares(x, tiles, axes[0].before, axes[1].before, _TILE.size)
    patches = in_a_row(x[image, rows, columns])
    patches[~inside] = 0
    image, rows, columns, inside = _squares(out, tiles, 0, 0, _SIDE)
    added = None if residual is None else in_a_row(residual[image, rows, columns])
    redone = output_for(None, (*inside.shape, out.shape[3]), FLOAT32)
    convolve(patches, added, redone, (_TILE, _TILE))
    out[tuple(one[inside] for one in np.broadcast_arrays(image, rows, columns))] = redone[inside]


def bind_winograd(
    x: Array,
    packed: Array,
    peaks: Array,
    pack_for_direct: Callable[[], Array],
    bias: Array | None,
    residual: Array | None,
    out: Array,
    shape: ConvShape,
    activation: ActivationSpec,
) -> Call:
    """Return a call that uses Winograd's method, except where it would spread an outlier, infinity or NaN."""
    images, channels, filters, _, axes, channels_last = shape
    layer = PreparedWinograd((images, channels, filters, 1, axes, True), activation)

    def convolve(source: Array, added: Array | None, result: Array) -> None:
        marks = layer(source, packed, bias, added, result, peaks)
        if np.count_nonzero(marks):
            _redo(marks, source, pack_for_direct(), bias, added, result, axes, activation)

    if channels_last:
        return partial(convolve, x, residual, out)
    return partial(through_channels_last, convolve, x, residual, out)
