"""Convolution, blurs and gradients."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from fastops._arrays import FLOAT32, FLOAT64, Array, empty_beside, overlap, real_number, unmasked
from fastops._filtering.borders import CONSTANT, border_mode
from fastops._filtering.execution import AxisPass, detached, run_dense, run_passes
from fastops._filtering.fft import (
    FFTMethod,
    direct_nanoseconds,
    faster_fft,
    faster_than,
    fft_method,
    keeps_lead,
    largest_level,
    run_fft,
)
from fastops._filtering.windows import check_window, gaussian_radius, gaussian_weights, prepared_gaussian
from fastops._kernels.filters import drivers
from fastops._lazy import fusable
from fastops.image._arguments import filter_output, float_dtype
from fastops.image._batches import as_images, needs_conversion, row_axis, via_floats, widened

_Step = tuple[AxisPass, Array, FFTMethod | None]

_SHORTEST_FFT_GAUSSIAN = 64  # weights
_GAUSSIAN_TAP_COST = 1.2  # of a weight in a long pass, beside one in a dense kernel, on a Zen 3
_LARGEST_FLOAT32_GAIN = 1.5  # of a kernel on int16: 1e-5 * 32768 times this is just under half a level


@dataclass(frozen=True, eq=False)
class Gradients:
    """An image's gradients and their magnitude.

    gx is positive where the image is brighter to the right, and gy where it is brighter below.
    """

    gx: Array
    gy: Array
    magnitude: Array

    def __iter__(self) -> Iterator[Array]:
        return iter((self.gx, self.gy, self.magnitude))


def border(mode: str, cval: float) -> tuple[int, float]:
    code, value = border_mode(mode, ValueError), real_number(cval, "cval")
    return code, value if code == CONSTANT else 0.0


def _both_axes(value: Any, argument: str) -> tuple[Any, ...]:
    if isinstance(value, (int, float, str)) or not np.iterable(value):
        return value, value
    values = tuple(value)
    if len(values) != 2:
        raise ValueError(f"{argument} has {len(values)} values; give one, or (vertical, horizontal)")
    return values


def as_kernel(kernel: ArrayLike) -> Array:
    weights = unmasked(kernel, "kernel")
    if weights.dtype.kind not in "biuf":
        raise TypeError(f"kernel must hold real numbers, not {weights.dtype}")
    if weights.ndim != 2 or weights.size == 0:
        raise ValueError(f"kernel has shape {weights.shape}; it must be 2-D and not empty")
    return weights


def gaussian_radii(sigma: float | Sequence[float], shape: Sequence[int]) -> list[tuple[float, int]]:
    """Return the Gaussian's (sigma, radius) down the image and across it."""
    found = []
    for axis, given in enumerate(_both_axes(sigma, "sigma")):
        width = real_number(given, "sigma")
        if not width >= 0:
            raise ValueError(f"sigma must be 0 or more, not {given}")
        found.append((width, gaussian_radius(width, 4.0, shape[row_axis(len(shape)) + axis])))
    return found


def flipped_origins(height: int, width: int) -> tuple[int, int]:
    """Return the origins with which a flipped kernel of this shape is correlated."""
    return height % 2 - 1, width % 2 - 1


def gaussian_blur_passes(sigma: float | Sequence[float], shape: Sequence[int], mode: int) -> list[AxisPass]:
    """Check `gaussian_blur`'s sigma for an image of this shape, and return its passes."""
    passes = []
    for axis, (width, radius) in enumerate(gaussian_radii(sigma, shape), row_axis(len(shape))):
        if radius:
            passes.append((axis, prepared_gaussian(width, 0, radius), 0, mode))
    return passes


def _centred(kernel: Array) -> tuple[int, int]:
    """Return the rows and columns that a convolution's window has before its output."""
    return (kernel.shape[0] - 1) // 2, (kernel.shape[1] - 1) // 2


def _convolve_directly(source: Array, target: Array, weights: Array, mode: int, cval: float) -> None:
    skipped = 1 - row_axis(source.ndim)  # a single image has no axis for the batch
    flipped = weights[::-1, ::-1].copy().reshape((1, *weights.shape, 1)[skipped:][: source.ndim])
    origins = (0, *flipped_origins(*weights.shape), 0)[skipped:]
    run_dense(source, target, flipped, origins, mode, cval, rounds=True)


