"""Where the windows of a convolution or pooling lie."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fastops._arrays import whole_number

LONGEST = 2**30  # so that the product of two lengths fits 64 bits
SIDES = ("depth", "height", "width")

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
ConvShape = tuple[int, int, int, int, tuple[ConvAxis, ...], bool]


def spread(value: Any, argument: str, count: int = 2) -> tuple[Any, ...]:
    """Return a value for each of two or three axes, given as many or one for all."""
    value = value.tolist() if isinstance(value, np.ndarray) else value
    if not isinstance(value, tuple | list):
        return (value,) * count
    if len(value) not in (1, count):
        raise ValueError(
            f"{argument} is {value!r}, but it takes one value or {'two' if count == 2 else 'three'}"
        )
    return tuple(value) * (count // len(value))


def lengths(value: Any, argument: str, count: int = 2, least: int = 1) -> tuple[int, ...]:
    """Return a whole number for each of two or three axes."""
    if type(value) is int and least <= value <= LONGEST:
        return (value,) * count
    return tuple(whole_number(one, argument, least, LONGEST) for one in spread(value, argument, count))


def windows(size: Sequence[int], stride: Pair, dilation: Pair, padding: Padding) -> tuple[ConvWindow, ...]:
    rank = len(size)
    strides, dilations = lengths(stride, "stride", rank), lengths(dilation, "dilation", rank)
    if not isinstance(padding, str):
        pads = [lengths(pad, "padding", least=0) for pad in spread(padding, "padding", rank)]
    elif padding.lower() == "valid":
        pads = [(0, 0)] * rank
    elif padding.lower() != "same":
        raise ValueError(f"padding is {padding!r}, not numbers, 'valid' or 'same'")
    elif max(strides) > 1:
        raise ValueError(f"padding 'same' needs a stride of 1, not {stride}")
    else:
        totals = [(length - 1) * step for length, step in zip(size, dilations, strict=True)]
        pads = [(total // 2, total - total // 2) for total in totals]
    return tuple([ConvWindow(size[i], strides[i], dilations[i], *pads[i]) for i in range(rank)])


def sides_of(shape: tuple[int, ...], rank: int, channels_last: bool) -> tuple[int, ...]:
    """Return the lengths of the `rank` spatial axes."""
    return shape[-rank - 1 : -1] if channels_last else shape[-rank:]


def with_sides(
    shape: tuple[int, ...], channels: int, sides: Sequence[int], channels_last: bool
) -> tuple[int, ...]:
    """Return `shape` with other channels and spatial axes."""
    return (*shape[: -len(sides) - 1], *((*sides, channels) if channels_last else (channels, *sides)))


def slide_along(window: ConvWindow, size: int, name: str, ceil_mode: bool) -> ConvAxis:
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
    along: tuple[ConvWindow, ...],
    shape: tuple[int, ...],
    channels_last: bool,
    filters: int,
    ceil_mode: bool = False,
) -> tuple[tuple[ConvAxis, ...], tuple[int, ...]]:
    """Return a `ConvAxis` for each spatial axis of an input of this shape, and the shape of the output."""
    sides, names = sides_of(shape, len(along), channels_last), SIDES[-len(along) :]
    axes = tuple([slide_along(*axis, ceil_mode) for axis in zip(along, sides, names, strict=True)])
    return axes, with_sides(shape, filters, [axis.out for axis in axes], channels_last)
