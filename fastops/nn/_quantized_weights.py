"""The 8-bit weights of a convolution or linear layer, whose sums are exact integers on every tier."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fastops._arrays import FLOAT32, Array, in_a_row
from fastops._kernels.quantized import drivers
from fastops.nn._activations import ActivationSpec
from fastops.nn._dot_panels import DotPanels, by_group, conv_shape, int8_kernel, row_shape
from fastops.nn._geometry import ConvAxis, ConvShape
from fastops.nn._quantization import Quantization
from fastops.runtime.timing import Call


@dataclass(frozen=True)
class Epilogue:
    """What becomes of a layer's real values, in this order.

    Attributes
    ----------
    rounded
        They are rounded and saturated as if they were stored so.
    residual
        That of a residual of bytes, which is then added. None for one of float32.
    activation
        Any of `nn`'s.
    least, most
        Their limits.
    output
        That of an output of bytes.
    """

    rounded: Quantization | None = None
    residual: Quantization | None = None
    activation: ActivationSpec | None = None
    least: float = -math.inf
    most: float = math.inf
    output: Quantization | None = None

    def fields(self) -> tuple[Any, ...]:
        return self.rounded, self.residual, self.activation, self.least, self.most, self.output


NO_EPILOGUE = Epilogue()


def _other_sign(levels: Array) -> Array:
    """Return uint8 less 128 as int8, or int8 plus 128 as uint8."""
    return np.asarray(levels.view(np.uint8) ^ np.uint8(0x80)).view("i1" if levels.dtype == np.uint8 else "u1")


def _per_filter(values: Array, filters: int, dtype: Any, name: str) -> Array:
    if np.size(values) not in (1, filters):
        raise ValueError(f"{name} has {np.size(values)} values, but there are {filters} filters")
    return np.array(np.broadcast_to(np.ravel(values), filters), dtype)


class QuantizedWeights:
    """Takes over a weight of bytes, as (filters, channels, height, width) or (outputs, inputs).

    `scale` and `zero_point` have one value, or one for each filter. A `bias` of int32 is added to the sums,
    and one of float32 to their real values. Several threads may bind at once.
    """

    def __init__(
        self,
        weight: Array,
        scale: Array,
        zero_point: Array | None,
        bias: Array | None = None,
        groups: int = 1,
    ) -> None:
        if weight.dtype not in (np.uint8, np.int8):
            raise TypeError(f"the weight is {weight.dtype}, not uint8 or int8")
        if weight.ndim not in (2, 4) or groups < 1 or len(weight) % groups:
            raise ValueError(f"the weight has shape {weight.shape}, which does not make {groups} group(s)")
        self.shape, self.groups, filters = weight.shape, groups, len(weight)
        zeros = _per_filter(
            np.zeros(1) if zero_point is None else zero_point, filters, np.int32, "zero_point"
        )
        if not weight.size:  # an empty sum; the driver needs something to multiply
            weight, zeros = (
                np.zeros((max(filters, groups), 1), np.int8),
                np.zeros(max(filters, groups), np.int32),
            )
        elif weight.dtype == np.uint8:
            weight, zeros = _other_sign(weight), zeros - 128
        sums = weight.sum(tuple(range(1, weight.ndim)), np.int32)
        totals = (sums - zeros.astype(np.int64) * weight[0].size).astype(np.int32)
        self._taps = (
            self._pair_taps(weight, zeros) if weight.ndim == 4 and groups > weight.shape[1] == 1 else None
        )
        self._panels = DotPanels(by_group(weight, groups)) if self._taps is None else None
        self._seven_bits = bool(weight.min() >= -64 and weight.max() <= 64)  # as with `reduce_range`
        is_real = bias is not None and bias.dtype.kind == "f"
        self._filters: tuple[Array | None, ...] = (
            _per_filter(scale, filters, FLOAT32, "scale"),
            totals,
            zeros if self._taps is None and zeros.any() else None,
            _per_filter(bias, filters, np.int32, "bias") if bias is not None and not is_real else None,
            _per_filter(bias, filters, FLOAT32, "bias") if bias is not None and is_real else None,
        )

    @staticmethod
    def _pair_taps(weight: Array, zeros: Array) -> Array:
        """Return depthwise weights less their zero points, as (pairs of taps, channels, 2)."""
        taps = (weight.reshape(len(weight), -1) - zeros[:, None]).astype(np.int16)
        return in_a_row(
            np.pad(taps, ((0, 0), (0, taps.shape[1] % 2))).reshape(len(weight), -1, 2).swapaxes(0, 1)
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Align the arrays: out of band, they lie wherever they were received."""
        vars(self).update(state)
        self._taps = None if self._taps is None else in_a_row(self._taps)
        self._filters = tuple(None if one is None else in_a_row(one) for one in state["_filters"])

    def method(self) -> str:
        return "int8" if self._taps is None else "int8 depthwise"

    def bind(
        self,
        x: Array,
        qx: Quantization,
        residual: Array | None,
        out: Array,
        epilogue: Epilogue = NO_EPILOGUE,
        axes: tuple[ConvAxis, ...] | None = None,
    ) -> Call:
        """Return a call that applies the layer to whatever the arrays and quantizations then hold.

        `x` is channels-last images, or without `axes` a matrix. `out` is bytes, float32, or int32 for the
        sums themselves. All are contiguous, and `out` overlaps nothing, except that it may be `residual`.
        """
        shape = conv_shape(x, self.shape, self.groups, axes)
        return self.bind_shape(shape, x, qx, residual, out, epilogue)

    def bind_shape(
        self,
        shape: ConvShape,
        x: Array,
        qx: Quantization,
        residual: Array | None,
        out: Array,
        epilogue: Epilogue,
    ) -> Call:
        """Do as `bind` does, for arrays of any shapes that hold as many values as `shape` says."""
        if not out.size:
            return lambda: None
        if 0 in self.shape:
            x = np.zeros((out.size // self.shape[0], self.groups), x.dtype)
            shape = row_shape(len(x), self.groups, self.shape[0], self.groups)
        if self._panels is None:
            return partial(self._convolve_depthwise, shape, x, qx, residual, out, epilogue.fields())
        self._panels.packed(int8_kernel(self._seven_bits))
        return partial(self._multiply, shape, x, qx, residual, out, epilogue.fields())

    def _multiply(self, shape: ConvShape, *operands: Any) -> None:
        assert self._panels is not None
        kernel = int8_kernel(self._seven_bits)
        drivers.convolve(kernel, self._panels.packed(kernel), shape, self._filters, *operands)

    def _convolve_depthwise(self, shape: ConvShape, x: Array, qx: Quantization, *operands: Any) -> None:
        assert self._taps is not None
        if (copies := self.shape[0] // self.groups) > 1:
            x, shape = x.repeat(copies, axis=3), (shape[0], shape[2], *shape[2:])
        if x.dtype == np.int8:
            x, qx = _other_sign(x), Quantization(qx.scale, _other_sign(qx.zero_point))
        drivers.convolve_depthwise(self._taps, shape, self._filters, x, qx, *operands)
