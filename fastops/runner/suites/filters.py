"""The cases for linear filters, gradients and normalization."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from fastops.runner.engine.config import DatasetMode
from fastops.runner.suites.cases import Case, Work

Shape = tuple[int, ...]

_SMALL, _SMALL_RGB, _HD, _VOLUME = (256, 320), (160, 200, 3), (1080, 1920), (128, 256, 256)
_IMAGES = [(*size, *channels) for size in ((512, 512), _HD, (2160, 3840)) for channels in ((), (3,))]
_FLOATS, _LEVELS = ("float32", "float64"), ("uint8", "uint16")
_SIZES: list[Shape] = [(1, 2, 5, 16), (3, 5, 7, 11), (3, 5, 15, 51)]  # sigmas, windows and boxes
_LARGE_WINDOWS = list(product((_IMAGES[0], _HD, (*_HD, 3)), _FLOATS, (15, 21, 31)))

# The arguments of the operators that have one case per mode.
_OTHERS: dict[str, dict[str, Any]] = {
    "correlate": {"window": (5, 5)},
    "correlate1d": {"window": (8,), "axis": 0},
    "convolve1d": {"window": (8,), "axis": 1},
    "gaussian_filter1d": {"sigma": 2, "axis": 0},
    "uniform_filter1d": {"size": 9, "axis": 1},
    "prewitt": {"axis": 0},
    "laplace": {},
    "gaussian_laplace": {"sigma": 2},
    "gaussian_gradient_magnitude": {"sigma": 2},
    "generic_laplace": {"derivative2": "prewitt"},
    "generic_gradient_magnitude": {"derivative": "sobel"},
}
_RESCALINGS = ("normalize", "standardize", "statistics")
_IMAGE_FILTERS = "image filters, uint8 and uint16"
# Rounded results may be off by one level. OpenCV's fixed-point weights need more.
_LEVELS_OFF = {("image/gaussian_blur", "uint8"): 2, ("image/gaussian_blur", "uint16"): 8}


def _inputs(shape: Shape, dtype: str, window: Shape, rng: np.random.Generator) -> tuple[Any, ...]:
    """Make noise and, if there is a window, weights that add up to 1."""
    kind = np.dtype(dtype)
    if kind.kind == "u":
        pixels = rng.integers(256**kind.itemsize, size=shape, dtype=kind)
    else:
        pixels = rng.random(shape, kind)
    return (pixels, rng.dirichlet(np.ones(math.prod(window))).reshape(window)) if window else (pixels,)


def _work(op: str, shape: Shape, dtype: str, params: dict[str, Any]) -> Work | None:
    """Return the work of a filter with weights, or None for operators whose bytes the runner counts."""
    size = math.prod(shape)
    if op.startswith("image") and (params.get("sigma", 0) >= 8 or math.prod(params.get("window", ())) >= 121):
        return None  # an FFT may make these, with far fewer operations
    if "window" in params:
        flops = 2 * math.prod(params["window"])
    elif "sigma" in params:
        passes = 1 if op.endswith("1d") else 2 if shape[-1] == 3 else len(shape)
        terms = 2 if op.endswith(("laplace", "magnitude")) else 1
        flops = terms * passes * (3 * int(4 * params["sigma"] + 0.5) + 1)  # a pair of taps shares a product
    else:
        return None
    wide = dtype == "float64" or op.startswith("ndimage")
    return Work(2 * size * np.dtype(dtype).itemsize, flops * size, wide)


def _case(mode: DatasetMode, group: str, op: str, shape: Shape, dtype: str, **params: Any) -> Case:
    return Case(
        op,
        {"shape": shape, "dtype": dtype, **params},
        partial(_inputs, shape, dtype, params.get("window", ())),
        mode=mode,
        work=_work(op, shape, dtype, params),
        atol=1 if group == _IMAGE_FILTERS else 0,
        peer_atol=_LEVELS_OFF.get((op, dtype), 0),
        group=group,
    )


def _filters(mode: DatasetMode, module: str, shape: Shape, dtype: str, sizes: list[Shape]) -> Iterator[Case]:
    """Yield gaussians, convolutions and boxes of the three lists of `sizes`, and a Sobel filter."""
    sigmas, windows, boxes = sizes
    rgb = shape[-1] == 3
    if module == "image":
        group = "image filters, float" if dtype in _FLOATS else _IMAGE_FILTERS
        case = partial(_case, mode, group, shape=shape, dtype=dtype)
        gaussian, box = "image/gaussian_blur", "image/box_blur"
    else:
        group = "ndimage filters, " + ("float" if dtype in _FLOATS else "integer")
        case = partial(_case, mode, group, shape=shape, dtype=dtype)
        gaussian, box = "ndimage/gaussian_filter", "ndimage/uniform_filter"
        if not rgb:
            yield case("ndimage/sobel", axis=1)
    axes: dict[str, Any] = {"axes": (0, 1)} if rgb and module == "ndimage" else {}
    yield from (case(gaussian, sigma=sigma, **axes) for sigma in sigmas)
    yield from (case(f"{module}/convolve", window=(n,) * (len(shape) - rgb), **axes) for n in windows)
    yield from (case(box, size=size, **axes) for size in boxes)


def _pipeline(mode: DatasetMode, shape: Shape, dtype: str) -> Iterator[Case]:
    for name in ("sobel_gradients", *_RESCALINGS):
        yield _case(mode, f"image.{name}", f"image/{name}", shape, dtype)
    if dtype in ("uint8", "float32"):
        yield _case(mode, "image.to_tensor", "image/to_tensor", shape, dtype, mean=0.5, std=0.25)


def _others(mode: DatasetMode, shape: Shape) -> Iterator[Case]:
    for name, params in _OTHERS.items():
        yield _case(mode, "ndimage, other filters", f"ndimage/{name}", shape, "float32", **params)


def _precommit() -> Iterator[Case]:
    mode = DatasetMode.PRECOMMIT
    yield from _filters(mode, "ndimage", _SMALL, "float32", [(1, 5), (3, 7), (3, 15)])
    yield from _filters(mode, "ndimage", _SMALL_RGB, "float64", [(2,), (5,), (5,)])
    yield from _filters(mode, "ndimage", _SMALL, "uint8", [(2,), (3,), (5,)])
    yield from _filters(mode, "image", _SMALL_RGB, "uint8", [(2,), (5,), (5,)])
    yield from _filters(mode, "image", _SMALL, "uint16", [(1,), (), (15,)])
    yield from _others(mode, _SMALL)
    yield from _pipeline(mode, _SMALL, "float32")
    yield from _pipeline(mode, _SMALL_RGB, "uint8")
    yield _case(DatasetMode.ALL, "ndimage, 8x8 array", "ndimage/gaussian_filter", (8, 8), "float64", sigma=1)


def _nightly() -> Iterator[Case]:
    mode = DatasetMode.NIGHTLY
    for shape, dtype in product(_IMAGES, _FLOATS + _LEVELS):
        yield from _filters(mode, "ndimage" if dtype in _FLOATS else "image", shape, dtype, _SIZES)
        yield from _pipeline(mode, shape, dtype)
    for shape, dtype in product((_IMAGES[1], _HD), _LEVELS):
        yield from _filters(mode, "ndimage", shape, dtype, _SIZES)
    for dtype in _FLOATS:
        yield from _filters(mode, "ndimage", _VOLUME, dtype, [_SIZES[0], (3,), _SIZES[2]])
    for shape, dtype, n in _LARGE_WINDOWS:
        axes = {"axes": (0, 1)} if len(shape) == 3 else {}
        yield _case(mode, "ndimage, large windows", "ndimage/convolve", shape, dtype, window=(n, n), **axes)
    yield from _others(mode, _HD)


def filter_cases() -> Iterator[Case]:
    yield from _precommit()
    yield from _nightly()


def float_image_cases() -> Iterator[Case]:
    """Yield the float filters that sum as OpenCV's do, and so are held to its speed."""
    yield from _filters(DatasetMode.PRECOMMIT, "image", _SMALL, "float32", [(2,), (5,), (15,)])
    for shape, dtype in product(_IMAGES, _FLOATS):
        yield from _filters(DatasetMode.NIGHTLY, "image", shape, dtype, _SIZES)
    for shape, dtype, n in _LARGE_WINDOWS:
        yield _case(
            DatasetMode.NIGHTLY, "image, large windows", "image/convolve", shape, dtype, window=(n, n)
        )
