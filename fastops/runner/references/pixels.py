"""Warps and colour spaces in float64."""

from typing import Any

import numpy as np

from fastops.runner.references.filters import NumpyFilters
from fastops.runner.references.vision import resized
from fastops.runner.suites.augmentation import MEAN, SIGMA, STD

_LUMA = np.array([0.299, 0.587, 0.114])
_XYZ = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
)
_FOOT = 6 / 29  # where Lab's cube root becomes straight


def _inside(index: Any, length: int, mode: str) -> Any:
    if mode in ("constant", "nearest") or length == 1:
        return index.clip(0, length - 1)
    forth = np.arange(length)
    period = np.concatenate(
        [forth, {"wrap": forth[:0], "reflect": forth[::-1], "mirror": forth[-2:0:-1]}[mode]]
    )
    return period[index % len(period)]


def _taps(x: Any, method: str) -> list[tuple[Any, Any]]:
    """Return the index and weight of each tap."""
    if method == "nearest":
        return [(np.floor(x + 0.5).astype(np.int64), np.ones_like(x))]
    taps = []
    for k in (0, 1) if method == "linear" else (-1, 0, 1, 2):
        index = np.floor(x) + k
        d = np.abs(x - index)
        cubic = np.where(d < 1, (1.5 * d - 2.5) * d * d + 1, ((2.5 - 0.5 * d) * d - 4) * d + 2)
        taps.append((index.astype(np.int64), 1 - d if method == "linear" else cubic))
    return taps


def remap(image: Any, x: Any, y: Any, method: str = "linear", mode: str = "constant", cval: Any = 0) -> Any:
    """Return one image's unrounded values at these places, or for "nearest" its own pixels."""
    pixels = np.atleast_3d(image if method == "nearest" else image.astype(np.float64))
    (height, width, _), constant = pixels.shape, np.asarray(cval, pixels.dtype)
    finite = np.isfinite(x) & np.isfinite(y)
    across, down = (_taps(np.where(finite, one, 0).astype(np.float64), method) for one in (x, y))
    total: Any = 0
    for row, row_weight in down:
        for column, column_weight in across:
            values = pixels[_inside(row, height, mode), _inside(column, width, mode)]
            if mode == "constant":
                values[(row < 0) | (row >= height) | (column < 0) | (column >= width)] = constant
            weight = (row_weight * column_weight)[..., None]
            with np.errstate(invalid="ignore"):
                total = values if method == "nearest" else total + weight * np.where(weight != 0, values, 0)
    total[~finite] = constant
    return total.reshape(finite.shape + image.shape[2:])


def sources(matrix: Any, shape: Any, inverse: bool = False) -> tuple[Any, Any]:
    """Return the x and y from which a 2x3 or 3x3 matrix takes each output."""
    full = np.vstack([matrix, (0, 0, 1)])[:3].astype(np.float64)
    rows, columns = np.indices(shape)
    u, v, w = np.tensordot(full if inverse else np.linalg.inv(full), [columns, rows, np.ones(shape)], 1)
    with np.errstate(all="ignore"):
        return u / w, v / w


def _hsv(rgb: Any) -> Any:
    value, spread, top = rgb.max(-1), np.ptp(rgb, axis=-1), rgb.argmax(-1)[..., None]
    after, before = (np.take_along_axis(rgb, (top + k) % 3, -1)[..., 0] for k in (1, 2))
    hue = (120 * top[..., 0] + 60 * (after - before) / np.where(spread, spread, 1)) % 360
    return np.stack([hue, spread / np.where(value, value, 1), value], -1)


def _from_hsv(hsv: Any) -> Any:
    k = (hsv[..., :1] / 60 + (5, 3, 1)) % 6
    return hsv[..., 2:] * (1 - hsv[..., 1:2] * np.minimum(k, 4 - k).clip(0, 1))


def _lab(rgb: Any) -> Any:
    levels = rgb.clip(0, 1)
    xyz = np.where(levels > 0.04045, ((levels + 0.055) / 1.055) ** 2.4, levels / 12.92) @ _XYZ.T / _XYZ.sum(1)
    x, y, z = np.moveaxis(np.where(xyz > _FOOT**3, np.cbrt(xyz), xyz / (3 * _FOOT**2) + 4 / 29), -1, 0)
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], -1)


def _from_lab(lab: Any) -> Any:
    roots = (lab[..., :1] + 16) / 116 + lab[..., [1, 1, 2]] * (1 / 500, 0, -1 / 200)
    xyz = np.where(roots > _FOOT, roots**3, 3 * _FOOT**2 * (roots - 4 / 29)) * _XYZ.sum(1)
    light = (xyz @ np.linalg.inv(_XYZ).T).clip(0, 1)
    return np.where(light > 0.0031308, 1.055 * light ** (1 / 2.4) - 0.055, 12.92 * light)