@fusable
def _convolve_by_fft(
    source: Array, target: Array, weights: Array, mode: int, cval: float, method: FFTMethod
) -> None:
    if keeps_lead(method, source):
        run_fft(source, target, weights, _centred(weights), mode, cval, method)
    else:
        _convolve_directly(source, target, weights, mode, cval)


def convolve(
    image: ArrayLike,
    kernel: ArrayLike,
    *,
    mode: str = "reflect",
    cval: float = 0.0,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> Array:
    """Convolve with a 2-D `kernel`, which is flipped, unlike in OpenCV's filter2D.

    Large kernels are applied by FFT, with the same accuracy. See `fastops.image` for the shared arguments.

    Examples
    --------
    >>> convolve(np.array([[0, 100, 0]], np.uint8), [[-1, 2, 3]])
    array([[  0, 200, 255]], dtype=uint8)
    """
    source, weights = as_images(image, fusable=True), as_kernel(kernel)
    code, cval = border(mode, cval)
    if needs_conversion(source):
        amplifies = source.dtype.kind == "i" and np.abs(weights, dtype=float).sum() > _LARGEST_FLOAT32_GAIN
        again = partial(convolve, kernel=weights, mode=mode, cval=cval)
        return via_floats(again, source, dtype, out, in_float64=bool(amplifies))
    target = filter_output(source, dtype, out)
    weights = weights.astype(np.float64, copy=False)
    if method := faster_fft(source.shape, target.dtype, weights, cval):
        _convolve_by_fft(source, target, weights, code, cval, method)
    else:
        _convolve_directly(source, target, weights, code, cval)
    return target


def _blur(source: Array, target: Array, passes: list[AxisPass], cval: float) -> None:
    # Large windows keep their first pass in the target, which would saturate next to such a border.
    if len(passes) == 2 and target.dtype.kind == "u" and not 0 <= cval <= 256**target.itemsize - 1:
        between = np.empty_like(source, np.float64)
        run_passes(source, between, passes[:1], cval, rounds=True)
        source, passes = between, passes[1:]
    run_passes(source, target, passes, cval, rounds=True)


def _fft_steps(source: Array, target: Array, sigma: Any, passes: list[AxisPass], cval: float) -> list[_Step]:
    """Return each of a Gaussian's passes with its kernel and its FFT; nothing if no pass would gain."""
    if all(weights.size < _SHORTEST_FFT_GAUSSIAN for _, weights, _, _ in passes) or abs(cval) > 1e38:
        return []
    radii = [(width, radius) for width, radius in gaussian_radii(sigma, source.shape) if radius]
    level, steps = largest_level(target.dtype, cval), []
    for (width, radius), one in zip(radii, passes, strict=True):
        bell = gaussian_weights(width, 0, radius)
        kernel = bell[:, None] if one[0] == row_axis(source.ndim) else bell[None]
        method = fft_method(source.shape, target.dtype, kernel, level)
        direct = direct_nanoseconds(source.size, _GAUSSIAN_TAP_COST * bell.size, target.itemsize == 8)
        steps.append((one, kernel, faster_than(direct, method)))
    return steps if any(method for _, _, method in steps) else []


@fusable
def _blur_by_fft(source: Array, target: Array, steps: list[_Step], cval: float) -> None:
    steps = [(one, kernel, fft if fft and keeps_lead(fft, source) else None) for one, kernel, fft in steps]
    # Work in place is meant to save memory, and an FFT needs an array between.
    if overlap(source, target) or not any(method for _, _, method in steps):
        _blur(source, target, [one for one, _, _ in steps], cval)
        return
    between = FLOAT64 if max(source.itemsize, target.itemsize) == 8 else FLOAT32
    for one, kernel, method in steps:
        result = target if one is steps[-1][0] else np.empty(source.shape, between)
        if method:
            run_fft(source, result, kernel, _centred(kernel), one[3], cval, method)
        else:
            run_passes(source, result, [one], cval, rounds=True)
        source = result


def gaussian_blur(
    image: ArrayLike,
    sigma: float | Sequence[float],
    *,
    mode: str = "reflect",
    cval: float = 0.0,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> Array:
    """Blur with a Gaussian of radius ``int(4 * sigma + 0.5)``. `sigma` may be (vertical, horizontal).

    See `fastops.image` for the shared arguments.

    Examples
    --------
    >>> gaussian_blur(np.array([[0, 0, 100, 0, 0]], np.uint8), 1)
    array([[ 6, 24, 40, 24,  6]], dtype=uint8)
    """
    source = as_images(image, fusable=True)
    code, cval = border(mode, cval)
    if needs_conversion(source):
        return via_floats(partial(gaussian_blur, sigma=sigma, mode=mode, cval=cval), source, dtype, out)
    passes = gaussian_blur_passes(sigma, source.shape, code)
    target = filter_output(source, dtype, out)
    if steps := _fft_steps(source, target, sigma, passes, cval):
        _blur_by_fft(source, target, steps, cval)
    else:
        _blur(source, target, passes, cval)
    return target


def _box_size(given: Any, length: int) -> int:
    try:
        size = operator.index(given)
    except TypeError:
        raise TypeError(f"size must be a whole number of pixels, not {given!r}") from None
    if size < 1:
        raise ValueError(f"size must be at least 1, not {size}")
    check_window(size, length, "size", size)
    return size


@fusable
def _integer_box(source: Array, target: Array, height: int, width: int, mode: int, cval: float) -> bool:
    """Blur by integer sums. Return False, with nothing written, if they do not suit."""
    return drivers.integer_box(detached(source, target), target, height, width, mode, cval)


def box_blur(
    image: ArrayLike,
    size: int | Sequence[int],
    *,
    mode: str = "reflect",
    cval: float = 0.0,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> Array:
    """Return the mean of a box of `size` by `size`, or (height, width), pixels.

    See `fastops.image` for the shared arguments.

    Examples
    --------
    >>> box_blur(np.array([[0, 0, 200, 0, 0]], np.uint8), 3)
    array([[ 0, 67, 67, 67,  0]], dtype=uint8)
    """
    source = as_images(image, fusable=True)
    code, cval = border(mode, cval)
    first = row_axis(source.ndim)
    height, width = sizes = tuple(map(_box_size, _both_axes(size, "size"), source.shape[first:]))
    if needs_conversion(source):
        return via_floats(partial(box_blur, size=sizes, mode=mode, cval=cval), source, dtype, out)
    target = filter_output(source, dtype, out)
    if target.dtype.kind == "u" and _integer_box(source, target, height, width, code, cval):
        return target
    passes = [(axis, drivers.box_weights(n), 0, code) for axis, n in enumerate(sizes, first) if n > 1]
    _blur(source, target, passes, cval)
    return target


@fusable
def run_sobel(source: Array, gx: Array, gy: Array, magnitude: Array, mode: int, cval: float) -> None:
    """Fill three new arrays. Squares leave a type's range long before the magnitude does."""
    if drivers.sobel_gradients(source, (gx, gy, magnitude), mode, cval, False):
        if gx.itemsize == 4:
            drivers.sobel_gradients(source, (gx, gy, magnitude), mode, cval, True)
        else:
            with np.errstate(all="ignore"):
                np.hypot(gx, gy, out=magnitude, where=magnitude == magnitude)


def sobel_gradients(image: ArrayLike, *, mode: str = "reflect", cval: float = 0.0) -> Gradients:
    """Return the unscaled 3x3 Sobel gradients and their magnitude, as floats.

    See `fastops.image` for `mode` and `cval`.

    Examples
    --------
    >>> gx, gy, magnitude = sobel_gradients(np.array([[9, 9, 0, 0]], np.uint8))
    >>> gx, magnitude
    (array([[  0., -36., -36.,   0.]], dtype=float32), array([[ 0., 36., 36.,  0.]], dtype=float32))
    """
    source = widened(as_images(image, fusable=True))
    code, cval = border(mode, cval)
    gx, gy, magnitude = (empty_beside(source, float_dtype(source)) for _ in range(3))
    run_sobel(source, gx, gy, magnitude, code, cval)
    return Gradients(gx, gy, magnitude)
