"""Sequences, which are lists of arrays that nothing changes, and optionals, which are a value or None."""

from typing import Any

import numpy as np

from fastops._arrays import Array
from fastops.onnx._graph import Node, Tensor
from fastops.onnx._operators.arguments import number
from fastops.onnx._operators.registry import axis_of, dynamic

Arrays = list[Array]


def _place(position: Array | None, sequence: Arrays, last: int) -> int:
    """Return a position counted from the front. It may be at most `last`, which is also the default."""
    place = last if position is None else number(Tensor.of(position), "position")
    if not -len(sequence) <= place <= last:
        raise ValueError(f"position is {place}, but the sequence has {len(sequence)} tensors")
    return place + len(sequence) * (place < 0)


@dynamic("SequenceConstruct", "SequenceEmpty")
def construct(_: Node, *tensors: Array) -> list[Arrays]:
    return [list(tensors)]


@dynamic("SequenceAt")
def element(_: Node, sequence: Arrays, position: Array) -> Arrays:
    return [sequence[_place(position, sequence, len(sequence) - 1)]]


@dynamic("SequenceInsert")
def insert(_: Node, sequence: Arrays, tensor: Array, position: Array | None = None) -> list[Arrays]:
    place = _place(position, sequence, len(sequence))
    return [[*sequence[:place], tensor, *sequence[place:]]]


@dynamic("SequenceErase")
def erase(_: Node, sequence: Arrays, position: Array | None = None) -> list[Arrays]:
    place = _place(position, sequence, len(sequence) - 1)
    return [sequence[:place] + sequence[place + 1 :]]


@dynamic("SequenceLength")
def length(_: Node, sequence: Arrays) -> Arrays:
    return [np.array(len(sequence), np.int64)]


@dynamic("SplitToSequence")
def split(node: Node, x: Array, lengths: Array | None = None) -> list[Arrays]:
    axis = axis_of(node.attributes["axis"], x.ndim)
    total = x.shape[axis]
    if lengths is None or lengths.ndim == 0:
        if (step := 1 if lengths is None else int(lengths)) < 1:
            raise ValueError(f"split is {step}, but it must be positive")
        ends = [*range(step, total, step), total] if total else []
    elif lengths.ndim == 1 and lengths.min(initial=0) >= 0 and sum(lengths.tolist()) == total:
        ends = lengths.cumsum().tolist()
    else:
        raise ValueError(f"split is {lengths}, which does not add up to the axis of {total}")
    pieces = np.split(x, ends, axis)[:-1]
    return [
        pieces
        if lengths is not None or node.attributes["keepdims"]
        else [one.squeeze(axis) for one in pieces]
    ]


@dynamic("ConcatFromSequence")
def join(node: Node, sequence: Arrays) -> Arrays:
    if not sequence:
        raise ValueError("the sequence is empty")
    stacks = bool(node.attributes["new_axis"])
    axis = axis_of(node.attributes["axis"], sequence[0].ndim + stacks)
    return [np.stack(sequence, axis) if stacks else np.concatenate(sequence, axis)]


@dynamic("Optional")
def wrap(_: Node, value: Any = None) -> list[Any]:
    return [value]


@dynamic("OptionalHasElement")
def has_element(_: Node, value: Any = None) -> Arrays:
    return [np.array(value is not None)]


@dynamic("OptionalGetElement")
def unwrap(_: Node, value: Any) -> list[Any]:
    if value is None:
        raise ValueError("the optional is empty")
    return [value]
