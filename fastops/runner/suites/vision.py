"""The cases for resizing, equalizing, and picking and matching features."""

from collections.abc import Iterator
from functools import partial
from itertools import cycle, product
from typing import Any

import numpy as np

from fastops.runner.engine.config import DatasetMode
from fastops.runner.suites.cases import Case, Label, Work
from fastops.runner.suites.pictures import CONTENTS, NOISE, PHOTO, picture

Shape = tuple[int, ...]

_SMALL, _SMALL_RGB, _HD, _HD_RGB = (256, 320), (160, 200, 3), (1080, 1920), (1080, 1920, 3)
_TILE, _HALF, _TWO_THIRDS, _LARGER = (224, 224), (540, 960), (720, 1280), (1620, 2880)
_METHODS = ("nearest", "linear", "cubic", "lanczos", "area")


def _image_case(
    mode: DatasetMode, op: str, shape: Shape, dtype: str, content: str, group: str = "", **params: Any
) -> Case:
    return Case(
        f"image/{op}",
        {"shape": shape, "dtype": dtype, "content": content, **params},
        partial(picture, content, shape, dtype),
        mode=mode,
        group=group or f"image.{op}",
    )


def _peer_tolerance(dtype: str, method: str, antialias: bool) -> float:
    """Return the error allowed to the peers, which compute something slightly different."""
    top = float(np.iinfo(dtype).max) if dtype.startswith("uint") else 1.0
    if method in ("cubic", "lanczos") and not antialias:
        return 0.2 * top  # OpenCV's cubic has a = -0.75, and its Lanczos four lobes
    if method in ("cubic", "lanczos") and top > 1:
        return 0.15 * top  # Pillow saturates between its two passes
    return 0


def _resize(
    mode: DatasetMode, shape: Shape, dtype: str, content: str, size: Shape, method: str, antialias: bool
) -> Case:
    kind = "antialiased" if antialias else "shrinking" if size < shape else "enlarging"
    params = {"to": Label("x".join(map(str, size))), "method": method, "antialias": antialias}
    return Case(
        "image/resize",
        {"shape": shape, "dtype": dtype, "content": content, **params},
        lambda rng: (picture(content, shape, dtype, rng), size),
        mode=mode,
        atol=1 if dtype.startswith("uint") and method != "nearest" else 0,
        peer_atol=_peer_tolerance(dtype, method, antialias),
        group=f"image.resize, {kind}" + ("" if antialias else " without antialiasing"),
    )


def _descriptors(shape: Shape, others: int, dtype: str, rng: np.random.Generator) -> tuple[Any, Any]:
    """Make two sets of whole numbers, like SIFT's, so that all libraries find the same distances and ties."""
    a, b = (rng.integers(256, size=(count, shape[1])).astype(dtype) for count in (shape[0], others))
    return a, b


def _match(mode: DatasetMode, shape: Shape, others: int, dtype: str, mutual: bool) -> Case:
    size = (shape[0] + others) * shape[1] * np.dtype(dtype).itemsize
    return Case(
        "image/match_features",
        {"shape": shape, "dtype": dtype, "against": Label(others), "mutual": mutual},
        partial(_descriptors, shape, others, dtype),
        mode=mode,
        work=Work(size, 0 if dtype == "uint8" else 3 * shape[0] * others * shape[1]),
        group="image.match_features",
    )


def _precommit() -> Iterator[Case]:
    mode = DatasetMode.PRECOMMIT
    yield _resize(mode, _SMALL, "float32", NOISE, (96, 120), "lanczos", True)
    yield _resize(mode, _SMALL_RGB, "uint8", NOISE, (64, 64), "linear", True)
    yield _resize(mode, _SMALL, "uint8", NOISE, (384, 480), "linear", False)
    yield _resize(mode, _SMALL_RGB, "uint8", NOISE, (80, 100), "nearest", False)
    yield _image_case(mode, "equalize_histogram", _SMALL, "uint8", NOISE)
    yield _image_case(mode, "non_maximum_suppression", _SMALL, "float32", NOISE, threshold=0.5, radius=3)
    yield _match(mode, (100, 64), 120, "float32", True)
    yield _match(mode, (200, 32), 150, "uint8", True)


def _nightly() -> Iterator[Case]:
    mode = DatasetMode.NIGHTLY
    shrunk = [(_HD, "uint8", _TWO_THIRDS), (_HD_RGB, "uint8", _TILE), (_HD, "float32", _HALF)]
    for (shape, dtype, size), method, content in product(shrunk, _METHODS[1:], CONTENTS):
        yield _resize(mode, shape, dtype, content, size, method, True)
    plain = [
        *((_HD, "uint8", size) for size in (_HALF, _TWO_THIRDS, _LARGER)),
        *((_HD_RGB, "uint8", size) for size in (_TILE, _TWO_THIRDS, _LARGER)),
        *((_HD, "float32", size) for size in (_TWO_THIRDS, _LARGER)),
    ]
    for ((shape, dtype, size), method), content in zip(product(plain, _METHODS), cycle(CONTENTS)):
        yield _resize(mode, shape, dtype, content, size, method, False)
    for shape, content in product((_HD, _HD_RGB), CONTENTS):
        yield _image_case(mode, "equalize_histogram", shape, "uint8", content)
    for dtype in ("uint16", "float32"):
        yield _image_case(
            mode, "equalize_histogram", _HD, dtype, PHOTO, "image.equalize_histogram, wider types"
        )
    for radius, content in product((1, 5), CONTENTS):
        yield _image_case(
            mode, "non_maximum_suppression", _HD, "float32", content, threshold=0.5, radius=radius
        )
    for dtype, depth in (("float32", 128), ("uint8", 32)):
        yield from (_match(mode, (2000, depth), 2000, dtype, mutual) for mutual in (True, False))
        yield _match(mode, (20, depth), 20000, dtype, False)


def vision_cases() -> Iterator[Case]:
    yield from _precommit()
    yield from _nightly()
