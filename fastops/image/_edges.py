"""Canny's edge detector, and the bilateral filter, which keeps edges."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from fastops._arrays import Array, deliver, output_for, real_number, whole_number
from fastops._kernels.vision import drivers
from fastops.image._arguments import filter_dtype, float_dtype
from fastops.image._batches import as_batch, as_images, needs_conversion, via_floats
from fastops.image._filters import border, gaussian_blur, gaussian_radii

_BOOL = np.dtype(bool)
_LARGEST_FLOAT32_RADIUS = 32  # longer float32 sums could err by more than is promised
_LARGEST_RADIUS = 1024  # whose disc has 3.3 million pixels
_LARGEST_FLOAT32_LEVEL = 1e5  # of a border of integers


def _suits_float32(scale: float) -> bool:
    """Whether the squares of values around a threshold or a sigma stay well within float32's range."""
    return 1e-12 < scale < 1e12 or scale in (0, math.inf)


def canny(
    image: ArrayLike, low: float, high: float, *, sigma: float | Sequence[float] = 0, out: Array | None = None
) -> Array:
    """Return the edges as booleans: the ridges of the gradient above `high`, and those linked to them.

    The gradient is Sobel's, unscaled and in the L2 norm, so a step of 1 measures 4. Of several channels, the
    one with the steepest gradient counts at each pixel. For uint8 the result is that of OpenCV's Canny with
    ``L2gradient=True``.

    Parameters
    ----------
    image : array
        (H, W) or (H, W, C), which give (H, W), or a batch (N, H, W, C), which gives (N, H, W).
    low, high : float
        A ridge above `low` is an edge if such ridges link it to one above `high`, diagonally too.
    sigma : float or (vertical, horizontal)
        Of a Gaussian blur that comes first, with no rounding to integers.
    out : array, optional
        Where the result goes.

    Examples
    --------
    >>> canny(np.array([[0, 0, 50, 100, 100, 110, 120, 120]], np.uint8), 100, 200)
    array([[False, False,  True, False, False, False, False, False]])
    """
    source, low, high = as_images(image), real_number(low, "low"), real_number(high, "high")
    if not 0 <= low <= high:
        raise ValueError(f"low is {low} and high is {high}, but 0 <= low <= high must hold")
    blurs = not (type(sigma) is int and sigma == 0) and any(
        radius for _, radius in gaussian_radii(sigma, source.shape)
    )
    shape = source.shape[: 3 if source.ndim == 4 else 2]
    target = output_for(out, shape, _BOOL, source)
    if not source.size:
        target[...] = False
        return deliver(target, out)
    if blurs:
        source = gaussian_blur(source, sigma, mode="nearest", dtype=float_dtype(source))
    elif source.dtype.char == "e":
        source = source.astype(np.float32)
    is_wide = source.dtype.char in "Hhd"  # the sums of integers are then exact
    in_float64 = is_wide or not (_suits_float32(low) and _suits_float32(high))
    drivers.find_edges(as_batch(source), as_batch(target[..., None]), low, high, in_float64)
    return deliver(target, out)


def _positive(value: float, argument: str) -> float:
    number = real_number(value, argument)
    if not number > 0:
        raise ValueError(f"{argument} must be above 0, not {value}")
    return number


def _disc_radius(radius: int | None, sigma_space: float) -> int:
    if radius is not None:
        return whole_number(radius, "radius", 0, _LARGEST_RADIUS)
    if 1.5 * sigma_space > _LARGEST_RADIUS:
        raise ValueError(
            f"sigma_space is {sigma_space}, which makes a radius above {_LARGEST_RADIUS}; give a radius"
        )
    return max(1, round(1.5 * sigma_space))


def bilateral_filter(
    image: ArrayLike,
    sigma_space: float,
    sigma_color: float,
    *,
    radius: int | None = None,
    mode: str = "reflect",
    cval: float = 0.0,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> Array:
    """Smooth without blurring edges: average a disc, with less weight on distant and on unlike pixels.

    A neighbour's weight is the product of two Gaussians, of its distance and of its difference in colour. As
    in OpenCV, that is the sum of the channels' absolute differences.

    See `fastops.image` for the shared arguments.

    Parameters
    ----------
    sigma_space : float
        In pixels.
    sigma_color : float
        In the image's own units: about 25 suits uint8, and 0.1 floats from 0 to 1.
    radius : int, optional
        Of the disc; by default ``round(1.5 * sigma_space)``, and at least 1. The time grows with its square.

    Examples
    --------
    >>> bilateral_filter(np.array([[10, 16, 10, 200, 206, 200]], np.uint8), 2, 20)
    array([[ 12,  12,  12, 202, 202, 202]], dtype=uint8)
    """
    source = as_images(image)
    space, color = _positive(sigma_space, "sigma_space"), _positive(sigma_color, "sigma_color")
    radius, (code, cval) = _disc_radius(radius, space), border(mode, cval)
    if needs_conversion(source):
        again = partial(
            bilateral_filter, sigma_space=space, sigma_color=color, radius=radius, mode=mode, cval=cval
        )
        return via_floats(again, source, dtype, out)
    target = output_for(out, source.shape, filter_dtype(source, dtype), source)
    largest_border = _LARGEST_FLOAT32_LEVEL if target.dtype.kind == "u" else float(np.finfo(np.float32).max)
    in_float64 = (
        max(source.itemsize, target.itemsize) == 8
        or radius > _LARGEST_FLOAT32_RADIUS
        or not (_suits_float32(color) and abs(cval) <= largest_border)
    )
    if target.size:
        drivers.smooth_bilaterally(
            as_batch(source), as_batch(target), radius, space, color, code, cval, in_float64
        )
    return deliver(target, out)
