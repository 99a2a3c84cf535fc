"""Labels, regions, flooding and peaks, on a field of nuclei and on a photograph."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage
from skimage import feature, filters, measure, morphology, segmentation

import fastops

from . import WORKFLOWS, Work, case, photo, volume

PROPERTIES = ("label", "area", "bbox", "centroid", "intensity_mean", "intensity_max", "axis_major_length")
PLANAR_PROPERTIES = (*PROPERTIES, "eccentricity", "perimeter", "solidity")


@lru_cache(maxsize=4)
def nuclei(shape: tuple[int, ...]) -> Any:
    """Return a noisy uint16 image of nuclei on an uneven background. They fill a quarter, and some touch."""
    rng, (least, most) = np.random.default_rng(0), (7, 14) if len(shape) == 2 else (4, 8)
    light, around = np.zeros(shape, np.float32), np.ogrid[(slice(-most - 2, most + 3),) * len(shape)]
    light = np.pad(light, most + 2)
    for _ in range(1 + int(np.prod(shape)) // (1200 if len(shape) == 2 else 3200)):
        radii, corner = rng.uniform(least, most, len(shape)), rng.integers(shape)
        inside = sum((along / radius) ** 2 for along, radius in zip(around, radii, strict=True)) < 1
        light[tuple(slice(n, n + 2 * most + 5) for n in corner)][inside] = rng.uniform(1500, 2500)
    light = fastops.ndimage.gaussian_filter(light[(slice(most + 2, -most - 2),) * len(shape)], 1)
    return (light + np.linspace(500, 1200, shape[-1]) + 80 * rng.standard_normal(shape, "f4")).astype("u2")


class Field(NamedTuple):
    """The steps from an image of nuclei to their labels."""

    image: Any
    mask: Any
    distances: Any
    depths: Any
    markers: Any
    labels: Any


def segment(image: Any) -> Field:
    planar = image.ndim == 2
    smooth = filters.gaussian(image, 1.5 if planar else 1)
    flat = smooth - filters.gaussian(smooth, 30 if planar else (4, 12, 12))
    mask = morphology.remove_small_objects(flat > filters.threshold_otsu(flat), max_size=20)
    mask = morphology.remove_small_holes(mask, max_size=64)
    distances = ndimage.distance_transform_edt(mask)
    peaks = feature.peak_local_max(
        distances, min_distance=7 if planar else 4, labels=mask, exclude_border=False
    )
    markers = np.zeros(image.shape, np.int32)
    markers[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
    depths = -distances
    return Field(image, mask, distances, depths, markers, segmentation.watershed(depths, markers, mask=mask))


@lru_cache(maxsize=4)
def field(shape: tuple[int, ...]) -> Field:
    with fastops.accelerate("skimage"):
        return segment(nuclei(shape))


def _analyse(image: Any) -> Any:
    labels = segmentation.clear_border(segment(image).labels)
    return labels, measure.regionprops_table(
        labels, image, PLANAR_PROPERTIES if image.ndim == 2 else PROPERTIES
    )


def _square(size: int) -> tuple[int, ...]:
    return size, size


def _on_field(name: str, call: Any, volumes: bool = False) -> None:
    """Register a call on the field of nuclei, and perhaps on a volume of them too."""
    for suffix, shape in (("", _square), (", 3-D", volume))[: 1 + volumes]:

        def make(size: int, shape: Any = shape) -> Work:
            steps = field(shape(size))
            return lambda: call(steps)

        case(name + suffix)(make)


_on_field("`measure.label`, boolean", lambda at: measure.label(at.mask), True)
_on_field("`measure.label`, int32", lambda at: measure.label(at.labels), True)
_on_field(
    "`measure.regionprops`, area, centroid and mean",
    lambda at: np.array(
        [(one.area, *one.centroid, one.intensity_mean) for one in measure.regionprops(at.labels, at.image)]
    ),
)
_on_field(
    "`measure.regionprops_table`, sizes, shapes and intensities",
    lambda at: measure.regionprops_table(
        at.labels, at.image, PLANAR_PROPERTIES if at.image.ndim == 2 else PROPERTIES
    ),
    True,
)
_on_field(
    "`segmentation.watershed`, distances with tied markers",
    lambda at: segmentation.watershed(at.depths, at.markers, mask=at.mask),
    True,
)
_on_field("`segmentation.clear_border`", lambda at: segmentation.clear_border(at.labels))
_on_field("`segmentation.expand_labels`, by 5", lambda at: segmentation.expand_labels(at.labels, 5))
_on_field("`segmentation.find_boundaries`", lambda at: segmentation.find_boundaries(at.labels))
_on_field(
    "`morphology.remove_small_objects`", lambda at: morphology.remove_small_objects(at.mask, max_size=300)
)
_on_field("`morphology.remove_small_holes`", lambda at: morphology.remove_small_holes(at.mask))
_on_field("`feature.peak_local_max`, distances", lambda at: feature.peak_local_max(at.distances, 7))
_on_field(
    "`feature.peak_local_max`, by label",
    lambda at: feature.peak_local_max(at.distances, 7, labels=at.labels, num_peaks_per_label=1),
)


@case("`segmentation.watershed`, a gradient with no ties")
def _watershed(size: int) -> Work:
    gradient = fastops.ndimage.gaussian_gradient_magnitude(photo((size, size)), 1)
    return lambda: segmentation.watershed(gradient, 1000)


@case("`segmentation.slic`, RGB, 400 segments")
def _slic(size: int) -> Work:
    rgb = photo((size, size, 3), "uint8")
    return lambda: segmentation.slic(rgb, 400)


@case("`morphology.reconstruction`, domes")
def _reconstruction(size: int) -> Work:
    grey = photo((size, size))
    seed = grey - 0.2
    return lambda: morphology.reconstruction(seed, grey)


@case("`morphology.local_maxima`, uint8")
def _local_maxima(size: int) -> Work:
    grey = photo((size, size), "uint8")
    return lambda: morphology.local_maxima(grey)


@case("`morphology.local_minima`, float64")
def _local_minima(size: int) -> Work:
    grey = photo((size, size))
    return lambda: morphology.local_minima(grey)


@case("nuclei in 2-D: background, threshold, distances, peaks, watershed, table", WORKFLOWS)
def _nuclei(size: int) -> Work:
    image = nuclei((size, size))
    return lambda: _analyse(image)


@case("nuclei in 3-D: the same", WORKFLOWS)
def _nuclei_in_3d(size: int) -> Work:
    image = nuclei(volume(size))
    return lambda: _analyse(image)
