"""Operators whose results' shapes depend on the values of their inputs."""

import numpy as np

from fastops._arrays import Array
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
    values, firsts, inverse, counts = np.unique(x, True, True, True, axis)
    if not node.attributes["sorted"]:
        order = firsts.argsort()
        values, firsts, counts = values.take(order, axis), firsts[order], counts[order]
        inverse = order.argsort()[inverse]
    return [values, *(one.reshape(-1).astype(np.int64) for one in (firsts, inverse, counts))]


def _extents(boxes: Array, centred: bool) -> Array:
    """Return five rows with a column for each box: its two low edges, its two high edges, and its area."""
    first, second = boxes.T[:2], boxes.T[2:]
    low, high = (first - second / 2, first + second / 2) if centred else np.sort([first, second], 0)
    return np.vstack([low, high, (second if centred else high - low).prod(0)])


def _survivors(extents: Array, order: Array, most: int, threshold: float) -> list[int]:
    """Return up to `most` of the boxes in `order`, less those that overlap an earlier survivor too much."""
    kept, extents = list[int](), extents[:, order]
    while len(order) and len(kept) < most:
        kept.append(order[0])
        best, others = extents[:, :1], extents[:, 1:]
        sides = np.maximum(np.minimum(best[2:4], others[2:4]) - np.maximum(best[:2], others[:2]), 0)
        shared = sides[0] * sides[1]
        stays = ~(shared / (best[4] + others[4] - shared) > threshold)  # two empty boxes give NaN, and stay
        order, extents = order[1:][stays], others.compress(stays, 1)
    return kept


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
    passing = scores == scores if floor is None else scores > number(Tensor.of(floor), "score_threshold")
    rows = []
    for image, classes in enumerate(passing):
        extents = _extents(boxes[image], node.attributes["center_point_box"])
        for kind in np.flatnonzero(classes.any(1)):
            candidates = np.flatnonzero(classes[kind])
            order = candidates[(-scores[image, kind, candidates]).argsort(kind="stable")]
            rows += [(image, kind, box) for box in _survivors(extents, order, count, threshold)]
    return [np.array(rows, np.int64).reshape(-1, 3)]
