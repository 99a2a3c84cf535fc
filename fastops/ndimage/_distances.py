"""The exact Euclidean distance transform."""

from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import FLOAT64, Array, deliver, not_lazy, unmasked, writable_in_a_row
from fastops._kernels.core.drivers import aligned_empty
from fastops._kernels.morphology.drivers import LONGEST_EDT_AXIS, distance_transform
from fastops._refusals import RefusedCall, RefusedValue, refusal_like
from fastops.ndimage._arguments import per_axis
from fastops.ndimage._bitmaps import as_bytes

_INT32 = np.dtype(np.int32)
_EXACT_EXTENT = 2**17  # SciPy's distance transform multiplies three lengths, and 3 * 17 bits fit in float64
_WIDEST = 1e100  # so that no square overflows


def as_spacings(sampling: Any, ndim: int) -> list[float]:
    """Return the spacing along each axis."""
    if sampling is None:
        return [1.0] * ndim
    try:
        spacings = np.array(per_axis(sampling, ndim, "sampling"), FLOAT64)
    except (TypeError, ValueError, OverflowError) as error:
        raise refusal_like(error, f"sampling must hold real numbers, not {sampling!r:.80}") from None
    if spacings.ndim > 1 or not (abs(spacings) <= _WIDEST).all():
        raise RefusedValue(f"sampling must be one number per axis, at most {_WIDEST}, not {sampling!r:.80}")
    return [float(spacing) for spacing in spacings]


def rounds_distances(spacings: list[float], shape: tuple[int, ...]) -> bool:
    """Whether SciPy's arithmetic may round with these positive spacings, and so decide ties."""
    exact = [Fraction(spacing) for spacing in spacings]
    unit = Fraction(1, max(spacing.denominator for spacing in exact))
    return sum(spacing / unit * length for spacing, length in zip(exact, shape, strict=True)) > _EXACT_EXTENT


def _given(array: Any, name: str, wanted: bool, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array | None:
    """Check and return an output array of the caller's. As in SciPy, anything but an array counts as None."""
    if not isinstance(array, np.ndarray):
        return None
    if not wanted:
        raise RefusedCall(f"return_{name} must be True if {name} is supplied")
    if unmasked(array, name).shape != shape:
        raise RefusedCall(f"{name} array has wrong shape: {array.shape}, not {shape}")
    if array.dtype.newbyteorder("=") != dtype:
        raise RefusedCall(f"{name} array must be {dtype}, not {array.dtype}")
    if not array.flags.writeable:
        raise RefusedValue(f"{name} array is read-only")
    return not_lazy(array)


def _target(
    given: Array | None, shape: tuple[int, ...], dtype: np.dtype[Any], *others: Array | None
) -> Array:
    if given is not None and writable_in_a_row(given, dtype, *others):
        return np.asarray(given)
    return aligned_empty(shape, dtype)


def distance_transform_edt(
    input: ArrayLike,
    sampling: ArrayLike | None = None,
    return_distances: bool = True,
    return_indices: bool = False,
    distances: Array | None = None,
    indices: Array | None = None,
) -> Any:
    """Return the exact Euclidean distance from each element to the nearest one that is zero.

    If none is zero, every distance is infinite, and every index is (-1, 0, ..., 0) as in SciPy.

    Parameters
    ----------
    sampling : float, or one per axis
        The spacing of the elements; by default 1.
    return_distances, return_indices : bool
        Whether to compute the distances, and the position of each element's nearest zero.
    distances : float64 array of the input's shape, optional
    indices : int32 array of shape ``(input.ndim, *input.shape)``, optional
        Where the results go.

    Returns
    -------
    The results that were asked for and have no array of their own: both as a tuple, one, or None.

    Examples
    --------
    >>> distance_transform_edt([1, 0, 1, 1, 1, 0], sampling=2, return_indices=True)
    (array([2., 0., 2., 4., 2., 0.]), array([[1, 1, 1, 1, 5, 5]], dtype=int32))
    """
    if not (return_distances or return_indices):
        raise RefusedCall("at least one of return_distances/return_indices must be True")
    array = np.atleast_1d(unmasked(input, "input"))
    shape, stacked = array.shape, (array.ndim, *array.shape)
    if max(shape) > LONGEST_EDT_AXIS:
        raise RefusedValue(f"input has an axis of {max(shape)} elements, but the most is {LONGEST_EDT_AXIS}")
    distances = _given(distances, "distances", return_distances, shape, FLOAT64)
    indices = _given(indices, "indices", return_indices, stacked, _INT32)
    spacings, pixels = as_spacings(sampling, array.ndim), as_bytes(array).reshape(shape)
    found = _target(distances, shape, FLOAT64, pixels)
    nearest = _target(indices, stacked, _INT32, pixels, found) if return_indices else None
    if array.size:
        distance_transform(pixels, spacings, found, nearest)
    deliver(found, distances)
    results = [found] if return_distances and distances is None else []
    if nearest is not None:
        deliver(nearest, indices)
        results += [nearest] if indices is None else []
    return tuple(results) if len(results) == 2 else results[0] if results else None
