"""Where labels meet, and their growth into the background."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops import ndimage
from fastops._arrays import Array, in_a_row, real_number
from fastops._refusals import Uncovered
from fastops.ndimage._distances import as_spacings, rounds_distances
from fastops.skimage._library import stands_for
from fastops.skimage._runs import neighbourhood, refuse_nan, some_pixels, steps_to

Slices = tuple[slice, ...]

_SIDES = {-1: slice(1, None), 0: slice(None), 1: slice(None, -1)}
_GATHERED_PIXELS = 1 << 15  # at a time, so that their positions stay in the cache


def _pairs(ndim: int, connectivity: int) -> Iterator[tuple[Slices, Slices]]:
    """Yield two slices for each direction, which hold the first and the second of all neighbouring pixels."""
    for step in steps_to(neighbourhood(ndim, connectivity)).tolist():
        if step > [0] * ndim:
            yield tuple(_SIDES[n] for n in step), tuple(_SIDES[-n] for n in step)


def _beside_another(labels: Array, connectivity: int) -> Array:
    found = np.zeros(labels.shape, bool)
    for first, second in _pairs(labels.ndim, connectivity):
        differ = labels[first] != labels[second]
        found[first] |= differ
        found[second] |= differ
    return found


def _outside_objects(labels: Array, background: Any) -> Array:
    """Return the background, and the pixels that touch another object or a background of a higher value."""
    found: Array = labels == background
    counts = ~found
    lower = labels < background if background > labels.min() else None
    for first, second in _pairs(labels.ndim, labels.ndim):
        differ = labels[first] != labels[second]
        for here, there in ((first, second), (second, first)):
            found[here] |= differ & (counts[there] if lower is None else counts[there] | lower[here])
    return found


def _between_pixels(labels: Array) -> Array:
    """Return a grid with places between the pixels too, which are true if those around them differ."""
    found = np.zeros([2 * n - 1 for n in labels.shape], bool)
    for odd in itertools.product((0, 1), repeat=labels.ndim):
        corner, *others = itertools.product(*((_SIDES[1], _SIDES[-1]) if n else (_SIDES[0],) for n in odd))
        for other in others:
            found[tuple(slice(n, None, 2) for n in odd)] |= labels[corner] != labels[other]
    return found


def _narrowed(labels: Array) -> Array:
    """Return wide labels as uint16 if they fit, since each is compared many times."""
    if labels.dtype.kind in "iu" and labels.itemsize > 2 and 0 <= np.bitwise_or.reduce(labels, None) < 2**16:
        return labels.astype(np.uint16)
    return labels


@stands_for("segmentation")
def find_boundaries(
    label_img: ArrayLike, connectivity: int = 1, mode: str = "thick", background: int = 0
) -> Array:
    """Return a boolean image that is true where a pixel has a neighbour with another label.

    Parameters
    ----------
    connectivity : int
        Along how many axes at once a neighbour may be a step away.
    mode : {"thick", "inner", "outer", "subpixel"}
        "inner" leaves out the `background`. "outer" keeps the background, and the pixels where objects touch.
        "subpixel" marks the places between the pixels, in an image of almost twice the size.

    Examples
    --------
    >>> find_boundaries(np.array([0, 0, 4, 4, 4]), mode="inner").astype(int).tolist()
    [0, 0, 1, 0, 0]
    """
    labels = some_pixels(label_img, "label_img", "biuf" if mode in ("thick", "inner") else "biu")
    if mode not in ("thick", "inner", "outer", "subpixel") or np.ndim(background) or background is None:
        raise Uncovered(f"mode is {mode!r} and background {background!r:.40}, which fastops does not cover")
    if labels.dtype.kind == "f":
        refuse_nan(labels.min(), "label_img")
    if mode == "subpixel":
        if labels.dtype != bool and labels.max() == np.iinfo(labels.dtype).max:
            raise Uncovered(f"label_img holds the largest {labels.dtype}, which mode 'subpixel' reserves")
        return _between_pixels(labels)
    if mode == "outer" or (labels.ndim > 1 and connectivity != 1):
        labels = _narrowed(labels)
    found = _beside_another(labels, connectivity)
    if mode != "thick":
        found &= labels != background if mode == "inner" else _outside_objects(labels, background)
    return found


@stands_for("segmentation")
def expand_labels(label_image: ArrayLike, distance: float = 1, spacing: ArrayLike = 1) -> Array:
    """Give each pixel of the background the nearest label, if that is at most `distance` away.

    `spacing` is the distance between pixels, or has one for each axis.

    Examples
    --------
    >>> expand_labels(np.array([0, 3, 0, 0, 0, 0, 7])).tolist()
    [3, 3, 3, 0, 0, 7, 7]
    """
    labels, limit = some_pixels(label_image, "label_image"), real_number(distance, "distance")
    spacings = as_spacings(spacing, labels.ndim)
    if min(spacings) <= 0 or rounds_distances(spacings, labels.shape):
        raise Uncovered("with this spacing, rounding would choose between equally near labels")
    distances, nearest = ndimage.distance_transform_edt(labels == 0, spacings, return_indices=True)
    source, distances, nearest = (
        in_a_row(labels).reshape(-1),
        distances.reshape(-1),
        nearest.reshape(labels.ndim, -1),
    )
    result = np.empty(labels.size, source.dtype)
    for start in range(0, labels.size, _GATHERED_PIXELS):
        piece = slice(start, start + _GATHERED_PIXELS)
        places = nearest[0, piece]
        for length, along in zip(labels.shape[1:], nearest[1:, piece], strict=True):
            places = places * length + along
        np.take(source, places, out=result[piece], mode="clip")  # without any label, the places are negative
        np.putmask(result[piece], ~(distances[piece] <= limit), 0)
    return result.reshape(labels.shape).astype(labels.dtype, copy=False)
