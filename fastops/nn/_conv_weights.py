"""The weights of a convolution: packs them for their method, and binds them to arrays."""

from functools import partial
from typing import Any

import numpy as np

from fastops._arrays import Array, in_a_row
from fastops._kernels.nn import drivers
from fastops._kernels.nn.drivers import CONV_METHODS
from fastops.formats import convert_layout
from fastops.nn._activations import ActivationSpec
from fastops.nn._geometry import ConvAxis, ConvShape
from fastops.nn._memory_format import through_channels_last
from fastops.nn._packed_weights import PackedWeights
from fastops.nn._winograd import bind_winograd
from fastops.runtime.timing import Call

GEMM_METHODS = ("pointwise", "direct", "bfloat16")  # those whose `out` may be the residual
_FEW_PIXELS, _SHORT_ROW = 16, 7  # estimates, for a plane of outputs
_MANY_PLANES = 16  # that a depthwise layer transposes together
_MANY_ROWS = 2048  # an estimate; packing so many takes as long as the calls that change the layout
_METHOD_NAMES = {value: name for name, value in CONV_METHODS.items()}


def _is_narrow(images: int, channels: int, groups: int, axes: tuple[ConvAxis, ...]) -> bool:
    """Whether planes are too small to fill vectors, or their rows too short to be packed quickly."""
    (_, height, tall, *_), (_, width, wide, *_) = axes
    few = height * width < _FEW_PIXELS or (
        width < min(_SHORT_ROW, 3 + channels // groups) and tall * wide > 1
    )
    return (
        few
        and images * height * width >= _FEW_PIXELS
        and images * height * channels * tall * wide >= _MANY_ROWS
    )


class ConvWeights(PackedWeights):
    """Takes over a contiguous float32 weight in PyTorch's order, and lets go of it once it is packed.

    `wanted` is "auto", or "winograd" or "direct" to force or rule out Winograd's method where it applies.
    Several threads may bind at once.
    """

    def __init__(self, weight: Array, bias: Array | None, groups: int, wanted: str = "auto") -> None:
        super().__init__(weight)
        self.shape, self.bias, self.groups = weight.shape, bias, groups
        self._channels, self._wanted = weight.shape[1] * groups, CONV_METHODS[wanted]
        self._depthwise = drivers.is_depthwise(self._channels, len(weight), groups)
        self._peaks: Array | None = None  # each channel's largest weight, once Winograd's method needs it

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the peaks too, which are found from a packed copy."""
        return {**super().__getstate__(), "_peaks": None}

    def _pack(self, weight: Array, by_tap: bool) -> Array:
        if self._depthwise:
            return convert_layout(weight.reshape(1, len(weight), -1), "NCL", "NLC")[None]
        return drivers.pack_conv_weights(weight, self.groups, by_tap)

    def _unpack(self, packed: Array, by_tap: bool) -> Array:
        filters, channels = self.shape[:2]
        groups, panels, _, panel = packed.shape
        by_filter = np.moveaxis(
            packed.reshape(groups, panels, -1, channels if by_tap else 1, panel), (4, 3), (2, 3)
        )
        by_group = by_filter.reshape(groups, panels * panel, -1)[:, : filters // groups]
        return in_a_row(by_group).reshape(self.shape)

    def _conv_shape(self, images: int, axes: tuple[ConvAxis, ...], channels_last: bool) -> ConvShape:
        return images, self._channels, self.shape[0], self.groups, axes, channels_last

    def method(self, images: int, axes: tuple[ConvAxis, ...], channels_last: bool) -> str:
        """Return the name of the method that `bind` would choose."""
        return _METHOD_NAMES[drivers.conv_method(self._conv_shape(images, axes, channels_last), self._wanted)]

    def bind(
        self,
        x: Array,
        residual: Array | None,
        out: Array,
        axes: tuple[ConvAxis, ...],
        channels_last: bool,
        activation: ActivationSpec,
    ) -> Call:
        """Return a call that convolves whatever the arrays then hold, on the tier that is active now.

        They are contiguous and 4-D, and `out` overlaps neither of the others (but see GEMM_METHODS).
        """
        if not len(x):
            return lambda: None
        if not channels_last and x.shape[2:] == out.shape[2:] == (1, 1):
            # The layouts coincide, and channels last the whole batch is one product.
            x, out, channels_last = x.reshape(len(x), 1, 1, -1), out.reshape(len(x), 1, 1, -1), True
            residual = None if residual is None else residual.reshape(out.shape)
        if self._depthwise:
            return self._bind_depthwise(x, residual, out, axes, channels_last, activation)
        shape = self._conv_shape(len(x), axes, channels_last)
        if drivers.conv_method(shape, self._wanted) == CONV_METHODS["winograd"]:
            packed = self.packed(False)
            if self._peaks is None:
                self._peaks = drivers.weight_peaks(packed)
            return bind_winograd(
                x, packed, self._peaks, self.packed, self.bias, residual, out, shape, activation
            )
        if not channels_last and _is_narrow(len(x), self._channels, self.groups, axes):
            layer = drivers.PreparedConv(self._conv_shape(len(x), axes, True), activation)
            packed, bias = self.packed(), self.bias
            return partial(
                through_channels_last, lambda a, r, b: layer(a, packed, bias, r, b), x, residual, out
            )
        layer = drivers.PreparedConv(shape, activation)
        return partial(layer, x, self._weights_for(channels_last), self.bias, residual, out)

    def _bind_depthwise(
        self,
        x: Array,
        residual: Array | None,
        out: Array,
        axes: tuple[ConvAxis, ...],
        channels_last: bool,
        activation: ActivationSpec,
    ) -> Call:
        """Return a depthwise call, which repeats each channel of `x` for each of its filters."""
        filters = self.shape[0]
        if filters == 1 and len(x) >= _MANY_PLANES:  # the images act as channels, which fill the vectors
            planes = drivers.PreparedDepthwise(
                (1, len(x), len(x), len(x), axes, False), residual is not None, activation
            )
            bias = None if self.bias is None else self.bias.repeat(len(x))
            return partial(planes, x, self.weight(keep=True).repeat(len(x), 0), bias, residual, out)
        shape = len(x), filters, filters, filters, axes, channels_last
        layer = drivers.PreparedDepthwise(shape, residual is not None, activation)
        rest = self._weights_for(channels_last), self.bias, residual, out
        if (copies := filters // self.groups) == 1:
            return partial(layer, x, *rest)
        return lambda: layer(x.repeat(copies, axis=3 if channels_last else 1), *rest)

    def bind_subpixel(self, x: Array, out: Array, parts: int, activation: ActivationSpec) -> Call | None:
        """Return a call in which each part of the 1x1 filters fills a row of `out` from a row of `x`.

        The arrays are channels-last. None if the weights cannot be used so, or if a row is too short to pay
        for reading them.
        """
        images, height, width, _ = x.shape
        axes = (height, height, 1, 1, 1, 0, 0), (width, width, 1, 1, 1, 0, 0)
        shape = images, self._channels, self.shape[0], self.groups, axes, True
        layer = drivers.PreparedSubpixelConv(shape, parts, activation)
        return partial(layer, x, self.packed(), self.bias, None, out) if layer.suits else None

    def _weights_for(self, channels_last: bool) -> Array:
        return self.packed() if channels_last else self.weight(keep=True)
