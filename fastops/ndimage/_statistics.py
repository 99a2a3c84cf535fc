"""Statistics of labelled regions. All share these arguments:

labels : array, optional
    The region of each pixel, broadcast against the input. Without it the whole input is one region.
index : number or sequence, optional
    The label to measure, or one for each result. Without it all positive labels together are one region.
nan_policy : {"propagate", "omit", "raise"}
    With "omit", a pixel that is NaN belongs to no region. A region of NaN alone has a sum of 0, and NaN for
    the other statistics. With "raise", a NaN in a region that is asked for is an error.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import Array, real_number, unmasked
from fastops._filtering.nan_policy import NanPolicy, as_nan_policy, holds_nan
from fastops._refusals import RefusedValue
from fastops.ndimage._arguments import as_integer
from fastops.ndimage._one_region import one_region
from fastops.ndimage._regions import Regions, as_labels, as_real

_MOST_BINS = 2**31 - 2


def _gaps(input: ArrayLike, labels: ArrayLike | None, index: Any, nan_policy: Any) -> Array | None:
    """Return where the input is NaN, or None if nothing is to be omitted."""
    if type(nan_policy) is str and nan_policy == "propagate":
        return None
    policy, array = as_nan_policy(nan_policy), unmasked(input, "input")
    if policy is NanPolicy.PROPAGATE or not holds_nan(array):
        return None
    missing = np.asarray(np.isnan(array))
    if policy is NanPolicy.RAISE and np.any(sum_labels(missing, labels, index)):
        raise RefusedValue("input holds a NaN in a region that is measured, and nan_policy is 'raise'")
    return missing if policy is NanPolicy.OMIT else None


def _kept(input: ArrayLike, labels: ArrayLike | None, missing: Array) -> tuple[Array, Array | None, Array]:
    """Return the values and labels of the pixels that are not `missing`, as lines, and which those are."""
    if labels is None:
        return np.asarray(input)[~missing], None, ~missing
    shape = Regions(missing, labels, None).shape
    present = np.broadcast_to(~missing, shape)
    return np.broadcast_to(input, shape)[present], np.broadcast_to(labels, shape)[present], present


def _present(input: ArrayLike, labels: ArrayLike | None, index: Any, nan_policy: Any) -> tuple[Any, Any]:
    """Return the values and labels that count under the policy, for a statistic that needs no positions."""
    missing = _gaps(input, labels, index, nan_policy)
    return (input, labels) if missing is None else _kept(input, labels, missing)[:2]


def _weights(input: ArrayLike, labels: ArrayLike | None, index: Any, nan_policy: Any) -> Array:
    """Return the input with 0 for each NaN that the policy omits."""
    array, missing = unmasked(input, "input"), _gaps(input, labels, index, nan_policy)
    return array if missing is None else np.where(missing, array.dtype.type(0), array)


def _by_parts(function: Any, input: Array, labels: ArrayLike | None, index: ArrayLike | None) -> Any:
    """Compute a linear statistic of complex numbers from their real and imaginary parts."""
    parts = np.stack([function(input.real, labels, index), function(input.imag, labels, index)], -1)
    return parts.view(np.promote_types(parts.dtype, np.complex64))[..., 0][()]


def sum_labels(
    input: ArrayLike,
    labels: ArrayLike | None = None,
    index: ArrayLike | None = None,
    *,
    nan_policy: str = "propagate",
) -> Any:
    """Return the sum of each region: float64 for a sequence of labels, otherwise of `numpy.sum`'s type.

    Examples
    --------
    >>> sum_labels([1, 2, 3, 4], [1, 1, 2, 0], [2, 1, 9]).tolist()
    [3.0, 3.0, 0.0]
    """
    array = _weights(input, labels, index, nan_policy)
    if labels is None:
        return array.sum()
    if array.dtype.kind == "c":
        return _by_parts(sum_labels, array, labels, index)
    if (region := one_region(array, labels, index)) and (found := region.sum()) is not None:
        return found
    regions = Regions(array, labels, index, any_order=True)
    if not regions.single:
        return regions.pick(regions.sums())
    sums = regions.sums() if array.dtype.kind == "f" else regions.wrapped_sums()
    return regions.pick(sums).astype(np.empty(0, regions.dtype).sum().dtype)


def sum(
    input: ArrayLike,
    labels: ArrayLike | None = None,
    index: ArrayLike | None = None,
    *,
    nan_policy: str = "propagate",
) -> Any:
    """Return the sum of each region; this is another name for `sum_labels`.

    Examples
    --------
    >>> int(sum([1, 2, 3, 4], [1, 1, 2, 0]))
    6
    """
    return sum_labels(input, labels, index, nan_policy=nan_policy)


def mean(
    input: ArrayLike,
    labels: ArrayLike | None = None,
    index: ArrayLike | None = None,
    *,
    nan_policy: str = "propagate",
) -> Any:
    """Return the mean of each region, in float64; NaN for an empty one.

    Examples
    --------
    >>> mean([1, 2, 3, 4], [1, 1, 2, 0], [1, 2]).tolist()
    [1.5, 3.0]
    """
    array, labels = _present(unmasked(input, "input"), labels, index, nan_policy)
    if array.dtype.kind == "c":
        return _by_parts(mean, array, labels, index)
    if (region := one_region(array, labels, index)) and (found := region.mean()) is not None:
        return found
    regions = Regions(array, labels, index, any_order=True)
    counts, _, means = regions.averages()
    return regions.pick(means) / regions.pick(counts > 0)  # 0 / 0 gives NaN, with NumPy's warning


def variance(
    input: ArrayLike,
    labels: ArrayLike | None = None,
    index: ArrayLike | None = None,
    *,
    nan_policy: str = "propagate",
) -> Any:
    """Return the mean squared distance from each region's mean, in float64; NaN for an empty region.

    Examples
    --------
    >>> variance([1e9, 1e9 + 1, 3, 4], [1, 1, 2, 0], [1, 2]).tolist()
    [0.25, 0.0]
    """
    array, labels = _present(unmasked(input, "input"), labels, index, nan_policy)
    if array.dtype.kind == "c":
        return variance(array.real, labels, index) + variance(array.imag, labels, index) + 0j
    if (region := one_region(array, labels, index)) and (found := region.variance()) is not None:
        return found
    regions = Regions(array, labels, index, any_order=True)
    counts, squares = map(regions.pick, regions.squares())
    return squares / counts


def standard_deviation(
    input: ArrayLike,
    labels: ArrayLike | None = None,
    index: ArrayLike | None = None,
    *,
    nan_policy: str = "propagate",
) -> Any:
    """Return the square root of `variance`.

    Examples
    --------
    >>> standard_deviation([1, 2, 3, 4], [1, 1, 2, 0], [1, 2]).tolist()
    [0.5, 0.0]
    """
    return np.sqrt(variance(input, labels, index, nan_policy=nan_policy))


def _coordinates(flat: Any, shape: tuple[int, ...]) -> Any:
    """Return the coordinates of flat positions: a tuple for one, and a list of tuples for an array."""
    if not shape:
        return [()] * flat.size if flat.ndim else ()
    axes = np.unravel_index(flat.ravel() if flat.ndim else flat, [length or 1 for length in shape])
    return list(zip(*axes, strict=True)) if flat.ndim else axes


def _whole(input: ArrayLike) -> Array:
    """Return the input as one region. As in SciPy, a subclass without a mask keeps its own reductions."""
    array = unmasked(input, "input")
    return input if isinstance(input, np.ndarray) and not hasattr(input, "mask") else array


def skip_gaps(columns: list[Array], input: ArrayLike, labels: Any, index: Any, missing: Array) -> None:
    """Replace each region's extremes and their positions by those of its numbers, if it has any."""
    values, kept_labels, present = _kept(input, labels, missing)
    *others, has_numbers = Regions(values, kept_labels, index).extremes()
    places = np.flatnonzero(present)
    for i, (column, other) in enumerate(zip(columns, others, strict=True)):
        column[has_numbers] = other[has_numbers] if i < 2 else places[other[has_numbers]]


