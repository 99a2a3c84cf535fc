"""Tensors of bytes with one scale and zero point: to and from float32, sums, products, tables and pools.

Arrays are contiguous. Rounding is to nearest with ties to even, and saturates; a NaN gives the least level.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from fastops._arrays import FLOAT32, Array
from fastops._kernels.quantized import drivers
from fastops.nn._geometry import ConvAxis
from fastops.runtime.timing import Call

_SHORTEST_PERIOD = 2048  # values; a shorter operand is repeated, since each period is a call of the kernel


class Quantization(NamedTuple):
    """real = (level - zero_point) * scale. Both are arrays of one value, which is read on every run."""

    scale: Array
    zero_point: Array


def quantization(scale: float, zero_point: int, dtype: DTypeLike) -> Quantization:
    return Quantization(np.array(scale, FLOAT32), np.array(zero_point, dtype))


def quantize(x: Array, q: Quantization, *, out: Array) -> None:
    """Set out = round(x / scale) + zero point."""
    drivers.convert(x, None, out, q)


def dequantize(x: Array, q: Quantization, *, out: Array) -> None:
    drivers.convert(x, q, out, None)


def quantize_dynamically(x: Array, q: Quantization, *, out: Array) -> None:
    """Write to `q` the uint8 quantization that spans zero and all of `x`, and quantize by it.

    If a value is not finite, the scale is a NaN.
    """
    drivers.choose_quantization(x, *q)
    drivers.convert(x, None, out, q)


def combine(
    op: str,
    a: Array,
    qa: Quantization,
    b: Array,
    qb: Quantization,
    q: Quantization,
    *,
    out: Array,
    least: float = -math.inf,
    most: float = math.inf,
) -> None:
    """Apply "add" or "multiply" to the real values, of which those of `b` repeat. `out` may be an operand."""
    if out.size and (not b.size or out.size % b.size):
        raise ValueError(f"b has {b.size} values, which do not divide the {out.size} of out")
    if 0 < b.size < min(_SHORTEST_PERIOD, out.size):
        b = np.tile(b.reshape(-1), -(-_SHORTEST_PERIOD // b.size))
    drivers.combine({"add": False, "multiply": True}[op], a, qa, b, qb, out, q, least, most)


def look_up(x: Array, table: Array, *, out: Array) -> None:
    """Set out = table[x], where `x` is read as uint8. `out` may be `x`."""
    drivers.look_up(x.view(np.uint8), table.view(np.uint8), out.view(np.uint8))


def bind_quantized_pool(
    kind: str,
    x: Array,
    out: Array,
    axes: tuple[ConvAxis, ...],
    qx: Quantization | None = None,
    q: Quantization | None = None,
    count_padding: bool = False,
) -> Call:
    """Return a call that pools channels-last images by "max" or "average". By default the levels are kept."""
    if not out.size:
        return lambda: None
    qx = qx or quantization(1, 0, x.dtype)
    shape = len(x), x.shape[3], x.shape[3], 1, axes, True
    maximum = {"max": True, "average": False}[kind]
    return partial(drivers.pool, maximum, count_padding, shape, x, qx, out, q or qx)
