"""Operators that join, cut and pad. They copy between views, and so work in both layouts."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from fastops._arrays import FLOAT32, Array
from fastops._kernels.core.drivers import MODES, border_indices
from fastops._kernels.tensor.drivers import copy4d
from fastops.onnx._graph import MOST_PLACES, Node, Shape, Tensor, checked_shape
from fastops.onnx._operators.arguments import distinct_axes, numbers, unknown_choice
from fastops.onnx._operators.registry import Bind, Kernel, as_stored, axis_of, costs_as, operator
from fastops.runtime.timing import Call

# Estimates of the values in a copy, and in each of its rows, from which the threaded driver beats NumPy.
_LARGE, _LEAST_ROW = 2**14, 8

# Pad's modes, by the codes of the filters, whose "reflect" is another.
_BORDERS = {"edge": MODES["nearest"], "wrap": MODES["wrap"], "reflect": MODES["mirror"]}


def along(axis: int, index: Any) -> tuple[Any, ...]:
    """Return the index that applies `index` to one axis. It gives an array even if no axes are left."""
    return (*(slice(None),) * axis, index, ...)


def with_length(shape: Shape, axis: int, *lengths: int) -> Shape:
    return (*shape[:axis], *lengths, *shape[axis + 1 :])


def _in_both_layouts(shape: Shape, bind: Bind) -> Kernel:
    return Kernel(shape, bind, costs_as("elementwise", checked_shape(shape), volumes=True))


def _copy(target: Array, source: Array, channels_last: bool) -> Call:
    """Return a call that copies `source` to `target`, on threads for large images with contiguous rows."""
    if source.ndim in (4, 5) and source.size >= _LARGE and source.dtype == FLOAT32:
        source, target = as_stored(source, channels_last), as_stored(target, channels_last)
        if source.ndim == 5 and len(source) == 1:
            source, target = source[0], target[0]
        if source.ndim == 4 and source.strides[3] == source.itemsize and source.shape[3] >= _LEAST_ROW:
            return partial(copy4d, source, target)
    return partial(np.copyto, target, source)


def _copies(pairs: Iterable[tuple[Array, Array]], channels_last: bool) -> Call:
    calls = [_copy(*pair, channels_last) for pair in pairs]
    return lambda: [call() for call in calls]


def _cut(index: tuple[Any, ...]) -> Bind:
    return lambda out, inputs, channels_last: _copy(out, inputs[0][index], channels_last)


@operator("Concat")
def concat(node: Node, *parts: Tensor) -> Kernel:
    axis = axis_of(node.attributes["axis"], parts[0].ndim)
    if len({(part.ndim, with_length(part.shape, axis)) for part in parts}) > 1:
        raise ValueError(f"the inputs differ on another axis than {axis}")
    if len(parts) == 1:
        return Kernel(parts[0].shape, None)
    ends = [0, *accumulate(part.shape[axis] for part in parts)]
    is_small = max([part.size for part in parts]) < _LARGE

    def bind(out: Array, inputs: Sequence[Any], channels_last: bool) -> Call:
        if is_small:
            return partial(np.concatenate, inputs, axis, out)
        targets = [out[along(axis, slice(*span))] for span in pairwise(ends)]
        return _copies(zip(targets, inputs, strict=True), channels_last)

    return _in_both_layouts(with_length(parts[0].shape, axis, ends[-1]), bind)


@operator("Split", reads=(1,), outputs=None)
def split(node: Node, x: Tensor, given: Tensor | None = None) -> Kernel:
    axis, count = axis_of(node.attributes["axis"], x.ndim), node.places
    length, sizes = x.shape[axis], given.known if given else np.array(node.attributes.get("split") or ())
    if not sizes.size:
        each = -(-length // count)
        if node.attributes.get("num_outputs", count) != count or (node.version < 18 and length % count):
            raise ValueError(f"a length of {length} does not divide as asked among {count} outputs")
        sizes = np.diff(np.minimum(each * np.arange(count + 1), length))
    if sizes.shape != (count,) or sizes.min() < 0 or sizes.max() > length or sizes.sum() != length:
        raise ValueError(
            f"split is {sizes.ravel()[:16].tolist()}, not {count} lengths that add up to {length}"
        )
    start, size = int(sizes[: node.place].sum()), int(sizes[node.place])
    return _in_both_layouts(with_length(x.shape, axis, size), _cut(along(axis, slice(start, start + size))))


@operator("Slice", reads=(1, 2, 3, 4))
def cut_out(
    _: Node, x: Tensor, starts: Tensor, ends: Tensor, axes: Tensor | None = None, steps: Tensor | None = None
) -> Kernel:
    firsts, limits = numbers(starts, "starts"), numbers(ends, "ends")
    chosen = distinct_axes(numbers(axes, "axes") if axes else range(len(firsts)), x.ndim)
    strides = numbers(steps, "steps") if steps else (1,) * len(firsts)
    if not len(firsts) == len(limits) == len(chosen) == len(strides) or 0 in strides:
        raise ValueError("starts, ends, axes and steps must be equally long, and no step may be 0")
    index = [slice(None)] * x.ndim
    for axis, first, limit, step in zip(chosen, firsts, limits, strides, strict=True):
        # Unlike Python, ONNX moves a start before the axis onto it, even when going backwards.
        index[axis] = slice(max(first, -x.shape[axis]), limit, step)
    shape = tuple(len(range(length)[part]) for length, part in zip(x.shape, index, strict=True))
    if shape == x.shape and min(strides, default=1) > 0:
        return Kernel(shape, None)
    return _in_both_layouts(shape, _cut((*index, ...)))


@operator("Pad", reads=(1, 3), lacks=lambda node, _: unknown_choice(node, {"mode": ("constant", *_BORDERS)}))
def pad(
    node: Node, x: Tensor, pads: Tensor, value: Tensor | None = None, axes: Tensor | None = None
) -> Kernel:
    """Build Pad. Negative pads crop, before the others pad."""
    chosen = distinct_axes(numbers(axes, "axes") if axes else range(x.ndim), x.ndim)
    widths, mode = numbers(pads, "pads"), _BORDERS.get(node.attributes["mode"])
    if len(widths) != 2 * len(chosen):
        raise ValueError(f"pads is {list(widths)}, but it takes two values for each of {len(chosen)} axes")
    if value and value.size > 1:
        raise ValueError("constant_value must be a single number")
    if mode is not None and max(widths, default=0) > MOST_PLACES:
        raise ValueError(f"pads is {list(widths)}, beyond the limit of {MOST_PLACES:,} for this mode")
    if not any(widths):
        return Kernel(x.shape, None)
    shape, kept, inner = list(x.shape), [slice(None)] * x.ndim, [slice(0, length) for length in x.shape]
    for axis, before, after in zip(chosen, widths, widths[len(chosen) :], strict=False):
        count = max(x.shape[axis] + min(before, 0) + min(after, 0), 0)
        shape[axis] += before + after
        kept[axis], inner[axis] = (slice(at, at + count) for at in (max(-before, 0), max(before, 0)))
        if mode is not None and shape[axis] > 0 == count:
            raise ValueError(f"axis {axis} has no values to pad with")

    def bind(out: Array, inputs: Sequence[Any], channels_last: bool) -> Call:
        filler = inputs[2].reshape(()) if value and value.size else np.zeros((), x.dtype)
        middle: Any = (*inner, ...)
        copies, borders = [(out[middle], inputs[0][(*kept, ...)])], []
        for axis, span in enumerate(inner):
            for start, end in ((0, span.start), (span.stop, shape[axis])):
                if start < end and mode is not None:
                    first, length = span.start, span.stop - span.start
                    places = border_indices(start - first, end - first, length, mode) + first
                    borders.append((out[along(axis, slice(start, end))], along(axis, places)))
                elif start < end:
                    copies.append((out[along(axis, slice(start, end))], filler))

        copy = _copies(copies, channels_last)

        def run() -> None:
            copy()
            for target, index in borders:  # a later axis puts the corners right
                target[...] = out[index]

        return run

    return _in_both_layouts(tuple(shape), bind)
