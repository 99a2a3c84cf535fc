"""Convolves with large kernels by FFT over tiles, and says when that beats direct sums.

Images are (H, W), (H, W, C) or (N, H, W, C). The choice depends on shapes, weights and the tier, and where it
is close on a sample of the pixels, but never on the thread count.
"""

import math
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastops._arrays import Array, in_a_row, overlap
from fastops._filtering.borders import CONSTANT
from fastops._filtering.execution import run_dense
from fastops._kernels.core.drivers import border_indices
from fastops._kernels.vision import drivers
from fastops._lazy import fusable
from fastops.runtime.tiers import active_tier

LEAST_TAPS = 48  # fewer are always summed directly

_TOLERANCES = {4: 5e-6, 8: 0.9e-13}  # by a float's size: the promised accuracy, less room for other roundings
_ROUNDOFFS = 16  # an ample bound on an FFT's error, over the product of the norms of tile and kernel
_LEVELS_OFF = 0.2  # by each of at most two passes, before the result is rounded
_LARGEST_FLOAT32_SUM = 2.0**20  # that the conversion to integers takes
_GAINS = (1e-100, 1e100)  # the range of the sum of |weight| that the driver takes
# Nanoseconds on a Zen 3: to plan an FFT, and to add one weight times a vector in a dense kernel.
_PLAN_NS, _TAP_NS = 12e3, 0.19
_CHECKED_COST = 1.15  # of an FFT whose outputs are checked, beside one whose are not
_REPAIR_COSTS = {_TOLERANCES[4]: 3.0, _TOLERANCES[8]: 4.0}  # of a tile that fails its check, likewise
_SAMPLES = (3, 24, 24)  # the most images, rows and columns in a sample
_TILES_PER_DIM_PIXEL = 5  # an estimate: the share of tiles that fail, over the share of pixels that are dim
_LONGEST_FLOAT32_SUM = (64, 8192)  # the width and the weights beyond which direct sums are in float64


class FFTMethod(NamedTuple):
    """How to convolve by FFT, and how long it should take."""

    in_float64: bool
    tolerance: float  # as a share of the sum of |weight * value|; 0 if no output needs a check
    nanoseconds: float
    dim: float = 0.0  # outputs fail their check where pixels are below this share of the usual ones
    speedup: float = math.inf  # over direct sums, if no output fails


def _sides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return shape[1:3] if len(shape) == 4 else shape[:2]


def _as_batch(images: Array) -> Array:
    return images if images.ndim == 4 else images[None] if images.ndim == 3 else images[None, :, :, None]


@lru_cache(maxsize=256)
def _estimate(
    _tier: str, in_float64: bool, kernel: tuple[int, ...], shape: tuple[int, ...], tolerance: float = 0
) -> tuple[float, int]:
    sides = _sides(shape)
    return drivers.fft_nanoseconds(in_float64, kernel, sides, math.prod(shape) / math.prod(sides), tolerance)


def largest_level(result: np.dtype[Any], cval: float) -> float | None:
    """Return a bound on the pixels of a filter from integers to integers; None if the result is floats."""
    return None if result.kind == "f" else 256.0**result.itemsize + abs(cval)


def fft_method(
    shape: tuple[int, ...], result: np.dtype[Any], kernel: NDArray[np.float64], level: float | None
) -> FFTMethod | None:
    """Return the cheapest FFT that is accurate enough for a result of this shape; None if there is none.

    `level` is from `largest_level`. Integers may be off by a fixed amount, so their outputs need no checks.
    """
    _, gain, norm = drivers.survey_kernel(in_a_row(kernel))
    if not (math.prod(shape) and _GAINS[0] < gain < _GAINS[1]):
        return None
    if level is None:
        tolerance = _TOLERANCES[result.itemsize]
        nanoseconds, area = _estimate(active_tier(), True, kernel.shape, shape, tolerance)
        error = _ROUNDOFFS * 2.0**-53 * math.sqrt(area) * norm
        dim = error / tolerance / (gain if result.itemsize == 4 else max(abs(kernel.sum()), error))
        return FFTMethod(True, tolerance, _PLAN_NS + _CHECKED_COST * nanoseconds, dim)
    for in_float64, roundoff in ((False, 2.0**-24), (True, 2.0**-53)):
        nanoseconds, area = _estimate(active_tier(), in_float64, kernel.shape, shape)
        accurate = _ROUNDOFFS * roundoff * level * math.sqrt(area) * norm <= _LEVELS_OFF
        if accurate and (in_float64 or level * gain < _LARGEST_FLOAT32_SUM):
            return FFTMethod(in_float64, 0.0, _PLAN_NS + nanoseconds)
    return None


def direct_nanoseconds(size: int, taps: float, in_float64: bool) -> float:
    """Return an estimate of the time to sum so many weights of a dense kernel for each of `size` outputs."""
    return _TAP_NS * taps * size / max(1, drivers.vector_lanes() >> in_float64)