def _ycrcb(rgb: Any) -> Any:
    luma = rgb @ _LUMA
    return np.stack([luma, 0.713 * (rgb[..., 0] - luma), 0.564 * (rgb[..., 2] - luma)], -1)


def _from_ycrcb(ycrcb: Any) -> Any:
    luma = ycrcb[..., 0]
    red, blue = luma + ycrcb[..., 1] / 0.713, luma + ycrcb[..., 2] / 0.564
    return np.stack([red, (luma - _LUMA[0] * red - _LUMA[2] * blue) / _LUMA[1], blue], -1)


_SPACES: dict[str, tuple[Any, Any]] = {  # from RGB in [0, 1], and back
    "gray": (lambda rgb: rgb @ _LUMA[:, None], lambda gray: gray.repeat(3, -1)),
    "rgb": (np.copy, np.copy),
    "bgr": (lambda rgb: rgb[..., ::-1], lambda bgr: bgr[..., ::-1]),
    "rgba": (lambda rgb: np.insert(rgb, 3, 1, -1), lambda rgba: rgba[..., :3]),
    "hsv": (_hsv, _from_hsv),
    "lab": (_lab, _from_lab),
    "ycrcb": (_ycrcb, _from_ycrcb),
}


def _storage(space: str, dtype: np.dtype[Any]) -> tuple[Any, Any]:
    """Return the scale and offset with which a dtype holds the channels."""
    top = 1 if dtype.kind == "f" else np.iinfo(dtype).max
    if space == "ycrcb":
        return top, np.array([0, 1, 1]) * {"f": 0.5, "i": 0, "u": (top + 1) / 2}[dtype.kind]
    if top == 255 and space in ("hsv", "lab"):
        return ((0.5, 255, 255), 0) if space == "hsv" else ((2.55, 1, 1), (0, 128, 128))
    return top, 0


def convert_color(image: Any, source: str, target: str) -> Any:
    """Return the unrounded result, in the ranges of the image's dtype."""
    scale, offset = _storage(source, image.dtype)
    rgb = _SPACES[source][1]((np.atleast_3d(image).astype(np.float64) - offset) / scale)
    scale, offset = _storage(target, image.dtype)
    result = _SPACES[target][0](rgb) * scale + offset
    return result[..., 0] if target == "gray" and image.ndim < 4 else result


def stored(values: Any, dtype: np.dtype[Any]) -> Any:
    """Return values as `dtype`, rounded and saturated if that holds integers."""
    if dtype.kind in "iu" and values.dtype.kind == "f":
        values = np.rint(values).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    return values.astype(dtype)


class NumpyPixels:
    def image_remap(self, image: Any, x: Any, y: Any, method: str = "linear", mode: str = "constant") -> Any:
        return lambda: stored(remap(image, x, y, method, mode), image.dtype)

    def image_warp_affine(
        self, image: Any, matrix: Any, shape: Any, method: str = "linear", mode: str = "constant"
    ) -> Any:
        def warped(one: Any, own: Any) -> Any:
            return stored(remap(one, *sources(own, shape), method, mode), image.dtype)

        return lambda: (
            np.array(list(map(warped, image, matrix))) if image.ndim == 4 else warped(image, matrix)
        )

    image_warp_perspective = image_warp_affine

    def image_convert_color(self, image: Any, source: str, target: str) -> Any:
        return lambda: stored(convert_color(image, source, target), image.dtype)

    def pipeline_augment(
        self, photos: Any, masks: Any, boxes: Any, matrices: Any, hues: Any, size: Any, mode: str
    ) -> Any:
        def moved(i: int, pixels: Any, method: str) -> Any:
            if len(boxes):
                top, left, side = boxes[i]
                pixels = stored(
                    resized(pixels[top : top + side, left : left + side], size, method, False), pixels.dtype
                )
            return stored(remap(pixels, *sources(matrices[i], size), method, mode), pixels.dtype)

        def call() -> object:
            rgb = np.array([moved(i, photo, "linear") for i, photo in enumerate(photos)])
            hsv = stored(convert_color(rgb, "rgb", "hsv"), rgb.dtype)
            hsv[..., 0] += hues[:, None, None]
            rgb = stored(convert_color(hsv, "hsv", "rgb"), rgb.dtype)
            blurred = np.array([NumpyFilters().image_gaussian_blur(one, SIGMA)() for one in rgb])
            tensor = ((blurred / 255 - MEAN) / STD).transpose(0, 3, 1, 2).astype(np.float32)
            return tensor, np.array([moved(i, mask, "nearest") for i, mask in enumerate(masks)])

        return call
