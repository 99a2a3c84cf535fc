"""Rank filters and morphology in plain NumPy. The runner's cases need symmetric windows of odd sizes."""

from collections.abc import Callable
from functools import partial, reduce
from itertools import product
from typing import Any

import numpy as np

from fastops.runner.references.borders import MODES, padded, windows
from fastops.runtime.timing import Call

_BLOCK = 1 << 20  # values ranked at a time


def symmetric_window(array: Any, size: Any, footprint: Any) -> Any:
    """Return the window as booleans; None unless it is the same when flipped about a central element."""
    window = np.ones(np.broadcast_to(size, array.ndim), bool) if footprint is None else footprint != 0
    return window if all(n % 2 for n in window.shape) and np.array_equal(window, np.flip(window)) else None


def neighbours(ndim: int, connectivity: int = 1) -> Any:
    steps = product((1, 0, 1), repeat=ndim)
    return np.reshape([sum(step) <= connectivity for step in steps], (3,) * ndim)


def ball(radius: int, ndim: int = 2) -> Any:
    """Return the footprint of all elements within `radius` of its centre: a disk on two axes."""
    return ((np.indices((2 * radius + 1,) * ndim) - radius) ** 2).sum(0) <= radius**2


def _extreme(pick: Any, array: Any, window: Any, mode: str = "reflect") -> Any:
    if window.all() and window.size > max(window.shape):  # a box is a line along each axis
        lines = np.ix_(*map(range, window.shape))
        return reduce(lambda done, line: _extreme(pick, done, line >= 0, mode), lines, array)
    seen = windows(array, window.shape, mode)
    first, *others = (seen[(..., *index)] for index in np.argwhere(window))
    return reduce(lambda best, shifted: pick(best, shifted, out=best), others, first.copy())


_least, _greatest = partial(_extreme, np.minimum), partial(_extreme, np.maximum)
_eroded, _dilated = partial(_least, mode="constant"), partial(_greatest, mode="constant")


