"""Reduces blocks that lie side by side."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import Array, in_a_row, whole_numbers
from fastops._kernels.measure.drivers import BLOCK_REDUCTIONS, reduce_blocks
from fastops._refusals import RefusedValue, Uncovered
from fastops.skimage._library import stands_for
from fastops.skimage._pictures import picture

_REDUCTIONS = (
    (np.sum, "sum"),
    (np.mean, "mean"),
    (np.min, "min"),
    (np.amin, "min"),
    (np.max, "max"),
    (np.amax, "max"),
)
_EXACT = 2**53


def _padding(cval: Any, dtype: np.dtype[Any]) -> float:
    """Return `cval` as NumPy's padding casts it."""
    try:
        if np.isscalar(cval):
            return float(np.pad(np.zeros(1, dtype), (0, 1), constant_values=cval)[1])
    except (TypeError, ValueError, OverflowError):
        pass
    raise Uncovered(f"cval is not one number of {dtype}")


def _check_exact(pixels: Array, cval: float, terms: int) -> None:
    """Refuse integers of which float64 would round so many terms."""
    if pixels.dtype.kind in "iu" and 256**pixels.itemsize * terms > _EXACT:
        peak = max(-int(pixels.min()), int(pixels.max()), abs(int(cval)))
        if peak * terms >= _EXACT:
            raise Uncovered("a block's result may be an integer beyond 2**53")


@stands_for("measure")
def block_reduce(
    image: ArrayLike,
    block_size: Any = 2,
    func: Callable[..., Any] = np.sum,
    cval: float = 0,
    func_kwargs: dict[str, Any] | None = None,
) -> Array:
    """Return NumPy's `sum`, `mean`, `min` or `max` of each block, with `cval` beyond the image's ends.

    Examples
    --------
    >>> block_reduce(np.array([[1, 2, 3], [4, 5, 6]]), 2, np.max).tolist()
    [[5, 6]]
    """
    name, pixels = next((name for known, name in _REDUCTIONS if func is known), ""), picture(image)
    if not name or func_kwargs:
        raise Uncovered("func is not NumPy's sum, mean, min or max with no further argument")
    if pixels.dtype.char == "e":
        raise Uncovered("image has dtype float16, which fastops does not cover")
    block = whole_numbers(
        [block_size] * pixels.ndim if np.isscalar(block_size) else block_size, "block_size", 1
    )
    if len(block) != pixels.ndim:
        raise RefusedValue(f"block_size has {len(block)} values, but image has {pixels.ndim} axes")
    if any(side > 2 * length + 64 for side, length in zip(block, pixels.shape, strict=True)):
        raise Uncovered("a block is far larger than the image")
    if pixels.flags.fnc:
        return block_reduce(pixels.T, block[::-1], func, cval).T
    shape = [-(-length // side) for length, side in zip(pixels.shape, block, strict=True)]
    fill = _padding(cval, pixels.dtype) if math.prod(shape) * math.prod(block) > pixels.size else 0.0
    _check_exact(pixels, fill, math.prod(block) if name == "sum" else 1)
    if pixels.dtype.kind == "b":
        pixels = pixels.view(np.uint8) != 0  # Pillow's True is 255
    result = np.empty(shape, func(np.ones(1, pixels.dtype.char)).dtype)
    axes = max((axis + 1 for axis, side in enumerate(block) if side > 1), default=pixels.ndim)
    source, target = (one.reshape(*one.shape[:axes], -1) for one in (in_a_row(pixels), result))
    reduce_blocks(source, target, block[:axes], BLOCK_REDUCTIONS[name], fill)
    return result
