"""Resizing of feature maps, by a table of sources and weights for each axis."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import FLOAT32, Array, deliver, in_a_row, output_for, real_number
from fastops._kernels.interpolation.drivers import cubic_weights
from fastops._kernels.nn.drivers import BoundUpsample
from fastops.formats import DataLayout
from fastops.nn._arguments import as_images
from fastops.nn._geometry import LONGEST, Pair, lengths, sides_of, spread, with_sides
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


def bind_tables(x: Array, tables: Mapping[int, Table], out: Array) -> Call:
    """Return a call that resamples any axes of `x`, each by its table. Both are contiguous and not empty."""
    if max(tables) - min(tables) > 1:
        return partial(_resample_in_steps, x, tables, out)
    first = min(min(tables), x.ndim - 2)
    source, target = (
        one.reshape(math.prod(x.shape[:first]), *one.shape[first : first + 2], -1) for one in (x, out)
    )
    rows, columns = (
        tables.get(axis) or (np.arange(x.shape[axis])[:, None], np.ones((x.shape[axis], 1), FLOAT32))
        for axis in (first, first + 1)
    )
    return bind_resample(source, target, rows, columns, True)


def _resample_in_steps(x: Array, tables: Mapping[int, Table], out: Array) -> None:
    """Resample the last two neighbours and the other axes apart, in the order that makes the smaller step."""
    near = {axis: table for axis, table in tables.items() if axis >= max(tables) - 1}
    steps = [near, {axis: table for axis, table in tables.items() if axis not in near}]
    steps.sort(key=lambda step: math.prod(out.shape[axis] / x.shape[axis] for axis in step))
    shape = tuple((out if axis in steps[0] else x).shape[axis] for axis in range(x.ndim))
    between = output_for(None, shape, FLOAT32)
    bind_tables(x, steps[0], between)()
    bind_tables(between, steps[1], out)()


def _triangle(distance: Array) -> Array:
    return 1 - distance


_NEAREST = {"nearest": 0.0, "nearest-exact": 0.5}  # where in an output pixel to look
_SMOOTH: dict[str, tuple[int, Callable[[Array], Array]]] = {
    "bilinear": (1, _triangle),
    "trilinear": (1, _triangle),
    "bicubic": (2, partial(cubic_weights, a=-0.75, squares_first=False)),
}

_MODES = {2: (*_NEAREST, "bilinear", "bicubic"), 3: (*_NEAREST, "trilinear")}  # by the number of spatial axes


@lru_cache(maxsize=64)
def _table(mode: str, sources: int, outputs: int, factor: float | None, align_corners: bool) -> Table:
    step, places = sources / outputs if factor is None else 1 / factor, np.arange(outputs)[:, None]
    if mode in _NEAREST:  # in float32, which decides the ties as PyTorch does
        indices = ((places + _NEAREST[mode]).astype(FLOAT32) * np.float32(step)).astype(np.intp)
        return np.minimum(indices, sources - 1), np.ones(indices.shape, FLOAT32)
    radius, kernel = _SMOOTH[mode]
    centres = places * (sources - 1) / max(outputs - 1, 1) if align_corners else (places + 0.5) * step - 0.5
    if radius == 1:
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
        return [(length, None) for length in lengths(size, "size", len(sources))]
    factors = [real_number(one, "scale_factor") for one in spread(scale_factor, "scale_factor", len(sources))]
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
    """Resize images or volumes as PyTorch's `interpolate` does. They may also shrink, with no antialiasing.

    Parameters
    ----------
    size, scale_factor
        Either the result's spatial lengths, or what to multiply them by before rounding down.
    mode : {"nearest", "nearest-exact", "bilinear", "bicubic", "trilinear"}
        "nearest" takes the pixel under an output's corner, and "nearest-exact" that under its centre.
        Volumes, whose `layout` is "NCDHW" or "NDHWC", take those two and "trilinear".
    align_corners : bool
        Whether the centres of the corner pixels coincide, instead of the edges. Not for the nearest modes.

    Examples
    --------
    >>> upsample([[[0, 4]]], (1, 4), mode="bilinear")
    array([[[0., 1., 3., 4.]]], dtype=float32)
    """
    rank = max(DataLayout.parse(layout, "layout").ndim - 2, 2)
    x, channels_last = as_images(x, layout, rank)
    name = mode.lower() if isinstance(mode, str) else ""
    if name not in _MODES[rank]:
        raise ValueError(f"mode is {mode!r}, not one of {', '.join(_MODES[rank])}")
    if align_corners and name in _NEAREST:
        raise ValueError(f"align_corners is set, but mode {mode!r} does not interpolate")
    sources = sides_of(x.shape, rank, channels_last)
    if 0 in sources:
        raise ValueError(f"x has shape {x.shape}, which in {layout} has no pixels")
    targets, channels = _lengths(sources, size, scale_factor), x.shape[-1 if channels_last else -rank - 1]
    shape = with_sides(x.shape, channels, [length for length, _ in targets], channels_last)
    if stored := other_memory_format(x, channels_last, rank=rank):
        again = partial(
            upsample, size=size, scale_factor=scale_factor, mode=mode, align_corners=align_corners
        )
        return stored.run(again, x, shape, out)
    x, result = in_a_row(x), output_for(out, shape, FLOAT32, x)
    if result.size:
        first = x.ndim - rank - channels_last
        tables = {first + i: _table(name, sources[i], *targets[i], bool(align_corners)) for i in range(rank)}
        bind_tables(x, tables, result)()
    return deliver(result, out)
