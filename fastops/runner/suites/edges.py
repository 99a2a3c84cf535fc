"""The cases for large kernels, CLAHE, Canny's detector, the bilateral filter and template matching."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from fastops.runner.engine.config import DatasetMode
from fastops.runner.references.borders import halo, padded
from fastops.runner.references.edges import valid_convolution
from fastops.runner.references.filters import bell
from fastops.runner.suites.cases import Case, Label
from fastops.runner.suites.pictures import NOISE, PHOTO, picture

Shape = tuple[int, ...]

_SMALL, _HD, _HD_RGB = (96, 160), (1080, 1920), (1080, 1920, 3)
_IMAGES = list(product((_HD, _HD_RGB), ("uint8", "float32")))
_CHANNEL_SIGMA = {"uint8": 30, "float32": 0.12}
# OpenCV's products are float32, which shows in faint windows.
_PEERS_SCORES_OFF = 0.02


def _case(
    op: str, shape: Shape, dtype: str, params: dict[str, Any], second: Any = None, **options: Any
) -> Case:
    """Return a case on a photograph, or on noise if it is small. `second` makes a further input from that."""
    mode, content = (DatasetMode.PRECOMMIT, NOISE) if shape == _SMALL else (DatasetMode.NIGHTLY, PHOTO)

    def inputs(rng: np.random.Generator) -> tuple[Any, ...]:
        pixels = picture(content, shape, dtype, rng)
        return (pixels, second(pixels, rng)) if second else (pixels,)

    described = {"shape": shape, "dtype": dtype, "content": content, **params}
    return Case(f"image/{op}", described, inputs, mode=mode, **{"group": f"image.{op}", **options})


def _by_one_fft(image: Any, kernel: Any) -> Any:
    """Return the convolution with an odd kernel, for which direct sums in NumPy would take minutes."""
    framed = padded(np.atleast_3d(image).astype(float), [*halo(kernel.shape), (0, 0)], "reflect")
    exact = valid_convolution(framed, kernel[..., None]).reshape(image.shape)
    return (exact.round() if image.dtype.kind == "u" else exact).astype(image.dtype)


def _convolve(shape: Shape, dtype: str, side: int) -> Case:
    def kernel(_: Any, rng: np.random.Generator) -> Any:
        return rng.dirichlet(np.ones(side * side)).reshape(side, side)

    params, atol = {"kernel": Label(f"{side}x{side}")}, int(dtype == "uint8")
    group = "image.convolve, large kernels"
    return _case("convolve", shape, dtype, params, kernel, reference=_by_one_fft, atol=atol, group=group)


def _gaussian(shape: Shape, dtype: str, sigma: float) -> Case:
    reference = partial(_by_one_fft, kernel=np.outer(bell(sigma), bell(sigma)))
    levels = int(dtype == "uint8")  # OpenCV's weights have 8 bits, which is coarse for so many
    options = {"reference": reference, "atol": levels, "peer_atol": 8 * levels}
    return _case(
        "gaussian_blur", shape, dtype, {"sigma": sigma}, group="image.gaussian_blur, wide", **options
    )


def _bilateral(shape: Shape, dtype: str, radius: int) -> Case:
    params = {"sigma_space": 3, "sigma_color": _CHANNEL_SIGMA[dtype], "radius": radius}
    return _case("bilateral_filter", shape, dtype, params, atol=int(dtype == "uint8"), peer_atol=1e-4)


def _match(shape: Shape, dtype: str, side: int) -> Case:
    def patch(pixels: Any, _: np.random.Generator) -> Any:
        return pixels[len(pixels) // 8 :, pixels.shape[1] // 8 :][:side, :side].copy()

    params = {"template": Label(f"{side}x{side}")}
    return _case("match_template", shape, dtype, params, patch, peer_atol=_PEERS_SCORES_OFF)


def edge_cases() -> Iterator[Case]:
    yield from (_convolve(_SMALL, "float32", 21), _bilateral(_SMALL, "uint8", 2), _match(_SMALL, "uint8", 16))
    for size in (_SMALL, _HD, _HD_RGB):
        yield _case("canny", size, "uint8", {"low": 50, "high": 150})
        yield _case("clahe", size, "uint8", {}, atol=1)
    yield _case("clahe", _HD, "uint16", {}, atol=1)
    yield from (_case("clahe", size, "float32", {}, peer_atol=0.51 / 255) for size in (_HD, _HD_RGB))
    for shape, dtype in _IMAGES:
        yield from (_convolve(shape, dtype, side) for side in (21, 63, 201))
        yield from (_bilateral(shape, dtype, radius) for radius in (2, 4))
        yield from (_match(shape, dtype, side) for side in (32, 128))
    yield from (_convolve((2048, 2048), "float32", side) for side in (63, 127))
    yield from (_gaussian(_HD, dtype, sigma) for dtype, sigma in product(("uint8", "float32"), (16, 40)))
