"""The coordinates of an image's peaks."""

import math
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops import ndimage
from fastops._arrays import Array, in_a_row, real_number, unmasked
from fastops._kernels.segmentation import drivers
from fastops._refusals import RefusedType, RefusedValue, Uncovered
from fastops.skimage._library import stands_for
from fastops.skimage._regions import Regions
from fastops.skimage._runs import refuse_nan, some_pixels, steps_to

Slices = tuple[slice, ...]

_MOST_STEPS = 1 << 14  # a larger window is left to the maximum filter


def _interior(shape: tuple[int, ...], min_distance: int, exclude_border: Any) -> Slices:
    if not isinstance(exclude_border, int | tuple):
        raise RefusedType(f"exclude_border must be a bool, an int or a tuple, not {exclude_border!r:.40}")
    width = min_distance if exclude_border is True else exclude_border
    widths = width if isinstance(width, tuple) else (width,) * len(shape)
    if len(widths) != len(shape) or not all(isinstance(n, int) and n >= 0 for n in widths):
        raise RefusedValue(
            f"exclude_border is {exclude_border}, but it needs {len(shape)} integers from 0 up"
        )
    return tuple(slice(n, max(n, length - n)) for n, length in zip(widths, shape, strict=True))


def _threshold(image: Array, absolute: Any, relative: Any) -> Any:
    lowest = image.min()
    refuse_nan(lowest, "image")
    threshold = lowest if absolute is None else absolute
    if np.ndim(threshold) or np.ndim(relative):
        raise Uncovered("fastops covers only numbers as threshold_abs and threshold_rel")
    return threshold if relative is None else max(threshold, relative * image.max())


def _window(footprint: ArrayLike | None, min_distance: int, shape: tuple[int, ...]) -> dict[str, Any] | None:
    """Return the arguments of the maximum filter, or None if its window is one pixel."""
    if footprint is None:
        return {"size": [2 * min(min_distance, n) + 1 for n in shape]} if min_distance else None
    near = unmasked(footprint, "footprint")
    if near.size == 1:
        return None
    return {"size": near.shape} if near.size and near.all() else {"footprint": near}


def _unbeaten(image: Array, window: dict[str, Any] | None, within: Array | None = None) -> Array:
    """Mark the pixels that are the highest in their windows, unless all are, as on a constant image.

    Where all the pixels `within` an object are, its peaks are those that an opening would remove.
    """
    if window is None or image.size == 1:
        return np.ones(image.shape, bool)
    found: Array = ndimage.maximum_filter(image, mode="nearest", **window) == image
    if within is None:
        return ~found if found.all() else found
    return found if (within > found).any() else within ^ ndimage.binary_opening(within)


def _points(mask: Array) -> Array:
    return np.stack(np.unravel_index(np.flatnonzero(mask), mask.shape), axis=1)


def _search_steps(window: dict[str, Any] | None, image: Array) -> Array | None:
    """Return the steps to the other pixels of the window, if the driver can search the regions with them."""
    if window is None or image.ndim not in (2, 3) or (image.dtype.kind != "f" and image.itemsize > 4):
        return None
    shape = window["size"] if "size" in window else window["footprint"].shape
    if len(shape) != image.ndim or math.prod(shape) > _MOST_STEPS:
        return None
    steps = steps_to(window.get("footprint", np.ones(shape, bool)))
    return np.pad(steps[1:], ((0, 0), (3 - image.ndim, 0))) if len(steps) and not steps[0].any() else None


def _unbeaten_by_label(image: Array, labels: Array, window: dict[str, Any] | None, floor: Any) -> Array:
    """Mark the peaks of each label as if all other pixels were at `floor`."""
    found, steps = np.zeros(image.shape, bool), _search_steps(window, image)
    boxes: Iterable[tuple[int, Slices | None]]
    if steps is None:
        boxes = enumerate(ndimage.find_objects(labels), 1)
    else:
        regions = Regions(labels, None, np.ones(image.ndim), np.zeros(image.ndim))
        values = np.require(image, np.result_type(image.dtype, np.float32).char, "A")
        volumes = [array if image.ndim == 3 else array[None] for array in (values, labels, found)]
        settled = drivers.region_peaks(regions.for_drivers, volumes[0], volumes[1], steps, volumes[2])
        boxes = ((int(regions.label[k]), regions.slices(k)) for k in np.flatnonzero(~settled).tolist())
    for label, box in boxes:
        if box is not None:
            within = labels[box] == label
            np.copyto(
                found[box], _unbeaten(np.where(within, image[box], floor), window, within), where=within
            )
    return found


