"""Resizing of feature maps, by a table of sources and weights for each axis."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import FLOAT32, Array, deliver, in_a_row, output_for, real_number
from fastops._kernels.interpolation.drivers import cubic_weights
from fastops._kernels.nn.drivers import BoundUpsample
from fastops.formats import DataLayout
from fastops.nn._arguments import as_images
from fastops.nn._geometry import LONGEST, Pair, _two, pair
from fastops.nn._memory_format import other_memory_format
from fastops.runtime.timing import Call

Table = tuple[Array, Array]  # intp indices and float32 weights, both (outputs, taps)


def bind_resample(x: Array, out: Array, rows: Table, columns: Table, channels_last: bool) -> Call:
    """Return a call that resamples whatever `x` then holds.

    Both are contiguous, with four axes, and apart. The call keeps its plan, so the tables must not change.
    """
    if not (x.flags.c_contiguous and out.flags.c_contiguous):
        raise ValueError("x and out must be contiguous")
    if not channels_last:
        x, out = (one.reshape(len(one) * one.shape[1], *one.shape[2:], 1) for one in (x, out))
    rows, columns = ((in_a_row(indices), in_a_row(weights)) for indices, weights in (rows, columns))
    return BoundUpsample(x, out, rows, columns)


def _triangle(distance: Array) -> Array:
    return 1 - distance


_NEAREST = {"nearest": 0.0, "nearest-exact": 0.5}  # where in an output pixel to look
_SMOOTH: dict[str, tuple[int, Callable[[Array], Array]]] = {
    "bilinear": (1, _triangle),
    "bicubic": (2, partial(cubic_weights, a=-0.75, squares_first=False)),
}


@lru_cache(maxsize=64)
def _table(mode: str, sources: int, outputs: int, factor: float | None, align_corners: bool) -> Table:
    step, places = sources / outputs if factor is None else 1 / factor, np.arange(outputs)[:, None]
    if mode in _NEAREST:  # in float32, which decides the ties as PyTorch does
        indices = ((places + _NEAREST[mode]).astype(FLOAT32) * np.float32(step)).astype(np.intp)
        return np.minimum(indices, sources - 1), np.ones(indices.shape, FLOAT32)
    radius, kernel = _SMOOTH[mode]
    centres = places * (sources - 1) / max(outputs - 1, 1) if align_corners else (places + 0.5) * step - 0.5
    if mode == "bilinear":
        centres = places.astype(float) if sources == outputs else np.maximum(centres, 0)
    indices = np.floor(centres).astype(np.intp) + np.arange(1 - radius, 1 + radius)
    return indices.clip(0, sources - 1), kernel(np.abs(indices - centres)).astype(FLOAT32)


def _lengths(
    sources: tuple[int, ...], size: Pair | None, scale_factor: float | Sequence[float] | None
) -> Sequence[tuple[int, float | None]]:
    """Return for each axis the result's length, and the factor if one is given."""
    if (size is None) == (scale_factor is None):
        raise ValueError("give either size or scale_factor")
    if size is not None:
        return [(length, None) for length in pair(size, "size")]
    factors = [real_number(one, "scale_factor") for one in _two(scale_factor, "scale_factor")]
    if not all(1 <= length * factor <= LONGEST for length, factor in zip(sources, factors, strict=True)):
        raise ValueError(
            f"scale_factor is {scale_factor}, but it must give images of {sources} sides from 1 to {LONGEST}"
        )
    return [(math.floor(length * factor), factor) for length, factor in zip(sources, factors, strict=True)]


def upsample(
    x: ArrayLike,
    size: Pair | None = None,
    *,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool = False,
    layout: DataLayout | str = "NCHW",
    out: Array | None = None,
) -> Array:
    """Resize images as PyTorch's `interpolate` does. They may also shrink, with no antialiasing.

    Parameters
    ----------
    size, scale_factor
        Either the result's (height, width), or what to multiply them by before rounding down.
    mode : {"nearest", "nearest-exact", "bilinear", "bicubic"}
        "nearest" takes the pixel under an output's corner, and "nearest-exact" that under its centre.
    align_corners : bool
        Whether the centres of the corner pixels coincide, instead of the edges. Not for the nearest modes.

    Examples
    --------
    >>> upsample([[[0, 4]]], (1, 4), mode="bilinear")
    array([[[0., 1., 3., 4.]]], dtype=float32)
    """
    x, channels_last = as_images(x, layout)
    name = mode.lower() if isinstance(mode, str) else ""
    if name not in _NEAREST and name not in _SMOOTH:
        raise ValueError(f"mode is {mode!r}, not one of {', '.join([*_NEAREST, *_SMOOTH])}")
    if align_corners and name in _NEAREST:
        raise ValueError(f"align_corners is set, but mode {mode!r} does not interpolate")
    sources = x.shape[-3:-1] if channels_last else x.shape[-2:]
    if 0 in sources:
        raise ValueError(f"x has shape {x.shape}, which in {layout} has no pixels")
    down, across = _lengths(sources, size, scale_factor)
    shape = (
        (*x.shape[:-3], down[0], across[0], x.shape[-1])
        if channels_last
        else (*x.shape[:-2], down[0], across[0])
    )
    if stored := other_memory_format(x, channels_last):
        again = partial(
            upsample, size=size, scale_factor=scale_factor, mode=mode, align_corners=align_corners
        )
        return stored.run(again, x, shape, out)
    x, result = in_a_row(x), output_for(out, shape, FLOAT32, x)
    if result.size:
        rows = _table(name, sources[0], *down, bool(align_corners))
        columns = _table(name, sources[1], *across, bool(align_corners))
        batch = None if x.ndim == 3 else ...
        bind_resample(x[batch], result[batch], rows, columns, channels_last)()
    return deliver(result, out)
