"""Denoising by total variation, by non-local means and by the bilateral filter."""

import math
import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import Array, in_a_row, real_number, whole_number
from fastops._kernels.enhancement import drivers
from fastops._refusals import RefusedValue, Uncovered
from fastops.runtime.threads import get_num_threads
from fastops.skimage._dtypes import as_float, float_type
from fastops.skimage._library import stands_for
from fastops.skimage._pictures import channel_number, pad_mode, picture, value_range

_PIXELS_PER_BAND = 1 << 24  # so that Ctrl-C is noticed within a tenth of a second


def _chambolle(image: Array, weight: float, eps: float, iterations: int) -> Array:
    """Iterate until the energy changes by less than `eps` of its first value."""
    denoised, field = np.empty_like(image), np.zeros((image.ndim, *image.shape), image.dtype)
    sums = np.empty((2, image.size // image.shape[-1]))
    # The rounding of NumPy's float32 sums decides when scikit-image stops, so NumPy adds those terms up.
    terms = np.empty((2, image.size), image.dtype) if image.dtype == np.float32 else None
    step, bands = 0.5 / image.ndim, get_num_threads() * (1 + image.size // _PIXELS_PER_BAND)
    energies = []
    for _ in range(iterations):
        drivers.total_variation_step(image, denoised, field, step, step / weight, sums, terms, bands)
        changes, variations = sums if terms is None else terms
        energies.append((changes.sum() + weight * variations.sum()) / float(image.size))
        if len(energies) > 1 and abs(energies[-2] - energies[-1]) < eps * energies[0]:
            break
    return denoised


@stands_for("restoration")
def denoise_tv_chambolle(
    image: ArrayLike,
    weight: float = 0.1,
    eps: float = 2.0e-4,
    max_num_iter: int = 200,
    *,
    channel_axis: int | None = None,
) -> Array:
    """Reduce the total variation of each channel by Chambolle's algorithm; more so with a larger `weight`.

    Examples
    --------
    >>> denoise_tv_chambolle(np.array([0.0, 0.0, 1.0, 1.0]), 0.2, eps=1e-12).round(3)
    array([0.1, 0.1, 0.9, 0.9])
    """
    source = picture(image)
    options = (
        real_number(weight, "weight"),
        real_number(eps, "eps"),
        whole_number(max_num_iter, "max_num_iter", 1),
    )
    axes = source.ndim - (channel_axis is not None)
    if weight == 0 or not 1 <= axes <= drivers.MOST_VARIATION_AXES:
        raise Uncovered(f"weight is {weight} and a channel has {axes} axes, which fastops does not cover")
    if channel_axis is None:
        return _chambolle(in_a_row(as_float(source)), *options)
    axis, target = channel_number(channel_axis, source.ndim), np.empty_like(source, float_type(source.dtype))
    for channel, out in zip(np.moveaxis(source, axis, 0), np.moveaxis(target, axis, 0), strict=True):
        out[...] = _chambolle(in_a_row(as_float(channel)), *options)
    return target


def _channels_last(image: Array, channel_axis: Any) -> Array:
    return (
        image[..., None]
        if channel_axis is None
        else np.moveaxis(image, channel_number(channel_axis, image.ndim), -1)
    )


def _channels_back(result: Array, channel_axis: Any) -> Array:
    """Undo `_channels_last`. As in scikit-image, axes of length 1 are dropped first."""
    return result.squeeze() if channel_axis in (None, -1) else np.moveaxis(result.squeeze(), -1, channel_axis)


@stands_for("restoration")
def denoise_nl_means(
    image: ArrayLike,
    patch_size: int = 7,
    patch_distance: int = 11,
    h: float = 0.1,
    fast_mode: bool = True,
    sigma: float = 0.0,
    *,
    preserve_range: bool = False,
    channel_axis: int | None = None,
) -> Array:
    """Replace each pixel by a mean of those within `patch_distance`, weighted by how alike their patches are.

    A larger `h` smooths more. `sigma` is the noise's standard deviation, whose part in a distance is ignored.

    Examples
    --------
    >>> noisy = 0.5 + 0.05 * np.random.default_rng(0).standard_normal((32, 32))
    >>> bool(denoise_nl_means(noisy).std() < 0.01)
    True
    """
    source = _channels_last(picture(image), channel_axis)
    axes, channels = source.ndim - 1, source.shape[-1]
    if not fast_mode or axes not in (2, 3):
        raise Uncovered(
            f"fast_mode is {fast_mode} for {axes} axes, but fastops covers it only for two or three"
        )
    radius = whole_number(patch_size, "patch_size", 0) // 2
    search, h = whole_number(patch_distance, "patch_distance", 0), real_number(h, "h")
    noise = 2 * real_number(sigma * sigma, "sigma") * channels * (2 * radius) ** axes
    if not (1 <= radius <= 1024 and search <= 1024 and 1e-100 < abs(h) < 1e100 and math.isfinite(noise)):
        raise Uncovered("patch_size is below 2, h is 0, or an argument is huge, which fastops does not cover")
    pixels = np.require(as_float(source, preserve_range), np.float64, ["C", "A"])
    pixels = pixels if axes == 3 else pixels[None]
    target, scale = np.empty(pixels.shape), 1 / (channels * h * h * (2 * radius + 1) ** axes)
    drivers.nl_means(pixels, target, axes == 3, radius, search, noise, scale)
    return _channels_back(target.astype(float_type(source.dtype), copy=False), channel_axis)


def _bell(distances: Array, sigma: Any, dtype: np.dtype[Any]) -> Array:
    return np.exp(-0.5 * (distances**2 / sigma**2), dtype=dtype)  # type: ignore[no-any-return]


def _weights_by_place(side: int, sigma: Any, dtype: np.dtype[Any]) -> Array:
    """Return scikit-image's weights, which read a Gaussian of one more column as rows of `side` values."""
    offsets = np.arange(-side // 2, side // 2 + 1)
    weights, used = _bell(np.hypot.outer(offsets, offsets), sigma, dtype), side - 1 + side % 2
    return np.ascontiguousarray(weights.ravel()[: side * side].reshape(side, side)[:used, :used])


@stands_for("restoration")
def denoise_bilateral(
    image: ArrayLike,
    win_size: int | None = None,
    sigma_color: float | None = None,
    sigma_spatial: float = 1,
    bins: int = 10000,
    mode: str = "constant",
    cval: float = 0,
    *,
    channel_axis: int | None = None,
) -> Array:
    """Replace each pixel by a mean of its neighbours, weighted by their nearness in place and in colour.

    By default `sigma_color` is the image's standard deviation, and `win_size` covers three `sigma_spatial`.

    Examples
    --------
    >>> step = np.array([[0.0, 0.0, 1.0, 1.0]] * 2)
    >>> denoise_bilateral(step, sigma_color=0.1, mode="edge").round(3)[0]
    array([0., 0., 1., 1.])
    """
    given = picture(image)
    source = _channels_last(given, channel_axis)
    if source.ndim != 3:
        error = Uncovered if given.ndim == 1 else RefusedValue
        raise error(f"image has shape {given.shape}, but it needs two axes besides any channel_axis")
    if win_size is None:
        win_size = max(5, 2 * math.ceil(3 * real_number(sigma_spatial, "sigma_spatial")) + 1)
    side, bins = whole_number(win_size, "win_size", 1), whole_number(bins, "bins", 1)
    low, high = value_range(given)
    kind = given.dtype.kind
    if (
        given.dtype.char in "?e"
        or not np.isfinite([low, high]).all()
        or (kind == "i" and low < 0)
        or bins > 2**24
    ):
        raise Uncovered(
            "image has booleans, float16, negative integers, a NaN or an infinity, or bins is huge"
        )
    border, cval, channels = pad_mode(mode), real_number(cval, "cval"), source.shape[2]
    if channel_axis is not None and channels not in (3, 4):
        warnings.warn(f"image has {channels} channels, where RGB or RGBA was expected", stacklevel=3)
    if low == high:
        return given
    pixels = in_a_row(as_float(source))
    by_color = _bell(np.linspace(0, high, bins, endpoint=False), sigma_color or pixels.std(), pixels.dtype)
    if low < 0:
        pixels, high = pixels - low, high - low
    target, by_place = np.empty_like(pixels), _weights_by_place(side, sigma_spatial, pixels.dtype)
    drivers.bilateral(pixels, target, by_place, by_color, bins // channels / float(high), border, cval)
    if low < 0:
        target += low
    return _channels_back(target, channel_axis)
