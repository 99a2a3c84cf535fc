"""Transposed convolution of images and volumes: checks a layer and its inputs."""

from numpy.typing import ArrayLike

from fastops._arrays import FLOAT32, Array, deliver, in_a_row, output_for, whole_number
from fastops.formats import DataLayout
from fastops.nn._activations import Activation, activation_spec
from fastops.nn._arguments import as_float32, as_images, kept, optional
from fastops.nn._geometry import SIDES, ConvWindow, Padding, Pair, lengths, sides_of, windows, with_sides
from fastops.nn._memory_format import other_memory_format
from fastops.nn._transposed_weights import TransposedConvWeights
from fastops.nn._volume_weights import VolumeTransposedWeights


def transposed_length(window: ConvWindow, inputs: int, extra: int) -> int:
    return (inputs - 1) * window.stride + window.span + extra - window.before - window.after


class _TransposedConv:
    """What the layers for images and for volumes share."""

    _rank: int

    def __init__(
        self,
        weight: ArrayLike,
        bias: ArrayLike | None = None,
        *,
        stride: Pair = 1,
        padding: Padding = 0,
        output_padding: Pair = 0,
        dilation: Pair = 1,
        groups: int = 1,
        activation: Activation | str | None = None,
    ) -> None:
        weight, groups = as_float32(weight, "weight"), whole_number(groups, "groups", 1)
        if weight.ndim != self._rank + 2 or weight.size == 0:
            sides = ", ".join(SIDES[-self._rank :])
            raise ValueError(f"weight has shape {weight.shape}, not (channels, filters / groups, {sides})")
        if len(weight) % groups:
            raise ValueError(
                f"groups is {groups}, which does not divide the {len(weight)} channels of weight"
            )
        if isinstance(padding, str):
            raise ValueError(f"padding is {padding!r}, but a transposed convolution takes numbers")
        bias = optional(bias, "bias", weight.shape[1] * groups, "filter")
        self._windows = windows(weight.shape[2:], stride, dilation, padding)
        self._extra, self._activation = (
            lengths(output_padding, "output_padding", self._rank, 0),
            activation_spec(activation),
        )
        strides, dilations = [one.stride for one in self._windows], [one.dilation for one in self._windows]
        if any(extra >= max(steps) for extra, *steps in zip(self._extra, strides, dilations, strict=True)):
            raise ValueError(
                f"output_padding is {output_padding}, but it must be less than stride or dilation"
            )
        self._filters = (TransposedConvWeights if self._rank == 2 else VolumeTransposedWeights)(
            weight, None if bias is None else kept(bias), groups, strides, dilations
        )

    def _apply(self, x: ArrayLike, layout: DataLayout | str, out: Array | None) -> Array:
        x, channels_last = as_images(x, layout, self._rank)
        channels, sides = (
            x.shape[-1 if channels_last else -self._rank - 1],
            sides_of(x.shape, self._rank, channels_last),
        )
        if channels != self._filters.channels:
            raise ValueError(
                f"x has shape {x.shape}, which in {layout} has {channels} channels, "
                f"but weight takes {self._filters.channels}"
            )
        pixels = tuple(map(transposed_length, self._windows, sides, self._extra))
        if min(sides + pixels) < 1:
            raise ValueError(f"x has shape {x.shape}, which in {layout} has too few pixels for the padding")
        shape = with_sides(x.shape, self._filters.filters, pixels, channels_last)
        if stored := other_memory_format(x, channels_last, rank=self._rank):
            return stored.run(self._apply, x, shape, out)
        x, result = in_a_row(x), output_for(out, shape, FLOAT32, x)
        batch, before = None if x.ndim == self._rank + 1 else ..., [window.before for window in self._windows]
        self._filters.bind(x[batch], result[batch], before, channels_last, self._activation)()
        return deliver(result, out)


class ConvTranspose2d(_TransposedConv):
    """A layer that applies `conv_transpose2d`, with weights that are copied now and packed on first use.

    Examples
    --------
    >>> import numpy as np
    >>> layer = ConvTranspose2d(np.ones((8, 3, 4, 4), np.float32), stride=2, padding=1)
    >>> layer(np.ones((1, 16, 16, 8), np.float32), layout="NHWC").shape
    (1, 32, 32, 3)
    """

    _rank = 2

    def __call__(self, x: ArrayLike, *, layout: DataLayout | str = "NCHW", out: Array | None = None) -> Array:
        return self._apply(x, layout, out)


class ConvTranspose3d(_TransposedConv):
    """A layer that applies `conv_transpose3d`, with weights that are copied now and packed on first use."""

    _rank = 3

    def __call__(
        self, x: ArrayLike, *, layout: DataLayout | str = "NCDHW", out: Array | None = None
    ) -> Array:
        return self._apply(x, layout, out)


def conv_transpose2d(
    x: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    stride: Pair = 1,
    padding: Padding = 0,
    output_padding: Pair = 0,
    dilation: Pair = 1,
    groups: int = 1,
    activation: Activation | str | None = None,
    layout: DataLayout | str = "NCHW",
    out: Array | None = None,
) -> Array:
    """Add each pixel's multiple of the weights to the result. `ConvTranspose2d` is quicker if repeated.

    Parameters
    ----------
    x : array
        A batch of images in `layout`, or one without the batch axis.
    weight : array
        (channels, filters / groups, height, width), whatever the layout.
    padding
        What is cut from the edges of the result.
    output_padding : int or (int, int)
        Rows and columns that are added back at the bottom and right.

    Examples
    --------
    >>> conv_transpose2d([[[1, 10]]], [[[[1, 2, 3]]]], stride=2)
    array([[[ 1.,  2., 13., 20., 30.]]], dtype=float32)
    """
    layer = ConvTranspose2d(
        weight,
        bias,
        stride=stride,
        padding=padding,
        output_padding=output_padding,
        dilation=dilation,
        groups=groups,
        activation=activation,
    )
    return layer(x, layout=layout, out=out)


def conv_transpose3d(
    x: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    stride: Pair = 1,
    padding: Padding = 0,
    output_padding: Pair = 0,
    dilation: Pair = 1,
    groups: int = 1,
    activation: Activation | str | None = None,
    layout: DataLayout | str = "NCDHW",
    out: Array | None = None,
) -> Array:
    """Do as `conv_transpose2d` does, for volumes in "NCDHW" or "NDHWC".

    `weight` is (channels, filters / groups, depth, height, width), and the other arguments take one value or
    three. `ConvTranspose3d` is quicker if repeated.

    Examples
    --------
    >>> conv_transpose3d([[[[1]], [[10]]]], [[[[[1]], [[2]], [[3]]]]], stride=2).ravel()
    array([ 1.,  2., 13., 20., 30.], dtype=float32)
    """
    layer = ConvTranspose3d(
        weight,
        bias,
        stride=stride,
        padding=padding,
        output_padding=output_padding,
        dilation=dilation,
        groups=groups,
        activation=activation,
    )
    return layer(x, layout=layout, out=out)
