"""Connected components, and the removal of those that are small or touch the border."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops import ndimage
from fastops._arrays import Array, deliver, real_number, unmasked
from fastops._kernels.segmentation import drivers
from fastops._refusals import RefusedType, RefusedValue, Uncovered
from fastops.skimage._library import stands_for
from fastops.skimage._runs import Runs, neighbourhood, some_pixels


class _Default(int):
    """A default value that can be told from an equal argument."""


DEFAULT_MAX_SIZE = _Default(64)


@stands_for("measure")
def label(
    label_image: ArrayLike,
    background: int | None = None,
    return_num: bool = False,
    connectivity: int | None = None,
) -> Any:
    """Number the connected groups of equal pixels from 1, in the order of their first pixels.

    The labels are int32 for a boolean image, and intp for others. Floats are truncated first. As in
    scikit-image, an image of shape (m, n, 1) is numbered column by column, unless it is boolean.

    Parameters
    ----------
    background : int, optional
        The value whose pixels get label 0; by default 0.
    return_num : bool
        Whether to return the number of labels too.
    connectivity : int, optional
        Along how many axes at once a neighbour may be a step away; by default all.

    Examples
    --------
    >>> label(np.array([[5, 5, 7], [0, 7, 0], [5, 0, 0]])).tolist()
    [[1, 1, 2], [0, 2, 0], [3, 0, 0]]
    """
    image = some_pixels(label_image, "label_image")
    reach = image.ndim if connectivity is None else connectivity
    footprint = neighbourhood(image.ndim, reach)
    if not 1 <= reach <= image.ndim:
        raise RefusedValue(f"connectivity is {reach}, but it must be from 1 to {image.ndim}")
    if not (
        background is None or (isinstance(background, int | np.integer) and abs(int(background)) < 2**63)
    ):
        raise Uncovered(f"background is {background!r:.40}, but fastops covers only integers of 64 bits")
    if image.dtype == bool:
        labels, count = ndimage.label(~image if background == 1 else image, footprint)
        return (labels, count) if return_num else labels
    if image.ndim > 3:
        raise Uncovered(f"label_image has {image.ndim} axes, but only a boolean one may have more than 3")
    turned = image.ndim == 3 and image.shape[2] == 1
    image = image.T if turned else image
    runs = Runs(image.astype(np.int64) if image.dtype.kind == "f" or image.dtype == np.uint64 else image)
    components, count = runs.components(reach, int(background or 0))
    labels = runs.painted(components).T if turned else runs.painted(components)
    return (labels, count) if return_num else labels


def _check_out(out: Array | None, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if out is None:
        return
    if not isinstance(out, np.ndarray) or (unmasked(out, "out").shape, out.dtype) != (shape, dtype):
        raise Uncovered(f"fastops covers only an out of shape {shape} and dtype {dtype}")
    if not out.flags.writeable:
        raise RefusedValue("out is read-only")


def size_limit(old_name: str, old: float | None, max_size: float) -> float:
    if old is not None and max_size is not DEFAULT_MAX_SIZE:
        raise RefusedValue(f"{old_name} is the former name of max_size; give only max_size")
    return real_number(max_size, "max_size") if old is None else real_number(old, old_name)


def warn_of_former_name(name: str, value: float | None, stacklevel: int = 4) -> None:
    if value is not None:
        message = (
            f"Parameter `{name}` is deprecated: use `max_size`. Both remove what has just that size too."
        )
        warnings.warn(message, FutureWarning, stacklevel=stacklevel)


def _whole_pixels(image: ArrayLike) -> Array:
    if (dtype := unmasked(image, "ar").dtype).kind not in "biu":
        raise RefusedType(f"ar has dtype {dtype}, but it must hold booleans or integers")
    return some_pixels(image, "ar")


def _without_small(mask: Array, value: bool, limit: float, connectivity: int) -> Array:
    """Return a boolean image in which the groups of `value` with up to `limit` pixels have been flipped."""
    neighbourhood(mask.ndim, connectivity)
    runs = Runs(mask)
    components, count = runs.components(connectivity, int(not value))
    kept = ~(drivers.count_pixels(runs.starts, components, count) <= limit)
    kept[0] = False
    return runs.painted(components, kept == value)


def _without_small_labels(labels: Array, limit: float) -> Array:
    runs = Runs(labels)
    values = runs.values()
    if values.min() < 0:
        raise RefusedValue("ar has negative labels; number its objects with `label` first")
    if (largest := int(values.max())) > drivers.MOST_PIXELS:
        raise Uncovered(f"ar has the label {largest}, but fastops covers those up to {drivers.MOST_PIXELS}")
    if largest == 1:
        message = "ar has only the label 1, so all its pixels count as one object; should it be boolean?"
        warnings.warn(message, stacklevel=4)
    components = values.astype(np.int32, copy=False)
    kept = np.zeros(largest + 1, runs.image.dtype)
    large = values[~(drivers.count_pixels(runs.starts, components, largest)[components] <= limit)]
    kept[large] = large
    return runs.painted(components, kept).astype(labels.dtype, copy=False)


@stands_for("morphology")
def remove_small_objects(
    ar: ArrayLike,
    min_size: float | None = None,
    connectivity: int = 1,
    *,
    max_size: float = DEFAULT_MAX_SIZE,
    out: Array | None = None,
) -> Array:
    """Clear the objects that have at most `max_size` pixels.

    In a boolean image an object is a connected group, and in one of integers all the pixels of a label.
    `min_size` is a deprecated name of `max_size`.

    Examples
    --------
    >>> remove_small_objects(np.array([1, 0, 1, 1, 1], bool), max_size=2).astype(int).tolist()
    [0, 0, 1, 1, 1]
    """
    image, limit = _whole_pixels(ar), size_limit("min_size", min_size, max_size)
    _check_out(out, image.shape, image.dtype)
    if limit == 0:
        result = image.copy()
    elif image.dtype == bool:
        result = _without_small(image, True, limit, connectivity)
    else:
        result = _without_small_labels(image, limit)
    warn_of_former_name("min_size", min_size)
    return deliver(result, out)


@stands_for("morphology")
def remove_small_holes(
    ar: ArrayLike,
    area_threshold: float | None = None,
    connectivity: int = 1,
    *,
    max_size: float = DEFAULT_MAX_SIZE,
    out: Array | None = None,
) -> Array:
    """Return a boolean image in which the connected groups of at most `max_size` zeros are filled.

    `area_threshold` is a deprecated name of `max_size`.

    Examples
    --------
    >>> remove_small_holes(np.array([1, 0, 1, 0, 0], bool), max_size=1).astype(int).tolist()
    [1, 1, 1, 0, 0]
    """
    image, limit = _whole_pixels(ar), size_limit("area_threshold", area_threshold, max_size)
    _check_out(out, image.shape, np.dtype(bool))
    result = _without_small(image.astype(bool, copy=False), False, limit, connectivity)
    warn_of_former_name("area_threshold", area_threshold)
    if image.dtype != bool:
        warnings.warn(
            f"ar has dtype {image.dtype}, but the result is boolean and has no labels", stacklevel=3
        )
    return deliver(result, out)


def _on_border(runs: Runs, width: int) -> Array:
    """Return which runs reach into a border of this width."""
    *outer, columns = runs.image.shape
    inner_rows = np.zeros(outer, bool)
    inner_rows[(slice(width, -width),) * len(outer)] = True
    rows = runs.starts[:-1] // columns
    left = runs.starts[:-1] - rows * columns
    near: Array = (
        ~inner_rows.reshape(-1)[rows] | (left < width) | (left + np.diff(runs.starts) > columns - width)
    )
    return near


@stands_for("segmentation")
def clear_border(
    labels: ArrayLike,
    buffer_size: int = 0,
    bgval: float = 0,
    mask: Array | None = None,
    *,
    out: Array | None = None,
) -> Array:
    """Set the connected groups of equal pixels that touch the border to `bgval`.

    Parameters
    ----------
    buffer_size : int
        How many pixels the border has beyond the outermost.
    mask : boolean array, optional
        Its false pixels take the place of the border.
    out : array, optional
        As in scikit-image, this array is cleared in place, and `labels` is then not read.

    Examples
    --------
    >>> clear_border(np.array([1, 1, 0, 2, 0, 3])).tolist()
    [0, 0, 0, 2, 0, 0]
    """
    image = some_pixels(labels, "labels", "biu")
    _check_out(out, image.shape, image.dtype)
    if not isinstance(buffer_size, int | np.integer) or buffer_size < 0 or np.ndim(bgval):
        raise Uncovered("fastops covers only an integer buffer_size from 0 up, and a number as bgval")
    if mask is None and buffer_size >= min(image.shape):
        raise RefusedValue(f"buffer_size is {buffer_size}, but it must be below each side of {image.shape}")
    if mask is not None and ((mask := unmasked(mask, "mask")).shape != image.shape or mask.dtype != bool):
        raise RefusedType(f"mask must be boolean and of shape {image.shape}, not {mask.dtype} {mask.shape}")
    runs = Runs(image if out is None else np.asarray(out))
    components, count = runs.components(image.ndim)
    if mask is None:
        touching = _on_border(runs, int(buffer_size) + 1)
    else:
        touching = ~np.logical_and.reduceat(mask.reshape(-1), runs.starts[:-1])
    values = np.zeros(count + 1, runs.image.dtype)
    values[components] = runs.values()
    values[components[touching]] = bgval
    return deliver(runs.painted(components, values).astype(image.dtype, copy=False), out)
