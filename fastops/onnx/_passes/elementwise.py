"""Makes one node of each run of elementwise ones on large tensors, so that no tensor lies between them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fastops import elementwise
from fastops._arrays import FLOAT32
from fastops._fusion.formulas import Term
from fastops.onnx._graph import Graph, Node, Tensor
from fastops.onnx._operators.activations import activation_for
from fastops.onnx._operators.formulas import LOOPS
from fastops.onnx._passes.constants import is_number

_LARGE = 1 << 14  # values; smaller tensors stay in the first two caches anyway
_MOST_NODES = 32  # in one formula

# A rule gets a function that adds a term, the node's attributes, and its operands.
Rule = Callable[..., Any]


def _plain(function: Callable[..., Any]) -> Rule:
    return lambda term, _, *operands: term(function, *operands)


def _clip(term: Rule, _: Any, x: int, least: Any = None, most: Any = None) -> Any:
    x = term(np.maximum, x, -np.inf if least is None else least)
    return x if most is None else term(np.minimum, x, most)


def _hard_sigmoid(term: Rule, given: Any, x: int) -> Any:
    return _clip(term, given, term(np.add, term(np.multiply, x, given["alpha"]), given["beta"]), 0.0, 1.0)


def _leaky_relu(term: Rule, given: Any, x: int) -> Any:
    return term(np.where, term(np.less, x, 0.0), term(np.multiply, x, given["alpha"]), x)


def _exponential_unit(term: Rule, x: int, alpha: float, width: float = 1.0) -> Any:
    """Add Elu's terms. With t = tanh(x / 2), exp(x) - 1 is 2t / (1 - t), in which nothing cancels."""
    t = term(elementwise.tanh, term(np.multiply, term(np.minimum, x, 0.0), 0.5 / width))
    below = term(np.divide, term(np.multiply, t, 2 * alpha), term(np.subtract, 1.0, t))
    return term(np.add, term(np.maximum, x, 0.0), below)


def _softplus(term: Rule, _: Any, x: int) -> Any:
    """Add max(x, 0) + log1p(u), for u = exp(-|x|). The quotient makes up for the rounding of 1 + u."""
    u = term(elementwise.exp, term(np.minimum, x, term(np.multiply, x, -1.0)))
    w = term(np.add, u, 1.0)
    lost = term(np.divide, term(np.subtract, u, term(np.subtract, w, 1.0)), w)
    return term(np.add, term(np.maximum, x, 0.0), term(np.add, term(elementwise.log, w), lost))


def _mish(term: Rule, _: Any, x: int) -> Any:
    """Add x * n / (n + 2), for n = e * (e + 2) and e = exp(x). From x = 20 on, the quotient is 1."""
    e = term(elementwise.exp, term(np.minimum, x, 20.0))
    n = term(np.multiply, e, term(np.add, e, 2.0))
    return term(np.multiply, x, term(np.divide, n, term(np.add, n, 2.0)))


def _swish(term: Rule, given: Any, x: int) -> Any:
    return term(np.divide, x, term(np.add, term(elementwise.exp, term(np.multiply, x, -given["alpha"])), 1.0))


# Operators of several terms, which are worth a formula on their own.
_COMPOUND: dict[str, Rule] = {
    "Clip": _clip,
    "HardSigmoid": _hard_sigmoid,
    "Elu": lambda term, given, x: _exponential_unit(term, x, given["alpha"]),
    "Celu": lambda term, given, x: _exponential_unit(term, x, given["alpha"], given["alpha"] or math.inf),
    "Selu": lambda term, given, x: term(
        np.multiply, _exponential_unit(term, x, given["alpha"]), given["gamma"]
    ),
    "Softsign": lambda term, _, x: term(np.divide, x, term(np.add, term(np.absolute, x), 1.0)),
    "ThresholdedRelu": lambda term, given, x: term(np.where, term(np.greater, x, given["alpha"]), x, 0.0),
    "Softplus": _softplus,
    "Mish": _mish,
    "Swish": _swish,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide, "Max": np.maximum,
    "Min": np.minimum, "Neg": np.negative, "Abs": np.absolute, "Sqrt": np.sqrt, "Floor": np.floor,
    "Ceil": np.ceil, "Less": np.less, "LessOrEqual": np.less_equal, "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal, "Equal": np.equal, "Where": np.where, "Exp": elementwise.exp,
    "Log": elementwise.log, "Erf": elementwise.erf, "Sin": elementwise.sin, "Cos": elementwise.cos,
    "Tanh": elementwise.tanh,
}  # fmt: skip
_RULES: dict[str, Rule] = {
    **{op: _plain(function) for op, function in _FUNCTIONS.items()},
    "Reciprocal": lambda term, _, x: term(np.divide, 1.0, x),
    "Relu": lambda term, _, x: term(np.maximum, x, 0.0),
    "Pow": _plain(np.square),
    "LeakyRelu": _leaky_relu,
    **_COMPOUND,
}


