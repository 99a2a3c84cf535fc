"""Convolutions of volumes and transposed convolutions on bytes, as ordinary integer convolutions.

Each class takes the arguments of `QuantizedWeights` and binds as it does, to channels-last arrays.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from fastops._arrays import Array
from fastops.nn._geometry import ConvAxis
from fastops.nn._quantization import Quantization
from fastops.nn._quantized_weights import NO_EPILOGUE, Epilogue, QuantizedWeights
from fastops.nn._slabs import DepthTaps, run_slabs, stacked_weight
from fastops.nn._transposed_weights import PhasedWeights
from fastops.runtime.timing import Call


class QuantizedVolumeWeights:
    def __init__(
        self, weight: Array, scale: Array, zero_point: Array | None, bias: Array | None, groups: int
    ) -> None:
        self._stacked = QuantizedWeights(stacked_weight(weight), scale, zero_point, bias, groups)

    def method(self) -> str:
        return f"{self._stacked.method()}, by slabs"

    def bind(
        self,
        x: Array,
        qx: Quantization,
        residual: Array | None,
        out: Array,
        epilogue: Epilogue = NO_EPILOGUE,
        axes: tuple[ConvAxis, ...] = (),
    ) -> Call:
        depth, layer = axes[0], self._stacked
        starts = [tap * depth.dilation - depth.before for tap in range(depth.window)]

        def convolve(images: Array, added: Array | None, result: Array) -> None:
            layer.bind(images, qx, added, result, epilogue, axes[1:])()

        terms = [(DepthTaps(starts, depth.stride, qx.zero_point), convolve)]
        return partial(run_slabs, terms, x, residual, out, layer.groups, True) if out.size else lambda: None


class QuantizedTransposedWeights(PhasedWeights):
    """The weight is (channels, filters / groups, height, width). `finish` is (qx, epilogue)."""

    def __init__(
        self,
        weight: Array,
        scale: Array,
        zero_point: Array | None,
        bias: Array | None,
        groups: int,
        strides: Sequence[int],
        dilations: Sequence[int],
    ) -> None:
        filters = weight.shape[1] * groups

        def part(plain: Array, count: int) -> QuantizedWeights:
            tiled: list[Any] = [
                None if one is None else np.tile(np.broadcast_to(one, filters), count)
                for one in (scale, zero_point, bias)
            ]
            return QuantizedWeights(plain, tiled[0], tiled[1], tiled[2], groups)

        super().__init__(weight, groups, strides, dilations, part)
        self._bias_alone = QuantizedWeights(np.zeros((filters, 1), np.int8), scale, None, bias)

    def method(self) -> str:
        return "int8, in phases"

    def _bind_part(
        self, part: Any, x: Array, out: Array, axes: tuple[ConvAxis, ...], channels_last: bool, finish: Any
    ) -> Call:
        call: Call = part.bind(x, finish[0], None, out, finish[1], axes)
        return call

    def _bind_fill(self, out: Array, channels_last: bool, finish: Any) -> Call:
        (qx, epilogue), level = finish, np.empty((1, self.filters), out.dtype)
        layer = self._bias_alone.bind(np.zeros((1, 1), qx.zero_point.dtype), qx, None, level, epilogue)

        def fill() -> None:
            layer()
            out[...] = level

        return fill
