"""Statistics, and the rescalings that follow from them. These take arrays of any rank."""

import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import Array, check_out, in_a_row, writable_in_a_row
from fastops._filtering.nan_policy import holds_nan, omits_nan
from fastops._kernels.measure import drivers
from fastops.image._arguments import float_dtype
from fastops.image._batches import as_values, widened

Axis = int | Sequence[int] | None
Shape = tuple[int, int, int]  # outer, reduced, inner

_SMALLEST_BLOCK = 64  # an estimate; for fewer elements, a transposed copy beats starting on each block
_SHORT_GROUP, _MANY_GROUPS = 32, 16  # estimates of the members, and groups side by side, that suit one pass
TAME_EXPONENT = 60  # the square of a value within 2**60 of 1 is a normal float32


@dataclass(frozen=True)
class Statistics:
    """An array's statistics, as floats or as float64 arrays without the reduced axes.

    `std` is the population's.
    """

    min: Any
    max: Any
    mean: Any
    std: Any

    def __iter__(self) -> Iterator[Any]:
        return iter((self.min, self.max, self.mean, self.std))


def reduced_axes(axis: Axis, ndim: int) -> list[int]:
    if axis is None:
        return list(range(ndim))
    try:
        given = [operator.index(one) for one in (axis if np.iterable(axis) else [axis])]
    except TypeError:
        raise TypeError(f"axis must be None, an integer or a tuple of integers, not {axis!r}") from None
    for one in given:
        if not -ndim <= one < ndim:
            raise np.exceptions.AxisError(one, ndim)
    axes = [one % ndim for one in given]
    if len(set(axes)) < len(axes):
        raise ValueError(f"axis names an axis twice: {axis}")
    return axes


def arrange_groups(image: Array, reduced: list[int]) -> tuple[list[int], Shape]:
    """Return an order of axes with the reduced ones side by side, and the (outer, reduced, inner) sizes.

    The order is that of the memory if possible.
    """
    order = sorted(range(image.ndim), key=lambda axis: -abs(image.strides[axis]))
    inside = [axis for axis in order if axis in reduced]
    outside = [axis for axis in order if axis not in reduced]
    first = order.index(inside[0]) if inside else 0
    if order[first : first + len(inside)] != inside:
        first = len(outside) if order[-1] in reduced else 0
    length = math.prod([image.shape[axis] for axis in inside])
    inner = math.prod([image.shape[axis] for axis in outside[first:]])
    if length * inner < _SMALLEST_BLOCK:
        first, inner = 0, math.prod([image.shape[axis] for axis in outside])
    outer = math.prod([image.shape[axis] for axis in outside[:first]])
    return outside[:first] + inside + outside[first:], (outer, length, inner)


def peak_exponents(low: Array, high: Array) -> Any:
    """Return the binary exponent of the larger magnitude of each pair of extremes; 0 if it is not finite."""
    peaks = np.maximum(np.abs(low), np.abs(high))
    return np.frexp(np.where(np.isfinite(peaks), peaks, 0))[1]


def scaled_down(data: Array, shape: Shape, exponents: Array) -> Any:
    """Return the data with each group divided by 2 to the power of its exponent."""
    with np.errstate(all="ignore"):
        return np.ldexp(data.reshape(shape), -exponents.reshape(shape[0], 1, shape[2]))


def measure_groups(
    data: Array, shape: Shape, extremes: bool, spread: bool
) -> tuple[Array, Array, Array | None]:
    """Return the data, their statistics, and the powers of two by which huge or tiny data were divided.

    The exponents are None if nothing was.
    """
    found, doubtful = drivers.measure_moments(data, shape, extremes, spread)
    if doubtful:
        ends = found if extremes else drivers.measure_moments(data, shape, True, False)[0]
        exponents = peak_exponents(ends[0], ends[1])
        if (np.abs(exponents) > TAME_EXPONENT).any():
            data = scaled_down(data, shape, exponents)
            return data, drivers.measure_moments(data, shape, extremes, spread)[0], exponents
    return data, found, None


def measure_present(data: Array, shape: Shape) -> tuple[Array, Array, Array | None, Array]:
    """Return what `measure_groups` does for the values that are not NaN, and how many each group has."""
    found, counts = drivers.measure_present(data, shape)
    exponents = peak_exponents(found[0], found[1])
    if not (np.abs(exponents) > TAME_EXPONENT).any():
        return data, found, None, counts
    data = scaled_down(data, shape, exponents)
    return data, drivers.measure_present(data, shape)[0], exponents, counts


def true_extremes(data: Array, shape: Shape, omits: bool) -> Array:
    """Return the minima and maxima of data that were not scaled, which may flush the smaller to zero."""
    found = (
        drivers.measure_present(data, shape) if omits else drivers.measure_moments(data, shape, True, False)
    )
    return found[0][:2]


