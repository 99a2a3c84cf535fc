"""Arranges the arrays for the two interpolating drivers, and prefilters them."""

import math
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from fastops._arrays import Array, in_a_row, overlap, real_number
from fastops._filtering.borders import CONSTANT
from fastops._kernels.interpolation.drivers import CHANNEL_LIMIT, map_coordinates, zoom_shift
from fastops._refusals import RefusedValue
from fastops.ndimage._splines import CUT_OFF, coefficients, padding_for

# These are estimates.
_SHORT = 16  # rows below this length cost more to set up than to compute
_PATCH = 32  # an output this many times smaller than the input costs less than a search of the input
_FORTRAN_PATCH = 2  # with so many elements for each tap that is read, a transposed copy does not pay
_PLANES = 1 << 20  # elements of several planes that are prefiltered together


class Spline(NamedTuple):
    order: int
    mode: int
    prefilter: bool  # only for orders that have one

    @property
    def padding(self) -> int:
        return padding_for(*self)


class Scale(NamedTuple):
    """Puts output i of an axis at (i + before) * factor + after, rounded step by step as in SciPy."""

    before: float = 0.0
    factor: float = 1.0
    after: float = 0.0


class Cut(NamedTuple):
    """How a block lies along an axis of the whole source. See `SourceCut` in spline_sampler.pxd."""

    missing: int = 0
    split: float = 0.0
    near: float = 0.0
    far: float = 0.0


class Cuts(NamedTuple):
    """Where source and target lie in larger arrays. For the target: its start, and how much it lacks."""

    source: Sequence[Cut]
    target: Sequence[tuple[int, int]]

    def along(self, axes: Sequence[int | None]) -> tuple[list[Cut], list[tuple[int, int]]]:
        """Return the cuts in another order of the axes, among which None is a new one."""
        return (
            [Cut() if axis is None else self.source[axis] for axis in axes],
            [(0, 0) if axis is None else self.target[axis] for axis in axes],
        )

    def are_alike(self, axis: int) -> bool:
        cut = self.source[axis]
        return cut.near == cut.far and (cut.near, cut.missing) == self.target[axis]


_COPY = Spline(0, CUT_OFF, False)
_AS_IT_IS = (0.0, 1.0, 0.0, 0.0, 0)  # an axis that the driver copies
Resample = Callable[[Array, Array, Spline, float], None]  # source, target, spline, cval; real and not empty


def resample(apply: Resample, input: Array, output: Array, spline: Spline, cval: Any) -> Array:
    target = np.asarray(output)  # views of a matrix or a masked array follow other rules
    is_complex = input.dtype.kind == "c"
    real = real_number(np.real(cval) if is_complex else cval, "cval")
    imaginary = real_number(np.imag(cval), "cval") if is_complex else 0.0
    if spline.mode == CONSTANT and spline.padding and input.dtype.kind in "iu" and not math.isfinite(cval):
        raise RefusedValue(f"cval is {cval}, which the prefilter would spread over the whole integer input")
    if target.size == 0:
        return output
    if input.size == 0:  # every coordinate lies outside
        input, apply = np.zeros(1, input.dtype), _constant
    elif overlap(input, target) and (is_complex or not spline.prefilter or input.ndim > 2):
        input = input.copy("K")
    if is_complex:
        apply(input.real, target.real, spline, real)
        apply(input.imag, target.imag, spline, imaginary)
    else:
        apply(input, target, spline, real)
    return output


def _constant(source: Array, target: Array, spline: Spline, cval: float) -> None:
    stretched([Scale(0.0, 0.0, -1.0)] * target.ndim, np.zeros((1,) * target.ndim), target, _COPY, cval)


def _prepared(source: Array, axes: Sequence[int], spline: Spline, cval: float, outputs: int) -> Array:
    """Return the coefficients, or else the samples: a native copy in C's order if enough of them are read."""
    if spline.prefilter:
        return coefficients(source, axes, spline.order, spline.mode, cval)
    if source.flags.aligned and source.dtype.isnative and not source.flags.fnc:
        return source
    scarcity = _FORTRAN_PATCH if source.dtype.isnative and source.flags.aligned else _PATCH
    if outputs * (spline.order + 1) ** len(axes) * scarcity < source.size:
        return source
    return in_a_row(source)  # keeps the channels side by side


def _needs_snapping(source: Array, target: Array) -> bool:
    """Whether the target could show a plateau's errors in float64, which a narrower dtype rounds away."""
    return target.itemsize == 8 or source.dtype != target.dtype


def _all_finite(array: Array) -> bool:
    """Whether the array's sum is finite, which rules out NaN and infinity but also some huge values."""
    with np.errstate(all="ignore"):
        return math.isfinite(array.sum())


def _unchanged(scales: Sequence[Scale], source: Array, target: Array, spline: Spline) -> set[int]:
    """Return the axes along which interpolation would give finite samples back."""
    if spline.order > 1 and not spline.prefilter:
        return set()
    return {
        axis
        for axis, (scale, n, m) in enumerate(zip(scales, source.shape, target.shape, strict=True))
        if scale.factor == 1 and scale.before == -scale.after and n == m
    }


