"""The watershed from markers."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops import ndimage
from fastops._arrays import FLOAT64, Array, in_a_row, real_number, unmasked
from fastops._kernels.core.drivers import aligned_empty
from fastops._kernels.segmentation import drivers
from fastops._refusals import RefusedValue, Uncovered
from fastops.skimage._extrema import regional_extrema
from fastops.skimage._grids import even_grid
from fastops.skimage._library import stands_for
from fastops.skimage._runs import check_size, flat_offsets, neighbourhood, some_pixels, steps_to

_MOST_ARRIVALS = 2**32 - 2  # the driver counts them in 32 bits


def _footprint(connectivity: Any, ndim: int) -> Array:
    if connectivity is None or np.isscalar(connectivity):
        return neighbourhood(ndim, 1 if connectivity is None else connectivity)
    near = unmasked(connectivity, "connectivity").astype(bool)
    if near.ndim != ndim or not all(n % 2 for n in near.shape):
        raise RefusedValue(f"connectivity has shape {near.shape}, but it needs {ndim} axes of odd lengths")
    return near


def _markers(markers: Any, image: Array, mask: Array | None, connectivity: Any) -> Array:
    """Return an image of markers: the given one, the regional minima, or so many on a grid."""
    if markers is None:
        near = neighbourhood(image.ndim, connectivity)
        minima = regional_extrema(image, True, near, True)
        seeds: Array = ndimage.label(minima if mask is None else minima & mask, near)[0]
        return seeds
    if isinstance(markers, np.ndarray | list | tuple):
        seeds = some_pixels(markers, "markers", "iu")
        if seeds.shape != image.shape:
            raise Uncovered(f"markers has shape {seeds.shape}, but image has shape {image.shape}")
        return seeds
    share = 1 if mask is None else int(np.count_nonzero(mask)) / image.size
    if not (share and 1 <= (count := real_number(markers, "markers") / share) < math.inf):
        raise Uncovered(f"markers is {markers}, which leaves no marker within the mask")
    seeds = np.zeros(image.shape, int)
    chosen = seeds[even_grid(image.shape, int(count))]
    chosen[...] = np.arange(1, chosen.size + 1).reshape(chosen.shape)
    return seeds


@stands_for("segmentation")
def watershed(
    image: ArrayLike,
    markers: ArrayLike | None = None,
    connectivity: ArrayLike = 1,
    offset: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    compactness: float = 0,
    watershed_line: bool = False,
) -> Array:
    """Flood an image from markers, lowest pixels first, and label each pixel as the marker that reached it.

    Ties go as in scikit-image. That is slower for as long as markers with different labels share a level.

    Parameters
    ----------
    markers : array of integers, or int, optional
        The labels to start from, or about how many to lay on a grid; by default the regional minima.
    connectivity : int or array
        Along how many axes at once a neighbour may be a step away, or a footprint.
    mask : array, optional
        The pixels to flood. The others get label 0.
    compactness : float
        What each pixel of distance from the marker adds to a level.
    watershed_line : bool
        Whether to leave a line of zeros between the basins.

    Examples
    --------
    >>> watershed(np.array([0, 1, 5, 2, 1, 0]), np.array([1, 0, 0, 0, 0, 2])).tolist()
    [1, 1, 1, 2, 2, 2]
    """
    levels, compactness = some_pixels(image, "image"), real_number(compactness, "compactness")
    inside = None if mask is None else in_a_row(unmasked(mask, "mask").astype(bool, copy=False))
    if inside is not None and inside.shape != levels.shape:
        raise RefusedValue(f"mask has shape {inside.shape}, but image has shape {levels.shape}")
    if offset is not None or compactness > 1e290:
        raise Uncovered("fastops covers neither an offset nor an infinite compactness")
    near = _footprint(connectivity, levels.ndim)
    if not near[tuple(n // 2 for n in near.shape)]:
        raise Uncovered("connectivity lacks its middle pixel, which fastops does not cover")
    steps, padded = (
        steps_to(near)[1:],
        tuple(n + k - 1 for n, k in zip(levels.shape, near.shape, strict=True)),
    )
    check_size(padded, "image")
    if (watershed_line or compactness > 0) and levels.size * len(steps) > _MOST_ARRIVALS:
        raise Uncovered("image is too large for fastops' compact basins and watershed lines")
    seeds = in_a_row(_markers(markers, levels, inside, connectivity))
    cells, labels = aligned_empty(padded, FLOAT64), aligned_empty(levels.shape, seeds.dtype)
    rows = np.ix_(*(np.arange(n) + k // 2 for n, k in zip((*levels.shape[:-1], 1), near.shape, strict=True)))
    row_starts, offsets = np.ravel_multi_index(rows, padded).reshape(-1), flat_offsets(steps, cells)
    levels = in_a_row(levels.astype(FLOAT64, order="C", copy=False))
    if not drivers.flood(
        levels, inside, seeds, labels, cells, row_starts, steps, offsets, compactness, bool(watershed_line)
    ):
        raise Uncovered("image holds a NaN within the mask, or markers a label beyond 2**49")
    return labels
