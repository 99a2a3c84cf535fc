"""OpenCV's calls for ndimage's minimum, maximum, median and morphology."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastops.runner.references.morphology import neighbours, symmetric_window
from fastops.runtime.timing import Call


def _morphology(
    cv: Any, operation: str, image: Any, size: Any, footprint: Any, **keywords: Any
) -> Call | None:
    """Prepare one of OpenCV's morphological operations. Booleans pass as bytes, without a copy."""
    window = symmetric_window(image, size, footprint)
    if window is None or image.ndim != 2 or image.dtype.char not in "?BHhfd":
        return None
    pixels = image.view(np.uint8) if image.dtype == bool else image
    call = partial(cv.morphologyEx, pixels, getattr(cv, operation), window.view(np.uint8), **keywords)
    return (lambda: call().view(bool)) if image.dtype == bool else call


def _grey(operation: str) -> Callable[..., Call | None]:
    def adapter(self: Any, input: Any, size: Any = None, footprint: Any = None) -> Call | None:
        return _morphology(self.cv, operation, input, size, footprint, borderType=self.cv.BORDER_REFLECT)

    return adapter


def _binary(operation: str) -> Callable[..., Call | None]:
    def adapter(self: Any, input: Any, structure: Any = None, iterations: int = 1) -> Call | None:
        if input.dtype != bool or iterations < 1:
            return None
        window = neighbours(input.ndim) if structure is None else structure
        return _morphology(self.cv, operation, input, None, window, iterations=iterations, borderValue=0)

    return adapter


class OpenCVMorphology:
    cv: Any

    ndimage_minimum_filter = ndimage_grey_erosion = _grey("MORPH_ERODE")
    ndimage_maximum_filter = ndimage_grey_dilation = _grey("MORPH_DILATE")
    ndimage_grey_opening = _grey("MORPH_OPEN")
    ndimage_grey_closing = _grey("MORPH_CLOSE")
    ndimage_morphological_gradient = _grey("MORPH_GRADIENT")
    ndimage_white_tophat = _grey("MORPH_TOPHAT")
    ndimage_black_tophat = _grey("MORPH_BLACKHAT")
    ndimage_binary_erosion = _binary("MORPH_ERODE")
    ndimage_binary_dilation = _binary("MORPH_DILATE")
    ndimage_binary_opening = _binary("MORPH_OPEN")
    ndimage_binary_closing = _binary("MORPH_CLOSE")

    def ndimage_median_filter(self, input: Any, size: Any, *, mode: str = "reflect") -> Call | None:
        if mode != "nearest" or input.ndim != 2 or np.ndim(size) or size % 2 == 0:
            return None
        dtypes = "BHf" if size <= 5 else "B"
        return partial(self.cv.medianBlur, input, size) if input.dtype.char in dtypes else None