def _kind(graph: Graph, node: Node, name: str) -> str | None:
    """Return how an operand spans the node's result: "whole", one "value", one "row" in memory, or None."""
    shape, own = graph.tensors[node.output].shape, graph.tensors[name].shape
    if own == shape:
        return "whole"
    if graph.tensors[name].size == 1:
        return "value"
    along = 1 if node.channels_last else len(shape) - 1
    row = tuple(length if axis == along else 1 for axis, length in enumerate(shape))
    return "row" if (1,) * (len(shape) - len(own)) + own == row else None


def _operands(node: Node) -> tuple[str, ...]:
    """Return the inputs that the node's terms read. Pow's exponent is taken in, as it is known to be 2."""
    return node.inputs[:1] if node.op == "Pow" else node.inputs


def _suits(graph: Graph, node: Node) -> bool:
    if node.op not in _RULES or graph.tensors[node.output].size < _LARGE:
        return False
    if node.op == "Swish" and node.attributes["alpha"] == 1:  # whose own kernel is quicker than its terms
        return False
    given = [name for name in node.inputs if name]
    if (node.op in ("Max", "Min") and len(given) != 2) or (
        node.op == "Pow" and not is_number(graph, given[1], 2)
    ):
        return False
    kinds = [_kind(graph, node, name) for name in given]
    floats = all(graph.tensors[name].dtype == FLOAT32 for name in given[node.op == "Where" :])
    return floats and "whole" in kinds and None not in kinds


def _formula(graph: Graph, run: Sequence[Node]) -> Node:
    if len(run) == 1 and run[0].op in LOOPS:
        return replace(run[0], op="Piecewise", absorbed=(run[0].op,))
    made = {node.output for node in run}
    inputs = [name for node in run for name in _operands(node) if name and name not in made]
    numbers: dict[str, int | None] = {"": None, **{name: inputs.index(name) for name in inputs}}
    terms: list[Term] = []

    def term(function: Callable[..., Any], *operands: int | float) -> int:
        terms.append(Term(function, operands))
        return len(inputs) + len(terms) - 1

    for node in run:
        numbers[node.output] = _RULES[node.op](term, node.attributes, *map(numbers.get, _operands(node)))
    kinds = tuple(_kind(graph, run[-1], name) for name in inputs)
    attributes = {"terms": tuple(terms), "kinds": kinds, "whole": kinds.index("whole")}
    absorbed = tuple(node.op for node in run)
    return replace(run[-1], op="Formula", inputs=tuple(inputs), attributes=attributes, absorbed=absorbed)


def _is_worthwhile(graph: Graph, run: Sequence[Node]) -> bool:
    """Whether a run has several terms, and is not an activation that has a kernel of its own."""
    node, *others = run
    limits = [
        Tensor.of(graph.constants[name]) if name in graph.constants else graph.tensors.get(name)
        for name in node.inputs[1:]
    ]
    return bool(others) or (node.op in _COMPOUND and not activation_for(node, limits))


def fuse_elementwise(graph: Graph) -> Graph:
    """Let a node join the run of its readers, if they are all in one, with its shape and layout."""
    runs: dict[str, list[Node]] = {}  # by the last node's result, from the last node to the first
    readers: dict[str, set[str]] = {name: {""} for name in graph.outputs.values()}  # the runs that read each
    for node in reversed(graph.nodes):
        last = ""
        if _suits(graph, node):
            last, *others = readers[node.output]
            run = runs.get(last, [])
            alike = (
                run
                and run[0].channels_last == node.channels_last
                and _kind(graph, run[0], node.output) == "whole"
            )
            last = last if alike and not others and len(run) < _MOST_NODES else node.output
            runs.setdefault(last, []).append(node)
        for name in node.inputs:
            readers.setdefault(name, set()).add(last)
    fused = {last: _formula(graph, run[::-1]) for last, run in runs.items() if _is_worthwhile(graph, run)}
    return graph.with_nodes(fused.get(node.output, node) for node in graph.nodes)
