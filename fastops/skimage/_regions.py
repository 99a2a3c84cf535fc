"""The properties of all the regions of an image at once, each as an array with a row for every region."""

import math
import warnings
from functools import cached_property
from typing import Any

import numpy as np

from fastops._arrays import FLOAT32, FLOAT64, Array, in_a_row
from fastops._kernels.segmentation import drivers
from fastops.skimage import _moments
from fastops.skimage._dtypes import float_type
from fastops.skimage._runs import Runs

# What a pixel of the outline adds to the perimeter if it is straight, diagonal or a turn (Benkrid, 2000).
_OUTLINE_LENGTHS = np.array([1, math.sqrt(2), (1 + math.sqrt(2)) / 2])


def _sorted_runs(label_image: Array) -> tuple[Array, Array, Array]:
    """Return the positive labels' runs as (z, y, start, stop), the bounds of each one's runs, and its box."""
    runs = Runs(label_image)
    ranks = runs.values()
    if ranks.min() < 0:
        np.maximum(ranks, 0, out=ranks)
    if (count := int(ranks.max())) > len(ranks):  # a table with a place for each label would be too long
        distinct = np.unique(ranks[ranks > 0])
        ranks, count = np.searchsorted(distinct, ranks, "right"), len(distinct)
    return drivers.sort_runs(runs.starts, ranks.astype(np.int32, copy=False), count, *label_image.shape[-2:])


