"""Decides where a graph must be cut, so that each part's shapes follow from its inputs.

A run goes through stages. An even stage is a segment, which is planned as a whole model is. An odd one has
`dynamic` nodes. A segment also ends before a node that `reads` a value computed from data: that value is then
an input of the next, and known when it is planned. Each node runs in the first stage that it can.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from fastops.onnx._graph import Graph, Node
from fastops.onnx._operators import OPERATORS

_MOST_IN_A_TABLE = 1024  # values; arithmetic with a larger constant is taken for a layer, not for a shape's


@dataclass(frozen=True)
class Stages:
    of_nodes: list[int | None]  # None for a node that depends on no input, which any segment may fold
    known: dict[str, int]  # the first segment whose planning can work a value out, if any can


def inputs_read(node: Node) -> list[str]:
    """Return the inputs whose values decide a node's kernel."""
    return [name for place, name in enumerate(node.inputs) if name and place in OPERATORS[node.op].reads]


def values_read(graph: Graph) -> set[str]:
    return {name for node in graph.nodes for name in inputs_read(node)}


def find_stages(graph: Graph, tiny: Iterable[str]) -> Stages:
    """`tiny` names the inputs whose values the planning may look at."""
    read, fixed, made = values_read(graph), {"", *graph.constants}, dict[str, int]()
    small = [name for name, one in graph.constants.items() if one.size <= _MOST_IN_A_TABLE or name in read]
    known, stages = dict.fromkeys(["", *tiny, *small], 0), list[int | None]()
    for node in graph.nodes:
        operator, names = OPERATORS[node.op], [one.name for one in node.results]
        stage = max((made.get(name, 0) for name in node.inputs), default=0)
        if operator.dynamic:
            stage |= 1
        else:  # only an input that is not tiny is read without being known, and it counts as data
            stage = max([stage + stage % 2, *(known.get(name, 2) for name in inputs_read(node))])
        repeatable = not (operator.dynamic or operator.random)
        if is_fixed := repeatable and fixed.issuperset(node.inputs):
            fixed.update(names)
        if repeatable and operator.shapes_only:
            known.update(dict.fromkeys(names, stage))
        elif repeatable and all(name in known for name in node.inputs):
            known.update(dict.fromkeys(names, max((known[name] for name in node.inputs), default=0)))
        else:
            known.update(dict.fromkeys(read.intersection(names), 0 if is_fixed else (stage | 1) + 1))
        made.update(dict.fromkeys(names, stage))
        stages.append(None if is_fixed else stage)
    return Stages(stages, known)
