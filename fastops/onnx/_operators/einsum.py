"""Einsum, as a chain of matrix products from left to right."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache

import numpy as np

from fastops import formats
from fastops._arrays import Array
from fastops.onnx._graph import Node, Shape, Tensor, checked_shape
from fastops.onnx._operators.matmul import multiply
from fastops.onnx._operators.registry import Kernel, calling, operator

# An axis is labelled by its letter's code point or, within an ellipsis, by its negative place from the end.
Labels = tuple[int, ...]
_TERM = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")


def _labels(term: str, ellipsis: int) -> Labels:
    if not (match := _TERM.fullmatch(term)):
        raise ValueError(f"the equation's term {term!r} is not letters with at most one ellipsis")
    return (*map(ord, match[1]), *range(-ellipsis if match[2] else 0, 0), *map(ord, match[3]))


@lru_cache(256)
def _parsed(equation: str, ranks: tuple[int, ...]) -> tuple[list[Labels], Labels]:
    """Return the labels of each operand and of the result."""
    left, arrow, right = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    operands = [_labels(term, rank - len(term) + 3) for term, rank in zip(terms, ranks, strict=False)]
    if len(terms) != len(ranks) or tuple(map(len, operands)) != ranks:
        raise ValueError(f"the equation {equation!r} does not label each axis of each input")
    counts = Counter(label for labels in operands for label in labels)
    if not arrow:
        return operands, tuple(sorted(label for label, count in counts.items() if label < 0 or count == 1))
    result = _labels(right, -min((0, *counts)))
    if len(set(result)) < len(result) or not set(result) <= set(counts):
        raise ValueError(f"the result of the equation {equation!r} has a repeated or unknown label")
    return operands, result


def _lengths(operands: Sequence[Labels], shapes: Sequence[Shape]) -> dict[int, int]:
    """Return the length of each label, to which a length of 1 broadcasts."""
    lengths: dict[int, int] = {}
    for labels, shape in zip(operands, shapes, strict=True):
        for label, length in zip(labels, shape, strict=True):
            known = lengths.get(label, 1)
            if (1 not in (known, length) and known != length) or length != shape[labels.index(label)]:
                raise ValueError(f"the axes labelled {chr(label) if label > 0 else '...'} differ in length")
            lengths[label] = known if length == 1 else length
    return lengths


def _reduced(array: Array, labels: Labels, needed: Collection[int]) -> tuple[Array, Labels]:
    """Take an operand's diagonals, drop its axes of length 1, and sum over those that are not needed."""
    pairs = zip(labels, array.shape, strict=True)
    kept = tuple(dict.fromkeys(label for label, length in pairs if length != 1 and label in needed))
    if kept != labels:
        array = np.asarray(np.einsum(array, list(map(labels.index, labels)), list(map(labels.index, kept))))
    return array, kept


def _stacked(array: Array, labels: Labels, batch: Labels, *groups: Labels) -> Array:
    """Return an operand with the `batch` axes first, and then one axis for each group of labels."""
    lengths = dict(zip(labels, array.shape, strict=True))
    order = [labels.index(label) for group in (batch, *groups) for label in group]
    merged = [math.prod(lengths[label] for label in group) for group in groups]
    return array.transpose(order).reshape(*(lengths[label] for label in batch), *merged)


def _contracted(a: Array, of_a: Labels, b: Array, of_b: Labels, needed: set[int]) -> tuple[Array, Labels]:
    """Return the product of two operands, summed over the labels that are not needed, and its labels."""
    b, of_b = _reduced(b, of_b, needed.union(of_a))
    a, of_a = _reduced(a, of_a, needed.union(of_b))
    b, of_b = _reduced(b, of_b, needed.union(of_a))  # `a` may have lost a shared axis of length 1
    batch = tuple(label for label in of_a if label in of_b and label in needed)
    summed = tuple(label for label in of_a if label not in needed)
    rows, columns = (tuple(x for x in one if x not in other) for one, other in ((of_a, of_b), (of_b, of_a)))
    lengths, labels = dict(zip(of_a + of_b, a.shape + b.shape, strict=True)), batch + rows + columns
    result = np.empty(checked_shape(lengths[label] for label in labels), a.dtype)
    left, right = _stacked(a, of_a, batch, rows, summed), _stacked(b, of_b, batch, summed, columns)
    out = _stacked(result, labels, batch, rows, columns)
    if rows or columns:
        (multiply if summed else np.multiply)(left, right, out=out)
    else:  # dot products, for which packing a matrix would take longer than the sums
        np.einsum("...ij,...jk->...ik", left, right, out=out)
    return result, labels


@operator("Einsum")
def einsum(node: Node, *inputs: Tensor) -> Kernel:
    operands, wanted = _parsed(node.attributes["equation"], tuple(one.ndim for one in inputs))
    lengths = _lengths(operands, [one.shape for one in inputs])

    def run(*arrays: Array, out: Array) -> None:
        if 0 in lengths.values():
            out.fill(0)
            return
        result, labels = arrays[0], operands[0]
        for place in range(1, len(arrays)):
            needed = set(wanted).union(*operands[place + 1 :])
            result, labels = _contracted(result, labels, arrays[place], operands[place], needed)
        result, labels = _reduced(result, labels, wanted)
        order = [labels.index(label) for label in wanted if label in labels]
        formats.transpose(result, order, out=out.squeeze())

    return Kernel(tuple(lengths[label] for label in wanted), calling(run))
