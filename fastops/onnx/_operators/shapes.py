"""Operators that reshape, repeat, reorder or convert a whole tensor, or make one from a shape."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from fastops import formats
from fastops._arrays import FLOAT32, Array
from fastops._kernels.operators.drivers import reverse_sequences
from fastops.image._batches import narrowed, widened
from fastops.onnx._graph import Node, Shape, Tensor, checked_shape
from fastops.onnx._operators.arguments import (
    axes_given,
    distinct_axes,
    dtype_attribute,
    number,
    numbers,
    unknown_choice,
)
from fastops.onnx._operators.registry import Kernel, as_stored, calling, costs_as, operator
from fastops.runtime.timing import Call

_SHORT_ROW = 1024  # bytes; NumPy copies such a row sooner as one value than by a loop of its own


def _filled(shape: Shape, value: object) -> Kernel:
    return Kernel(shape, lambda out, *_: partial(out.fill, value))


def _copy(out: Array, inputs: Sequence[Any], _: bool) -> Call:
    return partial(np.copyto, out, inputs[0], "unsafe")


@operator("Identity")
def identity(_: Node, x: Tensor) -> Kernel:
    return Kernel(x.shape, None)


def _lacks_training(node: Node, constants: Mapping[str, Array]) -> str | None:
    return "training_mode" if any(np.any(constants.get(name, False)) for name in node.inputs[2:]) else None


@operator("Dropout", reads=(2,), outputs=2, lacks=_lacks_training, limits="inference only")
def dropout(node: Node, x: Tensor, _: Tensor | None = None, training: Tensor | None = None) -> Kernel:
    if training and number(training, "training_mode"):
        raise ValueError("training_mode is true, but only inference is supported")
    return _filled(x.shape, True) if node.place else Kernel(x.shape, None)


@operator("Reshape", reads=(1,))
def reshape(node: Node, x: Tensor, shape: Tensor) -> Kernel:
    asked = numbers(shape, "shape")
    lengths = list(asked)
    if not node.attributes.get("allowzero"):
        lengths[: x.ndim] = [new or old for new, old in zip(asked, x.shape, strict=False)]
    if lengths.count(-1) == 1 and 0 not in lengths:
        lengths[lengths.index(-1)] = x.size // -math.prod(lengths)
    if min(lengths, default=0) < 0 or math.prod(lengths) != x.size:
        raise ValueError(f"{x.size} values do not make the shape {list(asked)}")
    return Kernel(tuple(lengths), None)


@operator("Flatten")
def flatten(node: Node, x: Tensor) -> Kernel:
    axis = node.attributes["axis"]
    if abs(axis) > x.ndim:
        raise ValueError(f"axis {axis} is beyond {x.ndim} axes")
    return Kernel((math.prod(x.shape[:axis]), math.prod(x.shape[axis:])), None)


@operator("Squeeze", reads=(1,))
def squeeze(node: Node, x: Tensor, axes: Tensor | None = None) -> Kernel:
    gone = distinct_axes(axes_given(node, axes), x.ndim) or [i for i, n in enumerate(x.shape) if n == 1]
    if any(x.shape[axis] != 1 for axis in gone):
        raise ValueError(f"axes is {list(gone)}, but not all of them have length 1")
    return Kernel(tuple(length for axis, length in enumerate(x.shape) if axis not in gone), None)


@operator("Unsqueeze", reads=(1,))
def unsqueeze(node: Node, x: Tensor, axes: Tensor | None = None) -> Kernel:
    given, lengths = axes_given(node, axes), list(x.shape)
    for axis in sorted(distinct_axes(given, x.ndim + len(given))):
        lengths.insert(axis, 1)
    return Kernel(tuple(lengths), None)


@operator("Shape", shapes_only=True)
def shape_of(node: Node, x: Tensor) -> Array:
    return np.array(x.shape[node.attributes.get("start") : node.attributes.get("end")], np.int64)


@operator("Size", shapes_only=True)
def size_of(_: Node, x: Tensor) -> Array:
    return np.array(x.size, np.int64)


@operator("ConstantOfShape", reads=(0,))
def constant_of_shape(node: Node, shape: Tensor) -> Kernel:
    value = node.attributes.get("value")
    return _filled(numbers(shape, "shape"), 0 if value is None else number(Tensor.of(value), "value"))


@operator("EyeLike", result_types=dtype_attribute("dtype"))
def eye_like(node: Node, x: Tensor) -> Kernel:
    if x.ndim != 2:
        raise ValueError("the input must be a matrix")
    (rows, columns), k = x.shape, node.attributes["k"]
    first, count = max(k, -k * columns), max(min(rows + min(k, 0), columns - max(k, 0)), 0)

    def run(_: Array, *, out: Array) -> None:
        out.view(np.uint8).fill(0)  # which is a memset
        out.reshape(-1)[first :: columns + 1][:count] = 1

    return Kernel(x.shape, calling(run))


@operator("Range", reads=(0, 1, 2))
def count_up(node: Node, *inputs: Tensor) -> Kernel:
    start, limit, delta = map(number, inputs, ("start", "limit", "delta"))
    if not delta or not math.isfinite((limit - start) / delta):
        raise ValueError(f"steps of {delta} do not lead from {start} to {limit}")
    count = math.ceil((limit - start) / delta) if node.dtype.kind == "f" else -((start - limit) // delta)
    return Kernel(
        (max(count, 0),), lambda out, *_: lambda: np.copyto(out, start + np.arange(count) * delta, "unsafe")
    )


@operator("Expand", reads=(1,))
def expand(_: Node, x: Tensor, shape: Tensor) -> Kernel:
    result = np.broadcast_shapes(x.shape, checked_shape(numbers(shape, "shape")))
    if math.prod(result) == x.size:
        return Kernel(result, None)
    return Kernel(result, _copy, costs_as("elementwise", result))


@operator("Tile", reads=(1,))
def tile(_: Node, x: Tensor, repeats: Tensor) -> Kernel:
    counts = numbers(repeats, "repeats")
    if len(counts) != x.ndim or min(counts, default=0) < 0:
        raise ValueError(f"repeats is {list(counts)}, not a count for each of {x.ndim} axes")
    pairs = list(zip(counts, x.shape, strict=True))

    def bind(out: Array, inputs: Sequence[Any], _: bool) -> Call:
        source = inputs[0].reshape([length for own in x.shape for length in (1, own)])
        target = out.reshape([length for pair in pairs for length in pair])
        if x.ndim and out.size and (row := x.shape[-1] * out.itemsize) <= _SHORT_ROW:
            source, target = source.view(f"V{row}"), target.view(f"V{row}")
        return partial(np.copyto, target, source)

    return Kernel(tuple(map(math.prod, pairs)), bind)


@operator("Transpose", passes_lengths=True)
def transpose(node: Node, x: Tensor) -> Kernel:
    order = tuple(node.attributes.get("perm") or range(x.ndim)[::-1])
    if sorted(order) != list(range(x.ndim)):
        raise ValueError(f"perm is {list(order)}, but it must name each of {x.ndim} axes once")
    moving = [axis for axis in order if x.shape[axis] != 1]
    bind = None if moving == sorted(moving) else calling(formats.transpose, axes=order)
    return Kernel(tuple(x.shape[axis] for axis in order), bind)


def _convert_float16(out: Array, inputs: Sequence[Any], channels_last: bool) -> Call:
    source, target = (as_stored(one, channels_last).reshape(-1) for one in (inputs[0], out))
    return (
        partial(widened, source, target)
        if out.dtype == FLOAT32
        else partial(narrowed, source, out.dtype, target)
    )


@operator("Cast", "CastLike", passes_lengths=True)
def cast(node: Node, x: Tensor) -> Kernel:
    if x.dtype == node.dtype:
        return Kernel(x.shape, None)
    bind = _convert_float16 if {x.dtype.char, node.dtype.char} == {"e", "f"} else _copy
    return Kernel(x.shape, bind, costs_as("elementwise", x.shape))


@operator(
    "DepthToSpace", "SpaceToDepth", lacks=lambda node, _: unknown_choice(node, {"mode": ("DCR", "CRD")})
)
def move_blocks(node: Node, x: Tensor) -> Kernel:
    side, spreads = node.attributes["blocksize"], node.op == "DepthToSpace"
    if (
        x.ndim != 4
        or side < 1
        or (x.shape[1] % side**2 if spreads else x.shape[2] % side or x.shape[3] % side)
    ):
        raise ValueError(f"the input is not images that divide into blocks of {side} by {side}")
    n, c, h, w = x.shape
    c, h, w = (c // side**2, h, w) if spreads else (c, h // side, w // side)

    def bind(out: Array, inputs: Sequence[Any], _: bool) -> Call:
        deep, wide = (inputs[0], out) if spreads else (out, inputs[0])
        if node.attributes.get("mode") == "CRD":  # these only split axes, so they are views in both layouts
            deep = deep.reshape(n, c, side, side, h, w).transpose(0, 1, 4, 2, 5, 3)
        else:
            deep = deep.reshape(n, side, side, c, h, w).transpose(0, 3, 4, 1, 5, 2)
        wide = wide.reshape(deep.shape)
        return partial(np.copyto, *((wide, deep) if spreads else (deep, wide)))

    shape = checked_shape((n, c, h * side, w * side) if spreads else (n, c * side**2, h, w))
    return Kernel(shape, bind, costs_as("elementwise", shape))


@operator("BitCast", result_types=dtype_attribute("to"))
def bit_cast(node: Node, x: Tensor) -> Kernel:
    if x.dtype.itemsize != node.dtype.itemsize:
        raise ValueError(f"{x.dtype} and {node.dtype} differ in width")
    stored = np.dtype(np.uint8) if node.dtype == bool else node.dtype  # a bool must be 0 or 1
    return Kernel(x.shape, lambda out, inputs, _: _copy(out, [inputs[0].view(stored)], False))


@operator("ReverseSequence")
def reverse_sequence(node: Node, x: Tensor, lengths: Tensor) -> Kernel:
    batch_axis, time_axis = node.attributes["batch_axis"], node.attributes["time_axis"]
    if x.ndim < 2 or {batch_axis, time_axis} != {0, 1} or lengths.shape != (x.shape[batch_axis],):
        raise ValueError("the batch and time must be the first two axes, with a length for each batch entry")

    return Kernel(x.shape, calling(reverse_sequences, batch_first=batch_axis == 0))
