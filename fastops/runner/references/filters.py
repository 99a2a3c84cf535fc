"""Linear filters, gradients and normalization in plain NumPy."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from fastops.runner.references.borders import halo, padded
from fastops.runtime.timing import Call

Line = tuple[int, Any]  # an axis and its weights

_BLOCK = 1 << 15  # elements summed at a time, so that they stay in cache
_DIFFERENCE = np.array([-1.0, 0, 1])
_SMOOTHING = {"sobel": np.array([1.0, 2, 1]), "prewitt": np.ones(3)}


def bell(sigma: float, order: int = 0) -> Any:
    """Return the correlation weights of a Gaussian, or of its first or second derivative."""
    x = np.arange(-int(4 * sigma + 0.5), int(4 * sigma + 0.5) + 1)
    weights = np.exp(-0.5 / (sigma * sigma) * x**2)
    return weights / weights.sum() * (1, x / sigma**2, x**2 / sigma**4 - 1 / sigma**2)[order]


def correlation(
    array: Any, weights: Any, mode: str = "reflect", cval: float = 0.0, origin: Any = 0, paired: bool = False
) -> Any:
    """Correlate in float64 with `weights`, which has an axis for each of the array's. Zeros are skipped.

    The products are added in SciPy's order, which decides how integers are truncated. With `paired`, the
    weights are one symmetric line of odd length, and each pair of taps is added before it is multiplied.
    """
    weights, result = np.asarray(weights, float), np.zeros(np.shape(array))
    source = padded(np.asarray(array, float), halo(weights.shape, origin), mode, cval)
    taps = [
        np.atleast_1d(source[(*(slice(i, i + n) for i, n in zip(tap, result.shape, strict=True)), ...)])
        for tap in np.ndindex(weights.shape)
    ]
    flat, rows, middle = weights.ravel(), np.atleast_1d(result), weights.size // 2
    order = [k for k in ([middle, *range(middle)] if paired else range(flat.size)) if flat[k]]
    step = max(1, _BLOCK // max(1, rows[:1].size))
    with np.errstate(all="ignore"):
        for top in range(0, len(rows), step):
            band = slice(top, top + step)
            for k in order:
                values = taps[k][band] + taps[-1 - k][band] if paired and k < middle else taps[k][band]
                rows[band] += values * flat[k]
    return result


def along(weights: Any, axis: int, ndim: int) -> Any:
    """Return a line of weights as an array of `ndim` axes, in which it lies along `axis`."""
    return np.reshape(weights, [-1 if i == axis else 1 for i in range(ndim)])


def separable(array: Any, lines: Iterable[Any], mode: str = "reflect", cval: float = 0.0) -> Any:
    """Correlate in float64 with one line of weights after another, from the first axis on."""
    for axis, weights in enumerate(lines):
        array = correlation(array, along(weights, axis, np.ndim(array)), mode, cval)
    return array


def _correlate(array: Any, weights: Any, axes: Iterable[int], flip: bool = False) -> Any:
    """Correlate over `axes` as SciPy does, or convolve with `flip`."""
    sizes = np.ones(array.ndim, int)
    sizes[sorted(axis % array.ndim for axis in axes)] = weights.shape
    paired = weights.ndim == 1 and weights.size % 2 == 1 and np.array_equal(weights, weights[::-1])
    weights, origin = (np.flip(weights), sizes % 2 - 1) if flip else (weights, 0)
    return correlation(array, weights.reshape(sizes), origin=origin, paired=paired)


def _truncated(values: Any, dtype: Any) -> Any:
    return values.astype(dtype) if dtype.kind == "f" else values.astype(np.int64).astype(dtype)


def _chain(array: Any, lines: Iterable[Line], mean: bool = False) -> Any:
    for axis, weights in lines:
        array = _truncated(_correlate(array, weights, [axis]) / (weights.size if mean else 1), array.dtype)
    return array


def _lines(array: Any, axes: Any, values: Any, make: Callable[[Any], Any]) -> list[Line]:
    chosen = list(range(array.ndim) if axes is None else np.ravel(axes))
    given = np.broadcast_to(values, len(chosen))
    return [(axis, make(value)) for axis, value in zip(chosen, given, strict=True) if value]


def _edges(array: Any, axis: int, kind: str) -> Any:
    others = [(other, _SMOOTHING[kind]) for other in range(array.ndim) if other != axis % array.ndim]
    return _chain(array, [(axis, _DIFFERENCE), *others])


def _gaussian_term(array: Any, sigma: float, order: int, axis: int) -> Any:
    return _chain(array, [(other, bell(sigma, order * (other == axis))) for other in range(array.ndim)])


def _summed(array: Any, term: Callable[[int], Any], magnitude: bool = False) -> Call | None:
    if array.dtype.kind != "f":
        return None
    if magnitude:
        return lambda: np.sqrt(sum(term(axis) ** 2 for axis in range(array.ndim)))
    return lambda: sum(map(term, range(array.ndim)))


def _rounded(image: Any, compute: Callable[[Any], Any]) -> Call:
    def call() -> object:
        exact = compute(image.astype(np.float64))
        if image.dtype.kind == "u":
            exact = exact.round().clip(0, np.iinfo(image.dtype).max)
        return exact.astype(image.dtype)

    return call


class PlainNdimage:
    """The filters that the programs of `fuse` call, with SciPy's arguments."""

    def gaussian_filter(self, input: Any, sigma: float, order: Any = 0) -> Any:
        return _chain(input, enumerate(bell(sigma, one) for one in np.broadcast_to(order, input.ndim)))

    def uniform_filter(self, input: Any, size: int) -> Any:
        return _chain(input, _lines(input, None, size, np.ones), mean=True)

    def sobel(self, input: Any, axis: int) -> Any:
        return _edges(input, axis, "sobel")


