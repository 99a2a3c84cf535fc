"""OpenCV's calls for the same outputs, with the same windows and border."""

from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import numpy as np

from fastops._support.extras import require
from fastops.runner.backends.adapters import Adapters, is_planar, thread_count
from fastops.runner.backends.opencv_augmentation import OpenCVAugmentation
from fastops.runner.backends.opencv_morphology import OpenCVMorphology
from fastops.runner.backends.region_peers import OpenCVRegions
from fastops.runtime.timing import Call

_INTERPOLATIONS = {
    "nearest": "INTER_NEAREST_EXACT",  # INTER_NEAREST is half a pixel off
    "linear": "INTER_LINEAR",
    "cubic": "INTER_CUBIC",
    "lanczos": "INTER_LANCZOS4",
    "area": "INTER_AREA",
}


def _suits(array: Any, axes: Any) -> bool:
    """Return whether the array is a float image: ndimage truncates and wraps integers, unlike OpenCV."""
    return array.dtype.kind == "f" and is_planar(array, axes)


class OpenCVBackend(Adapters, OpenCVAugmentation, OpenCVMorphology, OpenCVRegions):
    name = "opencv"

    def __init__(self) -> None:
        self.cv = require("cv2", "the backend opencv", "peers")
        self.packages = {"opencv": self.cv.__version__}

    def use_threads(self, n: int) -> AbstractContextManager[None]:
        return thread_count(n, self.cv.getNumThreads, self.cv.setNumThreads)

    def _filter(self, function: Any, *arguments: Any) -> "partial[Any]":
        return partial(function, *arguments, borderType=self.cv.BORDER_REFLECT)

    def _depth(self, image: Any) -> Any:
        return self.cv.CV_64F if image.itemsize == 8 else self.cv.CV_32F

    def image_gaussian_blur(self, image: Any, sigma: float) -> Call | None:
        if np.ndim(sigma):
            return None
        return self._filter(self.cv.GaussianBlur, image, (2 * int(4 * sigma + 0.5) + 1,) * 2, sigma)

    def image_convolve(self, image: Any, kernel: Any) -> Call:
        anchor = tuple((n - 1) // 2 for n in kernel.shape[::-1])
        return partial(self._filter(self.cv.filter2D, image, -1, np.flip(kernel).copy()), anchor=anchor)

    def image_box_blur(self, image: Any, size: int) -> Call | None:
        return None if np.ndim(size) else self._filter(self.cv.blur, image, (size, size))

    def ndimage_gaussian_filter(self, input: Any, sigma: float, axes: Any = None) -> Call | None:
        return self.image_gaussian_blur(input, sigma) if _suits(input, axes) else None

    def ndimage_convolve(self, input: Any, weights: Any, axes: Any = None) -> Call | None:
        return self.image_convolve(input, weights) if _suits(input, axes) else None

    def ndimage_correlate(self, input: Any, weights: Any, axes: Any = None) -> Call | None:
        return self._filter(self.cv.filter2D, input, -1, weights) if _suits(input, axes) else None

    def ndimage_uniform_filter(self, input: Any, size: int = 3, axes: Any = None) -> Call | None:
        return self.image_box_blur(input, size) if _suits(input, axes) else None

    def ndimage_sobel(self, input: Any, axis: int = -1) -> Call | None:
        return self._filter(self.cv.Sobel, input, -1, axis % 2, 1 - axis % 2) if _suits(input, None) else None

    def ndimage_laplace(self, input: Any) -> Call | None:
        return self._filter(self.cv.Laplacian, input, -1) if _suits(input, None) else None

    def ndimage_rotate(self, input: Any, angle: float, reshape: bool, order: int, mode: str) -> Call | None:
        """Rotate linearly, blending the outermost pixels with zeros, which is all that OpenCV's mode does."""
        if (reshape, order, mode) != (False, 1, "grid-constant") or input.dtype != np.uint8:
            return None
        height, width = input.shape[:2]
        matrix = self.cv.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), angle, 1)
        return partial(self.cv.warpAffine, input, matrix, (width, height))

    def image_sobel_gradients(self, image: Any) -> Call:
        sobel = self._filter(self.cv.Sobel, image, self._depth(image))

        def call() -> object:
            gx, gy = sobel(1, 0), sobel(0, 1)
            return gx, gy, self.cv.magnitude(gx, gy)

        return call

    def image_statistics(self, image: Any) -> Call:
        cv, flat = self.cv, image.reshape(len(image), -1)
        return lambda: (*cv.minMaxLoc(flat)[:2], *(value.item() for value in cv.meanStdDev(flat)))

    def image_normalize(self, image: Any) -> Call:
        return partial(self.cv.normalize, image, None, 0, 1, self.cv.NORM_MINMAX, self._depth(image))

    def image_standardize(self, image: Any) -> Call:
        cv, flat, depth = self.cv, image.reshape(len(image), -1), self._depth(image)

        def call() -> object:
            mean, std = (value.item() for value in cv.meanStdDev(flat))
            return cv.addWeighted(image, 1 / std, image, 0, -mean / std, dtype=depth)

        return call

    def image_to_tensor(self, images: Any, mean: Any, std: Any) -> Call | None:
        if np.ndim(mean) or np.ndim(std) or images.ndim > 3 or images.dtype not in (np.uint8, np.float32):
            return None
        return partial(self.cv.dnn.blobFromImage, images, 1 / 255 / std, mean=(255 * mean,) * 4)

    def image_resize(
        self, image: Any, shape: Any, method: str = "lanczos", antialias: bool = True
    ) -> Call | None:
        if (antialias and method != "area") or method not in _INTERPOLATIONS:
            return None
        return partial(
            self.cv.resize, image, shape[::-1], interpolation=getattr(self.cv, _INTERPOLATIONS[method])
        )

    def image_equalize_histogram(self, image: Any) -> Call | None:
        cv = self.cv
        if image.dtype != np.uint8:
            return None
        if image.ndim == 2:
            return partial(cv.equalizeHist, image)
        return lambda: cv.merge([cv.equalizeHist(plane) for plane in cv.split(image)])

    def image_clahe(self, image: Any) -> Call:
        """Equalize each channel. OpenCV refuses floats, so those go through uint8."""
        cv, apply = self.cv, self.cv.createCLAHE(2.0, (8, 8)).apply

        def equalize(levels: Any) -> Any:
            return apply(levels) if levels.ndim == 2 else cv.merge([apply(one) for one in cv.split(levels)])

        if image.dtype.kind != "f":
            return partial(equalize, image)
        unit = image.dtype.type(1 / 255)
        return lambda: np.multiply(equalize(cv.convertScaleAbs(image, alpha=255)), unit, dtype=image.dtype)

    def image_canny(self, image: Any, low: float, high: float) -> Call | None:
        if image.dtype != np.uint8:
            return None
        return lambda: self.cv.Canny(image, low, high, L2gradient=True).view(bool)

    def image_bilateral_filter(self, image: Any, sigma_space: float, sigma_color: float, radius: int) -> Call:
        return self._filter(self.cv.bilateralFilter, image, 2 * radius + 1, sigma_color, sigma_space)

    def image_match_template(self, image: Any, template: Any) -> Call:
        return partial(self.cv.matchTemplate, image, template, self.cv.TM_CCOEFF_NORMED)

    def image_non_maximum_suppression(self, response: Any, threshold: float, radius: int) -> Call:
        cv, others = self.cv, np.ones((2 * radius + 1,) * 2, np.uint8)
        others[radius, radius] = 0

        def call() -> object:
            rivals = cv.dilate(response, others)
            return response * (response > np.maximum(rivals, threshold))

        return call

    def image_match_features(self, a: Any, b: Any, mutual: bool = True) -> Call | None:
        """Match by batchDistance, which is BFMatcher without a Python object for each match."""
        cv = self.cv
        if a.dtype not in (np.uint8, np.float32):
            return None
        depth, norm = (cv.CV_32S, cv.NORM_HAMMING) if a.dtype == np.uint8 else (cv.CV_32F, cv.NORM_L2)

        def call() -> object:
            distances, nearest = cv.batchDistance(a, b, depth, normType=norm, K=1, crosscheck=mutual)
            rows = np.flatnonzero(nearest >= 0)
            return rows, nearest[rows, 0], distances[rows, 0]

        return call