class Regions:
    """The regions of a picture or a volume. An attribute has scikit-image's name, and is made on first use.

    A property of the intensities has a last axis for the channels, if the image has one.
    """

    def __init__(self, label_image: Array, intensities: Array | None, spacing: Array, offset: Array) -> None:
        self.label_image, self.intensities, self.spacing, self.offset = (
            label_image,
            intensities,
            spacing,
            offset,
        )
        self.ndim = label_image.ndim
        self.for_drivers = self._runs, self._firsts, self._boxes = _sorted_runs(label_image)
        self._stored_labels = self._label_bits[tuple(self._runs[self._firsts[:-1], :3].T)]
        self.label = self._stored_labels.view(label_image.dtype).astype(np.int64)
        self._corners = self._boxes[:, 0, -self.ndim :]
        self.rows: dict[str, list[Any]] = {}  # the properties as `RegionProperties` hands them out

    def _total(self, per_run: Array) -> Array:
        return np.add.reduceat(per_run, self._firsts[:-1], dtype=np.int64)

    def coordinates(self, index: int) -> Array:
        """Return the places of one region's pixels, without the offset."""
        runs = self._runs[self._firsts[index] : self._firsts[index + 1]].astype(np.intp)
        lengths = runs[:, 3] - runs[:, 2]
        runs[:, 2] = runs[:, 3] - lengths.cumsum()
        places = runs[:, 3 - self.ndim : 3].repeat(lengths, axis=0)
        places[:, -1] += np.arange(len(places))
        return places

    # What a program has written to since

    def _bits(self, image: Array) -> Array:
        """Return a view as unsigned integers, with an axis for z."""
        return (image[None] if self.ndim == 2 else image).view(f"u{image.itemsize}")

    @cached_property
    def _label_bits(self) -> Array:
        return self._bits(self.label_image)

    @cached_property
    def _intensity_bits(self) -> Array:
        assert self.intensities is not None
        return self._bits(
            self.intensities[..., None] if self.intensities.ndim == self.ndim else self.intensities
        )

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the views, which would become copies of the images."""
        return {
            name: value for name, value in vars(self).items() if not name.endswith(("_bits", "_channels"))
        }

    def keeps_its_pixels(self, index: int) -> bool:
        return drivers.region_is_intact(self.for_drivers, self._label_bits, self._stored_labels, index)

    @cached_property
    def _digests(self) -> list[int]:
        bits = self._intensity_bits
        return [drivers.region_digest(self.for_drivers, bits, index) for index in range(len(self.label))]

    def keeps_its_intensities(self, index: int) -> bool:
        """Whether they are as they were when this was first asked of any region."""
        return self._digests[index] == drivers.region_digest(self.for_drivers, self._intensity_bits, index)

    # Sizes and places

    @cached_property
    def num_pixels(self) -> Array:
        return self._total(self._runs[:, 3] - self._runs[:, 2])

    @cached_property
    def area(self) -> Array:
        return np.asarray(self.num_pixels * self.spacing.prod())

    @cached_property
    def bbox(self) -> Array:
        return self._boxes[:, :, -self.ndim :].reshape(-1, 2 * self.ndim).astype(np.int64)

    @cached_property
    def area_bbox(self) -> Array:
        return np.asarray((self.bbox[:, self.ndim :] - self._corners).prod(1) * self.spacing.prod())

    @cached_property
    def extent(self) -> Array:
        return np.asarray(self.area / self.area_bbox)

    @cached_property
    def equivalent_diameter_area(self) -> Array:
        return np.asarray((2 * self.ndim * self.area / math.pi) ** (1 / self.ndim))

    @cached_property
    def _place_sums(self) -> Array:
        z, y, start, stop = self._runs.T
        lengths = np.subtract(stop, start, dtype=np.int64)
        sums = [self._total(lengths * along) for along in (z, y)[3 - self.ndim :]]
        return np.stack([*sums, self._total(lengths * (lengths + start + start - 1)) // 2], axis=1)

    @cached_property
    def centroid(self) -> Array:
        counts = self.num_pixels[:, None]
        return np.asarray((self._place_sums * self.spacing + counts * self.offset) / counts)

    # Outlines

    @cached_property
    def perimeter(self) -> Array:
        return np.asarray(
            (drivers.region_outlines(self.for_drivers) * _OUTLINE_LENGTHS).sum(1) * self.spacing[0]
        )

    @cached_property
    def area_convex(self) -> Array:
        counts = drivers.region_hulls(self.for_drivers, self.ndim == 3)[:, 0].astype(np.int64)
        if not counts.all():
            warnings.warn("a region lies in one plane, so its convex hull is empty", stacklevel=2)
        return np.asarray(counts * self.spacing.prod())

    @cached_property
    def solidity(self) -> Array:
        with np.errstate(divide="ignore"):
            return np.asarray(self.area / self.area_convex)

    # Moments of the shape

    def _moments_about(self, centres: Array | None, weights: Array | None = None) -> Array:
        padded, spacing = np.zeros((len(self.label), 3)), np.ones(3)
        padded[:, -self.ndim :], spacing[-self.ndim :] = 0 if centres is None else centres, self.spacing
        found = drivers.region_moments(self.for_drivers, weights, padded, spacing, self.ndim == 3)
        return found.reshape(-1, *[_moments.POWERS] * self.ndim)

    @cached_property
    def moments(self) -> Array:
        return self._moments_about(None)

    @cached_property
    def centroid_local(self) -> Array:
        counts = self.num_pixels[:, None]
        return np.asarray((self._place_sums - counts * self._corners) * self.spacing / counts)

    @cached_property
    def moments_central(self) -> Array:
        return self._moments_about(self.centroid_local)

    @cached_property
    def moments_normalized(self) -> Array:
        return _moments.normalized(self.moments_central, self.spacing)

    @cached_property
    def moments_hu(self) -> Array:
        return _moments.hu_invariants(self.moments_normalized)

    @cached_property
    def inertia_tensor(self) -> Array:
        central = self.moments_central
        if self.ndim == 2:
            central = central.copy()
            for index in np.flatnonzero(
                _moments.hang_on_rounding(central, self.centroid_local, self.spacing)
            ):
                central[index] = _moments.central_by_products(
                    self.drawing(int(index)), self.centroid_local[index], self.spacing
                )
        return _moments.inertia_tensors(central)

    @cached_property
    def inertia_tensor_eigvals(self) -> Array:
        return np.maximum(np.linalg.eigvalsh(self.inertia_tensor), 0)[:, ::-1]

    def _axis_length(self, longest: bool) -> Array:
        """Return an axis of the ellipse or ellipsoid that has the region's second moments."""
        values = self.inertia_tensor_eigvals.T
        if self.ndim == 2:
            return np.asarray(4 * np.sqrt(values[0 if longest else 1]))
        spread = values[0] + values[1] - values[2] if longest else values[1] - values[0] + values[2]
        return np.asarray(np.sqrt(np.maximum(10 * spread, 0)))

    @cached_property
    def axis_major_length(self) -> Array:
        return self._axis_length(True)

    @cached_property
    def axis_minor_length(self) -> Array:
        return self._axis_length(False)

    @cached_property
    def eccentricity(self) -> Array:
        major, minor = self.inertia_tensor_eigvals.T
        return np.asarray(np.sqrt(1 - np.divide(minor, major, out=np.ones(len(major)), where=major != 0)))

    @cached_property
    def orientation(self) -> Array:
        first, mixed, _, second = self.inertia_tensor.reshape(-1, 4).T
        diagonal = np.where(mixed < 0, math.pi / 4, -math.pi / 4)
        return np.where(first == second, diagonal, np.arctan2(-2 * mixed, second - first) / 2)

    # Intensities

    @cached_property
    def _channels(self) -> list[Array]:
        """Return each channel with three axes, in a dtype that the drivers read."""
        assert self.intensities is not None
        image = self.intensities
        if image.dtype.char == "e":
            image = image.astype(FLOAT32)
        elif not (image.dtype.isnative and image.flags.aligned):
            image = in_a_row(image)
        planes = [image] if image.ndim == self.ndim else list(np.moveaxis(image, -1, 0))
        return [plane if self.ndim == 3 else plane[None] for plane in planes]

    def _stacked(self, by_channel: Any) -> Array:
        parts: list[Array] = list(by_channel)
        return parts[0] if np.ndim(self.intensities) == self.ndim else np.stack(parts, axis=-1)  # type: ignore[arg-type]

    def _as_intensities(self, by_channel: Any) -> Array:
        assert self.intensities is not None
        dtype = self.intensities.dtype
        return self._stacked(by_channel).astype(dtype.char if float_type(dtype) == FLOAT32 else FLOAT64)

    @cached_property
    def _statistics(self) -> list[Array]:
        zeros = np.zeros(len(self.label))
        return [drivers.region_intensities(self.for_drivers, one, zeros).T for one in self._channels]

    @cached_property
    def intensity_min(self) -> Array:
        return self._stacked(one[1] for one in self._statistics)

    @cached_property
    def intensity_max(self) -> Array:
        return self._stacked(one[2] for one in self._statistics)

    @cached_property
    def _means(self) -> list[Array]:
        """Return each channel's means, which rounding never takes beyond a region's extremes."""
        return [np.clip(one[0] / self.num_pixels, one[1], one[2]) for one in self._statistics]

    @cached_property
    def intensity_mean(self) -> Array:
        return self._as_intensities(self._means)

    @cached_property
    def intensity_std(self) -> Array:
        return self._as_intensities(
            np.sqrt(drivers.region_intensities(self.for_drivers, one, means)[:, 3] / self.num_pixels)
            for one, means in zip(self._channels, self._means, strict=True)
        )

    @cached_property
    def _weighted(self) -> list[Array]:
        return [self._moments_about(None, one) for one in self._channels]

    @cached_property
    def _weighted_centres(self) -> list[Array]:
        return [_moments.centres(one) for one in self._weighted]

    @cached_property
    def _weighted_central(self) -> list[Array]:
        return list(map(self._moments_about, self._weighted_centres, self._channels))

    @cached_property
    def moments_weighted(self) -> Array:
        return self._stacked(self._weighted)

    @cached_property
    def centroid_weighted_local(self) -> Array:
        return self._stacked(self._weighted_centres)

    @cached_property
    def centroid_weighted(self) -> Array:
        return self._stacked(one + self._corners * self.spacing for one in self._weighted_centres)

    @cached_property
    def moments_weighted_central(self) -> Array:
        return self._stacked(self._weighted_central)

    @cached_property
    def moments_weighted_normalized(self) -> Array:
        return self._stacked(_moments.normalized(one, self.spacing) for one in self._weighted_central)

    @cached_property
    def moments_weighted_hu(self) -> Array:
        normalized = (_moments.normalized(one, self.spacing) for one in self._weighted_central)
        return self._stacked(map(_moments.hu_invariants, normalized))

    # One region's own arrays

    def slices(self, index: int) -> tuple[slice, ...]:
        box = self.bbox[index].tolist()
        return tuple(map(slice, box[: self.ndim], box[self.ndim :]))

    def drawing(self, index: int) -> Array:
        """Return what `mask` does, but from the runs, since a program may have changed the labels by now."""
        drawing = np.zeros(self.bbox[index, self.ndim :] - self._corners[index], bool)
        drawing[tuple((self.coordinates(index) - self._corners[index]).T)] = True
        return drawing

    def mask(self, index: int) -> Array:
        """Return which pixels of a region's box belong to it."""
        return np.asarray(self.label_image[self.slices(index)] == int(self.label[index]))
