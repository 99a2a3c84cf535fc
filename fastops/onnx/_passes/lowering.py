"""Replaces the operators that stand for several of ONNX's, so that later passes can pack and fuse those."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from fastops._arrays import FLOAT32, Array
from fastops.onnx._file import onnx_module
from fastops.onnx._graph import Graph, Node, new_name
from fastops.onnx._operators import OPERATORS


def _defaults(op: str) -> tuple[dict[str, Any], int]:
    """Return the default attributes of an operator's newest version, and that version."""
    onnx, operator = onnx_module(), OPERATORS[op]
    if operator.signature or operator.internal:
        return {}, 1
    schema = onnx.defs.get_schema(op)
    given = (one.default_value for one in schema.attributes.values() if one.default_value.type)
    values = {one.name: onnx.helper.get_attribute_value(one) for one in given}
    return {
        k: one.decode() if isinstance(one, bytes) else one for k, one in values.items()
    }, schema.since_version


class _Writer:
    """A `Writer` that writes equal nodes once, since each output of a node is lowered on its own."""

    def __init__(self, graph: Graph) -> None:
        self.constants, self.nodes = dict(graph.constants), list[Node]()
        self.taken = {*graph.constants, *graph.uses(), *graph.producers()}
        self.written: dict[Hashable, str] = {}
        self.attributes: dict[Hashable, dict[str, Any]] = {}  # shared by the outputs of a joint operator
        self.label = ""

    def name_for(self, key: Hashable, kind: str) -> str:
        name = self.written[key] = new_name(f"{self.label} {kind}", self.taken)
        self.taken.add(name)
        return name

    def source(self, given: str | Array) -> str:
        if isinstance(given, str):
            return given
        if (key := (given.dtype, given.shape, given.tobytes())) not in self.written:
            self.constants[self.name_for(key, "constant")] = given
        return self.written[key]

    def __call__(
        self,
        op: str,
        *inputs: str | Array,
        dtype: Any = FLOAT32,
        place: int = 0,
        places: int = 1,
        **given: Any,
    ) -> str:
        names = [self.source(one) for one in inputs]
        while not names[-1]:
            names.pop()
        if (key := (step := (op, *names, repr(given)), place)) not in self.written:
            defaults, version = _defaults(op)
            attributes, output = self.attributes.setdefault(step, defaults | given), self.name_for(key, op)
            self.nodes.append(
                Node(
                    op, tuple(names), output, np.dtype(dtype), attributes, self.label, version, place, places
                )
            )
        return self.written[key]


def lower_nodes(graph: Graph) -> Graph:
    if not any(OPERATORS[node.op].lower for node in graph.nodes):
        return graph
    writer = _Writer(graph)
    for node in graph.nodes:
        if lower := OPERATORS[node.op].lower:
            writer.label = node.name or node.output
            node = Node("Identity", (lower(writer, node, *node.inputs),), node.output, node.dtype)
        writer.nodes.append(node)
    return graph.with_nodes(writer.nodes, constants=writer.constants)
