"""The properties of regions, one region at a time or as a table."""

import functools
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops import ndimage
from fastops._arrays import Array, unmasked
from fastops._refusals import RefusedType, RefusedValue, Uncovered
from fastops._support.extras import require
from fastops.skimage._dtypes import real_pixels
from fastops.skimage._library import stands_for
from fastops.skimage._regions import Regions
from fastops.skimage._runs import some_pixels

_THEIRS = "skimage.measure._regionprops"

# What `Regions` has for all regions at once.
_TOGETHER = frozenset(
    name for name, value in vars(Regions).items() if isinstance(value, cached_property) and name[0] != "_"
) | {"label"}
_OBJECTS = frozenset({"coords", "coords_scaled", "image", "image_filled", "image_intensity", "slice"})
_ONE_BY_ONE = _OBJECTS | {"area_filled", "intensity_median"}
_INTEGERS = frozenset({"bbox", "euler_number", "label", "num_pixels"})
_LEFT_TO_SKIMAGE = frozenset({"euler_number", "feret_diameter_max", "image_convex", "perimeter_crofton"})
_KNOWN = _TOGETHER | _ONE_BY_ONE | _LEFT_TO_SKIMAGE
_OF_INTENSITIES = frozenset(name for name in _KNOWN if "intensity" in name or "weighted" in name)
_FIXED_AT_THE_CALL = frozenset({"bbox", "label"})
_PLANAR = frozenset({"eccentricity", "moments_hu", "moments_weighted_hu", "orientation", "perimeter"})
# The Python types in which scikit-image returns one region's value, where that is not NumPy's.
_AS_PYTHON = frozenset(
    {"axis_major_length", "axis_minor_length", "bbox", "eccentricity", "label", "orientation"}
)
_CONTAINERS = {"bbox": tuple, "centroid": tuple, "centroid_weighted": tuple, "inertia_tensor_eigvals": list}


def _former_names() -> dict[str, str]:
    """Return the names before scikit-image 0.19, most of which had the first word last."""
    turned = "area_bbox area_convex area_filled centroid_local centroid_weighted image_convex image_filled "
    turned += "image_intensity intensity_max intensity_mean intensity_min intensity_std"
    names = {"_".join(reversed(name.split("_"))): name for name in turned.split()}
    names |= {f"{axis}_axis_length": f"axis_{axis}_length" for axis in ("major", "minor")}
    names |= {
        f"weighted_moments{kind}": f"moments_weighted{kind}"
        for kind in ("", "_central", "_hu", "_normalized")
    }
    return names | {
        "equivalent_diameter": "equivalent_diameter_area",
        "weighted_local_centroid": "centroid_weighted_local",
    }


_FORMER_NAMES = _former_names()


def _objection(regions: Regions, name: str) -> Exception | None:
    """Return the error with which scikit-image declines a property of these regions, if it does."""
    if name in _PLANAR and regions.ndim != 2:
        return NotImplementedError(f"{name} is only defined in 2-D")
    if name == "perimeter" and regions.spacing[0] != regions.spacing[1]:
        return NotImplementedError("perimeter needs the same spacing along both axes")
    if name.endswith("_hu") and (regions.spacing != 1).any():
        return NotImplementedError(f"{name} needs a spacing of 1")
    if regions.intensities is None and name in _OF_INTENSITIES:
        return AttributeError(f"{name} needs an intensity_image")
    return None


def _rows(regions: Regions, name: str) -> list[Any]:
    """Return each region's value of a property, as scikit-image would."""
    column = getattr(regions, name)
    rows = column.tolist() if name in _AS_PYTHON else list(column.copy())
    regions.rows[name] = rows = list(map(_CONTAINERS[name], rows)) if name in _CONTAINERS else rows
    return rows


