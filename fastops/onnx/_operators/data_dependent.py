"""Operators whose results' shapes depend on the values of their inputs."""

import math

import numpy as np

from fastops._arrays import Array, in_a_row
from fastops._kernels.nn import drivers
from fastops.onnx._graph import Node, Tensor
from fastops.onnx._operators.arguments import number
from fastops.onnx._operators.registry import axis_of, dynamic


@dynamic("NonZero")
def non_zero(_: Node, x: Array) -> list[Array]:
    found = np.flatnonzero(x != 0)  # NumPy searches one row of booleans several times faster
    return [np.array(np.unravel_index(found, x.shape) if x.ndim else np.empty((0, len(found))), np.int64)]


@dynamic("Compress")
def compress(node: Node, x: Array, condition: Array) -> list[Array]:
    if condition.ndim != 1:
        raise ValueError(f"condition has shape {condition.shape}, but it must have one axis")
    if (axis := node.attributes.get("axis")) is None:
        x, axis = x.reshape(-1), 0
    axis = axis_of(axis, x.ndim)
    return [x.compress(condition[: x.shape[axis]], axis)]


@dynamic("Unique", outputs=4)
def unique(node: Node, x: Array) -> list[Array]:
    """Return the distinct values or slices, their first indices, the inverse indices and the counts."""
    axis = axis_of(node.attributes["axis"], x.ndim) if "axis" in node.attributes else None
    if node.wanted == (0,) and node.attributes["sorted"]:  # which needs no sort of the indices
        return [np.unique(x, axis=axis)]
    values, firsts, inverse, counts = np.unique(x, True, True, True, axis)
    if not node.attributes["sorted"]:
        order = firsts.argsort()
        values, firsts, counts = values.take(order, axis), firsts[order], counts[order]
        inverse = order.argsort()[inverse]
    return [values, *(one.reshape(-1).astype(np.int64) for one in (firsts, inverse, counts))]


def _extents(boxes: Array, centred: bool) -> Array:
    """Return each box's two low edges, its two high edges, and its area."""
    first, second = np.split(boxes.T.copy(), 2)
    if centred:
        low, high, sides = first - second / 2, first + second / 2, second
    else:
        low, high, sides = np.minimum(first, second), np.maximum(first, second), abs(first - second)
    return np.stack([*low, *high, sides[0] * sides[1]], 1)


@dynamic("NonMaxSuppression")
def suppress_overlaps(
    node: Node,
    boxes: Array,
    scores: Array,
    most: Array | None = None,
    overlap: Array | None = None,
    floor: Array | None = None,
) -> list[Array]:
    """Return a row of image, class and box for each survivor. Of equal scores the first box wins."""
    if boxes.ndim != 3 or scores.ndim != 3 or boxes.shape != (len(scores), scores.shape[2], 4):
        raise ValueError("boxes must be (images, boxes, 4), and scores (images, classes, boxes)")
    count = 0 if most is None else number(Tensor.of(most), "max_output_boxes_per_class")
    threshold = 0 if overlap is None else number(Tensor.of(overlap), "iou_threshold")
    if not 0 <= threshold <= 1:
        raise ValueError(f"iou_threshold is {threshold}, but it must be from 0 to 1")
    least = math.nan if floor is None else number(Tensor.of(floor), "score_threshold")
    if not scores.size:
        return [np.empty((0, 3), np.int64)]
    kept = []
    for image, classes in zip(boxes, in_a_row(scores), strict=True):
        extents = _extents(image, node.attributes["center_point_box"])
        kept += [drivers.suppress_boxes(extents, line, count, least, threshold) for line in classes]
    lines = np.arange(len(kept), dtype=np.int64).repeat(list(map(len, kept)))
    return [np.stack([*np.divmod(lines, scores.shape[1]), np.concatenate(kept)], 1)]
