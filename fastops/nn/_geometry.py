"""Where the windows of a convolution or pooling lie."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fastops._arrays import whole_number

LONGEST = 2**30  # so that the product of two lengths fits 64 bits

Pair = int | Sequence[int]
Padding = int | str | Sequence[int | Sequence[int]]


class ConvWindow(NamedTuple):
    """A window's size, stride, dilation and padding along one axis."""

    size: int
    stride: int
    dilation: int
    before: int
    after: int

    @property
    def span(self) -> int:
        return (self.size - 1) * self.dilation + 1


class ConvAxis(NamedTuple):
    """A window along one axis with the input's and output's lengths."""

    size: int
    out: int
    window: int
    stride: int
    dilation: int
    before: int
    after: int


# As the drivers take it: images, channels, filters, groups, the two axes, and whether the channels are last.
ConvShape = tuple[int, int, int, int, tuple[ConvAxis, ConvAxis], bool]


def _two(value: Any, argument: str) -> tuple[Any, Any]:
    value = value.tolist() if isinstance(value, np.ndarray) else value
    if not isinstance(value, tuple | list):
        return value, value
    if not 1 <= len(value) <= 2:
        raise ValueError(f"{argument} is {value!r}, but it takes one value or two")
    return value[0], value[-1]


def pair(value: Any, argument: str, least: int = 1) -> tuple[int, int]:
    if type(value) is int and least <= value <= LONGEST:
        return value, value
    first, second = _two(value, argument)
    return whole_number(first, argument, least, LONGEST), whole_number(second, argument, least, LONGEST)


def windows(
    size: tuple[int, int], stride: Pair, dilation: Pair, padding: Padding
) -> tuple[ConvWindow, ConvWindow]:
    strides, dilations = pair(stride, "stride"), pair(dilation, "dilation")
    if not isinstance(padding, str):
        pads = [pair(pad, "padding", 0) for pad in _two(padding, "padding")]
    elif padding.lower() == "valid":
        pads = [(0, 0)] * 2
    elif padding.lower() != "same":
        raise ValueError(f"padding is {padding!r}, not numbers, 'valid' or 'same'")
    elif strides != (1, 1):
        raise ValueError(f"padding 'same' needs a stride of 1, not {stride}")
    else:
        totals = [(length - 1) * step for length, step in zip(size, dilations, strict=True)]
        pads = [(total // 2, total - total // 2) for total in totals]
    return (
        ConvWindow(size[0], strides[0], dilations[0], *pads[0]),
        ConvWindow(size[1], strides[1], dilations[1], *pads[1]),
    )


def _slide(window: ConvWindow, size: int, name: str, ceil_mode: bool) -> ConvAxis:
    room = size + window.before + window.after - window.span + (window.stride - 1 if ceil_mode else 0)
    if room < 0 or size == 0:
        raise ValueError(
            f"x has a {name} of {size}, with padding of {window.before} and {window.after}: "
            f"too little for a window that spans {window.span}"
        )
    out = room // window.stride + 1
    if ceil_mode and (out - 1) * window.stride >= size + window.before:  # it would hold only padding
        out -= 1
    return ConvAxis(size, out, *window)


@lru_cache(maxsize=1024)
def slide(
    along: tuple[ConvWindow, ConvWindow],
    shape: tuple[int, ...],
    channels_last: bool,
    filters: int,
    ceil_mode: bool = False,
) -> tuple[tuple[ConvAxis, ConvAxis], tuple[int, ...]]:
    """Return a `ConvAxis` for the height and width of images of this shape, and the shape of the output."""
    height, width = shape[-3:-1] if channels_last else shape[-2:]
    y, x = _slide(along[0], height, "height", ceil_mode), _slide(along[1], width, "width", ceil_mode)
    return (y, x), (*shape[:-3], *((y.out, x.out, filters) if channels_last else (filters, y.out, x.out)))