def stretched(
    scales: Sequence[Scale],
    source: Array,
    target: Array,
    spline: Spline,
    cval: float,
    cuts: Cuts | None = None,
) -> None:
    """Interpolate along each axis on its own.

    Axes that do not change are left out, except beside a NaN or an infinity, which a weight of zero spreads.
    The smaller of the two arrays shows whether there is one, if it can; a small patch is not worth a search.
    """
    unchanged = _unchanged(scales, source, target, spline)
    unchanged = set(filter(cuts.are_alike, unchanged)) if cuts else unchanged
    if spline.order and spline.mode == CONSTANT and not math.isfinite(cval):
        unchanged = set()
    elif spline.order and unchanged and source.dtype.kind == "f":
        shrinks = target.dtype.kind == "f" and target.size < source.size
        if shrinks and math.isfinite(cval) and not overlap(source, target):
            _stretch(scales, unchanged, source, target, spline, cval, cuts)
            if _all_finite(target):
                return
            unchanged = set()
        elif (not spline.prefilter and target.size * _PATCH < source.size) or not _all_finite(source):
            unchanged = set()
    _stretch(scales, unchanged, source, target, spline, cval, cuts)


def _stretch(
    scales: Sequence[Scale],
    unchanged: set[int],
    source: Array,
    target: Array,
    spline: Spline,
    cval: float,
    cuts: Cuts | None,
) -> None:
    changed = [axis for axis in range(source.ndim) if axis not in unchanged]
    if not changed and overlap(source, target):
        source = source.copy("K")
    snaps = _needs_snapping(source, target)
    source = _prepared(source, changed, spline if changed else _COPY, cval, target.size)
    # The driver wants planes, rows, pixels and channels, which are best in the order of the target's memory.
    # A block takes the order of its whole array, on which the rounding depends.
    shape = [n + cuts.target[axis][1] for axis, n in enumerate(target.shape)] if cuts else target.shape
    axes = sorted(range(source.ndim), key=lambda axis: (shape[axis] > 1, -abs(target.strides[axis])))
    has_channels = len(axes) > 1 and axes[-1] in unchanged and shape[axes[-1]] <= CHANNEL_LIMIT
    channels = [axes.pop()] if has_channels else []
    while shape[axes[-1]] * (shape[channels[0]] if channels else 1) < _SHORT <= max(shape[a] for a in axes):
        axes.insert(0, axes.pop())
    steps = [
        _AS_IT_IS if axis in unchanged else (*scales[axis], spline.padding, spline.order) for axis in axes
    ]
    view = (*[np.newaxis] * (len(axes) == 1), ..., *[np.newaxis] * (not channels))
    source, target = (array.transpose(axes + channels)[view] for array in (source, target))
    ordered = cuts and cuts.along([*[None] * (len(axes) == 1), *axes])
    zoom_shift(source, target, [_AS_IT_IS] * (len(axes) == 1) + steps, spline.mode, cval, snaps, ordered)


def _warp(
    places: Array,
    affine: bool,
    source: Array,
    target: Array,
    spline: Spline,
    cval: float,
    cuts: Cuts | None = None,
) -> None:
    """Prefilter `source`, and interpolate it at `places` into `target`. The last axis holds channels."""
    snaps = _needs_snapping(source, target)
    source = _prepared(source, range(source.ndim - 1), spline, cval, target.size)
    map_coordinates(
        source,
        target,
        places,
        affine,
        spline.order,
        spline.mode,
        cval,
        spline.padding,
        snaps,
        cuts and (cuts.source, cuts.target),
    )


def looked_up(coordinates: Array, source: Array, target: Array, spline: Spline, cval: float) -> None:
    _warp(coordinates, False, source[..., np.newaxis], target[..., np.newaxis], spline, cval)


def as_scales(rows: list[list[float]], offset: Array) -> list[Scale]:
    """Return the scales of a square matrix if it is diagonal, and otherwise none."""
    if any(any(row[:i] + row[i + 1 :]) for i, row in enumerate(rows)):
        return []
    return [Scale(0.0, row[i], float(offset[i])) for i, row in enumerate(rows)]


def transformed(
    matrix: Array,
    offset: Array,
    source: Array,
    target: Array,
    spline: Spline,
    cval: float,
    cuts: Cuts | None = None,
) -> None:
    """Interpolate output i at offset + matrix @ i.

    Axes that the matrix does not cover come last, and are treated apart.
    """
    rank, out_rank = matrix.shape
    rows = matrix.tolist()
    if source.ndim == rank == out_rank and (scales := as_scales(rows, offset)):
        stretched(scales, source, target, spline, cval, cuts)
        return
    places = np.array([[start, *row] for start, row in zip(offset.tolist(), rows, strict=True)])
    if source.ndim > rank and source.flags.fnc and target.size * _PATCH > source.size:
        source = in_a_row(source)  # in which the planes are channels
    if source.ndim == rank or source.strides[-1] != source.itemsize:
        source, target = source[..., np.newaxis], target[..., np.newaxis]
    count, step = source.shape[-1], CHANNEL_LIMIT
    if spline.prefilter and count > 4:  # bounds the coefficients' memory, while filling a vector
        step = min(step, max(8, _PLANES // math.prod(source.shape[:rank]) // 8 * 8))
    for index in product(*map(range, source.shape[rank:-1])):
        for first in range(0, count, step):
            part: Any = (..., *index, slice(first, first + step))
            _warp(places, True, source[part], target[part], spline, cval, cuts)
