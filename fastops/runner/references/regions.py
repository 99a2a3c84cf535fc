"""Distances, connected components and bounding boxes in plain NumPy."""

from functools import partial
from typing import Any

import numpy as np

from fastops.runner.references.borders import padded
from fastops.runner.references.morphology import neighbours
from fastops.runtime.timing import Call

_BLOCK = 1 << 15  # elements searched at a time, so that they stay in cache


def _cheapest(costs: Any, weights: Any) -> Any:
    """Return the least of all costs, where k steps along an axis add k**2 times its weight."""
    for axis, weight in enumerate(weights):
        turned = np.moveaxis(costs, axis, 0).copy()
        lines, count = turned.reshape(len(turned), -1), max(1, _BLOCK // len(turned))
        for x in range(0, lines.shape[1], count):
            given = lines[:, x : x + count].copy()
            best = given.copy()
            for k in range(1, len(given)):
                if k % 4 == 1 and k * k * weight > best.max():
                    break
                dearer = given + k * k * weight
                np.minimum(best[k:], dearer[:-k], out=best[k:])
                np.minimum(best[:-k], dearer[k:], out=best[:-k])
            lines[:, x : x + count] = best
        costs = np.moveaxis(turned, 0, axis)
    return costs


def _distances(mask: Any, sampling: Any) -> Any:
    weights = np.broadcast_to(1.0 if sampling is None else sampling, mask.ndim) ** 2
    return np.sqrt(_cheapest(np.where(mask.T, np.inf, 0), weights[::-1])).T


def _distances_and_indices(mask: Any) -> tuple[Any, Any]:
    """Return each pixel's distance and nearest zero.

    A zero's position, its cost's lowest digit, breaks ties.
    """
    positions = np.arange(mask.size).reshape(mask.T.shape)
    squares, nearest = np.divmod(
        _cheapest(np.where(mask.T, 2**62, positions), [mask.size] * mask.ndim).T, mask.size
    )
    return np.sqrt(squares), np.array(np.unravel_index(nearest, mask.shape, "F"), np.int32)


def _components(mask: Any, structure: Any) -> tuple[Any, int]:
    """Label the components: each pixel points at its component's first, and touching ones are merged."""
    numbers = np.cumsum(mask, dtype=np.int32).reshape(mask.shape) * mask
    first, framed = np.arange(numbers.max() + 1, dtype=np.int32), padded(numbers, [(1, 1)] * mask.ndim)
    for corner in np.argwhere(structure)[: np.count_nonzero(structure) // 2]:
        shifted = framed[tuple(map(slice, corner, corner + mask.shape))]
        touching = mask & (shifted > 0)
        a, b = first[numbers[touching]], first[shifted[touching]]
        while (apart := a != b).any():
            a, b = a[apart], b[apart]
            np.minimum.at(first, np.maximum(a, b), np.minimum(a, b))
            while not np.array_equal(further := first[first], first):
                first = further
            a, b = first[a], first[b]
    labels = np.cumsum(first == np.arange(len(first)), dtype=np.int32) - 1
    return labels[first][numbers], int(labels[-1])


def _boxes(labels: Any) -> list[tuple[slice, ...] | None]:
    starts, stops = (
        np.full((labels.ndim, labels.max()), labels.size),
        np.zeros((labels.ndim, labels.max()), int),
    )
    chosen = labels[labels > 0] - 1
    for axis, places in enumerate(np.nonzero(labels > 0)):
        np.minimum.at(starts[axis], chosen, places)
        np.maximum.at(stops[axis], chosen, places + 1)
    corners = zip(starts.T.tolist(), stops.T.tolist(), strict=True)
    return [tuple(map(slice, start, stop)) if stop[0] else None for start, stop in corners]


class NumpyRegions:
    def ndimage_distance_transform_edt(
        self, input: Any, sampling: Any = None, return_indices: bool = False
    ) -> Call | None:
        if input.all() or (return_indices and sampling is not None):
            return None
        return (
            partial(_distances_and_indices, input) if return_indices else partial(_distances, input, sampling)
        )

    def ndimage_label(self, input: Any, structure: Any = None) -> Call:
        return partial(_components, input != 0, neighbours(input.ndim) if structure is None else structure)

    def ndimage_find_objects(self, input: Any) -> Call:
        return partial(_boxes, input)
