"""Shows labels as colours. The work goes piece by piece, so that no temporary leaves the cache."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops import ndimage
from fastops._arrays import Array, real_number, unmasked
from fastops._refusals import RefusedValue, Uncovered
from fastops.skimage._color_spaces import PIECE, converted, from_scikit_image
from fastops.skimage._dtypes import as_float, real_pixels
from fastops.skimage._library import stands_for
from fastops.skimage._pictures import channel_number

# CSS's colours. The first ten are the default cycle.
_CSS = {
    "red": "ff0000", "blue": "0000ff", "yellow": "ffff00", "magenta": "ff00ff", "green": "008000",
    "indigo": "4b0082", "darkorange": "ff8c00", "cyan": "00ffff", "pink": "ffc0cb", "yellowgreen": "9acd32",
    "black": "000000", "white": "ffffff",
}  # fmt: skip

Painter = Callable[[Array, Array], Any]  # writes the colours of a piece of labels


def _pieces(size: int) -> Iterator[slice]:
    return (slice(start, start + PIECE) for start in range(0, size, PIECE))


def _as_color(color: Any) -> Array:
    if isinstance(color, str) and color in _CSS:
        return np.array([round(level / 255, 3) for level in bytes.fromhex(_CSS[color])])
    if isinstance(color, str):
        color = from_scikit_image("color_dict", f"the colour {color!r} is not known").get(color)
    vector = unmasked(color, "a colour")
    if vector.ndim != 1 or len(vector) < 3 or vector.dtype.kind not in "iuf":
        raise Uncovered("a colour is neither a known name nor three or four numbers")
    return vector[:3]


def _distinct(labels: Array, low: int, high: int) -> Array:
    """Return the labels that occur in a line, in order."""
    if high - low > labels.size:
        return np.unique(labels)
    span = np.arange(low, high + 1, dtype=labels.dtype)
    return span.compress(ndimage.sum_labels(np.broadcast_to(np.uint8(1), labels.shape), labels, span))


def _painter(distinct: Array, colors: Array, pixels: int) -> Painter:
    """Return what gives each of the `distinct` labels its row of `colors`."""
    low, high = int(distinct[0]), int(distinct[-1])
    if high - low > pixels:
        return lambda labels, out: colors.take(np.searchsorted(distinct, labels), 0, out, "clip")
    table = np.zeros((high - low + 1, 3), colors.dtype)
    table[distinct - distinct[0]] = colors
    return lambda labels, out: table.take(labels - distinct[0] if low else labels, 0, out, "clip")


def _backdrop(pixels: Array, saturation: float, image_alpha: Any) -> Array:
    """Return a piece of the image as it lies under the colours: a column if it is grey."""
    if pixels.ndim == 2:
        hsv = converted(pixels, "rgb2hsv")[0]
        hsv[:, 1] *= saturation
        shown = converted(hsv, "hsv2rgb", reuse=True)[0]
    else:
        shown = as_float(pixels)[:, None]
    result: Array = (
        shown if type(image_alpha) is int and image_alpha == 1 else shown * image_alpha + (1 - image_alpha)
    )
    return result


def _ranked_colors(distinct: Array, bg_label: int, colors: Any, bg_color: Any) -> Array:
    """Return each label's colour: the background's own, and for the others the cycle's in their order."""
    cycle = [_as_color(one) for one in (list(_CSS)[:10] if colors is None else colors)]
    is_object = distinct != bg_label
    count = int(np.count_nonzero(is_object))
    if (
        not cycle
        or count > np.iinfo(np.min_scalar_type(int(distinct[-1]) - min(int(distinct[0]), bg_label))).max
    ):
        raise Uncovered("colors is empty, or the labels fill their type")
    palette = np.stack([_as_color((0, 0, 0) if bg_color is None else bg_color), *cycle[:count]])
    return palette[np.where(is_object, 1 + (is_object.cumsum() - 1) % len(cycle), 0)]


def _overlay(
    labels: Array,
    image: Array | None,
    paint: Painter,
    dtype: np.dtype[Any],
    blend: tuple[Any, Any, Any],
    bare: int | None,
) -> Array:
    """Blend the colours with the image by (alpha, saturation, image_alpha). Label `bare` has no colour."""
    alpha, *shading = blend
    under = np.zeros(1) if image is None else _backdrop(image[:1], *shading) * (1 - alpha)
    rgb = np.empty((labels.size, 3), np.result_type(dtype, under))
    for piece in _pieces(labels.size):
        out = rgb[piece]
        if dtype == rgb.dtype:
            paint(labels[piece], out)
        else:
            out[...] = paint(labels[piece], np.empty(out.shape, dtype))
        if image is None:
            continue
        shown = _backdrop(image[piece], *shading)
        under = shown * (1 - alpha)
        for part in [out] if under.shape == out.shape else np.split(out, 3, 1):
            part += under
        if bare is not None:
            np.copyto(out, shown, where=(labels[piece] == bare)[:, None])
    return rgb


