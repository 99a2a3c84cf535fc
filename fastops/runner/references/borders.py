"""Border padding, for all references."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

MODES = ("reflect", "mirror", "nearest", "wrap", "constant")
_NUMPY_MODES: dict[str, Any] = {
    "reflect": "symmetric",
    "mirror": "reflect",
    "nearest": "edge",
    "wrap": "wrap",
}


def padded(array: Any, widths: Sequence[Sequence[int]], mode: str = "constant", cval: Any = 0) -> Any:
    """Return a copy that is extended by (before, after) elements on each axis, in one of SciPy's modes."""
    if not any(map(any, widths)):
        return np.array(array)
    if mode == "constant":
        return np.pad(array, widths, constant_values=cval)
    for axis, width in enumerate(widths):
        if any(width):
            array = array.take(np.pad(np.arange(array.shape[axis]), width, _NUMPY_MODES[mode]), axis)
    return array


def halo(shape: Sequence[int], origin: Any = 0) -> list[tuple[int, int]]:
    """Return how far a window of this shape extends before and after its output, on each axis."""
    origins = np.broadcast_to(origin, len(shape))
    return [(n // 2 + shift, (n - 1) // 2 - shift) for n, shift in zip(shape, origins, strict=True)]


def windows(array: Any, shape: tuple[int, ...], mode: str = "reflect", cval: Any = 0) -> Any:
    """Return a view that holds the window of each element on further axes."""
    return sliding_window_view(padded(array, halo(shape), mode, cval), shape)