def must_omit(nan_policy: str, source: Array) -> bool:
    return omits_nan(nan_policy, source, "image") and holds_nan(source)


def _all_four(data: Array, shape: Shape, omits: bool) -> Array:
    found, exponents = (measure_present(data, shape) if omits else measure_groups(data, shape, True, True))[
        1:3
    ]
    if exponents is not None:
        with np.errstate(all="ignore"):
            found[2:] = np.ldexp(found[2:], exponents)
        found[:2] = true_extremes(data, shape, omits)
    return found[:4]


def statistics(image: ArrayLike, *, axis: Axis = None, nan_policy: str = "propagate") -> Statistics:
    """Return the minimum, maximum, mean and standard deviation, all NaN where there is a NaN.

    `axis` names the axes to reduce, as in NumPy: all by default, and (0, 1) for each channel's own.
    With `nan_policy="omit"` they are those of the other values, if there are any. "raise" refuses a NaN.

    Examples
    --------
    >>> statistics(np.array([[1, 1], [5, 5]], np.uint8))
    Statistics(min=1.0, max=5.0, mean=3.0, std=2.0)
    """
    source = widened(as_values(image))
    omits = must_omit(nan_policy, source)
    if axis is None and source.flags.c_contiguous and source.size:
        return Statistics(*_all_four(in_a_row(source), (1, source.size, 1), omits).ravel().tolist())
    reduced = reduced_axes(axis, source.ndim)
    order, shape = arrange_groups(source, reduced)
    if shape[1] == 0:
        raise ValueError(f"image has shape {source.shape}: there are no pixels to take statistics of")
    found = _all_four(in_a_row(source.transpose(order)), shape, omits) if source.size else np.empty((4, 0))
    kept = [one for one in order if one not in reduced]
    if not kept:
        return Statistics(*found.ravel().tolist())
    found = found.reshape([4] + [source.shape[one] for one in kept])
    if kept != sorted(kept):
        found = found.transpose([0] + [1 + kept.index(one) for one in sorted(kept)])
    return Statistics(found[0], found[1], found[2], found[3])


def _fill(data: Array, target: Array, shape: Shape, to_range: bool, omits: bool) -> None:
    if shape[1] <= _SHORT_GROUP and shape[2] >= _MANY_GROUPS and not omits:
        drivers.rescale_short_groups(data, target, shape, to_range)
        return
    data, found = (
        measure_present(data, shape) if omits else measure_groups(data, shape, to_range, not to_range)
    )[:2]
    drivers.rescale_by_moments(data, target, shape, found, to_range)


def _rescaled(image: ArrayLike, axis: Axis, out: Array | None, nan_policy: str, to_range: bool) -> Array:
    source = widened(as_values(image))
    dtype, omits = float_dtype(source), must_omit(nan_policy, source)
    if axis is None and out is None and source.flags.c_contiguous and source.size:
        result = np.empty(source.shape, dtype)
        _fill(in_a_row(source), result, (1, source.size, 1), to_range, omits)
        return result
    order, shape = arrange_groups(source, reduced_axes(axis, source.ndim))
    result = np.empty_like(source, dtype) if out is None else check_out(out, source.shape, dtype)
    if source.size:
        data, view = in_a_row(source.transpose(order)), result.transpose(order)
        target = view if writable_in_a_row(view, dtype, data) else np.empty(view.shape, dtype)
        _fill(data, target, shape, to_range, omits)
        if target is not view:
            view[...] = target
    return result


def normalize(
    image: ArrayLike, *, axis: Axis = None, out: Array | None = None, nan_policy: str = "propagate"
) -> Array:
    """Stretch the minimum to exactly 0 and the maximum to exactly 1. A constant image gives 0.5.

    `axis` and `nan_policy` are those of `statistics`. An omitted NaN stays NaN.

    Examples
    --------
    >>> normalize(np.array([[10, 20, 50]], np.uint8))
    array([[0.  , 0.25, 1.  ]], dtype=float32)
    """
    return _rescaled(image, axis, out, nan_policy, to_range=True)


def standardize(
    image: ArrayLike, *, axis: Axis = None, out: Array | None = None, nan_policy: str = "propagate"
) -> Array:
    """Shift and scale to mean 0 and variance 1. A constant image gives 0.

    `axis` and `nan_policy` are those of `statistics`. An omitted NaN stays NaN.

    Examples
    --------
    >>> standardize(np.array([[1, 1], [5, 5]], np.uint8))
    array([[-1., -1.],
           [ 1.,  1.]], dtype=float32)
    """
    return _rescaled(image, axis, out, nan_policy, to_range=False)
