"""What any device needs in order to filter an image with the CPU's accuracy."""

import math
from typing import Any

import numpy as np

from fastops._arrays import FLOAT32, FLOAT64, Array
from fastops._kernels.core import drivers
from fastops._kernels.filters.drivers import FLOAT32_ROOM, LEVELS_ROOM

MODES = tuple(sorted(drivers.MODES, key=drivers.MODES.__getitem__))  # by their codes


def arithmetic_for(
    source: np.dtype[Any], target: np.dtype[Any], kernel: Array | None, cval: float
) -> np.dtype[Any]:
    """Return float32 if that is accurate enough for a filter, and otherwise float64.

    Without a kernel, the weights are those of an average.
    """
    gain = smallest = 1.0
    if kernel is not None and (sizes := np.abs(kernel[kernel != 0])).size:
        gain, smallest = sum(sizes.tolist()), float(sizes.min())
    narrow = max(source.itemsize, target.itemsize) <= 4 and abs(cval) < FLOAT32_ROOM
    if target.kind == "u":
        narrow = narrow and gain * (abs(cval) + 256**source.itemsize) <= LEVELS_ROOM
    return FLOAT32 if narrow and gain < 1e15 and smallest > 1e-15 else FLOAT64


def taps_of(weights: Array) -> tuple[Array, Array, Array, float]:
    """Return the rows, columns and values of the weights that are not zero, and a factor for their sum.

    The values are divided by a power of two, so that no partial sum overflows where the result would not.
    """
    rows, columns = np.nonzero(weights)
    values = weights[rows, columns]
    gain = sum(np.abs(values).tolist())
    factor = 2.0 ** math.frexp(gain)[1] if 1.001 < gain < 1e300 else 1.0
    return rows, columns, values / factor, factor


def padded_indices(length: int, window: int, mode: str) -> Array:
    """Return the index that each place along an axis copies once it is padded; -1 for the constant."""
    indices = drivers.border_indices(-((window - 1) // 2), length + window // 2, length, drivers.MODES[mode])
    return indices.astype(np.int64, copy=False)