def _extremes(
    input: ArrayLike,
    labels: ArrayLike | None,
    index: ArrayLike | None,
    wanted: tuple[int, ...],
    nan_policy: Any,
) -> list[Any]:
    """Return the `wanted` ones of the four results of `extrema`."""
    missing = _gaps(input, labels, index, nan_policy)
    region = one_region(input, labels, index, max(wanted) < 2) if missing is None else None
    if labels is None and missing is None:  # NumPy's own reductions run at the speed of memory
        array = _whole(input)
        reductions: list[Any] = [array.min, array.max, array.argmin, array.argmax]
        shape, found = array.shape, [reductions[i]() for i in wanted]
    elif region and (four := region.extremes()):
        shape, found = region.values.shape, [four[i] if i < 2 else np.intp(four[i]) for i in wanted]
    else:
        regions = Regions(input, labels, index, any_order=max(wanted) < 2)
        *columns, present = regions.extremes()
        if regions.single and not regions.pick(present):
            cause = "labels has no positive value" if index is None else f"no label equals index {index!r}"
            raise RefusedValue(f"{cause}, and a zero-size region has no minimum or maximum")
        if missing is not None:
            skip_gaps(columns, input, labels, index, missing)
        shape, found = regions.shape, [regions.pick(columns[i]) for i in wanted]
    return [one if i < 2 else _coordinates(one, shape) for i, one in zip(wanted, found, strict=True)]


