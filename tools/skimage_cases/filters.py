"""Filters, features, warps and denoisers, and the two workflows that are made of them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from skimage import color, exposure, feature, filters, measure, metrics, morphology, restoration, transform

from . import WORKFLOWS, Work, case, photo, volume


def _simple(
    name: str,
    call: Callable[[Any], Any],
    dtype: str = "float64",
    form: str = "grey",
    rtol: float | None = None,
) -> None:
    """Register a call on one picture."""

    def make(size: int) -> Work:
        image = photo({"grey": (size, size), "RGB": (size, size, 3), "volume": volume(size)}[form], dtype)
        return lambda: call(image)

    details = [dtype, *[form] * (form != "grey")]
    case(f"{name}, {', '.join(details)}", rtol=rtol)(make)


_DISK = morphology.disk(5)
_BLUR = np.outer(np.hanning(11), np.hanning(11))[1:-1, 1:-1] / 25
_TILT = np.array([[0.95, 0.1, 20], [-0.05, 1.02, 10], [2e-5, 1e-5, 1]])

_simple("`filters.frangi`, 3 sigmas", lambda a: filters.frangi(a, (1, 3, 5)))
_simple("`filters.frangi`, sigma 2", lambda a: filters.frangi(a, [2]), "float32", "volume")
_simple("`filters.sato`, 3 sigmas", lambda a: filters.sato(a, (1, 3, 5)))
_simple("`filters.sobel`", lambda a: filters.sobel(a))
_simple("`filters.unsharp_mask`, radius 2", lambda a: filters.unsharp_mask(a, 2))
_simple("`filters.threshold_otsu`", lambda a: filters.threshold_otsu(a))
_simple("`filters.threshold_otsu`", lambda a: filters.threshold_otsu(a), "uint8")
_simple("`filters.threshold_sauvola`, window 25", lambda a: filters.threshold_sauvola(a, 25), "uint8")
_simple("`filters.threshold_niblack`", lambda a: filters.threshold_niblack(a), rtol=1e-7)
_simple("`filters.rank.median`, disk of radius 5", lambda a: filters.rank.median(a, _DISK), "uint8")
_simple("`filters.rank.mean`, disk of radius 5", lambda a: filters.rank.mean(a, _DISK), "uint8")
_simple("`filters.rank.entropy`, disk of radius 5", lambda a: filters.rank.entropy(a, _DISK), "uint8")
_simple("`feature.canny`, sigma 2", lambda a: feature.canny(a, 2))
_simple(
    "`feature.hessian_matrix` and its eigenvalues, sigma 2",
    lambda a: feature.hessian_matrix_eigvals(feature.hessian_matrix(a, 2, use_gaussian_derivatives=False)),
)
_simple(
    "`feature.hessian_matrix` and its eigenvalues, sigma 2",
    lambda a: feature.hessian_matrix_eigvals(feature.hessian_matrix(a, 2, use_gaussian_derivatives=True)),
    form="volume",
)
_simple(
    "`feature.structure_tensor` and its eigenvalues",
    lambda a: feature.structure_tensor_eigenvalues(feature.structure_tensor(a)),
)
_simple(
    "`feature.structure_tensor` and its eigenvalues",
    lambda a: feature.structure_tensor_eigenvalues(feature.structure_tensor(a)),
    form="volume",
)
_simple("`transform.rotate`", lambda a: transform.rotate(a, 30))
_simple("`transform.rotate`", lambda a: transform.rotate(a, 30), "uint8", "RGB")
_simple("`transform.warp`, cubic perspective", lambda a: transform.warp(a, _TILT, order=3))
_simple(
    "`restoration.rolling_ball`, radius 25",
    lambda a: restoration.rolling_ball(a, radius=25),
    "uint8",
)
_simple("`restoration.rolling_ball`, radius 25", lambda a: restoration.rolling_ball(a * 1000, radius=25))
_simple("`restoration.denoise_tv_chambolle`", lambda a: restoration.denoise_tv_chambolle(a))
_simple("`restoration.denoise_nl_means`", lambda a: restoration.denoise_nl_means(a), rtol=1e-6)
_simple("`restoration.denoise_bilateral`", lambda a: restoration.denoise_bilateral(a))
_simple(
    "`restoration.richardson_lucy`, 9x9, 5 steps",
    lambda a: restoration.richardson_lucy(a, _BLUR, 5),
)
_simple("`feature.match_template`, 25x25", lambda a: feature.match_template(a, a[5:30, 5:30]), rtol=1e-5)
_simple("`metrics.structural_similarity`", lambda a: metrics.structural_similarity(a, a[::-1], data_range=1))


@case("vessels in CT", WORKFLOWS)
def _vessels(size: int) -> Work:
    shape, rng = volume(size), np.random.default_rng(0)
    z, y, x = np.ogrid[: shape[0], : shape[1], : shape[2]]
    distance = np.hypot((y + 6 * np.sin(x / 17)) % 32 - 16, (z + 3 * np.cos(x / 23)) % 16 - 8)
    scan = (40 + 300 * np.exp(-((distance / 2.5) ** 2)) + rng.normal(0, 20, shape)).astype(np.int16)

    def work() -> object:
        smooth = filters.gaussian(np.clip(scan, -100, 500), 1, preserve_range=True)
        tubes = filters.frangi(smooth, (1, 2, 3), black_ridges=False)
        vessels = morphology.remove_small_objects(tubes > filters.threshold_otsu(tubes), max_size=50)
        return measure.regionprops_table(measure.label(vessels), scan, ("area", "intensity_mean"))["area"]

    return work


@case("enhancing and denoising a photograph", WORKFLOWS, rtol=1e-9)
def _photograph(size: int) -> Work:
    noise = np.random.default_rng(0).normal(0, 12, (size, size, 3))
    shot = np.clip(photo((size, size, 3), "uint8") + noise, 0, 255).astype(np.uint8)

    def work() -> object:
        clean = restoration.denoise_tv_chambolle(
            transform.rotate(shot, 3, mode="edge"), 0.05, channel_axis=-1
        )
        lab = color.rgb2lab(clean)
        light = exposure.equalize_adapthist(np.clip(lab[..., 0] / 100, 0, 1), clip_limit=0.02)
        lab[..., 0] = 100 * filters.unsharp_mask(light, 2, 0.7)
        result = color.lab2rgb(lab)
        return result, metrics.structural_similarity(result, clean, data_range=1, channel_axis=-1)

    return work
