"""A linear layer's weights of 4 or 8 bits, with a scale and zero point for each block of its inputs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastops._arrays import FLOAT32, Array, in_a_row
from fastops._kernels.core.drivers import aligned_empty
from fastops._kernels.quantized import drivers
from fastops.nn._activations import ActivationSpec
from fastops.runtime.timing import Call


def _in_panels(rows: Array, dtype: Any) -> Array:
    """Return a row for each output as (panels, values of a row, outputs of a panel), padded with zeros."""
    width = drivers.BLOCK_PANEL
    whole, rest = divmod(len(rows), width)
    panels = aligned_empty((whole + bool(rest), rows.shape[1], width), np.dtype(dtype))
    panels[:whole] = rows[: whole * width].reshape(whole, width, rows.shape[1]).swapaxes(1, 2)
    panels[whole:] = 0
    panels[whole:, :, :rest] = rows[whole * width :].T
    return panels


class BlockWeights:
    """Holds the weights at their stored width, in one layout for every tier. The arithmetic is float32.

    `weight` is uint8 of (outputs, blocks, bytes of a block), with the low four bits first. `scales` has a
    value for each output and block. So has `zero_points`, in uint8 or float32; the default is 2**(bits - 1).
    With an `order`, the weights are those of the inputs `x[:, order]`.
    """

    def __init__(
        self,
        weight: Array,
        scales: Array,
        zero_points: Array | None,
        inputs: int,
        bits: int,
        block_size: int,
        bias: Array | None = None,
        order: Array | None = None,
    ) -> None:
        if bits not in (4, 8) or block_size < 8 or block_size % 8 or inputs < 1:
            raise ValueError(
                f"bits is {bits}, block_size is {block_size} and inputs is {inputs}, "
                "but they must be 4 or 8, a multiple of 8, and positive"
            )
        outputs, blocks = len(weight), -(-inputs // block_size)
        if weight.dtype != np.uint8 or weight.shape != (outputs, blocks, block_size * bits // 8):
            raise ValueError(
                f"the weight is {weight.dtype} of shape {weight.shape}, "
                f"not uint8 of shape {outputs, blocks, block_size * bits // 8}"
            )
        self.shape = self.outputs, self.inputs = outputs, inputs
        self._order = order
        self._bias = None if bias is None else np.array(bias, FLOAT32)
        words = in_a_row(weight).view("<i4").reshape(outputs, blocks * block_size * bits // 32)
        levels = reals = None
        if zero_points is not None and zero_points.dtype == np.uint8:
            levels = _in_panels(zero_points.reshape(outputs, blocks), np.uint8)
        elif zero_points is not None:
            reals = _in_panels(zero_points.reshape(outputs, blocks), FLOAT32)
        arrays = (
            _in_panels(words, np.int32),
            _in_panels(scales.reshape(outputs, blocks), FLOAT32),
            levels,
            reals,
        )
        self._matrix: tuple[Any, ...] = (*arrays, inputs, outputs, block_size, bits)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Align the arrays: out of band, they lie wherever they were received."""
        vars(self).update(state)
        self._bias = None if self._bias is None else in_a_row(self._bias)
        self._matrix = tuple(in_a_row(one) if isinstance(one, np.ndarray) else one for one in self._matrix)

    def bind(self, x: Array, residual: Array | None, out: Array, activation: ActivationSpec) -> Call:
        """Return a call that sets out = activation(x @ weight.T + bias + residual)."""
        if x.shape[1:] != self.shape[1:] or out.shape != (len(x), self.shape[0]):
            raise ValueError(
                f"x has shape {x.shape} and out has shape {out.shape}, but weight has shape {self.shape}"
            )
        return partial(self.prepared(len(x), activation), x, residual, out)

    def prepared(
        self, rows: int, activation: ActivationSpec
    ) -> Callable[[Array, Array | None, Array], object]:
        """Return a function of (x, residual, out) that does what `bind` binds, for so many rows."""
        matrix, bias, order = self._matrix, self._bias, self._order
        return lambda x, residual, out: drivers.multiply_blocks(
            matrix, bias, rows, x if order is None else x.take(order, -1), residual, out, activation
        )


def by_output(weight: Array, scale: Array, zero_point: Array, bias: Array | None) -> BlockWeights:
    """Pack bytes of (outputs, inputs), whose scale and zero point are one number or one for each output."""
    (outputs, inputs), flip = weight.shape, np.uint8(0x80 * (weight.dtype == np.int8))
    block = inputs + -inputs % 8
    levels = np.pad(weight.view(np.uint8) ^ flip, [(0, 0), (0, block - inputs)])[:, None]
    scales, zeros = (np.broadcast_to(one, outputs) for one in (scale, zero_point.view(np.uint8) ^ flip))
    return BlockWeights(levels, scales, zeros, inputs, 8, block, bias)
