"""Inputs for the operators whose speed may depend on what the image shows."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from fastops._support.extras import require
from fastops.runner.suites.cases import Label

# As the value of a case's parameter, these go into its name but not to the operator.
NOISE, PHOTO = Label("noise"), Label("photo")
CONTENTS = (NOISE, PHOTO)


@cache
def _photograph(color: bool) -> Any:
    """Return a colour or grey photograph that comes with scikit-image and needs no download."""
    data = require("skimage.data", "a case on a photograph", "peers")
    return data.astronaut() if color else data.camera()


def _mirrored(positions: Any, length: int) -> Any:
    return np.minimum(positions % (2 * length), -(positions + 1) % (2 * length))


def _levels(shape: tuple[int, ...]) -> Any:
    """Return the photograph, mirrored as often as needed. A volume pans across it by one pixel per slice."""
    if len(shape) not in (2, 3):
        raise ValueError(f"shape is {shape}, but a photograph has 2 or 3 axes")
    color = shape[2:] == (3,)
    photo = _photograph(color)
    pan = np.arange(shape[0])[:, None, None] if len(shape) == 3 and not color else 0
    rows, columns = shape[:2] if color else shape[-2:]
    return photo[
        _mirrored(np.arange(rows)[:, None] + pan, photo.shape[0]),
        _mirrored(np.arange(columns) + pan, photo.shape[1]),
    ]


def picture(content: str, shape: tuple[int, ...], dtype: DTypeLike, rng: np.random.Generator) -> Any:
    """Return uniform "noise" or a "photo": grey, RGB if `shape` is (H, W, 3), or else a volume.

    Unsigned integers fill their range, floats lie in [0, 1], and booleans mark the brighter half of that.
    In types wider than uint8, each of a photograph's 256 levels is spread at random over its share of the
    range, as a finer sensor's noise would spread it. Only "photo" needs scikit-image.

    Examples
    --------
    >>> picture(NOISE, (4, 6, 3), "uint16", np.random.default_rng(0)).shape
    (4, 6, 3)
    """
    kind: np.dtype[Any] = np.dtype(dtype)
    if content not in CONTENTS:
        raise ValueError(f"content is {content!r}, not one of {', '.join(CONTENTS)}")
    if kind.kind not in "buf":
        raise ValueError(f"dtype is {kind}, not boolean, unsigned or floating")
    if kind.kind == "b":
        return picture(content, shape, np.uint8, rng) >= 128
    if kind.kind == "f":
        noise = rng.random(shape, kind)
        return noise if content == NOISE else (_levels(shape) + noise) / 256
    if content == NOISE:
        return rng.integers(256**kind.itemsize, size=shape, dtype=kind)
    share = 256 ** (kind.itemsize - 1)
    return _levels(shape).astype(kind) * kind.type(share) + rng.integers(share, size=shape, dtype=kind)
