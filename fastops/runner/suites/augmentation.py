"""The cases for warps, colour spaces, and a pipeline that augments photographs for training."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from fastops import image
from fastops.runner.engine.config import DatasetMode
from fastops.runner.suites.cases import Case, Label
from fastops.runner.suites.pictures import NOISE, PHOTO, picture
from fastops.runtime.threads import get_num_threads

Shape = tuple[int, ...]

PIPELINE = "pipeline/augment"
SIGMA, MEAN, STD = 1.0, 0.45, 0.225  # of its blur, and of its tensor
_CACHED_PIXELS = 1 << 18  # that a thread takes through all the steps at a time
_WARPS, _METHODS = ("warp_affine", "warp_perspective", "remap"), ("nearest", "linear", "cubic")
_CONVERSIONS = [("rgb", space) for space in ("gray", "bgr", "hsv", "lab", "ycrcb")]
_CONVERSIONS += [(space, "rgb") for space in ("hsv", "lab", "ycrcb")]


def augment(photos: Any, masks: Any, boxes: Any, matrices: Any, hues: Any, size: Shape, mode: str) -> Any:
    """Crop to `boxes` unless there are none, warp, turn the hues and blur. Return a tensor, and the masks."""
    count, few = len(photos), max(_CACHED_PIXELS * get_num_threads() // math.prod(size), 1)
    tensor, labels = np.empty((count, 3, *size), np.float32), np.empty((count, *size, 1), masks.dtype)
    for first in range(0, count, few):
        part = np.s_[first : first + few]
        pixels, mask = photos[part], masks[part]
        if len(boxes):
            pixels = _cropped(pixels, boxes[part], size, "linear")
            mask = _cropped(mask, boxes[part], size, "nearest")
        image.warp_affine(mask, matrices[part], size, method="nearest", mode=mode, out=labels[part])
        pixels = image.convert_color(image.warp_affine(pixels, matrices[part], size, mode=mode), "rgb", "hsv")
        pixels[..., 0] += hues[part, None, None]
        pixels = image.gaussian_blur(image.convert_color(pixels, "hsv", "rgb"), SIGMA)
        image.to_tensor(pixels, mean=MEAN, std=STD, out=tensor[part])
    return tensor, labels


def _cropped(batch: Any, boxes: Any, size: Shape, method: str) -> Any:
    results = np.empty((len(batch), *size, batch.shape[3]), batch.dtype)
    for one, (top, left, side), out in zip(batch, boxes.tolist(), results, strict=True):
        image.resize(one[top : top + side, left : left + side], size, method=method, antialias=False, out=out)
    return results


def _turn(size: Shape, degrees: float, scale: float) -> Any:
    """Return the matrix that turns and scales about the centre."""
    cos, sin = scale * np.cos(np.radians(degrees)), scale * np.sin(np.radians(degrees))
    linear, centre = np.array([[cos, sin], [-sin, cos]]), (np.array(size[1::-1]) - 1) / 2
    return np.column_stack([linear, centre - linear @ centre])


def _warp_inputs(
    op: str, shape: Shape, dtype: str, content: str, rng: np.random.Generator
) -> tuple[Any, ...]:
    pixels, matrix = picture(content, shape, dtype, rng), _turn(shape, 17, 1.1)
    if op == "remap":  # an elastic distortion
        y, x = np.indices(shape[:2], np.float32)
        return pixels, x + 8 * np.sin(y / 37), y + 8 * np.cos(x / 23)
    tilt = (0.1037 / shape[1], -0.0519 / shape[0], 1)
    return pixels, matrix if op == "warp_affine" else np.vstack([matrix, tilt]), shape[:2]


def _warp(
    run: DatasetMode, op: str, shape: Shape, dtype: str, content: str, method: str, **more: Any
) -> Case:
    # OpenCV's coordinates are float32, so its nearest pixel may be the other one; its cubic has a = -0.75.
    allowed = {"nearest": 1, "linear": 1 / 32, "cubic": 0.2}[method] * (255 if dtype == "uint8" else 1)
    return Case(
        f"image/{op}",
        {"shape": shape, "dtype": dtype, "content": content, "method": method, **more},
        partial(_warp_inputs, op, shape, dtype, content),
        mode=run,
        atol=1 if dtype == "uint8" and method != "nearest" else 0,
        peer_atol=allowed,
        group="warps and remap",
    )


def _conversion(run: DatasetMode, shape: Shape, dtype: str, content: str, source: str, target: str) -> Case:
    # OpenCV's Lab comes from tables, its YCrCb has rounded coefficients, and its hue is off near grey.
    allowed = {"lab": 1, "hsv": 5}.get(target, 2e-3) if dtype == "float32" else 2
    return Case(
        "image/convert_color",
        {"shape": shape, "dtype": dtype, "content": content, "source": source, "target": target},
        lambda rng: image.convert_color(picture(content, shape, dtype, rng), "rgb", source),
        mode=run,
        atol=1 if dtype == "uint8" and target != "bgr" else 0,
        peer_atol=allowed,
        group="image.convert_color",
    )


def _pipeline_inputs(
    count: int, side: int, size: Shape, content: str, rng: np.random.Generator
) -> tuple[Any, ...]:
    """Where the photographs already have the result's size, the matrices alone crop them."""
    photos = picture(content, (count * side, side, 3), np.uint8, rng).reshape(count, side, side, 3)
    sides = rng.integers(7 * side // 10, side, count if side > size[0] else 0)
    boxes = np.column_stack([rng.integers(side - sides), rng.integers(side - sides), sides])
    matrices = np.array([_turn(size, rng.uniform(-20, 20), rng.uniform(0.9, 1.2)) for _ in range(count)])
    return photos, photos[..., :1] // 128, boxes, matrices, rng.integers(20, size=count, dtype=np.uint8), size


def _pipeline(run: DatasetMode, count: int, side: int, size: int, content: str, mode: str) -> Case:
    return Case(
        PIPELINE,
        {"shape": (count, side, side, 3), "content": content, "to": Label(f"{size}x{size}"), "mode": mode},
        partial(_pipeline_inputs, count, side, (size, size), content),
        mode=run,
        atol=0.1,  # a level of hue is up to 8.5 of a colour, before the blur
        peer_atol=1,  # a mask's nearest pixel may be the other one
        group=f"augmentation, {side}x{side} to {size}x{size}",
    )


def _precommit() -> Iterator[Case]:
    run, shape = DatasetMode.PRECOMMIT, (96, 160)
    yield _warp(run, "warp_affine", (*shape, 3), "uint8", NOISE, "linear")
    yield _warp(run, "warp_perspective", shape, "float32", NOISE, "cubic", mode="reflect")
    yield _warp(run, "remap", shape, "uint8", NOISE, "nearest")
    yield _conversion(run, (*shape, 3), "uint8", NOISE, "rgb", "lab")
    yield _pipeline(run, 4, 100, 32, NOISE, "constant")


def _nightly() -> Iterator[Case]:
    run, shape, dtypes = DatasetMode.NIGHTLY, (1080, 1920), ("uint8", "float32")
    for op, channels, dtype, method in product(_WARPS, ((), (3,)), dtypes, _METHODS):
        yield _warp(run, op, (*shape, *channels), dtype, PHOTO, method)
    for mode in ("reflect", "nearest", "wrap"):
        yield _warp(run, "warp_affine", (*shape, 3), "uint8", PHOTO, "linear", mode=mode)
    for dtype, spaces in product(dtypes, _CONVERSIONS):
        yield _conversion(run, (*shape, 3), dtype, PHOTO, *spaces)
    for sizes, mode in product(((16, 1024, 224), (1024, 32, 32)), ("constant", "mirror")):
        yield _pipeline(run, *sizes, PHOTO, mode)


def augmentation_cases() -> Iterator[Case]:
    yield from _precommit()
    yield from _nightly()
