"""The calls that calibration times: one of any size for each ladder."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from fastops._arrays import Array
from fastops._cost_model.ladders import side_for

Make = Callable[[tuple[int, ...], str], Array]  # an input of this shape and dtype
Arguments = tuple[tuple[Any, ...], dict[str, Any]]


class Probe(NamedTuple):
    op: str
    number: int  # that of its loads
    arguments: Callable[[Make, int], Arguments]


def _square(dtype: str, make: Make, size: int, **kwargs: Any) -> Arguments:
    return (make((side_for(size),) * 2, dtype),), kwargs


def _pair(dtype: str, make: Make, size: int) -> Arguments:
    return (make((size,), dtype), make((size,), dtype)), {}


def _colours(dtype: str, make: Make, size: int, **kwargs: Any) -> Arguments:
    return (make((side_for(size / 3), side_for(size / 3), 3), dtype),), kwargs


def _matrices(rows: int, columns: int, make: Make, size: int) -> Arguments:
    """Return the arguments of a `matmul` probe. A length of 0 grows with the size."""
    side = side_for(size if rows or columns else size / 3)
    return (make((rows or side, side), "f"), make((side, columns or side), "f")), {}


def _layer(channels: int, window: int, groups: int, layout: str, make: Make, size: int) -> Arguments:
    side = side_for(size / channels)
    shape = (1, channels, side, side) if layout == "NCHW" else (1, side, side, channels)
    width = 3 if window == 3 else 2
    weight = make((channels, channels // groups, window, width), "f")
    return (make(shape, "f"), weight), {"padding": window // 2, "groups": groups, "layout": layout}


def _all() -> Iterator[Probe]:
    """Yield every probe. Each operation's first is its typical call."""
    for op, dtype in product(("add", "divide", "power", "equal"), "fd"):
        yield Probe(op, 1, partial(_pair, dtype))
    for count, rows, columns in ((32, 0, 0), (1, 1, 0), (8, 8, 0), (1, 0, 1), (8, 0, 8)):
        yield Probe("matmul", count, partial(_matrices, rows, columns))
    for size, dtype in ((4, "f"), (1, "B")):
        yield Probe("transpose", size, partial(_square, dtype))
        yield Probe("transpose", size, partial(_colours, dtype, axes=(2, 1, 0)))
    for dtype in "fdB":
        for side in (3, 13):
            yield Probe(
                "convolve", side**2, partial(_square, dtype, kernel=np.full((side, side), side**-2.0))
            )
        for sigma in (1, 8):
            yield Probe("gaussian_blur", 16 * sigma + 2, partial(_square, dtype, sigma=sigma))
        if dtype != "B":
            yield Probe("sobel_gradients", 1, partial(_square, dtype))
        for op in ("normalize", "standardize"):
            yield Probe(op, 1, partial(_square, dtype))
            yield Probe(op, 1, partial(_colours, dtype, axis=(0, 1)))
    for layout in ("NCHW", "NHWC"):
        for window, channels in product((3, 2), (64, 8)):
            yield Probe("conv2d", channels, partial(_layer, channels, window, 1, layout))
        yield Probe("conv2d", 1, partial(_layer, 32, 3, 32, layout))


PROBES = tuple(_all())