def ranked(array: Any, footprint: Any, rank: int, mode: str = "reflect", cval: Any = 0) -> Any:
    """Return the value of this rank in each element's window, or NaN if the window holds one."""
    footprint = np.asarray(footprint, bool)
    # NumPy partitions 32-bit values with vector instructions, so narrower integers are widened.
    wide = array.astype(np.int32) if array.dtype.kind in "iu" and array.itemsize < 4 else array
    seen, result = windows(wide, footprint.shape, mode, cval), np.empty_like(array)
    step, chosen = max(1, _BLOCK // footprint.size), slice(None) if footprint.all() else footprint.ravel()
    has_nan = array.dtype.kind == "f" and (np.isnan(array).any() or np.isnan(cval))
    for row, x in product(np.ndindex(array.shape[:-1]), range(0, array.shape[-1], step)):
        values = np.array(seen[row][x : x + step], order="C").reshape(-1, footprint.size)[:, chosen]
        values.partition(rank)
        if has_nan:
            values[np.isnan(values).any(1)] = np.nan
        result[row][x : x + step] = values[:, rank]
    return result


def _counted(image: Any, shape: tuple[int, ...], rank: int, mode: str) -> Any:
    """Rank large boxes of uint8 by counting the levels that have at most `rank` pixels at or below them."""
    (height, width), result = shape, np.zeros_like(image)
    source = padded(image, [(n // 2 + 1, n // 2) for n in shape], mode)
    for top, level in product(range(0, len(image), 256), range(255)):
        sums = (source[top : top + 256 + height] <= level).cumsum(0, np.uint16)  # these may wrap around
        sums = (sums[height:] - sums[:-height]).cumsum(1, np.uint16)
        result[top : top + 256] += sums[:, width:] - sums[:, :-width] <= rank
    return result


def _reached(seeds: Any, structure: Any, mask: Any, border: bool) -> Any:
    """Return the pixels of `mask` that a breadth-first search reaches from `seeds`."""
    widths = [(n - 1, n - 1) for n in structure.shape]
    reached, allowed = padded(seeds, widths, cval=border), padded(mask, widths).ravel()
    steps = (np.argwhere(structure) - np.array(structure.shape) // 2) @ reached.strides
    flat = reached.reshape(-1)
    front = np.flatnonzero(flat)
    while front.size:
        found = []
        for step in steps:
            near = (front + step).clip(0, flat.size - 1)
            found.append(near[allowed[near] & ~flat[near]])
            flat[found[-1]] = True
        front = np.concatenate(found)
    return reached[tuple(slice(width, width + n) for (width, _), n in zip(widths, seeds.shape, strict=True))]


def _grey(compute: Callable[[Any, Any], Any]) -> Callable[..., Call | None]:
    def adapter(self: object, input: Any, size: Any = None, footprint: Any = None) -> Call | None:
        window = symmetric_window(input, size, footprint)
        return None if window is None else partial(compute, input, window)

    return adapter


def _binary(*stages: Callable[[Any, Any], Any]) -> Callable[..., Call | None]:
    def adapter(self: object, input: Any, structure: Any = None, iterations: int = 1) -> Call | None:
        window = symmetric_window(input, None, neighbours(input.ndim) if structure is None else structure)
        if window is None or iterations < 1:
            return None
        steps = [stage for stage in stages for _ in range(iterations)]
        return lambda: reduce(lambda done, step: step(done, window), steps, input != 0)

    return adapter


def _line(array: Any, size: int, axis: int) -> list[int]:
    return [size if other == axis % array.ndim else 1 for other in range(array.ndim)]


class NumpyMorphology:
    ndimage_minimum_filter = ndimage_grey_erosion = _grey(_least)
    ndimage_maximum_filter = ndimage_grey_dilation = _grey(_greatest)
    ndimage_grey_opening = _grey(lambda a, window: _greatest(_least(a, window), window))
    ndimage_grey_closing = _grey(lambda a, window: _least(_greatest(a, window), window))
    ndimage_morphological_gradient = _grey(lambda a, window: _greatest(a, window) - _least(a, window))
    ndimage_morphological_laplace = _grey(lambda a, window: _greatest(a, window) + _least(a, window) - a - a)
    ndimage_white_tophat = _grey(lambda a, window: a - _greatest(_least(a, window), window))
    ndimage_black_tophat = _grey(lambda a, window: _least(_greatest(a, window), window) - a)
    ndimage_binary_erosion = _binary(_eroded)
    ndimage_binary_dilation = _binary(_dilated)
    ndimage_binary_opening = _binary(_eroded, _dilated)
    ndimage_binary_closing = _binary(_dilated, _eroded)

    def ndimage_minimum_filter1d(self, input: Any, size: int, axis: int = -1) -> Call | None:
        return self.ndimage_minimum_filter(input, _line(input, size, axis))

    def ndimage_maximum_filter1d(self, input: Any, size: int, axis: int = -1) -> Call | None:
        return self.ndimage_maximum_filter(input, _line(input, size, axis))

    def ndimage_percentile_filter(
        self, input: Any, percentile: float, size: Any = None, footprint: Any = None, mode: str = "reflect"
    ) -> Call | None:
        window = symmetric_window(input, size, footprint)
        if window is None or not 0 <= percentile < 100:
            return None
        return self.ndimage_rank_filter(input, int(window.sum() * percentile / 100), None, window, mode)

    def ndimage_generic_filter(self, input: Any, function: Any, size: int) -> Call:
        seen, axes = windows(input.astype(float), (size,) * input.ndim), tuple(range(-input.ndim, 0))
        return lambda: function(seen, axis=axes).astype(input.dtype)

    ndimage_vectorized_filter = ndimage_generic_filter

    def ndimage_median_filter(
        self, input: Any, size: Any = None, footprint: Any = None, mode: str = "reflect"
    ) -> Call | None:
        return self.ndimage_percentile_filter(input, 50, size, footprint, mode)

    def ndimage_rank_filter(
        self, input: Any, rank: int, size: Any = None, footprint: Any = None, mode: str = "reflect"
    ) -> Call | None:
        window = symmetric_window(input, size, footprint)
        if window is None or mode not in MODES or rank < 0:
            return None
        if input.dtype == np.uint8 and input.ndim == 2 and window.all() and 500 < window.size < 2**16:
            return partial(_counted, input, window.shape, rank, mode)
        return partial(ranked, input, window, rank, mode)

    def ndimage_binary_hit_or_miss(self, input: Any) -> Call:
        cross = neighbours(input.ndim)
        return lambda: _eroded(input != 0, cross) & ~_dilated(input != 0, ~cross)

    def ndimage_binary_propagation(self, input: Any, structure: Any = None, mask: Any = None) -> Call | None:
        if structure is not None or mask is None:
            return None
        return lambda: _reached(input != 0, neighbours(input.ndim), mask != 0, border=False)

    def ndimage_binary_fill_holes(self, input: Any) -> Call:
        return lambda: ~_reached(np.zeros(input.shape, bool), neighbours(input.ndim), input == 0, border=True)

    def ndimage_generate_binary_structure(self, rank: int, connectivity: int) -> Call:
        return partial(neighbours, rank, max(connectivity, 1))

    def ndimage_iterate_structure(self, structure: Any, iterations: int) -> Call | None:
        if iterations < 2:
            return None
        room = padded(structure, [((iterations - 1) * (n // 2),) * 2 for n in structure.shape])
        return self.ndimage_binary_dilation(room, structure, iterations - 1)
