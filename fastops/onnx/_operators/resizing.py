"""Resize. Each axis that changes gets a table of the indices and weights that make each new place."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from fastops._arrays import FLOAT32, Array
from fastops._kernels.interpolation.drivers import cubic_weights
from fastops.nn._resampling import Table, bind_tables
from fastops.onnx._graph import MOST_PLACES, Node, Tensor, checked_shape
from fastops.onnx._operators.arguments import distinct_axes, numbers, unknown_choice
from fastops.onnx._operators.concat_slice_pad import along
from fastops.onnx._operators.registry import Kernel, as_stored, costs_as, operator, stored_order
from fastops.runtime.timing import Call


@dataclass(frozen=True)
class Stretch:
    """The resizing of one axis.

    The scale is kept as a fraction, so that places that are whole come out whole.
    """

    old: int
    new: int
    up: float
    down: float
    start: float = 0  # of the region of interest
    end: float = 1
    precision: type = float  # of a scale that the model gives: one over a float32 third is 3 only in float32

    def back(self, places: Array) -> Array:
        return np.asarray(places * self.down / self.up, self.precision).astype(float)


def _centres(i: Array, s: Stretch) -> Array:
    return s.back(i + 0.5) - 0.5


def _cropped(i: Array, s: Stretch) -> Array:
    if s.new == 1:
        return i + (s.start + s.end) * (s.old - 1) / 2
    return s.start * (s.old - 1) + i * (s.end - s.start) * (s.old - 1) / (s.new - 1)


_CROP = "tf_crop_and_resize"
_COORDINATES: dict[str, Callable[[Array, Stretch], Array]] = {
    "half_pixel": _centres,
    "half_pixel_symmetric": lambda i, s: _centres(i, s) + (s.old - s.new * s.down / s.up) / 2,
    "pytorch_half_pixel": lambda i, s: _centres(i, s) * (s.new > 1),
    "align_corners": lambda i, s: i * (s.old - 1) / max(s.new - 1, 1),
    "asymmetric": lambda i, s: s.back(i),
    "tf_half_pixel_for_nn": lambda i, s: _centres(i, s) + 0.5,
    _CROP: _cropped,
}
_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda at: np.ceil(at - 0.5),
    "round_prefer_ceil": lambda at: np.floor(at + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}
_BEFORE_OPSET_11 = "opset 10"  # ONNX Runtime then rounds up when it shrinks, and down when it enlarges
# How far each filter reaches, and its weight at a distance.
_FILTERS: dict[str, tuple[int, Callable[[Array, float], Array]]] = {
    "linear": (1, lambda distance, _: np.maximum(1 - distance, 0)),
    "cubic": (2, cubic_weights),
}
_POLICIES = {"not_larger": min, "not_smaller": max}
_CHOICES = {
    "mode": ("nearest", *_FILTERS),
    "coordinate_transformation_mode": tuple(_COORDINATES),
    "nearest_mode": (*_ROUNDINGS, _BEFORE_OPSET_11),
    "keep_aspect_ratio_policy": ("stretch", *_POLICIES),
}


def _stretches(
    node: Node, olds: Sequence[int], scales: Sequence[float], sizes: Sequence[int]
) -> list[Stretch]:
    if sorted((len(scales), len(sizes))) != [0, len(olds)]:
        raise ValueError(f"either scales or sizes must be given, with a value for each of {len(olds)} axes")
    if not all(0 < scale < 2**31 for scale in scales):
        raise ValueError(f"scales is {list(scales)}, but each must be positive and below 2**31")
    if scales:  # the product is rounded to float32, so that 0.7 of 10 is 7
        return [
            Stretch(old, old if by == 1 else int(np.float32(old * by)), by, 1, precision=np.float32)
            for old, by in zip(olds, scales, strict=True)
        ]
    if any(size < 0 or (size and not old) for size, old in zip(sizes, olds, strict=True)):
        raise ValueError(f"sizes is {list(sizes)}, which cannot be made from the lengths {list(olds)}")
    fractions = [(size, old) if old else (1, 1) for size, old in zip(sizes, olds, strict=True)]
    if choose := _POLICIES.get(node.attributes.get("keep_aspect_ratio_policy", "")):
        fractions = [choose(fractions, key=lambda pair: pair[0] / pair[1], default=(1, 1))] * len(olds)
    return [
        Stretch(old, (2 * old * up + down) // (2 * down), up, down)
        for old, (up, down) in zip(olds, fractions, strict=True)
    ]


def _table(node: Node, stretch: Stretch, at: Array) -> Table:
    attributes, at = node.attributes, at[:, None].clip(-1, stretch.old + 1)
    if attributes["mode"] == "nearest":
        if (rounding := attributes["nearest_mode"]) == _BEFORE_OPSET_11:
            rounding = "ceil" if stretch.up < stretch.down else "floor"
        indices, weights = _ROUNDINGS[rounding](at), np.ones_like(at)
    else:
        support, weigh = _FILTERS[attributes["mode"]]
        width = max(stretch.down / stretch.up, 1) if attributes.get("antialias") else 1
        support = math.ceil(support * width)
        indices = np.floor(at) + np.arange(1 - support, support + 1)
        weights = weigh(np.abs(indices - at) / width, attributes["cubic_coeff_a"])
        if attributes["exclude_outside"]:
            weights *= (indices >= 0) & (indices < stretch.old)
        weights /= weights.sum(1, keepdims=True)
    return indices.clip(0, stretch.old - 1).astype(np.intp), weights.astype(
        node.dtype if node.dtype.kind == "f" else FLOAT32
    )


def _resample(x: Array, tables: dict[int, Table], out: Array) -> None:
    """Resample any axes of any dtype in NumPy, one axis at a time.

    Those that shrink most go first, so that no step is larger than both ends.
    """
    for axis in sorted(tables, key=lambda axis: out.shape[axis] / x.shape[axis]):
        indices, weights = tables[axis]
        if indices.shape[1] == 1:
            x = x.take(indices[:, 0], axis)
        else:
            shares = weights.T.reshape(-1, len(weights), *(1,) * (x.ndim - 1 - axis))
            x = np.asarray(
                sum(x.take(tap, axis) * share for tap, share in zip(indices.T, shares, strict=True))
            )
    out[...] = x


def _blend_bytes(x: Array, tables: dict[int, Table], out: Array) -> None:
    """Interpolate in float32, then round and saturate."""
    blends, limits = np.empty(out.shape, FLOAT32), np.iinfo(out.dtype)
    _bind_tables(x.astype(FLOAT32), tables, blends)()
    np.clip(np.rint(blends, out=blends), limits.min, limits.max, out=out, casting="unsafe")


def _bind_tables(x: Array, tables: dict[int, Table], out: Array) -> Call:
    """Return a call that resamples `x` by `tables`, on the SIMD kernel if it is float32."""
    if x.dtype.kind != "f" and any(indices.shape[1] > 1 for indices, _ in tables.values()):
        return partial(_blend_bytes, x, tables, out)
    if x.dtype != FLOAT32 or not tables or x.ndim < 2 or not out.size:
        return partial(_resample, x, tables, out)
    return bind_tables(x, tables, out)


def _lacks(node: Node, _: object) -> str | None:
    blends_integers = node.attributes["mode"] != "nearest" and node.dtype.kind != "f"
    refused = blends_integers and node.dtype not in (np.uint8, np.int8)
    return unknown_choice(node, _CHOICES) or (f"interpolation of {node.dtype}" if refused else None)


@operator("Resize", reads=(1, 2, 3), lacks=_lacks, limits="linear and cubic take floats and bytes")
def resize(
    node: Node,
    x: Tensor,
    roi: Tensor | None = None,
    scales: Tensor | None = None,
    sizes: Tensor | None = None,
) -> Kernel:
    axes = distinct_axes(node.attributes.get("axes") or range(x.ndim), x.ndim)
    asked = numbers(scales, "scales") if scales else (), numbers(sizes, "sizes") if sizes else ()
    stretches = dict(zip(axes, _stretches(node, [x.shape[axis] for axis in axes], *asked), strict=True))
    shape = checked_shape(stretches[axis].new if axis in axes else old for axis, old in enumerate(x.shape))
    mode = node.attributes["coordinate_transformation_mode"]
    if shape == x.shape and mode != _CROP:  # even at a scale of 1.1, as in PyTorch and ONNX Runtime
        return Kernel(shape, None)
    if any(max(s.old, s.new) > MOST_PLACES and (s.up != s.down or mode == _CROP) for s in stretches.values()):
        raise ValueError(f"resizing to {shape} is beyond the limit of {MOST_PLACES:,} places on an axis")
    if mode == _CROP:
        ends = numbers(roi, "roi") if roi else ()
        if len(ends) != 2 * len(axes) or not all(abs(end) < 2**31 for end in ends):
            raise ValueError(f"roi is {list(ends)}, not a start and an end for each of {len(axes)} axes")
        for axis, start, end in zip(axes, ends, ends[len(axes) :], strict=False):
            stretches[axis] = replace(stretches[axis], start=start, end=end)

    @cache  # a node that reads an input or makes an output is bound for every run
    def tables_for(channels_last: bool) -> tuple[dict[int, Table], list[Any]]:
        """Return the table of each stored axis, and the indices of the places that are extrapolated."""
        tables, outside = {}, []
        for axis, stretch in stretches.items():
            if (stretch.up, stretch.start, stretch.end) != (stretch.down, 0, 1):
                stored = stored_order(x.ndim, channels_last).index(axis)
                at = _COORDINATES[mode](np.arange(stretch.new, dtype=float), stretch)
                tables[stored] = _table(node, stretch, at)
                if mode == _CROP:
                    outside.append(along(stored, (at < 0) | (at > stretch.old - 1)))
        return tables, outside

    def bind(out: Array, inputs: Sequence[Any], channels_last: bool) -> Call:
        source, target = as_stored(inputs[0], channels_last), as_stored(out, channels_last)
        tables, outside = tables_for(channels_last)
        resample = _bind_tables(source, tables, target)

        def run() -> None:
            resample()
            for places in outside:
                target[places] = np.array(node.attributes["extrapolation_value"]).astype(x.dtype)

        return run

    return Kernel(shape, bind, costs_as("elementwise", shape, volumes=True))
