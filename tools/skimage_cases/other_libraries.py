"""The watershed and reconstruction of DIPlib and bioimage-cpp, which are timed where they are installed."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

import fastops
from fastops.skimage import morphology, segmentation

from . import Work, peer_case, photo, volume


def _diplib() -> Any:
    library = import_module("diplib")
    library.SetNumberOfThreads(fastops.get_num_threads())
    return library


def _diplib_watershed(levels: Any, markers: Any) -> Any:
    return np.asarray(_diplib().SeededWatershed(levels, markers, maxDepth=-1, flags={"labels", "no gaps"}))


def _bioimage_watershed(levels: Any, markers: Any) -> Any:
    return import_module("bioimage_cpp.segmentation").watershed(levels, markers)


def _watersheds(package: str, theirs: Callable[[Any, Any], Any]) -> None:
    for form, shape in (("", lambda size: (size, size)), (", 3-D", volume)):

        def make(size: int, shape: Any = shape) -> tuple[Work, Work]:
            rng = np.random.default_rng(0)
            levels = fastops.ndimage.gaussian_gradient_magnitude(photo(shape(size)), 1)
            levels += 1e-9 * rng.random(levels.shape)  # so that no two markers tie
            markers = np.zeros(levels.shape, np.uint32)
            markers.flat[rng.integers(levels.size, size=1000)] = np.arange(1, 1001)
            return lambda: segmentation.watershed(levels, markers), lambda: theirs(levels, markers)

        peer_case(f"`segmentation.watershed`, a gradient with no ties{form}", package)(make)


_watersheds("diplib", _diplib_watershed)
_watersheds("bioimage_cpp", _bioimage_watershed)


@peer_case("`morphology.reconstruction`, domes", "diplib")
def _reconstruction(size: int) -> tuple[Work, Work]:
    grey = photo((size, size))
    seed = grey - 0.2
    return (
        lambda: morphology.reconstruction(seed, grey),
        lambda: np.asarray(_diplib().MorphologicalReconstruction(seed, grey, 2)),
    )
