"""Contrast-limited adaptive histogram equalization."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import Array, check_out, deliver, output_for, real_number, whole_numbers
from fastops._kernels.vision import drivers
from fastops.image._batches import as_batch, as_images, flipped_sign

_ANY_IMAGES_GRID = 64  # tiles along a side, however short


def _as_grid(grid: Sequence[int], height: int, width: int) -> tuple[int, ...]:
    counts = whole_numbers(grid, "grid", 1)
    if len(counts) != 2:
        raise ValueError(f"grid is {counts}, not (columns, rows)")
    if counts[0] > max(width, _ANY_IMAGES_GRID) or counts[1] > max(height, _ANY_IMAGES_GRID):
        raise ValueError(f"grid is {counts}, but the image has only {width} columns and {height} rows")
    return counts


def clahe(
    image: ArrayLike, *, clip_limit: float = 2.0, grid: Sequence[int] = (8, 8), out: Array | None = None
) -> Array:
    """Equalize each channel's histogram in a grid of tiles, with a limit on the gain in contrast.

    Each pixel blends the results of the four nearest tiles. The arguments and results are OpenCV's. Each
    level of an integer image has its own bin. Floats must lie between 0 and 1, and count as the nearest of
    256 levels.

    Parameters
    ----------
    clip_limit : float
        No bin may hold more than this times a tile's mean count, or one pixel if that is more. The excess is
        spread over all bins. 0 means no limit.
    grid : (int, int)
        The number of tiles across and down, in OpenCV's order.
    out : array, optional
        Where the result goes. It may be, or overlap, the image.

    Examples
    --------
    >>> clahe(np.array([[50, 51, 52, 53]], np.uint8), clip_limit=0, grid=(1, 1))
    array([[ 64, 128, 191, 255]], dtype=uint8)
    """
    source, limit = as_images(image), real_number(clip_limit, "clip_limit")
    if not limit >= 0:
        raise ValueError(f"clip_limit must be 0 or more, not {clip_limit}")
    across, down = _as_grid(grid, *as_batch(source).shape[1:3])
    if source.dtype.kind == "i":
        out = out if out is None else check_out(out, source.shape, source.dtype)
        return deliver(flipped_sign(clahe(flipped_sign(source), clip_limit=limit, grid=(across, down))), out)
    if source.dtype.char == "e":
        out = out if out is None else check_out(out, source.shape, source.dtype)
        wide = clahe(source.astype(np.float32), clip_limit=limit, grid=(across, down))
        return deliver(wide.astype(np.float16), out)
    if out is not None:
        check_out(out, source.shape, np.dtype(source.dtype.char))
    # Floats may yet be refused, and `out` must then be as it was.
    target = output_for(
        None if source.dtype.kind == "f" else out, source.shape, np.dtype(source.dtype.char), source
    )
    if target.size and not drivers.equalize_tiles(as_batch(source), as_batch(target), down, across, limit):
        raise ValueError(
            f"image has values from {source.min()} to {source.max()}, but floats must lie between 0 and 1; "
            "normalize or clip it first"
        )
    return deliver(target, out)