def minimum(
    input: ArrayLike,
    labels: ArrayLike | None = None,
    index: ArrayLike | None = None,
    *,
    nan_policy: str = "propagate",
) -> Any:
    """Return the least value of each region, or NaN if it holds one. An empty one of a sequence gives 0.

    Examples
    --------
    >>> minimum([2, 1, 3, 4], [1, 1, 2, 0], [1, 2, 9]).tolist()
    [1, 3, 0]
    """
    return _extremes(input, labels, index, (0,), nan_policy)[0]


def maximum(
    input: ArrayLike,
    labels: ArrayLike | None = None,
    index: ArrayLike | None = None,
    *,
    nan_policy: str = "propagate",
) -> Any:
    """Return the greatest value of each region, or NaN if it holds one. An empty one of a sequence gives 0.

    Examples
    --------
    >>> maximum([2, 1, 3, 4], [1, 1, 2, 0], [1, 2, 9]).tolist()
    [2, 3, 0]
    """
    return _extremes(input, labels, index, (1,), nan_policy)[0]


def minimum_position(
    input: ArrayLike,
    labels: ArrayLike | None = None,
    index: ArrayLike | None = None,
    *,
    nan_policy: str = "propagate",
) -> Any:
    """Return where `minimum` comes first in C order: a tuple, or a list of them for a sequence of labels.

    Examples
    --------
    >>> minimum_position([[2, 1], [3, 4]], [[1, 1], [2, 2]], [1, 2]) == [(0, 1), (1, 0)]
    True
    """
    return _extremes(input, labels, index, (2,), nan_policy)[0]


def maximum_position(
    input: ArrayLike,
    labels: ArrayLike | None = None,
    index: ArrayLike | None = None,
    *,
    nan_policy: str = "propagate",
) -> Any:
    """Return where `maximum` comes first in C order: a tuple, or a list of them for a sequence of labels.

    Examples
    --------
    >>> maximum_position([[2, 1], [3, 4]]) == (1, 1)
    True
    """
    return _extremes(input, labels, index, (3,), nan_policy)[0]


def extrema(
    input: ArrayLike,
    labels: ArrayLike | None = None,
    index: ArrayLike | None = None,
    *,
    nan_policy: str = "propagate",
) -> tuple[Any, ...]:
    """Return `minimum`, `maximum`, `minimum_position` and `maximum_position`, from one pass.

    Examples
    --------
    >>> extrema([2, 1, 3, 4], [1, 1, 2, 0]) == (1, 3, (1,), (2,))
    True
    """
    return tuple(_extremes(input, labels, index, (0, 1, 2, 3), nan_policy))


