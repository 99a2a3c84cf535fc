"""Runs a layer for images over volumes, a slab of slices at a time.

The input slices that one output slice sees are stacked as the channels of one image. A window of kd x kh x kw
over C channels is then one of kh x kw over kd * C, which every method for images can serve.
"""

import math
from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from fastops._arrays import FLOAT32, Array, output_for
from fastops._kernels.tensor.drivers import copy4d

# Both are estimates.
_SLAB = 2**18  # stacked values at a time: 1 MiB, to stay in the cache
_LEAST_PIXELS = 4096  # in a slab; fewer would not repay reading the weights


class DepthTaps(NamedTuple):
    """Output slice z sees the input slices `z * stride + start`, or `fill` where there are none."""

    starts: Sequence[int]
    stride: int
    fill: Array | int = 0


# Taps, and what is called with the images that they stack, those to add or None, and the result.
Term = tuple[DepthTaps, Callable[[Array, Array | None, Array], object]]


def stacked_weight(weight: Array) -> Array:
    """Return (filters, channels, depth, height, width) as the weight for stacked images."""
    return weight.swapaxes(1, 2).reshape(len(weight), -1, *weight.shape[3:])


def by_slice(volumes: Array, channels_last: bool) -> Array:
    """Return a view whose axes are the batch, the depth and those of one image."""
    return volumes if channels_last else volumes.swapaxes(1, 2)


def slab_shape(batch: int, depth: int, pixels: int, values: int) -> tuple[int, int]:
    """Return how many volumes and slices go in a slab, given a slice's pixels and its stacked values."""
    slices = max(_SLAB // max(values, 1), -(-_LEAST_PIXELS // pixels))
    if slices < depth:
        return 1, -(-depth // -(-depth // slices))
    return max(min(slices // depth, batch), 1), depth


def _copy(source: Array, target: Array) -> None:
    source, target = source.squeeze(), target.squeeze()
    if 1 <= source.ndim <= 4 and source.strides[-1] == source.itemsize and source.dtype == FLOAT32:
        spread = (None,) * (4 - source.ndim)
        copy4d(source[spread], target[spread])
    else:
        target[...] = source


def _images(slab: Array) -> Array:
    """Return a slab as contiguous images, which are a copy only if need be."""
    if not slab.flags.c_contiguous:
        _copy(slab, slab := output_for(None, slab.shape, slab.dtype))
    return slab.reshape(-1, *slab.shape[2:])


def _stack(x: Array, taps: DepthTaps, first: int, count: int, groups: int, channels_last: bool) -> Array:
    """Return the images of `count` output slices from `first` on. Channels run as [group][tap][channel]."""
    starts, stride, axis = (
        [first * taps.stride + start for start in taps.starts],
        taps.stride,
        4 if channels_last else 2,
    )
    if len(starts) == 1 and 0 <= starts[0] < x.shape[1] - (count - 1) * stride:
        return _images(x[:, starts[0] :: stride][:, :count])
    before, channels, after = x.shape[2:axis], x.shape[axis] // groups, x.shape[axis + 1 :]
    x = x.reshape(*x.shape[:axis], groups, channels, *after)
    stacked = output_for(None, (len(x), count, *before, groups, len(starts), channels, *after), x.dtype)
    for tap, start in enumerate(starts):
        target = stacked[..., tap, :] if channels_last else stacked[:, :, :, tap]
        low = min(max(-(start // stride), 0), count)
        source = x[:, max(start + low * stride, 0) :: stride][:, : count - low]
        high = low + source.shape[1]
        target[:, :low] = target[:, high:] = taps.fill
        _copy(source, target[:, low:high])
    return stacked.reshape(len(x) * count, *before, -1, *after)


def run_slabs(
    terms: Sequence[Term], x: Array, residual: Array | None, out: Array, groups: int, channels_last: bool
) -> None:
    """Fill `out` with the last term's results. Each term adds those of the one before; the first, `residual`.

    The arrays are views `by_slice`, and `out` is not empty.
    """
    pixels = math.prod(out.shape[2:4] if channels_last else out.shape[3:])
    volumes, slices = slab_shape(
        len(out), out.shape[1], pixels, len(terms[0][0].starts) * math.prod(x.shape[2:])
    )
    for n, z in product(range(0, len(out), volumes), range(0, out.shape[1], slices)):
        part = np.s_[n : n + volumes, z : z + slices]
        target, added = out[part], None if residual is None else _images(residual[part])
        for i, (taps, layer) in enumerate(terms):
            in_place = i == len(terms) - 1 and target.flags.c_contiguous
            made = target if in_place else output_for(None, target.shape, out.dtype)
            layer(_stack(x[part[0]], taps, z, target.shape[1], groups, channels_last), added, _images(made))
            added = _images(made)
        if made is not target:
            _copy(made, target)
