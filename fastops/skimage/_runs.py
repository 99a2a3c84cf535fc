"""Images of labels as runs of equal pixels, and the neighbourhoods by which pixels touch."""

import itertools
import math
from functools import lru_cache
from typing import Any

import numpy as np

from fastops._arrays import Array, in_a_row
from fastops._kernels.core.drivers import aligned_empty
from fastops._kernels.segmentation import drivers
from fastops._refusals import Uncovered
from fastops.ndimage import generate_binary_structure
from fastops.skimage._dtypes import real_pixels

_MOST_AXES = 8  # a neighbourhood has up to 3 ** axes pixels


def check_size(shape: tuple[int, ...], argument: str) -> None:
    """Leave an image to scikit-image if it has no pixels or axes, or more than the drivers count."""
    if not 0 < math.prod(shape) <= drivers.MOST_PIXELS or not 0 < len(shape) <= _MOST_AXES:
        raise Uncovered(
            f"{argument} has shape {shape}, but fastops covers 1 to {drivers.MOST_PIXELS} pixels, "
            f"padding included, in 1 to {_MOST_AXES} axes"
        )


def some_pixels(image: Any, argument: str, kinds: str = "biuf") -> Array:
    """Return an array of a size that the drivers take, whose dtype is of one of the `kinds`."""
    array = real_pixels(image, argument)
    if array.dtype.kind not in kinds:
        raise Uncovered(f"{argument} has dtype {array.dtype}, which fastops does not cover")
    check_size(array.shape, argument)
    return array


def refuse_nan(extreme: Any, argument: str) -> None:
    """Leave an array to scikit-image if its minimum or maximum shows that it holds a NaN."""
    if extreme != extreme:
        raise Uncovered(f"{argument} holds a NaN, whose effect depends on the order of comparisons")


def neighbourhood(ndim: int, connectivity: Any) -> Array:
    """Return the footprint of the pixels that are at most `connectivity` steps along different axes away."""
    if not isinstance(connectivity, int | np.integer):
        raise Uncovered(f"connectivity is {connectivity!r:.40}, but fastops covers only integers")
    return generate_binary_structure(ndim, int(connectivity))


def steps_to(footprint: Array) -> Array:
    """Return the steps from a footprint's centre to its pixels, nearest first and then in C's order."""
    steps = np.argwhere(footprint) - np.array(footprint.shape) // 2
    return np.array(steps[np.argsort((steps**2).sum(1), kind="stable")], np.intp, order="C")


def flat_offsets(steps: Array, array: Array) -> Array:
    """Return how many elements of a contiguous array each step crosses."""
    pitches = [math.prod(array.shape[axis + 1 :]) for axis in range(array.ndim)]
    return steps @ np.array(pitches, np.intp)


@lru_cache(maxsize=32)
def _links(ndim: int, connectivity: int) -> Array:
    """Return the steps to the earlier rows that a row touches, each with how far it reaches sideways."""
    earlier = [steps for steps in itertools.product((-1, 0, 1), repeat=ndim - 1) if steps < (0,) * (ndim - 1)]
    spare = [connectivity - sum(map(abs, steps)) for steps in earlier]
    return np.array([(*steps, n > 0) for steps, n in zip(earlier, spare, strict=True) if n >= 0], np.intp)


class Runs:
    """The runs of equal pixels along the rows of an image of booleans or integers.

    Run k covers the flat positions from ``starts[k]`` up to ``starts[k + 1]``.
    """

    def __init__(self, image: Array) -> None:
        image = in_a_row(image)
        if image.dtype == bool and image.view(np.uint8).max() > 1:  # Pillow's true is 255
            image = image.view(np.uint8) != 0
        self.image, self.starts = image, drivers.find_runs(image)

    def values(self) -> Array:
        return self.image.reshape(-1)[self.starts[:-1]]

    def components(self, connectivity: int, background: int = 0) -> tuple[Array, int]:
        """Return each run's connected component, from 1 or 0 for the background, and their number.

        Every run counts if the image's dtype cannot hold `background`, which int64 must be able to.
        """
        dtype = self.image.dtype
        held = dtype.kind == "b" or np.iinfo(dtype).min <= background <= np.iinfo(dtype).max
        bits = background % 256**dtype.itemsize if held else background % 2**64 | 2**63
        return drivers.join_runs(self.image, self.starts, bits, _links(self.image.ndim, max(connectivity, 1)))

    def painted(self, components: Array, values: Array | None = None) -> Array:
        """Return an image in which each run has its component's entry in `values`, or else its component."""
        target = aligned_empty(self.image.shape, np.dtype(np.intp) if values is None else values.dtype)
        drivers.paint_runs(target, self.starts, components, values)
        return target
