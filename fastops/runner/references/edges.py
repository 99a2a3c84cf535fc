"""CLAHE, Canny's detector, the bilateral filter and template matching in plain NumPy."""

from typing import Any

import numpy as np

from fastops.runner.references.borders import padded
from fastops.runtime.timing import Call

_TAN_22_5 = 13573 / 32768


def _tile_table(tile: Any, levels: int, clip_limit: float) -> Any:
    counts = np.bincount(tile.ravel(), minlength=levels)
    if clip_limit:
        kept = np.minimum(counts, max(1, int(clip_limit * tile.size / levels)))
        each, rest = divmod(tile.size - kept.sum(), levels)
        counts = kept + each
        counts[np.arange(rest) * (levels // max(rest, 1))] += 1
    return np.rint(counts.cumsum().astype(np.float32) * (np.float32(levels - 1) / np.float32(tile.size)))


def _nearest_tiles(length: int, size: int, tiles: int) -> list[tuple[Any, Any]]:
    """Return the two tiles around each pixel of an axis, with their weights."""
    before, share = np.divmod(np.arange(length) / size - 0.5, 1)
    return [((before + k).clip(0, tiles - 1).astype(int), share if k else 1 - share) for k in (0, 1)]


def adaptive_equalization(image: Any, clip_limit: float = 2.0, grid: Any = (8, 8)) -> Any:
    """Return CLAHE of uint8, uint16 or floats from 0 to 1, before the last rounding."""
    if image.dtype.kind == "f":
        levels = np.rint(image.astype(np.float32) * np.float32(255)).astype(np.uint8)
        return adaptive_equalization(levels, clip_limit, grid) / 255
    if image.ndim == 3:
        return np.dstack([adaptive_equalization(one, clip_limit, grid) for one in np.moveaxis(image, 2, 0)])
    (height, width), (across, down) = image.shape, grid
    uneven = bool(height % down or width % across)
    tall, wide = height // down + uneven, width // across + uneven
    framed = padded(image, [(0, down * tall - height), (0, across * wide - width)], "mirror")
    tiles = framed.reshape(down, tall, across, wide).swapaxes(1, 2)
    tables = np.array([[_tile_table(tile, 256**image.itemsize, clip_limit) for tile in row] for row in tiles])
    return sum(
        tables[rows[:, None], columns, image] * np.outer(row_weights, column_weights)
        for rows, row_weights in _nearest_tiles(height, tall, down)
        for columns, column_weights in _nearest_tiles(width, wide, across)
    )


def _shifted(framed: Any, margin: int, y: int, x: int) -> Any:
    """Return each pixel's neighbour, from an image with a margin."""
    return framed[margin + y : len(framed) - margin + y, margin + x : framed.shape[1] - margin + x]


def _ridges(image: Any) -> Any:
    """Return the gradient's squared magnitude where it is largest along its own direction, and else 0."""
    framed = padded(np.atleast_3d(image).astype(float), [(1, 1), (1, 1), (0, 0)], "nearest")
    gx = sum((2 - abs(k)) * (_shifted(framed, 1, k, 1) - _shifted(framed, 1, k, -1)) for k in (-1, 0, 1))
    gy = sum((2 - abs(k)) * (_shifted(framed, 1, 1, k) - _shifted(framed, 1, -1, k)) for k in (-1, 0, 1))
    steepest = np.argmax(gx**2 + gy**2, 2)[..., None]
    gx, gy = (np.take_along_axis(np.asarray(one), steepest, 2)[..., 0] for one in (gx, gy))
    energy = gx**2 + gy**2
    around = np.pad(energy, 1)

    def peaks(y: int, x: int) -> Any:
        later = _shifted(around, 1, y, x)
        return (energy > _shifted(around, 1, -y, -x)) & (energy > later if y and x else energy >= later)

    directions = [abs(gy) < _TAN_22_5 * abs(gx), abs(gy) > (2 + _TAN_22_5) * abs(gx), gx * gy < 0]
    return np.where(np.select(directions, [peaks(0, 1), peaks(1, 0), peaks(1, -1)], peaks(1, 1)), energy, 0)


def canny_edges(image: Any, low: float, high: float) -> Any:
    """Return the ridges above `high`, and those above `low` that a chain of neighbours links to them."""
    ridges = np.pad(_ridges(image), 1)
    edges, weak, width = (ridges > high**2).ravel(), (ridges > low**2).ravel(), ridges.shape[1]
    steps = np.add.outer([-width, 0, width], [-1, 0, 1]).ravel()
    front = np.flatnonzero(edges)
    while len(front):
        near = np.add.outer(front, steps).ravel()
        front = np.unique(near[weak[near] & ~edges[near]])
        edges[front] = True
    return edges.reshape(ridges.shape)[1:-1, 1:-1]


def bilateral_means(
    image: Any, sigma_space: float, sigma_color: float, radius: int, mode: str = "reflect", cval: float = 0.0
) -> Any:
    """Return the bilateral filter over a disc, in float64."""
    pixels = np.atleast_3d(image).astype(float)
    framed = padded(pixels, [(radius, radius), (radius, radius), (0, 0)], mode, cval)
    sums, totals = np.zeros_like(pixels), np.zeros_like(pixels[..., :1])
    for y, x in np.argwhere(np.ones((2 * radius + 1,) * 2)) - radius:
        if y * y + x * x <= radius * radius:
            other = _shifted(framed, radius, y, x)
            distance = abs(other - pixels).sum(2, keepdims=True)
            weights = np.exp(-0.5 * ((y * y + x * x) / sigma_space**2 + (distance / sigma_color) ** 2))
            sums += weights * other
            totals += weights
    return (sums / totals).reshape(image.shape)


def valid_convolution(planes: Any, kernel: Any) -> Any:
    """Convolve over the first two axes by one FFT, where the kernel fits."""
    size = planes.shape[:2]
    product = np.fft.rfft2(planes, axes=(0, 1)) * np.fft.rfft2(kernel, size, (0, 1))
    return np.fft.irfft2(product, size, (0, 1))[len(kernel) - 1 :, kernel.shape[1] - 1 :]


def _window_sums(planes: Any, height: int, width: int) -> Any:
    for length in (height, width):
        running = np.cumsum(np.pad(planes, [(1, 0), (0, 0), (0, 0)]), 0)
        planes = (running[length:] - running[:-length]).swapaxes(0, 1)
    return planes


def _template_scores(image: Any, template: Any) -> Any:
    """Return the scores on a photograph, whose windows are flat or vary far more than these sums err."""
    pixels, weights = (np.atleast_3d(one).astype(float) for one in (image, template))
    weights -= weights.mean((0, 1))
    height, width, _ = weights.shape
    sums, squares = (_window_sums(one, height, width) for one in (pixels, pixels**2))
    spreads = (squares - sums**2 / (height * width)).sum(2)
    products = valid_convolution(pixels, weights[::-1, ::-1]).sum(2)
    return products / np.sqrt(np.where(spreads > 1e-9, spreads, np.inf) * np.square(weights).sum())


def _like(image: Any, exact: Any) -> Any:
    return (exact if image.dtype.kind == "f" else exact.round()).astype(image.dtype)


class NumpyEdges:
    def image_clahe(self, image: Any) -> Call:
        return lambda: _like(image, adaptive_equalization(image))

    def image_canny(self, image: Any, low: float, high: float) -> Call:
        return lambda: canny_edges(image, low, high)

    def image_bilateral_filter(
        self, image: Any, sigma_space: float, sigma_color: float, radius: int, mode: str = "reflect"
    ) -> Call:
        return lambda: _like(image, bilateral_means(image, sigma_space, sigma_color, radius, mode))

    def image_match_template(self, image: Any, template: Any) -> Call:
        return lambda: _template_scores(image, template).astype(np.float32)
