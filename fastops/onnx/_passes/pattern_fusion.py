"""Recognises functions that exporters spell out: layer and RMS norm, GELU, SiLU and hard swish.

Only a formula's last node is replaced. The others go if nothing else reads them.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import permutations
from typing import Any

from fastops._arrays import FLOAT32
from fastops.nn._activations import activation_spec
from fastops.onnx._graph import Graph, Node
from fastops.onnx._passes.constants import take_activation, take_number

# A pattern is a name, which stands for the same value throughout; a number; a list of alternatives; or a
# tuple of an operator and the patterns of its first inputs.
Pattern = str | float | list[Any] | tuple[Any, ...]
Found = dict[str, str]


def _product(a: Pattern, b: Pattern, c: Pattern) -> Pattern:
    return [("Mul", a, ("Mul", b, c)), ("Mul", b, ("Mul", a, c)), ("Mul", c, ("Mul", a, b))]


def _over(a: Pattern, number: float) -> Pattern:
    return [("Div", a, number), ("Mul", a, 1 / number)]


def _over_its_size(x: Pattern) -> Pattern:
    """Return x divided by the root of the mean of its row's squares."""
    root = ("Sqrt", ("Add", ("row mean", [("Pow", x, 2), ("Mul", x, x)]), "epsilon"))
    return [("Div", x, root), ("Mul", x, [("Reciprocal", root), ("Div", 1, root)])]


_CUBE = [("Pow", "x", 3), ("Mul", "x", ("Mul", "x", "x"))]
_CUBIC = ("Mul", math.sqrt(2 / math.pi), ("Add", "x", ("Mul", 0.044715, _CUBE)))
_RAMP = ("relu6", ("Add", "x", 3))
_FORMULAS: list[tuple[str, dict[str, Any], Pattern]] = [
    ("Gelu", {"approximate": "none"}, _product(0.5, "x", ("Add", 1, ("Erf", _over("x", math.sqrt(2)))))),
    ("Gelu", {"approximate": "tanh"}, _product(0.5, "x", ("Add", 1, ("Tanh", _CUBIC)))),
    ("Swish", {"alpha": 1}, ("Mul", "x", ("Sigmoid", "x"))),
    ("HardSwish", {}, [("Mul", "x", [("hardsigmoid", "x"), _over(_RAMP, 6)]), _over(("Mul", "x", _RAMP), 6)]),
    ("LayerNormalization", {"axis": -1}, _over_its_size(("Sub", "x", ("row mean", "x")))),
    ("RMSNormalization", {"axis": -1}, _over_its_size("x")),
]


class _Matcher:
    def __init__(self, graph: Graph) -> None:
        self.graph, self.nodes = graph, graph.producers()

    def is_a(self, node: Node, op: str) -> bool:
        tensors = self.graph.tensors
        if op == "row mean" and node.op == "ReduceMean":
            return tensors[node.output].shape == (*tensors[node.inputs[0]].shape[:-1], 1)
        if op in ("relu6", "hardsigmoid"):
            return take_activation(self.graph, node) == activation_spec(op)
        return node.op == op

    def matches(self, pattern: Pattern, name: str, found: Found) -> Iterator[Found]:
        if isinstance(pattern, str):
            if found.get(pattern, name) == name:
                yield {**found, pattern: name}
        elif isinstance(pattern, list):
            for one in pattern:
                yield from self.matches(one, name, found)
        elif not isinstance(pattern, tuple):
            if take_number(self.graph, name, partial(math.isclose, pattern, rel_tol=1e-6)):
                yield found
        elif (node := self.nodes.get(name)) and self.is_a(node, pattern[0]):
            for names in permutations(node.inputs) if node.op in ("Add", "Mul") else [node.inputs]:
                for first in self.matches(pattern[1], names[0], found):
                    yield from self.matches(pattern[2], names[1], first) if len(pattern) > 2 else [first]

    def formula(self, node: Node) -> Node | None:
        tensors = self.graph.tensors
        for op, attributes, pattern in _FORMULAS:
            for found in self.matches(pattern, node.output, {}):
                name = found.get("epsilon")
                epsilon = take_number(self.graph, name, lambda one: 0 <= one < math.inf) if name else 0.0
                if tensors[found["x"]].shape == tensors[node.output].shape and epsilon is not None:
                    return Node(
                        op, (found["x"],), node.output, FLOAT32, attributes | {"epsilon": epsilon}, node.name
                    )
        return None

    def weighted_norm(self, node: Node) -> Node | None:
        """Return a recognised norm with the scale or bias `node` folded in, or None."""
        place, tensors = {"Mul": 1, "Add": 2}.get(node.op, 0), self.graph.tensors
        for name, other in permutations(node.inputs):
            norm = self.nodes.get(name)
            if (
                not norm
                or norm.op not in ("LayerNormalization", "RMSNormalization")
                or norm.version
                or len(norm.inputs) > place
            ):
                continue
            if tensors[other].shape == tensors[name].shape[-1:] and other in self.graph.constants:
                return replace(norm, inputs=(*(*norm.inputs, "")[:place], other), output=node.output)
        return None


def fuse_patterns(graph: Graph) -> Graph:
    matcher = _Matcher(graph)
    for node in graph.nodes:
        if node.op in ("Add", "Mul", "Div") and node.dtype == FLOAT32:
            matcher.nodes[node.output] = matcher.formula(node) or matcher.weighted_norm(node) or node
    return graph.with_nodes(matcher.nodes.values())
