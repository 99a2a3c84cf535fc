"""Where the windows of an ONNX convolution or pooling lie. A signal is taken as an image of one row."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from fastops._arrays import Array
from fastops.nn._geometry import SIDES, ConvAxis, ConvWindow, slide_along, windows
from fastops.onnx._graph import Node, Shape
from fastops.onnx._operators.registry import as_stored

_AUTO_PADS = ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
UP_TO_THREE = "one to three spatial axes"


def lacks_rank(node: Node, constants: Mapping[str, Array]) -> str | None:
    weight = constants.get(node.inputs[1]) if len(node.inputs) > 1 else None
    rank = len(node.attributes.get("kernel_shape", ())) if weight is None else weight.ndim - 2
    return f"{rank} spatial axes" if rank > 3 else None


def per_axis(node: Node, name: str, count: int, default: int) -> tuple[int, ...]:
    values = tuple(node.attributes.get(name) or (default,) * count)
    if len(values) != count:
        raise ValueError(f"{name} is {list(values)}, but it takes {count} values")
    return values


def auto_pad(node: Node) -> str:
    auto: str = node.attributes["auto_pad"] or "NOTSET"
    if auto not in _AUTO_PADS:
        raise ValueError(f"auto_pad is {auto!r}, not one of {', '.join(_AUTO_PADS)}")
    return auto


def at_least_two(values: Sequence[Any], first: Any) -> tuple[Any, ...]:
    """Return the values for the spatial axes, with `first` before a signal's only one."""
    return (first, *values) if len(values) == 1 else tuple(values)


def _pool_axis(window: ConvWindow, size: int, name: str, ceil_mode: bool) -> ConvAxis:
    """Place a pool's windows. Where none fits, ONNX Runtime rounds their number towards zero, not down."""
    excess = window.span - (size + window.before + window.after)
    if size and 0 < excess < 2 * window.stride:
        return ConvAxis(size, int(excess < window.stride), *window)
    return slide_along(window, size, name, ceil_mode)


def axes_of(node: Node, shape: Shape, size: Sequence[int]) -> tuple[ConvAxis, ...]:
    """Return a `ConvAxis` for each of at least two axes, given the input's shape and the window's size."""
    rank, auto = len(size), auto_pad(node)
    if rank not in (1, 2, 3) or len(shape) != rank + 2:
        raise ValueError(f"the window is {tuple(size)}; it and the input must have the same {UP_TO_THREE}")
    strides, dilations = per_axis(node, "strides", rank, 1), per_axis(node, "dilations", rank, 1)
    if min(*size, *strides) < 1:
        raise ValueError(f"the window is {tuple(size)} and strides is {strides}, but all must be positive")
    ends = per_axis(node, "pads", 2 * rank, 0) if auto == "NOTSET" else (0,) * (2 * rank)
    ceil_mode = bool(node.attributes.get("ceil_mode")) and auto == "NOTSET"
    if auto.startswith("SAME"):
        totals = [
            max((length - 1) // stride * stride + (taps - 1) * dilation + 1 - length, 0)
            for length, taps, stride, dilation in zip(shape[2:], size, strides, dilations, strict=True)
        ]
        befores = [(total + (auto == "SAME_LOWER")) // 2 for total in totals]
        ends = (*befores, *(total - before for total, before in zip(totals, befores, strict=True)))
    along = _windows(tuple(size), strides, dilations, ends)
    return _placed(along, shape[2:], node.op.endswith("Pool"), ceil_mode)


@lru_cache(maxsize=1024)
def _windows(size: Shape, strides: Shape, dilations: Shape, ends: Shape) -> tuple[ConvWindow, ...]:
    pads = list(zip(ends[: len(size)], ends[len(size) :], strict=True))
    return windows(
        at_least_two(size, 1),
        at_least_two(strides, 1),
        at_least_two(dilations, 1),
        at_least_two(pads, (0, 0)),
    )


@lru_cache(maxsize=1024)
def _placed(
    along: tuple[ConvWindow, ...], sides: Shape, pools: bool, ceil_mode: bool
) -> tuple[ConvAxis, ...]:
    place = _pool_axis if pools else slide_along
    named = zip(along, at_least_two(sides, 1), SIDES[-len(along) :], strict=True)
    return tuple([place(*side, ceil_mode) for side in named])


@lru_cache(maxsize=64)
def window_side(size: Shape) -> int:
    """Return the side of a square or cube with about as many taps as this window."""
    return max(round(float(math.prod(size) ** (1 / max(len(size), 2)))), 1)


def result_shape(shape: Shape, channels: int, axes: tuple[ConvAxis, ...]) -> Shape:
    return (shape[0], channels, *(axis.out for axis in axes[2 - len(shape) :]))


def as_images(array: Array, channels_last: bool) -> Array:
    """Return a contiguous view with four or five axes, as the kernels take it."""
    return as_stored(array[:, :, None] if array.ndim == 3 else array, channels_last)