def median(
    input: ArrayLike,
    labels: ArrayLike | None = None,
    index: ArrayLike | None = None,
    *,
    nan_policy: str = "propagate",
) -> Any:
    """Return each region's median, or NaN if it holds one; float64 unless the input has a narrower float.

    An empty region gives NaN.

    Examples
    --------
    >>> median([2, 1, 9, 3, 4], [1, 1, 1, 2, 2], [1, 2]).tolist()
    [2.0, 3.5]
    """
    input, labels = _present(input, labels, index, nan_policy)
    if labels is None:
        return np.median(_whole(input))
    if (region := one_region(input, labels, index)) and (found := region.median()) is not None:
        return found
    regions = Regions(input, labels, index, any_order=True)
    counts, lower, upper = map(regions.pick, regions.middles())
    dtype = regions.dtype if regions.dtype.kind == "f" else np.dtype(np.float64)
    with np.errstate(all="ignore"):
        if regions.whole:  # by halves, so that it is rounded once
            unit = lower.dtype.type(2**32)  # NumPy 1 would make floats of a uint64 scalar and a Python int
            high, low = lower // unit + upper // unit, lower % unit + upper % unit
            middle = high * 2.0**31 + low / 2
        else:
            lower, upper = lower.astype(np.float64), upper.astype(np.float64)
            middle = np.where(np.isinf(lower + upper), lower / 2 + upper / 2, (lower + upper) / 2)
    return np.where(counts, middle, np.nan).astype(dtype)[()]


def center_of_mass(
    input: ArrayLike,
    labels: ArrayLike | None = None,
    index: ArrayLike | None = None,
    *,
    nan_policy: str = "propagate",
) -> Any:
    """Return the mean of each region's coordinates, weighted by its values: a tuple, or a list of them.

    Examples
    --------
    >>> center_of_mass([[1, 3], [5, 5]], [[1, 1], [2, 2]], [1, 2]) == [(0, 0.75), (1, 0.5)]
    True
    """
    array = _weights(input, labels, index, nan_policy)
    regions = Regions(array, labels, index)
    mass, *moments = np.moveaxis(regions.pick(regions.moments()), -1, 0)
    # The coordinates are the input's, which stay 0 along an axis that the labels stretch.
    own = zip(array.shape, moments[len(moments) - array.ndim :], strict=True)
    centre = [(moment if length > 1 else 0.0) / mass for length, moment in own]
    if not mass.ndim:
        return tuple(centre)
    return list(zip(*centre, strict=True)) if mass.ndim == 1 else list(map(tuple, np.transpose(centre)))


def histogram(
    input: ArrayLike,
    min: float,
    max: float,
    bins: int,
    labels: ArrayLike | None = None,
    index: ArrayLike | None = None,
    *,
    nan_policy: str = "propagate",
) -> Any:
    """Count each region's values in `bins` equal bins from `min` to `max`, both included.

    A sequence of labels gives an array of objects. A label without pixels gives None.

    Examples
    --------
    >>> histogram([0, 1, 3, 4, 9], 0, 4, 2, [1, 1, 1, 2, 2], [1, 2, 7]).tolist()
    [array([2, 1]), array([0, 1]), None]
    """
    bins = as_integer(bins, "bins")
    if not 0 <= bins <= _MOST_BINS:
        raise RefusedValue(f"bins is {bins}, but it must be from 0 to {_MOST_BINS}")
    if not 0 <= real_number(max, "max") - real_number(min, "min") < np.inf:
        raise RefusedValue(
            f"min is {min} and max is {max}, but they must be finite and increase monotonically"
        )
    if labels is None and index is not None:
        raise RefusedValue("index without defined labels: give labels, or no index")
    if labels is not None and index is not None:
        dtype = as_real(labels, "labels").dtype
        wanted, exact = as_labels(np.asarray(index) if np.isscalar(index) else index, dtype)
        if not exact.all():
            raise RefusedValue(f"Cannot convert index values to {dtype}, the labels' type, without loss")
    _gaps(input, labels, index, nan_policy)  # no bin holds a NaN, so only "raise" changes anything
    regions = Regions(input, labels, index, any_order=True)
    edges = np.linspace(min, max, (bins or 1) + 1).astype(np.float64)
    if index is None:
        return regions.pick(regions.bins(edges))[:bins]
    found, places = np.empty(wanted.shape or 1, object), np.arange(wanted.size)
    if regions.count * edges.size > regions.values.size:  # a pass is cheaper than rows for missing labels
        places = np.flatnonzero(regions.pick(regions.counts()))
        regions = Regions(input, labels, wanted.ravel()[places], any_order=True)
    rows, flat = regions.pick(regions.bins(edges)).reshape(-1, edges.size), found.ravel()
    for i in np.flatnonzero(rows.any(1)):
        flat[places[i]] = rows[i, :bins]
    return found[0] if np.isscalar(index) else found
