"""Slices, picks and transposes, as maps from a view's axes to those of its source."""

import operator
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fastops._arrays import Array

Shape = tuple[int, ...]
FIXED = -1


class AxisMap(NamedTuple):
    """Along one of the source's axes, the index is `start` plus `step` times that along the view's `axis`."""

    axis: int  # FIXED, with a step of 0, if there is only one index
    start: int
    step: int


Axes = tuple[AxisMap, ...]


class View(NamedTuple):
    """A view that is not empty. Any of its axes that `axes` does not name has a length of 1."""

    shape: Shape
    axes: Axes


@lru_cache(maxsize=64)
def whole(shape: Shape) -> View:
    return View(shape, tuple(AxisMap(axis, 0, 1) for axis in range(len(shape))))


def compose(inner: Axes, outer: Axes) -> Axes:
    """Return the map for a view `outer` of the view `inner`."""
    return tuple(
        one
        if one.axis == FIXED
        else AxisMap(
            outer[one.axis].axis,
            one.start + one.step * outer[one.axis].start,
            one.step * outer[one.axis].step,
        )
        for one in inner
    )


def rearranged(shape: Shape, model: Array, moved: Array) -> View:
    """Return the view that does to an array what made `moved` of `model`, whose lengths are at most 2."""
    places = {abs(stride): axis for axis, stride in enumerate(moved.strides) if moved.shape[axis] > 1}
    lengths, axes = [1] * moved.ndim, [AxisMap(FIXED, 0, 0)] * len(shape)
    for axis, length in enumerate(shape):
        if length > 1:
            place = places[model.strides[axis]]
            is_flipped = moved.strides[place] < 0
            lengths[place], axes[axis] = (
                length,
                AxisMap(place, is_flipped * (length - 1), -1 if is_flipped else 1),
            )
    return View(tuple(lengths), tuple(axes))


def is_integer(index: Any) -> bool:
    return type(index) is int or isinstance(index, np.integer)


def indexed(shape: Shape, key: Any) -> View | None:
    """Return the view that `key` selects; None if NumPy would give a copy, a scalar, nothing or an error."""
    parts = key if type(key) is tuple else (key,)
    if not all(part is None or part is ... or type(part) is slice or is_integer(part) for part in parts):
        return None
    missing = len(shape) - sum(part is not None and part is not ... for part in parts)
    if missing < 0 or parts.count(...) > 1:
        return None
    at = parts.index(...) if ... in parts else len(parts)
    lengths: list[int] = []
    axes: list[AxisMap] = []
    for part in (*parts[:at], *[slice(None)] * missing, *parts[at + 1 :]):
        if part is None:
            lengths.append(1)
            continue
        length = shape[len(axes)]
        if type(part) is slice:
            chosen = range(length)[part]
            axes.append(AxisMap(len(lengths), chosen.start, chosen.step if len(chosen) > 1 else 1))
            lengths.append(len(chosen))
        elif -length <= part < length:
            axes.append(AxisMap(FIXED, operator.index(part) % length, 0))
        else:
            return None
    return View(tuple(lengths), tuple(axes)) if lengths and all(lengths) else None


def strides_through(axes: Axes, strides: Sequence[int], ndim: int) -> Shape:
    """Return the strides along a view's `ndim` axes, from those of its source."""
    found = [0] * ndim
    for one, stride in zip(axes, strides, strict=True):
        if one.axis != FIXED:
            found[one.axis] = one.step * stride
    return tuple(found)


@lru_cache(maxsize=64)
def _transposition(order: Shape, ndim: int) -> tuple[list[int], tuple[slice | None, ...]]:
    """Return the transpose, and then the index, that move axes to these places among `ndim`."""
    spread = tuple(slice(None) if axis in order else None for axis in range(ndim))
    return sorted(range(len(order)), key=order.__getitem__), spread


def apply(view: View, array: Array) -> Array:
    """Return the view of a true array."""
    index: list[Any] = []
    for axis, start, step in view.axes:
        stop = start + step * view.shape[axis]
        index.append(start if axis == FIXED else slice(start, stop if stop >= 0 else None, step))
    order, spread = _transposition(
        tuple([axis for axis, _, _ in view.axes if axis != FIXED]), len(view.shape)
    )
    return array[(*index, ...)].transpose(order)[spread]
