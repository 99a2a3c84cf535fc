"""Weights in bfloat16, whose layers round their inputs likewise and add in float32.

Under a tier that has no kernel for that, a layer runs in float32 with the rounded weights.
"""

from functools import cached_property, partial
from typing import Any

import numpy as np

from fastops._arrays import FLOAT32, Array, in_a_row
from fastops._kernels.nn.drivers import CONV_METHODS, conv_method
from fastops._kernels.quantized import drivers
from fastops.nn import _dot_panels
from fastops.nn._activations import ActivationSpec
from fastops.nn._conv_weights import ConvWeights
from fastops.nn._dot_panels import DotPanels, by_group, conv_shape
from fastops.nn._geometry import ConvAxis
from fastops.nn._matrices import LinearWeights
from fastops.nn._memory_format import through_channels_last
from fastops.nn._quantized_weights import Epilogue
from fastops.runtime.timing import Call

# From this side of the output on, Winograd's method in float32 saves more than half of the direct one's time.
_WINOGRAD_SIDE = 20


def to_bfloat16(values: Array) -> Array:
    """Return the bits of the nearest bfloat16, with ties to even, as uint16."""
    bits = values.view(np.uint32)
    rounded = ((bits + (0x7FFF + (bits >> 16 & 1))) >> 16).astype(np.uint16)
    rounded[np.isnan(values)] = 0x7FC0
    return rounded


def from_bfloat16(bits: Array) -> Array:
    widened: Array = (bits.astype(np.uint32) << 16).view(FLOAT32)
    return widened


class _Bfloat16Weights:
    """Rounds a float32 weight in PyTorch's order, which is not empty. Several threads may bind at once."""

    def __init__(self, weight: Array, bias: Array | None, groups: int = 1) -> None:
        self.shape, self.groups, self._bias = weight.shape, groups, None if bias is None else in_a_row(bias)
        self._panels = DotPanels(by_group(to_bfloat16(weight), groups))

    def _widened(self) -> Array:
        by_tap = from_bfloat16(self._panels.plain()).reshape(self.shape[0], *self.shape[2:], self.shape[1])
        return in_a_row(np.moveaxis(by_tap, -1, 1))

    def _bind(
        self, x: Array, residual: Array | None, out: Array, axes: Any, activation: ActivationSpec
    ) -> Call:
        kernel = _dot_panels.bfloat16_kernel()
        assert kernel is not None
        packed, shape = self._panels.packed(kernel), conv_shape(x, self.shape, self.groups, axes)
        filters, epilogue = (None, None, None, None, self._bias), Epilogue(activation=activation).fields()
        return lambda: drivers.convolve(kernel, packed, shape, filters, x, None, residual, out, epilogue)


class Bfloat16LinearWeights(_Bfloat16Weights):
    """Stands in for `LinearWeights`."""

    @cached_property
    def _in_float32(self) -> LinearWeights:
        return LinearWeights(self._widened(), self._bias)

    def bind(self, x: Array, residual: Array | None, out: Array, activation: ActivationSpec) -> Call:
        if _dot_panels.bfloat16_kernel() is None:
            return self._in_float32.bind(x, residual, out, activation)
        return self._bind(x, residual, out, None, activation)


class Bfloat16ConvWeights(_Bfloat16Weights):
    """Stands in for `ConvWeights`. Large 3x3 layers stay with Winograd's method, which is faster still."""

    @cached_property
    def _in_float32(self) -> ConvWeights:
        return ConvWeights(self._widened(), self._bias, self.groups)

    def method(self, images: int, axes: tuple[ConvAxis, ...], channels_last: bool) -> str:
        shape = images, self.shape[1] * self.groups, self.shape[0], self.groups, axes, channels_last
        is_large = min(axis.out for axis in axes) >= _WINOGRAD_SIDE
        if is_large and conv_method(shape, CONV_METHODS["auto"]) == CONV_METHODS["winograd"]:
            return "winograd"
        if _dot_panels.bfloat16_kernel() is None:
            return self._in_float32.method(images, axes, channels_last)
        return "bfloat16"

    def bind(
        self,
        x: Array,
        residual: Array | None,
        out: Array,
        axes: tuple[ConvAxis, ...],
        channels_last: bool,
        activation: ActivationSpec,
    ) -> Call:
        if self.method(len(x), axes, channels_last) != "bfloat16":
            return self._in_float32.bind(x, residual, out, axes, channels_last, activation)
        if channels_last:
            return self._bind(x, residual, out, axes, activation)
        return partial(
            through_channels_last, lambda a, r, b: self._bind(a, r, b, axes, activation)(), x, residual, out
        )
