"""Per-label statistics in plain NumPy, one region at a time, for regions that are not empty.

Positions come as one flat tuple of unsigned coordinates: the runner compares a result's scalars in order.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastops.runtime.timing import Call


def _members(labels: Any, index: Any) -> list[Any]:
    """Return the flat positions of each label's pixels."""
    flat = labels.ravel()
    if flat.min() >= 0:  # NumPy sorts narrow integers much quicker
        flat = flat.astype(np.min_scalar_type(flat.max()))
    order = np.argsort(flat, kind="stable")
    starts, ends = (np.searchsorted(flat[order], index, side) for side in ("left", "right"))
    return [order[start:end] for start, end in zip(starts, ends, strict=True)]


def _values(reduce: Callable[[Any], Any], input: Any, members: list[Any]) -> Any:
    return np.array([reduce(input.ravel()[at]) for at in members])


def _positions(choose: Callable[[Any], Any], input: Any, members: list[Any]) -> tuple[Any, ...]:
    flat = [at[choose(input.ravel()[at])] for at in members]
    return tuple(np.array(np.unravel_index(flat, input.shape), np.uint64).T.flat)


def _centres(input: Any, members: list[Any]) -> tuple[Any, ...]:
    centres = [np.average(np.unravel_index(at, input.shape), 1, input.ravel()[at]) for at in members]
    return tuple(np.ravel(centres))


def _extrema(input: Any, members: list[Any]) -> tuple[Any, ...]:
    lows, highs = _values(np.min, input, members), _values(np.max, input, members)
    return lows, highs, *_positions(np.argmin, input, members), *_positions(np.argmax, input, members)


def _adapter(measure: Callable[..., Any], *first: Any) -> Callable[..., Call]:
    def prepare(self: object, input: Any, labels: Any, index: Any) -> Call:
        def call() -> object:
            found = measure(*first, input, _members(labels, np.atleast_1d(index)))
            return found if np.ndim(index) else tuple(np.ravel(found))

        return call

    return prepare


class NumpyLabels:
    ndimage_sum_labels = ndimage_sum = _adapter(_values, lambda values: values.sum(dtype=np.float64))
    ndimage_mean = _adapter(_values, lambda values: values.mean(dtype=np.float64))
    ndimage_variance = _adapter(_values, lambda values: values.astype(np.float64).var())
    ndimage_standard_deviation = _adapter(_values, lambda values: values.astype(np.float64).std())
    ndimage_minimum = _adapter(_values, np.min)
    ndimage_maximum = _adapter(_values, np.max)
    ndimage_median = _adapter(_values, np.median)
    ndimage_minimum_position = _adapter(_positions, np.argmin)
    ndimage_maximum_position = _adapter(_positions, np.argmax)
    ndimage_extrema = _adapter(_extrema)
    ndimage_center_of_mass = _adapter(_centres)

    def ndimage_histogram(
        self, input: Any, min: float, max: float, bins: int, labels: Any, index: Any
    ) -> Call:
        edges = np.linspace(min, max, bins + 1)
        return lambda: tuple(
            np.histogram(input.ravel()[at], edges)[0].astype(np.uint64) for at in _members(labels, index)
        )
