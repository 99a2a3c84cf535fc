"""Works out each operator's halo: how far from an output pixel it reads, along the axes that it filters.

Each function gets a stand-in for the input, and by name the arguments of a call that the operator has
already accepted. They use the operators' own parsing, as SciPy's rules for `axes` differ between families.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastops._arrays import Array
from fastops._filtering.borders import REFLECT
from fastops._filtering.execution import AxisPass
from fastops._kernels.filters.drivers import SOBEL_HALO, edge_passes, halo_of_passes, halo_of_window
from fastops.image._batches import row_axis
from fastops.image._filters import _both_axes, flipped_origins, gaussian_blur_passes
from fastops.ndimage._arguments import as_axes, as_axis, as_modes, as_origin, per_axis
from fastops.ndimage._binary import as_structure
from fastops.ndimage._correlation import placed_weights
from fastops.ndimage._derivatives import gaussian_gradient_terms, gaussian_laplace_terms, laplace_terms
from fastops.ndimage._footprints import neighbourhood
from fastops.ndimage._rank import line_neighbourhood, rank_neighbourhood
from fastops.ndimage._smoothing import box_passes, gaussian_along, gaussian_passes

Halo = dict[int, float]  # by axis; infinite where there is no bound
HaloRule = Callable[..., Halo]


def _of_terms(like: Array, terms: Sequence[list[AxisPass]]) -> Halo:
    """Return the halo of a sum of separable filters."""
    halos = [halo_of_passes(passes, like.ndim) for passes in terms]
    return {axis: max((halo[axis] for halo in halos), default=0) for axis in range(like.ndim)}


def _along(like: Array, axis: int, size: int, origin: int, flipped: bool) -> Halo:
    return {as_axis(axis, like.ndim): halo_of_window([size], [as_origin(origin, size, flipped)])[0]}


def _gaussian_options(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: arguments[name] for name in ("truncate", "radius") if name in arguments}


def weighted_line(flipped: bool) -> HaloRule:
    """Return the halo rule for weights along one axis, which a convolution has `flipped`."""

    def rule(like: Array, weights: Any, axis: int, origin: int, **_: Any) -> Halo:
        return _along(like, axis, np.size(weights), origin, flipped)

    return rule


def weighted(flipped: bool) -> HaloRule:
    """Return the halo rule for weights over several axes, which a convolution has `flipped`."""

    def rule(like: Array, weights: Any, origin: Any, axes: Any, **_: Any) -> Halo:
        chosen = as_axes(axes, like.ndim)
        origins = per_axis(origin, len(chosen), "origin")
        return halo_of_window(*placed_weights(np.shape(weights), origins, chosen, like.ndim, flipped))

    return rule


def box_line(like: Array, size: int, axis: int, origin: int, **_: Any) -> Halo:
    return _along(like, axis, int(size), origin, flipped=False)


def box(like: Array, size: Any, mode: Any, origin: Any, axes: Any, **_: Any) -> Halo:
    return halo_of_passes(box_passes(like, size, mode, origin, axes), like.ndim)


def edges(prewitt: bool) -> HaloRule:
    """Return the halo rule for Sobel's or Prewitt's filter."""

    def rule(like: Array, axis: int, mode: Any, **_: Any) -> Halo:
        passes = edge_passes(as_axis(axis, like.ndim), as_modes(mode, like.ndim), prewitt)
        return halo_of_passes(passes, like.ndim)

    return rule


def laplace(like: Array, mode: Any, axes: Any, **_: Any) -> Halo:
    return _of_terms(like, laplace_terms(like.ndim, mode, axes))


def gaussian_line(like: Array, sigma: Any, axis: int, truncate: Any, radius: Any, **_: Any) -> Halo:
    axis = as_axis(axis, like.ndim)
    weights = gaussian_along(like, axis, sigma, 0, truncate, radius)
    return halo_of_passes([(axis, weights, 0, REFLECT)], like.ndim)


def gaussian(like: Array, sigma: Any, mode: Any, truncate: Any, radius: Any, axes: Any, **_: Any) -> Halo:
    return halo_of_passes(gaussian_passes(like, sigma, 0, mode, truncate, radius, axes), like.ndim)


def gaussian_gradients(like: Array, sigma: Any, mode: Any, axes: Any, **others: Any) -> Halo:
    return _of_terms(like, gaussian_gradient_terms(like, sigma, mode, axes, _gaussian_options(others)))


def gaussian_curvatures(like: Array, sigma: Any, mode: Any, axes: Any, **others: Any) -> Halo:
    return _of_terms(like, gaussian_laplace_terms(like, sigma, mode, axes, _gaussian_options(others)))


def ranks(like: Array, size: Any, footprint: Any, origin: Any, axes: Any, **_: Any) -> Halo:
    """Return the halo of a rank filter, which depends on neither its rank nor its mode."""
    return dict(rank_neighbourhood(like.ndim, 0, size, footprint, "reflect", 0, origin, axes)[0].halo())


def minmax_line(like: Array, size: int, axis: int, mode: str, origin: int, **_: Any) -> Halo:
    return dict(line_neighbourhood(like.ndim, size, axis, mode, 0, origin).halo())


def minmax(
    like: Array, size: Any, footprint: Any, mode: Any, origin: Any, axes: Any, structure: Any = None, **_: Any
) -> Halo:
    return dict(neighbourhood(like.ndim, size, footprint, structure, mode, 0, origin, axes).halo())


def minmax_twice(like: Array, **arguments: Any) -> Halo:
    return {axis: 2 * once for axis, once in minmax(like, **arguments).items()}


def _structure(like: Array, structure: Any, origin: Any, axes: Any, flipped: bool) -> list[int]:
    return as_structure(structure, origin, as_axes(axes, like.ndim), like.ndim, flipped).halo()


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


def _of_image(like: Array, halo: Halo) -> Halo:
    """Return the halo down and across an image by the axes of `like`, which may be a batch."""
    return {row_axis(like.ndim) + axis: far for axis, far in halo.items()}


def image_kernel(like: Array, kernel: Any, **_: Any) -> Halo:
    return _of_image(like, halo_of_window(np.shape(kernel), flipped_origins(*np.shape(kernel))))


def image_gaussian(like: Array, sigma: Any, **_: Any) -> Halo:
    return halo_of_passes(gaussian_blur_passes(sigma, like.shape, REFLECT), like.ndim)


def image_box(like: Array, size: Any, **_: Any) -> Halo:
    return _of_image(like, halo_of_window(_both_axes(size, "size"), (0, 0)))


def image_sobel(like: Array, **_: Any) -> Halo:
    return _of_image(like, dict.fromkeys((0, 1), SOBEL_HALO))


def image_square(like: Array, radius: int = 1, **_: Any) -> Halo:
    return _of_image(like, dict.fromkeys((0, 1), int(radius)))
