"""The boxes and the properties of labelled objects that may lie in many chunks."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops import ndimage
from fastops._arrays import Array, stand_in
from fastops.dask._blocks import in_chunks
from fastops.dask._graphs import named
from fastops.dask._inputs import Delayed, as_lazy, checked_chunk
from fastops.dask._lazy import frozen_copy
from fastops.dask._statistics import spread_columns
from fastops.dask._tables import Table, delayed, merged, tabulated
from fastops.dask._two_passes import Index, Place
from fastops.ndimage import _regions
from fastops.ndimage._components import list_for_boxes, whole_labels
from fastops.skimage import _moments, _regionprops
from fastops.skimage._regions import Regions
from fastops.skimage._runs import Runs, check_size

_SHAPE = "axis_major_length axis_minor_length eccentricity inertia_tensor inertia_tensor_eigvals orientation"
_KINDS = ("", "_central", "_hu", "_normalized")
# The properties that can be merged, each with the column that it needs beside the boxes and the counts.
_NEEDS = {
    **dict.fromkeys(
        ["area", "area_bbox", "bbox", "equivalent_diameter_area", "extent", "label", "num_pixels", "slice"],
        "",
    ),
    **dict.fromkeys(("centroid", "centroid_local"), "weighted_places"),
    **dict.fromkeys((*_SHAPE.split(), *(f"moments{kind}" for kind in _KINDS)), "moments"),
    **dict.fromkeys(("intensity_min", "intensity_max", "intensity_mean"), "sum"),
    "intensity_std": "squares",
    **dict.fromkeys(("centroid_weighted", "centroid_weighted_local"), "weighted_moments"),
    **dict.fromkeys((f"moments_weighted{kind}" for kind in _KINDS), "weighted_moments"),
}


def _boxes(dtype: np.dtype[Any], most: int, place: Place, chunk: Any) -> Table:
    labels = checked_chunk(chunk, dtype, place.shape, "input")
    if not labels.size:
        return {"label": np.empty(0)}
    runs = Runs(np.atleast_1d(whole_labels(labels, most) if dtype.kind == "f" else labels))
    values = runs.values()
    chosen = np.flatnonzero((values > 0) & (values <= most) if most and dtype.kind != "b" else values > 0)
    low = np.stack(np.unravel_index(runs.starts[chosen], runs.image.shape), 1) + (place.corner or 0)
    high = low + 1
    high[:, -1] += np.diff(runs.starts)[chosen] - 1
    return merged([{"label": values[chosen], "low": low, "high": high}])


def _slices(most: int, ndim: int, table: Table) -> list[tuple[slice, ...] | None]:
    labels = table["label"].tolist()
    found = list_for_boxes(most or max(labels, default=0))
    if labels:
        for label, low, high in zip(labels, table["low"].tolist(), table["high"].tolist(), strict=True):
            found[label - 1] = tuple(map(slice, low[:ndim], high))
    return found


def _check_chunks(array: Any, argument: str) -> None:
    check_size(tuple(max(1, *lengths) for lengths in array.chunks) or (1,), f"a chunk of {argument}")


def find_objects(input: ArrayLike, max_label: int = 0) -> Delayed:
    """Return `fastops.ndimage.find_objects` of a Dask array, as a `Delayed` list of slices."""
    array, max_label = as_lazy(input, "input"), frozen_copy(max_label, "max_label")
    most = len(ndimage.find_objects(np.zeros(min(array.size, 1), array.dtype), max_label))
    _check_chunks(array, "input")
    table = tabulated(named("boxes", array, most), partial(_boxes, array.dtype, most), [array], array.chunks)
    result: Delayed = delayed("find_objects", partial(_slices, most, array.ndim), table)
    return result


class _ChunkRegions(Regions):
    """The regions of one chunk, measured in pixels. A column of intensities has an axis for the channels."""

    def columns(self, needs: list[str], corner: Index) -> Table:
        table = {"label": self.label, "count": self.num_pixels}
        table |= {"low": self.bbox[:, : self.ndim] + corner, "high": self.bbox[:, self.ndim :] + corner}
        if "weighted_places" in needs:
            table["weighted_places"] = self._place_sums + self.num_pixels[:, None] * corner
        if "moments" in needs:
            table["moments"] = self.moments
        if "weighted_moments" in needs:
            table["weighted_moments"] = np.stack(self._weighted, -1)
        if "sum" in needs:
            table |= dict(zip(("sum", "least", "most"), np.stack(self._statistics, -1), strict=False))
        if "squares" in needs:
            shape = self.label_image.shape
            each = [
                _regions.Regions(one.reshape(shape), self.label_image, self.label) for one in self._channels
            ]
            spreads = [{name: one.pick(rows) for name, rows in spread_columns(one).items()} for one in each]
            for name in ("centre", "offset", "squares"):
                table[name] = np.stack([one[name] for one in spreads], -1)
        return table


class _MergedRegions(Regions):
    """Derives the properties as `Regions` does, but from a merged table instead of pixels."""

    def __init__(self, table: Table, intensities: Array | None, spacing: Array) -> None:
        self._table, self.intensities, self.spacing, self.ndim = table, intensities, spacing, len(spacing)
        self.label, self.num_pixels, self.offset = table["label"], table["count"], np.zeros(self.ndim, int)
        self._corners, self.bbox = table["low"], np.concatenate([table["low"], table["high"]], 1)

    @cached_property
    def _place_sums(self) -> Array:
        return self._table["weighted_places"]

    @cached_property
    def _channels(self) -> list[Array]:
        """Return each channel's moments, which stand for its pixels in `_moments_about`."""
        return list(np.moveaxis(self._table["weighted_moments"], -1, 0))

    def _moments_about(self, centres: Array | None, weights: Array | None = None) -> Array:
        moments = self._table["moments"] if weights is None else weights
        powers = np.moveaxis(np.indices(moments.shape[1:]), 0, -1)
        with np.errstate(all="ignore"):
            moved = moments if centres is None else _moments.shifted(moments, -centres / self.spacing)
            return np.asarray(moved * (self.spacing.astype(float) ** powers).prod(-1))

    @cached_property
    def inertia_tensor(self) -> Array:
        return _moments.inertia_tensors(self.moments_central)

    @cached_property
    def _statistics(self) -> list[Array]:
        return list(np.stack([self._table[name].T for name in ("sum", "least", "most")], 1))

    @cached_property
    def intensity_std(self) -> Array:
        return self._as_intensities(np.sqrt(self._table["squares"].T / self.num_pixels))


