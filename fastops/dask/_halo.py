"""Works out each operator's halo: how far from an output pixel it reads, along the axes that it filters.

Each function gets a stand-in for the input, and by name the arguments of a call that the operator has
already accepted. They use the operators' own parsing, as SciPy's rules for `axes` differ between families.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastops._arrays import Array
from fastops.image._filters import _both_axes, gaussian_radii
from fastops.ndimage._arguments import as_axes, as_axis, expand_window, per_axis
from fastops.ndimage._binary import _as_window
from fastops.ndimage._footprints import neighbourhood
from fastops.ndimage._rank import _cells
from fastops.ndimage._smoothing import _gaussian, gaussian_passes

Halo = dict[int, float]  # by axis; infinite where there is no bound
HaloRule = Callable[..., Halo]


def _side(size: Any, origin: Any = 0) -> int:
    """Return the length of a window's longer side, which holds whether or not it is flipped."""
    return int(size) // 2 + abs(int(origin))


def _placed(shape: Sequence[int], origin: Any, axes: Any, ndim: int) -> Halo:
    chosen = as_axes(axes, ndim)
    return dict(
        enumerate(map(_side, *expand_window(shape, per_axis(origin, len(chosen), "origin"), chosen, ndim)))
    )


def line(like: Array, size: int, axis: int, origin: int, **_: Any) -> Halo:
    return {as_axis(axis, like.ndim): _side(size, origin)}


def weighted_line(like: Array, weights: Any, axis: int, origin: int, **_: Any) -> Halo:
    return line(like, np.size(weights), axis, origin)


def weighted(like: Array, weights: Any, origin: Any, axes: Any, **_: Any) -> Halo:
    return _placed(np.shape(weights), origin, axes, like.ndim)


def box(like: Array, size: Any, origin: Any, axes: Any, **_: Any) -> Halo:
    chosen = as_axes(axes, like.ndim)
    sizes, origins = per_axis(size, len(chosen), "size"), per_axis(origin, len(chosen), "origin")
    return {axis: _side(sizes[i], origins[i]) for i, axis in enumerate(chosen) if sizes[i] > 1}


def adjacent(like: Array, axes: Any = None, **_: Any) -> Halo:
    return dict.fromkeys(as_axes(axes, like.ndim), 1)


def gaussian_line(like: Array, sigma: Any, axis: int, truncate: Any, radius: Any, **_: Any) -> Halo:
    axis = as_axis(axis, like.ndim)
    return {axis: _gaussian(like, axis, sigma, 0, truncate, radius).size // 2}


def gaussian(
    like: Array, sigma: Any, truncate: Any = 4.0, radius: Any = None, axes: Any = None, **_: Any
) -> Halo:
    passes = gaussian_passes(like, sigma, 0, "reflect", truncate, radius, axes)
    return {axis: weights.size // 2 for axis, weights, *_ in passes}


def gaussian_gradients(like: Array, sigma: Any, axes: Any, **others: Any) -> Halo:
    """Return the halo of a sum of Gaussian derivatives, every term of which smooths along all axes."""
    return gaussian(like, sigma, **others) if as_axes(axes, like.ndim) else {}


def gaussian_curvatures(like: Array, sigma: Any, axes: Any, **others: Any) -> Halo:
    chosen = as_axes(axes, like.ndim)
    sigmas = expand_window([1] * len(chosen), per_axis(sigma, len(chosen), "sigma"), chosen, like.ndim)[1]
    return gaussian_gradients(like, sigmas, axes, **others)


def ranks(like: Array, size: Any, footprint: Any, origin: Any, axes: Any, **_: Any) -> Halo:
    return _placed(_cells(size, footprint, len(as_axes(axes, like.ndim))).shape, origin, axes, like.ndim)


def extremes(
    like: Array, size: Any, footprint: Any, mode: Any, origin: Any, axes: Any, structure: Any = None, **_: Any
) -> Halo:
    windows = neighbourhood(like.ndim, size, footprint, structure, mode, 0, origin, axes).windows
    return {axis: max(before, after) for axis, (before, after, _) in windows.items()}


def extremes_twice(like: Array, **arguments: Any) -> Halo:
    return {axis: 2 * once for axis, once in extremes(like, **arguments).items()}


def _structure(like: Array, structure: Any, origin: Any, axes: Any, flipped: bool) -> list[int]:
    window = _as_window(structure, origin, as_axes(axes, like.ndim), like.ndim, flipped)
    return [max(centre, size - 1 - centre) for centre, size in zip(window.centre, window.shape, strict=True)]


def binary(*dilations: bool) -> HaloRule:
    """Return the halo rule for stages that each dilate or erode.

    A stage runs `iterations` times, or else until nothing changes.
    """

    def rule(like: Array, structure: Any, origin: Any, axes: Any, iterations: int = 0, **_: Any) -> Halo:
        stages = [_structure(like, structure, origin, axes, flipped) for flipped in dilations]
        times = int(iterations) if iterations >= 1 else math.inf
        return {axis: times * sum(each) for axis, each in enumerate(zip(*stages, strict=True)) if any(each)}

    return rule


def hit_or_miss(
    like: Array, structure1: Any, structure2: Any, origin1: Any, origin2: Any, axes: Any, **_: Any
) -> Halo:
    second = structure1 if structure2 is None else structure2, origin1 if origin2 is None else origin2
    both = _structure(like, structure1, origin1, axes, False), _structure(like, *second, axes, False)
    return dict(enumerate(map(max, *both)))


def image_kernel(like: Array, kernel: Any, **_: Any) -> Halo:
    return dict(enumerate(map(_side, np.shape(kernel))))


def image_gaussian(like: Array, sigma: Any, **_: Any) -> Halo:
    return {axis: radius for axis, (_, radius) in enumerate(gaussian_radii(sigma, like.shape))}


def image_box(like: Array, size: Any, **_: Any) -> Halo:
    return dict(enumerate(map(_side, _both_axes(size, "size"))))


def image_square(like: Array, radius: int = 1, **_: Any) -> Halo:
    return dict.fromkeys((0, 1), int(radius))