class RegionProperties:
    """One region, whose properties are attributes or items under scikit-image's names.

    The first use of a property computes it for all the regions of the image. One that fastops does not have
    comes from scikit-image's own object for this region. So do all, if the program has written to the region
    before it first uses it, since scikit-image reads the images only then.
    """

    _same_pixels: bool | None = None  # as at the call; None until the region's first use
    _same_intensities: bool | None = None

    def __init__(self, regions: Regions, index: int) -> None:
        self._regions, self._index = regions, index

    def _is_as_measured(self, name: str) -> bool:
        """Whether what `Regions` has for a property holds for this region. The first answer stands."""
        if self._same_pixels is None:
            self._same_pixels = self._regions.keeps_its_pixels(self._index)
            if not self._same_pixels:
                self.image = self._regions.mask(self._index)
        if not self._same_pixels or name not in _OF_INTENSITIES:
            return self._same_pixels
        if self._same_intensities is None:
            self._same_intensities = self._regions.keeps_its_intensities(self._index)
        return self._same_intensities

    @cached_property
    def slice(self) -> tuple[slice, ...]:
        return self._regions.slices(self._index)

    @cached_property
    def image(self) -> Array:
        regions, is_first_use = self._regions, self._same_pixels is None
        if self._is_as_measured("image") and not (is_first_use or regions.keeps_its_pixels(self._index)):
            return regions.drawing(self._index)
        return regions.mask(self._index)

    @cached_property
    def image_filled(self) -> Array:
        return np.asarray(ndimage.binary_fill_holes(self.image, np.ones((3,) * self.image.ndim)))

    @cached_property
    def image_intensity(self) -> Array:
        if (intensities := self._regions.intensities) is None:
            raise AttributeError("image_intensity")  # `__getattr__` then gives the cause
        mask = self.image if intensities.ndim == self.image.ndim else self.image[..., None]
        return np.asarray(intensities[self.slice] * mask)

    @property
    def area_filled(self) -> Any:
        return self.image_filled.sum() * self._regions.spacing.prod()

    @property
    def intensity_median(self) -> Any:
        return np.median(self.image_intensity[self.image], axis=0)

    def _places(self) -> Array:
        if self._is_as_measured("coords"):
            return self._regions.coordinates(self._index)
        return np.asarray(np.argwhere(self.image) + [along.start for along in self.slice])

    @property
    def coords(self) -> Array:
        return np.asarray(self._places() + self._regions.offset)

    @property
    def coords_scaled(self) -> Array:
        return np.asarray(self._places() * self._regions.spacing + self._regions.offset)

    @cached_property
    def _theirs(self) -> Any:
        regions, kind = (
            self._regions,
            require(_THEIRS, "this property, or a changed region,", "peers").RegionProperties,
        )
        label, options = (
            int(regions.label[self._index]),
            {"spacing": regions.spacing, "offset": regions.offset},
        )
        theirs = kind(self.slice, label, regions.label_image, regions.intensities, True, **options)
        theirs._cache["image"] = self.image
        return theirs

    def _by_former_name(self, former: str, name: str) -> Any:
        value = getattr(self, name)
        warnings.warn(
            f"`RegionProperties.{former}` is deprecated: use `{name}`.", FutureWarning, stacklevel=3
        )
        return value

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name in ("_regions", "_theirs"):
            raise AttributeError(name)
        regions = self._regions
        if name in _FORMER_NAMES:
            return self._by_former_name(name, _FORMER_NAMES[name])
        rows = regions.rows.get(name)
        if rows is None and name in _KNOWN and (error := _objection(regions, name)):
            raise error
        if name in _FIXED_AT_THE_CALL or (name in _TOGETHER and self._is_as_measured(name)):
            return (rows or _rows(regions, name))[self._index]
        if name in _KNOWN or (name.startswith("_") and _THEIRS in sys.modules):
            return getattr(self._theirs, name)
        raise AttributeError(f"a region has no property {name!r}")

    def __getitem__(self, name: str) -> Any:
        former = (
            require(_THEIRS, "a name in capitals", "peers").PROPS if name[:1].isupper() else _FORMER_NAMES
        )
        return self._by_former_name(name, former[name]) if name in former else getattr(self, name)

    def __iter__(self) -> Iterator[str]:
        """Yield the names that scikit-image's regions do, which omit three later additions."""
        names = _KNOWN - {"coords_scaled", "intensity_median", "num_pixels"}
        return iter(sorted(names - _OF_INTENSITIES if self._regions.intensities is None else names))

    def __dir__(self) -> list[str]:
        return sorted({*vars(self), *_KNOWN})

    def __eq__(self, other: object) -> bool:
        if type(other) is RegionProperties and other._regions is self._regions:
            return other._index == self._index
        return bool(self._theirs == getattr(other, "_theirs", other))

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Pass for scikit-image's class in `isinstance`, if a program has imported that."""
        return getattr(sys.modules.get(_THEIRS), "RegionProperties", RegionProperties)

    def __reduce__(self) -> tuple[Any, ...]:
        return RegionProperties, (self._regions, self._index), vars(self)

    def __repr__(self) -> str:
        return f"<RegionProperties: label={self.label}, bbox={self.bbox}>"