def _averages(labels: Array, image: Array, distinct: Array, bg_label: int, bg_color: Any) -> Array:
    """Return each label's mean colour, in the image's dtype."""
    channels = [image] if image.ndim == 1 else image.T
    colors = np.empty((len(distinct), 3), image.dtype)
    colors[...] = np.transpose([ndimage.mean(channel, labels, distinct) for channel in channels])
    try:
        if bg_label in distinct:
            colors[distinct == bg_label] = bg_color
    except (TypeError, ValueError, OverflowError):
        raise Uncovered(f"bg_color is not a colour of {image.dtype}") from None
    return colors


def _as_lines(label: ArrayLike, image: ArrayLike | None, channel_axis: Any) -> tuple[Array, Array | None]:
    """Return the labels as a line, and the image as a line of grey or of three channels."""
    labels = unmasked(label, "label")
    if labels.dtype.kind not in "biu" or not labels.size or not labels.ndim:
        raise Uncovered("label is empty, or not an array of integers")
    channel_number(channel_axis, labels.ndim + 1)
    line = labels.reshape(-1).astype(np.uint8 if labels.dtype.kind == "b" else labels.dtype.char, copy=False)
    if image is None:
        return line, None
    pixels = real_pixels(image)
    pixels = np.moveaxis(pixels, channel_number(channel_axis, pixels.ndim), -1)
    if pixels.shape not in (labels.shape, (*labels.shape, 3)):
        raise Uncovered(f"image has shape {pixels.shape}, which is not that of label, in grey or RGB")
    return line, pixels.reshape(-1, *pixels.shape[labels.ndim :])


@stands_for("color")
def label2rgb(
    label: ArrayLike,
    image: ArrayLike | None = None,
    colors: Any = None,
    alpha: float = 0.3,
    bg_label: int = 0,
    bg_color: Any = (0, 0, 0),
    image_alpha: float = 1,
    kind: str = "overlay",
    *,
    saturation: float = 0,
    channel_axis: int = -1,
) -> Array:
    """Return an RGB picture of the labels: `colors` in turn over `image`, or for kind "avg" its mean colours.

    Examples
    --------
    >>> label2rgb(np.array([0, 5, 7])).tolist()
    [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, 1.0]]
    """
    if kind not in ("overlay", "avg"):
        raise RefusedValue(f"kind is {kind!r}, not 'overlay' or 'avg'")
    labels, pixels = _as_lines(label, image, channel_axis)
    low, high, limits = int(labels.min()), int(labels.max()), np.iinfo(labels.dtype)
    if not isinstance(bg_label, int | np.integer) or (kind == "avg" and pixels is None):
        raise Uncovered("bg_label is not an integer, or there is no image to average")
    least = min(low, bg_label := int(bg_label))
    if (
        least < limits.min
        or max(high - least, bg_label) > limits.max
        or (bg_color is None and bg_label > low)
    ):
        raise Uncovered("bg_label is far from the labels, or has no colour and is not the least of them")
    distinct = _distinct(labels, low, high)
    if kind == "avg" and pixels is not None:
        means = _averages(labels, pixels, distinct, bg_label, bg_color)
        rgb, paint = np.empty((labels.size, 3), pixels.dtype), _painter(distinct, means, labels.size)
        for piece in _pieces(labels.size):
            paint(labels[piece], rgb[piece])
    else:
        for number, argument in (alpha, "alpha"), (image_alpha, "image_alpha"), (saturation, "saturation"):
            real_number(number, argument)
        tints = _ranked_colors(distinct, bg_label, colors, bg_color) * (1 if pixels is None else alpha)
        if not 0 <= saturation <= 1:
            warnings.warn(f"saturation is {saturation}, which is not from 0 to 1", stacklevel=3)
        if pixels is not None and pixels.min() < 0:
            warnings.warn("image has negative intensities, which cannot be shown", stacklevel=3)
        paint, bare = _painter(distinct, tints, labels.size), bg_label if bg_color is None else None
        rgb = _overlay(labels, pixels, paint, tints.dtype, (alpha, saturation, image_alpha), bare)
    return np.moveaxis(rgb.reshape(*np.shape(label), 3), -1, channel_axis)
