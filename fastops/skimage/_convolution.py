"""Template matching and Richardson-Lucy deconvolution, which convolve with kernels of any size."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops import image as images
from fastops import ndimage
from fastops._arrays import FLOAT64, Array, whole_number
from fastops._filtering.borders import CONSTANT
from fastops._filtering.execution import run_dense
from fastops._filtering.fft import LEAST_TAPS, direct_nanoseconds, fft_method, run_fft
from fastops._fusion import fuse
from fastops._refusals import RefusedValue, Uncovered
from fastops.skimage._dtypes import as_float, float_type
from fastops.skimage._library import stands_for
from fastops.skimage._pictures import VARIANCE_NOISE, is_finite, picture

_LEAST_BLUR = 1e-12  # is added to the divisor


class _Convolution:
    """Convolves contiguous arrays of one shape, with zeros beyond them, by direct sums or by FFT.

    The FFT has two dimensions, so each slice of a volume becomes one long row. A window that crosses the end
    of one of its lines then runs on into the next.
    """

    def __init__(self, kernel: Array, shape: tuple[int, ...], before: list[int], checked: bool) -> None:
        self._kernel, self._before, self._method = kernel.astype(np.float64), before, None
        self._plane = (shape[0], math.prod(shape[1:]))
        if kernel.size >= LEAST_TAPS:
            spread = np.zeros((len(kernel), *shape[1:]))
            spread[tuple(map(slice, kernel.shape))] = kernel
            length = 1 + self._offset([side - 1 for side in kernel.shape], shape)
            self._flat, self._left = (
                spread.reshape(len(kernel), -1)[:, :length].copy(),
                self._offset(before, shape),
            )
            method = fft_method(self._plane, FLOAT64, self._flat, None)
            if method and method.nanoseconds < direct_nanoseconds(math.prod(shape), kernel.size, True):
                self._method = method._replace(tolerance=checked * method.tolerance)

    @staticmethod
    def _offset(index: list[int], shape: tuple[int, ...]) -> int:
        return sum(at * math.prod(shape[axis + 1 :]) for axis, at in enumerate(index) if axis)

    def __call__(self, source: Array, target: Array) -> None:
        if self._method:
            planes = source.reshape(self._plane), target.reshape(self._plane)
            run_fft(*planes, self._flat, (self._before[0], self._left), CONSTANT, 0.0, self._method)
        else:
            origins = [at - side // 2 for at, side in zip(self._before, self._kernel.shape, strict=True)]
            run_dense(source, target, np.flip(self._kernel).copy(), origins, CONSTANT, 0.0)


@stands_for("restoration")
def richardson_lucy(
    image: ArrayLike,
    psf: ArrayLike,
    num_iter: int = 50,
    clip: bool = True,
    filter_epsilon: float | None = None,
) -> Array:
    """Undo the blur of a point spread function by `num_iter` steps of Richardson and Lucy's method.

    `clip` limits the result to [-1, 1]. A pixel whose blurred estimate is below `filter_epsilon` is ignored.

    Examples
    --------
    >>> richardson_lucy(np.array([0, 0.25, 0.5, 0.25, 0]), np.array([0.25, 0.5, 0.25]), 5000).round(1)
    array([0., 0., 1., 0., 0.])
    """
    source, kernel = picture(image), picture(psf, None, "psf")
    steps, dtype = whole_number(num_iter, "num_iter", -(2**63)), float_type(source.dtype)
    if kernel.ndim != source.ndim:
        raise RefusedValue(f"psf has {kernel.ndim} axes, but the image has {source.ndim}")
    if np.greater(kernel.shape, source.shape).any() or not is_finite(kernel):
        raise Uncovered("psf is larger than the image or is not finite, which fastops does not cover")
    inner, before = tuple(map(slice, source.shape)), [side // 2 for side in kernel.shape]
    margins = [(0, halo if axis and source.ndim > 2 else 0) for axis, halo in enumerate(before)]
    seen = as_float(source, preserve_range=True)
    seen = np.pad(seen, margins) if source.ndim > 2 else seen  # zeros that keep the lines of a slice apart
    estimate, ratio, gain = (
        np.zeros(seen.shape, dtype),
        np.empty(seen.shape, dtype),
        np.empty(seen.shape, dtype),
    )
    estimate[inner], kernel, checked = 0.5, kernel.astype(dtype), not is_finite(seen)
    blur, spread_back = (_Convolution(one, seen.shape, before, checked) for one in (kernel, np.flip(kernel)))
    for _ in range(steps):
        blur(estimate, ratio)
        ratio += _LEAST_BLUR
        faint = ratio < filter_epsilon if filter_epsilon else None
        np.divide(seen, ratio, out=ratio)
        if faint is not None:
            ratio[faint] = 0
        spread_back(ratio, gain)
        estimate[inner] *= gain[inner]
    del ratio, gain
    return np.ascontiguousarray((np.clip(estimate, -1, 1, out=estimate) if clip else estimate)[inner])


@fuse
def _normalized(products: Array, volume: Array, sides: tuple[int, ...]) -> Array:
    """Divide each window's product with a template of norm 1 by the norm of its own deviations."""
    origins = [-(side // 2) for side in sides]
    mean, square = (ndimage.uniform_filter(one, sides, origin=origins) for one in (volume, volume * volume))
    variance = square - mean * mean
    is_flat = variance <= square * VARIANCE_NOISE
    return np.where(is_flat, 0, products / np.sqrt(np.where(is_flat, 1, variance) * math.prod(sides)))


def _match_in_volume(volume: Array, template: Array) -> Array:
    if not is_finite(volume):
        raise Uncovered("image is a volume with a NaN or an infinity, which fastops does not cover")
    # Taking off a typical value leaves the scores as they are, and keeps the digits of an offset image.
    centred = np.subtract(volume, np.median(volume[::4, ::4, ::4]), dtype=np.float64, order="C")
    deviations = np.subtract(template, template.flat[0], dtype=np.float64)
    deviations -= deviations.mean()
    deviations /= np.sqrt(np.square(deviations).sum()) or 1
    products = np.empty(volume.shape)
    _Convolution(np.flip(deviations), volume.shape, [0, 0, 0], False)(centred, products)
    valid = tuple(slice(length - side + 1) for length, side in zip(volume.shape, template.shape, strict=True))
    return _normalized(products, centred, template.shape)[valid]


@stands_for("feature")
def match_template(
    image: ArrayLike,
    template: ArrayLike,
    pad_input: bool = False,
    mode: Any = "constant",
    constant_values: Any = 0,
) -> Array:
    """Return the normalized correlation, from -1 to 1, of a template with each window of an image or volume.

    A score lies at its window's first corner. With `pad_input` it lies at the centre, and the image is
    extended as by `np.pad`.

    Examples
    --------
    >>> match_template(np.array([[7, 7, 7, 9, 7, 1]]), np.array([[0, 1, 0]])).round(2)
    array([[ 0.  , -0.5 ,  1.  ,  0.28]])
    """
    source, pattern = picture(image, (2, 3)), picture(template, None, "template")
    if pattern.ndim != source.ndim or np.greater(pattern.shape, source.shape).any():
        raise RefusedValue(
            f"template has shape {pattern.shape}, which does not fit the image's {source.shape}"
        )
    if not is_finite(pattern) or mode not in ("constant", "edge", "symmetric", "reflect", "wrap"):
        raise Uncovered(f"template is not finite, or mode is {mode!r}, which fastops does not cover")
    pixels = as_float(source, preserve_range=True)
    if pad_input:
        options = {"constant_values": constant_values} if mode == "constant" else {}
        pixels = np.pad(pixels, [(side // 2, (side - 1) // 2) for side in pattern.shape], mode, **options)
    if source.ndim == 2:
        return images.match_template(pixels, pattern)
    return _match_in_volume(pixels, pattern).astype(pixels.dtype, copy=False)