def _peaks_by_label(
    image: Array, labels: Array, interior: Slices, window: dict[str, Any] | None, threshold: Any
) -> Array:
    floor = image.dtype.type((np.finfo if image.dtype.kind == "f" else np.iinfo)(image.dtype).min)
    if not floor <= threshold or (image.dtype.kind == "f" and image.min() < floor):
        raise Uncovered(f"with labels, fastops covers no threshold or pixel below the lowest {image.dtype}")
    image, labels = image[interior], labels[interior]
    if not (labels.size and labels.max() > 0):
        return np.empty((0, 2), int)  # scikit-image has two columns here for any image
    if labels.dtype == bool:
        labels = (labels.view(np.uint8) != 0).view(np.uint8)
    points = _points(_unbeaten_by_label(image, labels, window, floor))
    return np.asarray(points[image[tuple(points.T)] > threshold] + [one.start for one in interior])


def _strongest(
    image: Array, points: Array, groups: Array, most: float, min_distance: int, p_norm: float
) -> Array:
    """Sort each group's points from the highest down, and keep the `most` first that lie far apart."""
    order = np.lexsort((-image[tuple(points.T)], groups))
    points, groups = in_a_row(points[order]), groups[order]
    if min_distance > 1:
        kept = drivers.space_out(points, groups, image.shape, min(min_distance, 2**40), p_norm)
        points, groups = points[kept], groups[kept]
    return (
        points
        if most >= len(points)
        else points[np.arange(len(points)) - np.searchsorted(groups, groups) < most]
    )


@stands_for("feature")
def peak_local_max(
    image: ArrayLike,
    min_distance: int = 1,
    threshold_abs: float | None = None,
    threshold_rel: float | None = None,
    exclude_border: bool | int | tuple[int, ...] = True,
    num_peaks: float = np.inf,
    footprint: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    num_peaks_per_label: float = np.inf,
    p_norm: float = np.inf,
) -> Array:
    """Return the coordinates of the peaks, from the highest down and among equals in C's order.

    Parameters
    ----------
    min_distance : int
        A peak is the highest within this many pixels along each axis, and no nearer to an earlier peak.
    threshold_abs, threshold_rel : float, optional
        What a peak must exceed: a value, by default the image's minimum, and a share of the image's maximum.
    exclude_border : bool, int or one int per axis
        The width of a border without peaks. True stands for `min_distance`.
    num_peaks, num_peaks_per_label : int
        The most peaks to return.
    footprint : array, optional
        The window in which a peak is the highest, in the place of the box of `min_distance`.
    labels : array of integers, optional
        Objects that are searched one by one.
    p_norm : {1, 2, inf}
        The norm in which `min_distance` separates peaks.

    Examples
    --------
    >>> peak_local_max(np.array([0, 2, 0, 0, 5, 5, 0, 0]), min_distance=2, exclude_border=False).tolist()
    [[4], [1]]
    """
    pixels = some_pixels(image, "image", "iuf")
    if not isinstance(min_distance, int | np.integer) or min_distance < 0:
        raise Uncovered(f"min_distance is {min_distance!r:.40}, but fastops covers only integers from 0 up")
    if min_distance > 1 and p_norm not in (1, 2, math.inf):
        raise Uncovered(f"p_norm is {p_norm!r:.40}, but fastops covers only 1, 2 and infinity")
    most, most_each = (
        real_number(num_peaks, "num_peaks"),
        real_number(num_peaks_per_label, "num_peaks_per_label"),
    )
    if not all(n == math.inf or (n >= 0 and n.is_integer()) for n in (most, most_each)):
        raise Uncovered("fastops covers only whole numbers from 0 up as num_peaks and num_peaks_per_label")
    reach = int(min_distance)
    interior, window = _interior(pixels.shape, reach, exclude_border), _window(footprint, reach, pixels.shape)
    threshold = _threshold(pixels, threshold_abs, threshold_rel)
    if labels is None:
        found = _unbeaten(pixels, window)[interior] & (pixels[interior] > threshold)
        points: Array = _points(found) + np.array([one.start for one in interior])
    else:
        objects = some_pixels(labels, "labels", "biu")
        if objects.shape != pixels.shape:
            raise Uncovered(f"labels has shape {objects.shape}, but image has shape {pixels.shape}")
        points = _peaks_by_label(pixels, objects, interior, window, threshold)
        if len(points):
            groups = objects[tuple(points.T)].astype(np.intp)
            points = _strongest(pixels, points, groups, most_each, reach, p_norm)
    if labels is None or len(points) > most:
        points = points if labels is None else points[np.lexsort(points.T[::-1])]
        points = _strongest(pixels, points, np.zeros(len(points), np.intp), most, reach, p_norm)
    if window is None and reach < 1:
        message = "With min_distance below 1, every pixel above the threshold is a peak."
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return points
