"""Resizing, equalizing and features in plain NumPy, sharing no code with fastops' own."""

from typing import Any

import numpy as np

from fastops.runner.references.borders import padded
from fastops.runtime.timing import Call

_FILTERS = {
    "linear": lambda x: np.maximum(1 - x, 0),
    "cubic": lambda x: np.select(
        [x < 1, x < 2], [1.5 * x**3 - 2.5 * x**2 + 1, 2 - 4 * x + 2.5 * x**2 - x**3 / 2]
    ),
    "lanczos": lambda x: np.sinc(x) * np.sinc(x / 3) * (x < 3),
}
_BITS = np.array([byte.bit_count() for byte in range(256)], np.uint8)


def resampling_matrix(sources: int, outputs: int, method: str, antialias: bool) -> Any:
    """Return a row of weights for each output. Positions halfway between pixels are rounded as in Pillow."""
    ratio, pixels = sources / outputs, np.arange(sources)
    centres = (np.arange(outputs)[:, None] + 0.5) * ratio
    stretch = max(ratio, 1) if antialias else 1
    offsets = (pixels - centres + 0.5) * (1 / stretch)
    if method == "nearest":
        weights = pixels == np.cumsum([ratio / 2] + [ratio] * (outputs - 1)).astype(int)[:, None]
    elif method == "area":
        weights = (
            np.minimum(pixels + 1, centres + ratio / 2) - np.maximum(pixels, centres - ratio / 2)
        ).clip(0)
    else:
        weights = _FILTERS[method](np.abs(offsets))
    return weights / weights.sum(1, keepdims=True)


def _resample(image: Any, matrix: Any) -> Any:
    """Resample along the first axis, with only the matrix's columns that a block of its rows uses."""
    blocks = []
    for rows in np.split(matrix, range(32, len(matrix), 32)):
        used = np.flatnonzero(rows.any(0))
        blocks.append(np.tensordot(rows[:, used], image[used], 1))
    return np.concatenate(blocks)


def resized(image: Any, shape: Any, method: str = "lanczos", antialias: bool = True) -> Any:
    """Return the image at this height and width, in float64."""
    for sources, outputs in zip(image.shape[:2], shape, strict=True):
        image = _resample(image, resampling_matrix(sources, outputs, method, antialias)).swapaxes(0, 1)
    return image


def _equalized(plane: Any, num_bins: int) -> Any:
    low, high = float(plane.min()), float(plane.max())
    if low == high:
        return plane
    if plane.dtype.kind == "u":
        bins = (plane - low) * num_bins // (high - low + 1)
    else:
        bins = np.minimum((plane.astype(float) - low) / (high - low) * num_bins, num_bins - 1)
    bins = bins.astype(int)
    counts = np.bincount(bins.ravel())
    ranks = counts.cumsum() - counts[0]
    if plane.dtype.kind == "f":
        return (ranks / ranks[-1]).astype(plane.dtype)[bins]
    real = np.float32 if plane.itemsize == 1 else np.float64
    return np.rint(ranks.astype(real) * (real(np.iinfo(plane.dtype).max) / real(ranks[-1]))).astype(
        plane.dtype
    )[bins]


class NumpyVision:
    def image_resize(self, image: Any, shape: Any, method: str = "lanczos", antialias: bool = True) -> Call:
        def call() -> object:
            exact = resized(image, shape, method, antialias)
            if image.dtype.kind == "u":
                exact = exact.round().clip(0, np.iinfo(image.dtype).max)
            return exact.astype(image.dtype, order="C")

        return call

    def image_equalize_histogram(self, image: Any, num_bins: int = 256) -> Call:
        planes = np.moveaxis(np.atleast_3d(image), 2, 0)
        return lambda: np.dstack([_equalized(plane, num_bins) for plane in planes]).reshape(image.shape)

    def image_non_maximum_suppression(self, response: Any, threshold: float, radius: int) -> Call:
        def call() -> object:
            height, width = response.shape[:2]
            widths = [(radius, radius), (radius, radius), (0, 0)][: response.ndim]
            framed = padded(response.astype(float), widths, cval=-np.inf)
            kept = response.astype(float) > threshold
            for y, x in np.ndindex(2 * radius + 1, 2 * radius + 1):
                if (y, x) != (radius, radius):
                    kept &= response > framed[y : y + height, x : x + width]
            return np.where(kept, response, 0)

        return call

    def image_match_features(self, a: Any, b: Any, mutual: bool = True) -> Call:
        def call() -> object:
            if a.dtype.kind == "u":
                distances = np.array([_BITS[row ^ b].sum(1, np.int32) for row in a])
            else:
                distances = np.array([np.linalg.norm(row - b, axis=1) for row in a.astype(float)])
            rows, nearest = np.arange(len(a)), distances.argmin(1)
            if mutual:
                rows = rows[distances.argmin(0)[nearest] == rows]
            found = distances[rows, nearest[rows]]
            return rows, nearest[rows], found.astype(a.dtype) if a.dtype.kind == "f" else found

        return call