class NumpyFilters:
    def ndimage_correlate(self, input: Any, weights: Any, axes: Any = None) -> Call:
        return lambda: _truncated(_correlate(input, weights, axes or range(input.ndim)), input.dtype)

    def ndimage_convolve(self, input: Any, weights: Any, axes: Any = None) -> Call:
        return lambda: _truncated(_correlate(input, weights, axes or range(input.ndim), True), input.dtype)

    def ndimage_correlate1d(self, input: Any, weights: Any, axis: int = -1) -> Call:
        return self.ndimage_correlate(input, weights, [axis])

    def ndimage_convolve1d(self, input: Any, weights: Any, axis: int = -1) -> Call:
        return self.ndimage_convolve(input, weights, [axis])

    def ndimage_gaussian_filter(self, input: Any, sigma: Any, axes: Any = None) -> Call:
        return partial(_chain, input, _lines(input, axes, sigma, bell))

    def ndimage_gaussian_filter1d(self, input: Any, sigma: float, axis: int = -1) -> Call:
        return self.ndimage_gaussian_filter(input, sigma, axis)

    def ndimage_uniform_filter(self, input: Any, size: Any = 3, axes: Any = None) -> Call:
        return partial(_chain, input, _lines(input, axes, size, np.ones), mean=True)

    def ndimage_uniform_filter1d(self, input: Any, size: int, axis: int = -1) -> Call:
        return self.ndimage_uniform_filter(input, size, axis)

    def ndimage_sobel(self, input: Any, axis: int = -1) -> Call:
        return partial(_edges, input, axis, "sobel")

    def ndimage_prewitt(self, input: Any, axis: int = -1) -> Call:
        return partial(_edges, input, axis, "prewitt")

    def ndimage_laplace(self, input: Any) -> Call | None:
        return _summed(input, lambda axis: _chain(input, [(axis, np.array([1.0, -2, 1]))]))

    def ndimage_gaussian_laplace(self, input: Any, sigma: float) -> Call | None:
        return None if np.ndim(sigma) else _summed(input, partial(_gaussian_term, input, sigma, 2))

    def ndimage_gaussian_gradient_magnitude(self, input: Any, sigma: float) -> Call | None:
        return None if np.ndim(sigma) else _summed(input, partial(_gaussian_term, input, sigma, 1), True)

    def ndimage_generic_laplace(self, input: Any, derivative2: str) -> Call | None:
        return _summed(input, partial(_edges, input, kind=derivative2)) if derivative2 in _SMOOTHING else None

    def ndimage_generic_gradient_magnitude(self, input: Any, derivative: str) -> Call | None:
        term = partial(_edges, input, kind=derivative)
        return _summed(input, term, True) if derivative in _SMOOTHING else None

    def image_convolve(self, image: Any, kernel: Any) -> Call:
        return _rounded(image, lambda exact: _correlate(exact, kernel, (0, 1), flip=True))

    def image_gaussian_blur(self, image: Any, sigma: Any) -> Call:
        return _rounded(image, lambda exact: _chain(exact, _lines(exact, (0, 1), sigma, bell)))

    def image_box_blur(self, image: Any, size: Any) -> Call:
        return _rounded(image, lambda exact: _chain(exact, _lines(exact, (0, 1), size, np.ones), mean=True))

    def image_sobel_gradients(self, image: Any) -> Call:
        def call() -> object:
            across = np.outer(_SMOOTHING["sobel"], _DIFFERENCE)
            gx, gy = (_correlate(image, weights, (0, 1)) for weights in (across, across.T))
            return [one.astype(np.result_type(image, np.float32)) for one in (gx, gy, np.hypot(gx, gy))]

        return call

    def image_statistics(self, image: Any, axis: Any = None) -> Call:
        return lambda: (image.min(axis), image.max(axis), image.mean(axis), image.std(axis))

    def image_normalize(self, image: Any) -> Call:
        def call() -> object:
            low = image.min()
            return np.divide(image - low, image.max() - low, dtype=np.result_type(image, np.float32))

        return call

    def image_standardize(self, image: Any, axis: Any = None) -> Call:
        def call() -> object:
            floats = image.astype(np.result_type(image, np.float32), copy=False)
            return (floats - floats.mean(axis, keepdims=True)) / floats.std(axis, keepdims=True)

        return call

    def image_to_tensor(self, images: Any, mean: Any, std: Any) -> Call:
        batch = images if images.ndim == 4 else np.atleast_3d(images)[None]
        mean, std = np.float32(mean), np.float32(std)
        return lambda: ((batch / np.float32(255) - mean) / std).transpose(0, 3, 1, 2).astype("f4", order="C")
