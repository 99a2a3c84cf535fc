"""SLIC superpixels."""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops import ndimage
from fastops._arrays import FLOAT32, Array, in_a_row, real_number, unmasked, whole_number
from fastops._kernels.core.drivers import aligned_empty
from fastops._kernels.segmentation import drivers
from fastops._refusals import RefusedValue, Uncovered
from fastops.image._color import XYZ_FROM_RGB
from fastops.skimage._color_spaces import D65
from fastops.skimage._dtypes import as_float
from fastops.skimage._grids import even_grid
from fastops.skimage._library import stands_for
from fastops.skimage._runs import check_size, flat_offsets, some_pixels

_CONVERTED_PIXELS = 4096  # at a time, so that the steps stay in the cache
_MOST_CENTRES = 2**24  # the driver holds their numbers in floats
_WIDEST = 1e15  # of a colour or a spacing, so that no squared distance overflows in float32


def _as_volume(image: Array, channel_axis: int | None) -> Array:
    """Return a view with the axes z, y, x and channel."""
    if image.ndim == 2 and channel_axis is not None:
        raise RefusedValue(f"channel_axis is {channel_axis}, but a grey picture needs channel_axis=None")
    if channel_axis is not None and not (
        isinstance(channel_axis, int) and -image.ndim <= channel_axis < image.ndim
    ):
        raise Uncovered(f"channel_axis is {channel_axis!r:.40}, which is no axis of the image")
    volume = image[..., None] if channel_axis is None else np.moveaxis(image, channel_axis, -1)
    if volume.ndim not in (3, 4):
        raise Uncovered(f"image has {volume.ndim - 1} axes besides its channels, but fastops covers 2 and 3")
    return volume[None] if volume.ndim == 3 else volume


def _per_axis(values: Any, argument: str, axes: int, depth: float, dtype: np.dtype[Any]) -> Array:
    """Return a value for each of z, y and x, with `depth` for the z of a picture."""
    array = unmasked(values, argument)
    if array.shape != (axes,) or array.dtype.kind not in "iuf" or not ((array >= 0) & (array < 1e6)).all():
        raise Uncovered(f"fastops covers only {axes} numbers from 0 to 1e6 as {argument}")
    return np.array([depth, *array][-3:], dtype)


def _linear_light(colours: Array) -> Array:
    return np.where(colours > 0.04045, np.power((colours + 0.055) / 1.055, 2.4), colours / 12.92)


def _write_lab(light: Array, whites: Array, target: Array) -> None:
    """Convert with NumPy's own functions, since another last bit in a colour would move borders."""
    xyz = light @ XYZ_FROM_RGB.T.astype(light.dtype)
    xyz /= whites
    roots = np.cbrt(xyz)
    if (dark := xyz <= 0.008856).any():
        np.putmask(roots, dark, 7.787 * xyz + 16 / 116)
    x, y, z = np.moveaxis(roots, -1, 0)
    np.subtract(116 * y, 16, out=target[..., 0])
    np.multiply(500, x - y, out=target[..., 1])
    np.multiply(200, y - z, out=target[..., 2])


def _features(volume: Array, as_lab: bool) -> Array:
    """Return a new contiguous image of floats, stretched from 0 to 1 and then perhaps taken to Lab."""
    low, high = as_float(np.array([volume.min(), volume.max()]))
    if not np.isfinite([low, high]).all():
        raise RefusedValue("image holds a NaN or an infinity, which SLIC cannot cluster")
    if high / 2 - low / 2 > np.finfo(low.dtype).max / 2:
        raise Uncovered("the range of the image's values overflows")

    def convert(pixels: Array) -> Array:
        stretched: Array = (as_float(pixels) - low) / (high - low if high > low else 1)
        return _linear_light(stretched) if as_lab else stretched

    table = convert(np.arange(256, dtype=np.uint8).clip(volume.min())) if volume.dtype == np.uint8 else None
    features, rows = aligned_empty(volume.shape, low.dtype), 1 + _CONVERTED_PIXELS // volume.shape[2]
    whites = np.tile(np.array(D65, low.dtype), (volume.shape[2], 1))  # a whole row, for NumPy's inner loop
    for plane, top in itertools.product(range(len(volume)), range(0, volume.shape[1], rows)):
        pixels, target = in_a_row(volume[plane, top : top + rows]), features[plane, top : top + rows]
        floats = convert(pixels) if table is None else table.take(pixels)
        if as_lab:
            _write_lab(floats, whites, target)
        else:
            target[...] = floats
    return features


def _connected(labels: Array, least: int, most: int, first: int) -> Array:
    """Number the connected fragments of the clusters, and give the small ones to a neighbour."""
    flat = len(labels) == 1
    padded = np.pad(-2 - (labels[0] if flat else labels), 1, constant_values=-1)
    steps = np.array([sign * step for step in np.eye(padded.ndim, dtype=np.intp)[::-1] for sign in (1, -1)])
    drivers.join_fragments(padded, flat_offsets(steps, padded), least, most, first)
    joined: Array = np.maximum(padded[(slice(1, -1),) * padded.ndim], first - 1, dtype=np.intp)
    return joined.reshape(labels.shape)