def checked_regions(
    label_image: ArrayLike,
    intensity_image: ArrayLike | None,
    extra_properties: Any,
    spacing: Any,
    offset: Any,
) -> Regions:
    labels = unmasked(label_image, "label_image")
    if labels.ndim not in (2, 3) or labels.dtype.kind not in "iu":
        raise RefusedType(
            f"label_image must hold integers in 2 or 3 axes, not {labels.dtype} in {labels.ndim}; "
            "`label` numbers the objects of a boolean image"
        )
    if extra_properties is not None:
        raise Uncovered("extra_properties is given, which fastops does not cover")
    intensities = None if intensity_image is None else real_pixels(intensity_image, "intensity_image")
    if intensities is not None and labels.shape not in (intensities.shape, intensities.shape[:-1]):
        raise RefusedValue(f"intensity_image has shape {intensities.shape}, but label_image {labels.shape}")
    pitch = np.array(1.0 if spacing is None else unmasked(spacing, "spacing"))
    if pitch.shape not in ((), (labels.ndim,)):
        raise RefusedValue(f"spacing has shape {pitch.shape}, but label_image has {labels.ndim} axes")
    if pitch.dtype.kind not in "if" or not (np.isfinite(pitch) & (pitch > 0)).all():
        raise Uncovered("fastops covers only positive, finite numbers as spacing")
    shift = np.zeros(labels.ndim, int) if offset is None else np.array(real_pixels(offset, "offset"))
    if shift.shape != (labels.ndim,):
        raise RefusedValue(f"offset has shape {shift.shape}, but label_image has {labels.ndim} axes")
    if intensities is not None and not intensities.size:
        raise Uncovered("intensity_image is empty")
    return Regions(some_pixels(labels, "label_image"), intensities, np.resize(pitch, labels.ndim), shift)


@stands_for("measure")
def regionprops(
    label_image: ArrayLike,
    intensity_image: ArrayLike | None = None,
    cache: bool = True,
    *,
    extra_properties: Iterable[Callable[..., Any]] | None = None,
    spacing: ArrayLike | None = None,
    offset: ArrayLike | None = None,
) -> list[Any]:
    """Return an object for each positive label, whose attributes are that region's properties.

    The manual lists the properties. Each is computed on its first use, for all the regions at once.

    Parameters
    ----------
    intensity_image : array, optional
        Values of the labels' shape, which may have a last axis of channels too.
    spacing : float, or one per axis
        The distance between pixels.
    offset : one int per axis
        Where the image's first pixel lies, which moves `coords` and `centroid`.

    Examples
    --------
    >>> first, second = regionprops(np.array([[1, 1, 0], [0, 0, 4]]))
    >>> second.label, first.bbox, float(first.area)
    (4, (0, 0, 1, 2), 2.0)
    """
    if not cache:
        raise Uncovered("cache is False, but fastops keeps what it has measured")
    regions = checked_regions(label_image, intensity_image, extra_properties, spacing, offset)
    return [RegionProperties(regions, index) for index in range(len(regions.label))]


def _column(regions: Regions, each: Callable[[], list[RegionProperties]], name: str) -> Array:
    dtype = int if name in _INTEGERS else float
    if name in _TOGETHER:
        return np.asarray(getattr(regions, name), dtype)
    values = [getattr(region, name) for region in each()]
    if name in _OBJECTS or name == "image_convex":
        return np.fromiter(values, object, len(values))
    channels = np.shape(regions.intensities)[regions.ndim :] if name == "intensity_median" else ()  # type: ignore[arg-type]
    return np.array(values, dtype).reshape(len(values), *channels)


def checked_names(regions: Regions, properties: Iterable[str]) -> dict[str, str]:
    """Return today's name for each of `properties`, if the regions have them all."""
    names = {asked: _FORMER_NAMES.get(asked, asked) for asked in properties}
    for name in names.values():
        if name not in _KNOWN:
            raise Uncovered(f"properties has {name!r}, which fastops does not know")
        if error := _objection(regions, name):
            raise Uncovered(str(error))
    return names


def as_table(regions: Regions, names: dict[str, str], separator: str) -> dict[str, Array]:
    each = functools.cache(lambda: [RegionProperties(regions, index) for index in range(len(regions.label))])
    table = {}
    for asked, name in names.items():
        column = _column(regions, each, name)
        for place in np.ndindex(column.shape[1:]):
            table[separator.join([asked, *map(str, place)])] = column[(..., *place)].copy()
    return table


@stands_for("measure")
def regionprops_table(
    label_image: ArrayLike,
    intensity_image: ArrayLike | None = None,
    properties: Iterable[str] = ("label", "bbox"),
    *,
    cache: bool = True,
    separator: str = "-",
    extra_properties: Iterable[Callable[..., Any]] | None = None,
    spacing: ArrayLike | None = None,
) -> dict[str, Array]:
    """Return a column for each of the `properties`, with a row for each positive label. See `regionprops`.

    A property with several values has a column for each, whose name ends in `separator` and its index.

    Examples
    --------
    >>> table = regionprops_table(np.array([[1, 1, 0], [0, 0, 4]]), properties=("area", "centroid"))
    >>> {name: column.tolist() for name, column in table.items()}
    {'area': [2.0, 1.0], 'centroid-0': [0.0, 1.0], 'centroid-1': [0.5, 2.0]}
    """
    regions = checked_regions(label_image, intensity_image, extra_properties, spacing, None)
    return as_table(regions, checked_names(regions, properties), separator)