def _dense_nanoseconds(shape: tuple[int, ...], result: np.dtype[Any], kernel: NDArray[np.float64]) -> float:
    taps, _, _ = drivers.survey_kernel(in_a_row(kernel))
    is_dense = taps == kernel.size and len(kernel) > 2
    is_long = (is_dense and kernel.shape[1] > _LONGEST_FLOAT32_SUM[0]) or taps > _LONGEST_FLOAT32_SUM[1]
    return direct_nanoseconds(
        math.prod(shape), taps * (1 if is_dense else 2), result.itemsize == 8 or is_long
    )


def faster_than(direct: float, method: FFTMethod | None) -> FFTMethod | None:
    """Return the method with its speedup over direct sums of so many nanoseconds; None if it is slower."""
    if method is None or method.nanoseconds >= direct:
        return None
    return method._replace(speedup=direct / method.nanoseconds)


def faster_fft(
    shape: tuple[int, ...], result: np.dtype[Any], kernel: NDArray[np.float64], cval: float
) -> FFTMethod | None:
    """Return the FFT for a convolution with a result of this shape; None if direct sums are better."""
    if kernel.size < LEAST_TAPS or (direct := _dense_nanoseconds(shape, result, kernel)) <= _PLAN_NS:
        return None
    return faster_than(direct, fft_method(shape, result, kernel, largest_level(result, cval)))


def keeps_lead(method: FFTMethod, source: Array) -> bool:
    """Whether the FFT is still the faster after the repairs that a sample of the pixels foretells."""
    cost = _REPAIR_COSTS.get(method.tolerance, 1.0)
    if method.speedup >= cost:
        return True
    batch = _as_batch(source)
    steps = [-(-length // most) for length, most in zip(batch.shape, _SAMPLES, strict=False)]
    sizes = np.abs(batch[tuple(slice(step // 2, None, step) for step in steps)], dtype=np.float64)
    with np.errstate(all="ignore"):  # beside a NaN or a huge value, all count as dim
        dim = 1 - np.count_nonzero(sizes > method.dim * sizes.sum() / sizes.size) / sizes.size
    return bool(method.speedup > 1 + (cost - 1) * _TILES_PER_DIM_PIXEL * dim)


@fusable
def run_fft(
    source: Array,
    target: Array,
    kernel: NDArray[np.float64],
    before: tuple[int, int],
    mode: int,
    cval: float,
    method: FFTMethod,
) -> None:
    """Convolve into a target of any height and width. A window starts so many pixels `before` its output."""
    source = source.copy() if overlap(source, target) else source
    weights = in_a_row(kernel)
    drivers.convolve_by_fft(
        _as_batch(source),
        _as_batch(target),
        weights,
        *before,
        mode,
        cval,
        method.in_float64,
        method.tolerance,
    )


def convolve_float64(
    image: Array,
    kernel: Array,
    extent: Literal["same", "valid", "full"] = "same",
    mode: int = CONSTANT,
    cval: float = 0.0,
    checked: bool = True,
) -> NDArray[np.float64]:
    """Return the convolution of a real (H, W) image with a 2-D kernel, by FFT unless direct sums are faster.

    `extent` is as the mode of `scipy.signal.convolve`, but for "valid" the image must hold the kernel. Each
    output is within 1e-13 of its sum of |weight * value|. Unless it is `checked`, an output may err by
    about 1e-15 of its tile's values, and a NaN spreads over its tile.
    """
    weights = np.asarray(kernel, np.float64)
    if image.ndim != 2 or weights.ndim != 2 or not (image.size and weights.size):
        raise ValueError(
            f"image and kernel have shapes {image.shape} and {weights.shape}, not 2-D with values"
        )
    growth = {"valid": -1, "same": 0, "full": 1}[extent]
    shape = tuple(n + growth * (k - 1) for n, k in zip(image.shape, weights.shape, strict=True))
    if min(shape) < 1:
        raise ValueError(f"kernel has shape {weights.shape}, which does not fit in the image's {image.shape}")
    above, left = ((0, k // 2, k - 1)[growth + 1] for k in weights.shape)
    source = image.astype(np.float32) if image.dtype.char == "e" else image
    if method := faster_fft(shape, np.dtype(np.float64), weights, cval):
        result = np.empty(shape)
        run_fft(
            source,
            result,
            weights,
            (above, left),
            mode,
            cval,
            method._replace(tolerance=checked * method.tolerance),
        )
        return result
    if extent == "full":
        rows, columns = (
            border_indices(1 - k, n + k - 1, n, mode) for n, k in zip(image.shape, weights.shape, strict=True)
        )
        source = np.where((rows[:, None] < 0) | (columns < 0), np.float64(cval), source[rows][:, columns])
        above = left = 0
    result = np.empty(source.shape)
    origins = (above - len(weights) // 2, left - weights.shape[1] // 2)
    run_dense(source, result, weights[::-1, ::-1].copy(), origins, mode, cval, rounds=True)
    return np.ascontiguousarray(result[: shape[0], : shape[1]])