@stands_for("segmentation")
def slic(
    image: ArrayLike,
    n_segments: int = 100,
    compactness: float = 10.0,
    max_num_iter: int = 10,
    sigma: ArrayLike = 0,
    spacing: ArrayLike | None = None,
    convert2lab: bool | None = None,
    enforce_connectivity: bool = True,
    min_size_factor: float = 0.5,
    max_size_factor: float = 3,
    slic_zero: bool = False,
    start_label: int = 1,
    mask: ArrayLike | None = None,
    *,
    channel_axis: int | None = -1,
) -> Array:
    """Cut a picture or a volume into about `n_segments` superpixels, by k-means on places and colours.

    Parameters
    ----------
    compactness : float
        How much places count against colours. The image is first stretched to the range from 0 to 1.
    sigma, spacing : float, or one per axis
        A Gaussian to smooth with first, and the distances between pixels, which need one for each axis.
    convert2lab : bool, optional
        Whether to measure colours in Lab; by default if there are three channels.
    enforce_connectivity : bool
        Whether to make each superpixel connected. Fragments below `min_size_factor` times the mean size then
        join a neighbour, and those above `max_size_factor` times it are cut.
    slic_zero : bool
        Whether each superpixel adapts its compactness to its own range of colours.
    start_label : {0, 1}

    Examples
    --------
    >>> slic(np.repeat([[0, 0, 0, 1, 1, 1]], 3, axis=0), 2, 0.1, channel_axis=None)[0].tolist()
    [1, 1, 1, 2, 2, 2]
    """
    pixels = some_pixels(image, "image")
    volume, axes = _as_volume(pixels, channel_axis), pixels.ndim - (channel_axis is not None)
    shape, channels = volume.shape[:3], volume.shape[3]
    check_size(tuple(n + 2 for n in shape[-axes:]), "image")
    if start_label not in (0, 1):
        raise RefusedValue(f"start_label is {start_label!r:.40}, but it must be 0 or 1")
    if convert2lab and channel_axis is not None and channels != 3:
        raise RefusedValue(f"convert2lab needs three channels, but image has {channels}")
    if mask is not None:
        raise Uncovered("mask is given, which fastops does not cover")
    rounds, weighed = (
        whole_number(max_num_iter, "max_num_iter", -(2**62)),
        real_number(compactness, "compactness"),
    )
    if not (real_number(n_segments, "n_segments") >= 1 and rounds > 0 and abs(weighed) > 1 / _WIDEST):
        raise Uncovered(
            "fastops covers only n_segments and max_num_iter from 1 up, and a compactness that is not 0"
        )
    grid = even_grid(shape, n_segments)
    places = np.meshgrid(*(np.arange(n)[along] for n, along in zip(shape, grid, strict=True)), indexing="ij")
    count = places[0].size
    sizes = [real_number(min_size_factor, "min_size_factor"), real_number(max_size_factor, "max_size_factor")]
    sizes = [factor * (math.prod(shape) / count) for factor in sizes]
    if count > _MOST_CENTRES or not (abs(sizes[0]) < 2**62 and 1 <= sizes[1] < 2**62):
        raise Uncovered("n_segments, min_size_factor or max_size_factor is beyond what fastops covers")

    colours = _features(volume, channels == 3 and bool(convert2lab or convert2lab is None))
    dtype = colours.dtype
    pitch = np.ones(3, dtype) if spacing is None else _per_axis(spacing, "spacing", axes, 1, dtype)
    if not pitch.all():
        raise Uncovered("spacing has a 0, which fastops does not cover")
    if np.isscalar(sigma):
        sigmas = _per_axis([sigma] * 3, "sigma", 3, 0, dtype) / pitch
    else:
        sigmas = _per_axis(sigma, "sigma", axes, 0, dtype)
    if sigmas.any():
        colours = ndimage.gaussian_filter(colours, [*sigmas, 0])
    colours *= 1.0 / compactness

    centres = np.zeros((count, 3 + channels), dtype)
    centres[:, :3] = np.stack(places, axis=-1).reshape(-1, 3)
    weight = 1.0 / float(FLOAT32.type(max(along.step for along in grid)) ** 2)
    steps = [along.step for along in even_grid(shape, count)]
    labels = np.full(shape, -1, np.int32)
    scales = np.ones(count, dtype) if slic_zero else None
    drivers.cluster_pixels(colours, centres, scales, labels, steps, pitch, weight, rounds)
    del colours
    if enforce_connectivity:
        labels = _connected(labels, int(sizes[0]), int(sizes[1]), int(start_label))
    else:
        labels = np.add(labels, int(start_label), dtype=np.intp)
    return labels[0] if axes == 2 else labels