def _measure(
    dtypes: list[np.dtype[Any]], channels: Index, needs: list[str], place: Place, *chunks: Any
) -> Table:
    ndim = len(place.shape) - len(channels)
    labels = checked_chunk(chunks[0], dtypes[0], place.shape, "label_image").reshape(place.shape[:ndim])
    if not labels.size:
        return {"label": np.empty(0)}
    shape = (*labels.shape, *channels)
    intensities = checked_chunk(chunks[1], dtypes[1], shape, "intensity_image") if len(chunks) > 1 else None
    regions = _ChunkRegions(labels, intensities, np.ones(ndim), np.zeros(ndim, int))
    return regions.columns(needs, place.corner[:ndim]) if len(regions.label) else {"label": regions.label}


def _columns(sample: Regions, names: dict[str, str], separator: str, table: Table) -> Table:
    """Return the table that the user gets. `sample` has no region, which makes that of no labels."""
    regions = _MergedRegions(table, sample.intensities, sample.spacing) if len(table["label"]) else sample
    return _regionprops.as_table(regions, names, separator)


def _sample(labels: Any, intensities: Any, spacing: Any) -> Regions:
    """Check the arguments, and return the regions of one pixel of background."""
    pixel, values = np.zeros((1,) * labels.ndim, labels.dtype), None
    if intensities is not None:
        if labels.shape not in (intensities.shape, intensities.shape[:-1]):
            raise ValueError(f"intensity_image has shape {intensities.shape}, but label_image {labels.shape}")
        values = stand_in((*pixel.shape, *intensities.shape[labels.ndim :]), intensities.dtype)
    return _regionprops.checked_regions(pixel, values, None, spacing, None)


def regionprops_table(
    label_image: ArrayLike,
    intensity_image: ArrayLike | None = None,
    properties: Iterable[str] = ("label", "bbox"),
    *,
    cache: bool = True,
    separator: str = "-",
    extra_properties: Iterable[Callable[..., Any]] | None = None,
    spacing: ArrayLike | None = None,
) -> Delayed:
    """Return `fastops.skimage.measure.regionprops_table` of Dask arrays, as a `Delayed` dict of columns.

    It has the properties that follow from sums over an object's pixels: sizes, boxes, centroids, moments,
    axes and intensities. Those that need a whole object at once, such as `solidity`, are refused.
    """
    labels = as_lazy(label_image, "label_image")
    intensities = None if intensity_image is None else as_lazy(intensity_image, "intensity_image")
    if extra_properties is not None:
        raise ValueError("extra_properties need whole objects; slice those out with find_objects")
    if isinstance(properties, str):
        raise TypeError(f"properties must be a sequence of names, such as [{properties!r}]")
    sample = _sample(labels, intensities, frozen_copy(spacing, "spacing"))
    names = _regionprops.checked_names(sample, properties)
    if whole := [asked for asked, name in names.items() if name not in _NEEDS]:
        raise ValueError(
            f"properties has {whole}, which cannot be merged from chunks; slice the objects out with "
            f"find_objects, or choose from {', '.join(sorted(_NEEDS))}"
        )
    _check_chunks(labels, "label_image")
    needs = {_NEEDS[name] for name in names.values()}
    needs |= {"weighted_places"} if "moments" in needs else set()
    arrays, channels = [labels], ()
    if needs & {"sum", "squares", "weighted_moments"}:
        assert intensities is not None
        channels = intensities.shape[labels.ndim :]
        chunks = (*labels.chunks, *((length,) for length in channels))
        arrays = [
            labels[..., None] if channels else labels,
            in_chunks(intensities, chunks, "intensity_image"),
        ]
    measure = partial(_measure, [one.dtype for one in arrays], channels, sorted(needs))
    table = tabulated(named("regions", arrays, sorted(needs)), measure, arrays, arrays[0].chunks)
    finish = partial(_columns, sample, names, separator)
    result: Delayed = delayed("regionprops_table", finish, table, list(names), separator, sample.spacing)
    return result
