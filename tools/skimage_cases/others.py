"""Functions that stay scikit-image's, and gain only through those that they call."""

from collections.abc import Callable
from typing import Any

from skimage import (
    color,
    exposure,
    feature,
    filters,
    measure,
    metrics,
    morphology,
    registration,
    segmentation,
    transform,
    util,
)

from . import OTHERS, Work, case, photo


@case("`feature.blob_log`, 5 sigmas from 2 to 10", OTHERS)
def _blob_log(size: int) -> Work:
    grey = photo((size, size))
    return lambda: feature.blob_log(grey, 2, 10, 5)


@case("`transform.resize`, RGB to 40%", OTHERS)
def _resize(size: int) -> Work:
    rgb = photo((size, size, 3))
    return lambda: transform.resize(rgb, (size * 2 // 5,) * 2)


@case("`morphology.white_tophat`, disk of radius 7", OTHERS)
def _white_tophat(size: int) -> Work:
    grey, footprint = photo((size, size)), morphology.disk(7)
    return lambda: morphology.white_tophat(grey, footprint)


def _on_photo(name: str, call: Callable[[Any], Any], dtype: str = "float64", *channels: int) -> None:
    @case(f"{name}, {dtype}{', RGB' if channels else ''}", OTHERS)
    def make(size: int) -> Work:
        pixels = photo((size, size, *channels), dtype)
        return lambda: call(pixels)


_DISK = morphology.disk(3)

_on_photo("`color.rgb2hed`", lambda a: color.rgb2hed(a), "uint8", 3)
_on_photo("`exposure.adjust_gamma`", lambda a: exposure.adjust_gamma(a, 0.7))
_on_photo("`exposure.match_histograms`", lambda a: exposure.match_histograms(a, a // 2), "uint8")
_on_photo("`feature.corner_harris`", lambda a: feature.corner_harris(a))
_on_photo("`feature.graycomatrix`", lambda a: feature.graycomatrix(a, [1], [0, 1]), "uint8")
_on_photo("`feature.hog`", lambda a: feature.hog(a))
_on_photo("`feature.local_binary_pattern`", lambda a: feature.local_binary_pattern(a, 8, 1), "uint8")
_on_photo("`filters.difference_of_gaussians`", lambda a: filters.difference_of_gaussians(a, 2))
_on_photo("`filters.gaussian`, sigma 2", lambda a: filters.gaussian(a, 2))
_on_photo("`filters.median`, disk of radius 3", lambda a: filters.median(a, _DISK), "uint16")
_on_photo("`filters.meijering`, sigma 2", lambda a: filters.meijering(a, [2]))
_on_photo("`filters.scharr`", lambda a: filters.scharr(a))
_on_photo("`filters.threshold_li`", lambda a: filters.threshold_li(a), "uint8")
_on_photo("`filters.threshold_local`, block 51", lambda a: filters.threshold_local(a, 51))
_on_photo("`measure.find_contours`", lambda a: measure.find_contours(a, 0.5))
_on_photo("`measure.marching_cubes`", lambda a: measure.marching_cubes(a.reshape(16, -1, len(a)))[:2])
_on_photo("`metrics.peak_signal_noise_ratio`", lambda a: metrics.peak_signal_noise_ratio(a, a[::-1]))
_on_photo("`morphology.area_opening`", lambda a: morphology.area_opening(a), "uint8")
_on_photo("`morphology.convex_hull_image`", lambda a: morphology.convex_hull_image(a), "bool")
_on_photo("`morphology.dilation`, disk of radius 3", lambda a: morphology.dilation(a, _DISK), "uint8")
_on_photo("`morphology.h_maxima`", lambda a: morphology.h_maxima(a, 20), "uint8")
_on_photo("`morphology.opening`, disk of radius 3", lambda a: morphology.opening(a, _DISK), "bool")
_on_photo("`morphology.skeletonize`", lambda a: morphology.skeletonize(a), "bool")
_on_photo(
    "`registration.phase_cross_correlation`", lambda a: registration.phase_cross_correlation(a, a[::-1])[0]
)
_on_photo("`segmentation.felzenszwalb`", lambda a: segmentation.felzenszwalb(a, 100), "uint8", 3)
_on_photo("`segmentation.flood_fill`", lambda a: segmentation.flood_fill(a, (0, 0), 0, tolerance=60), "uint8")
_on_photo("`transform.downscale_local_mean`, by 4", lambda a: transform.downscale_local_mean(a, 4))
_on_photo("`transform.hough_line`", lambda a: transform.hough_line(a > 230), "uint8")
_on_photo("`transform.pyramid_gaussian`", lambda a: list(transform.pyramid_gaussian(a, 4)))
_on_photo("`util.img_as_ubyte`", lambda a: util.img_as_ubyte(a))
