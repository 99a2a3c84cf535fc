"""Operators that run subgraphs.

By the time they run, each attribute that held a `Subgraph` holds a `Body`. A node's last inputs are the
values that its subgraphs capture. The loops are Python's, so Ctrl-C stops them.
"""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from fastops._arrays import Array
from fastops.onnx._graph import Node, Tensor, checked_shape
from fastops.onnx._operators.arguments import number
from fastops.onnx._operators.registry import axis_of, dynamic

Declared = Sequence[int | str | None] | None


class Body(Protocol):
    input_shapes: Sequence[Declared]
    output_shapes: Sequence[Declared]

    def __call__(self, inputs: Sequence[Any], captured: Mapping[str, Any]) -> list[Any]: ...


def _own_and_captured(node: Node, values: Sequence[Any]) -> tuple[list[Any], dict[str, Any]]:
    names = node.attributes["captured"]
    count = len(values) - len(names)
    return list(values[:count]), dict(zip(names, values[count:], strict=True))


def is_true(condition: Array) -> bool:
    return bool(number(Tensor.of(condition), "the condition"))


def _stacked(node: Node, place: int, rounds: Sequence[Array], declared: Declared, axis: int = 0) -> Array:
    """Return the output at `place`, made of each round's value. With none, the declared shape decides."""
    shape = rounds[0].shape if rounds else [one if isinstance(one, int) else 0 for one in declared or ()]
    axis = axis_of(axis, len(shape) + 1)
    whole = checked_shape((*shape[:axis], len(rounds), *shape[axis:]))
    if any(one.shape != shape for one in rounds):
        raise ValueError(f"the shape of output {place} changes from one round to another")
    if rounds:
        return np.stack(rounds, axis)
    return np.empty(whole, next((one.dtype for one in node.results if one.place == place), None))


@dynamic("If", outputs=None)
def branch(node: Node, *values: Any) -> list[Any]:
    (condition,), captured = _own_and_captured(node, values)
    body: Body = node.attributes["then_branch" if is_true(condition) else "else_branch"]
    return body([], captured)


@dynamic("Loop", outputs=None)
def loop(node: Node, *values: Any) -> list[Any]:
    """Run Loop. As in ONNX Runtime, the body's condition ends it even if the node is given none."""
    (limit, condition, *carried), captured = _own_and_captured(node, values)
    body: Body = node.attributes["body"]
    count, goes_on = len(carried), condition is None or is_true(condition)
    number_shape, flag_shape = ((1,) if declared else () for declared in body.input_shapes[:2])
    scans, flag = [list[Array]() for _ in body.output_shapes[1 + count :]], np.ones(flag_shape, bool)
    for i in itertools.count() if limit is None else range(number(Tensor.of(limit), "the trip count")):
        if not goes_on:
            break
        condition, *results = body([np.full(number_shape, i, np.int64), flag, *carried], captured)
        goes_on, carried = is_true(condition), results[:count]
        for rounds, value in zip(scans, results[count:], strict=True):
            rounds.append(value)
    return carried + [
        _stacked(node, place, rounds, body.output_shapes[1 + place])
        for place, rounds in enumerate(scans, count)
    ]


def _for_each(node: Node, name: str, count: int) -> Sequence[int]:
    """Return an attribute of Scan that has a number for each scanned input or output, 0 by default."""
    numbers: Sequence[int] = node.attributes.get(name) or (0,) * count
    if len(numbers) != count:
        raise ValueError(f"{name} has {len(numbers)} values, not {count}")
    return numbers


def _scan(node: Node, inputs: Sequence[Array], captured: Mapping[str, Any], directions: str) -> list[Array]:
    body: Body = node.attributes["body"]
    scanned = node.attributes["num_scan_inputs"]
    count, made = len(inputs) - scanned, len(body.output_shapes) - len(inputs) + scanned
    ways = zip(_for_each(node, "scan_input_axes", scanned), _for_each(node, directions, scanned), strict=True)
    sources = [
        np.moveaxis(x, axis_of(axis, x.ndim), 0)[:: -1 if backwards else 1]
        for x, (axis, backwards) in zip(inputs[count:], ways, strict=True)
    ]
    if len(lengths := set(map(len, sources))) > 1:
        raise ValueError(f"the scanned inputs have different lengths: {sorted(lengths)}")
    states, scans = list(inputs[:count]), [list[Array]() for _ in range(made)]
    for i in range(len(sources[0])):
        results = body([*states, *(x[i, ...] for x in sources)], captured)
        states = results[:count]
        for rounds, value in zip(scans, results[count:], strict=True):
            rounds.append(value)
    axes, backwards = (
        _for_each(node, "scan_output_axes", made),
        _for_each(node, "scan_output_directions", made),
    )
    return states + [
        _stacked(
            node, count + i, rounds[:: -1 if backwards[i] else 1], body.output_shapes[count + i], axes[i]
        )
        for i, rounds in enumerate(scans)
    ]


@dynamic(
    "Scan",
    outputs=None,
    lacks=lambda node, _: "sequence_lens" if node.version < 9 and node.inputs[0] else None,
    limits="no `sequence_lens` in opset 8",
)
def scan(node: Node, *values: Any) -> list[Array]:
    """Run Scan. In opset 8, all its inputs and outputs have a batch axis first."""
    inputs, captured = _own_and_captured(node, values)
    if node.version >= 9:
        return _scan(node, inputs, captured, "scan_input_directions")
    if len(batch := {x.shape[:1] for x in inputs[1:]}) > 1 or min(batch) < (1,):
        raise ValueError("the inputs must begin with one batch axis that is not empty")
    items = [
        _scan(node, [x[i, ...] for x in inputs[1:]], captured, "directions") for i in range(len(inputs[1]))
    ]
    return [np.stack(one) for one in zip(*items, strict=True)]


@dynamic("SequenceMap", outputs=None)
def map_sequence(node: Node, *values: Any) -> list[list[Array]]:
    inputs, captured = _own_and_captured(node, values)
    body: Body = node.attributes["body"]
    if len(lengths := {len(one) for one in inputs if isinstance(one, list)}) > 1:
        raise ValueError(f"the sequences have different lengths: {sorted(lengths)}")
    items = [
        body([x[i] if isinstance(x, list) else x for x in inputs], captured) for i in range(len(inputs[0]))
    ]
    return [[item[place] for item in items] for place in range(len(body.output_shapes))]
