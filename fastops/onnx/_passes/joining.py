"""Puts together again the nodes that stand for the outputs of an operator whose kernel makes them all."""

from dataclasses import replace

from fastops.onnx._graph import Graph, Node
from fastops.onnx._operators import OPERATORS


def join_outputs(graph: Graph) -> Graph:
    """Give the first node of each `joint` operator the others' results. They share their attributes."""
    nodes: dict[object, Node] = {}
    for node in graph.nodes:
        key = (node.op, node.inputs, id(node.attributes)) if OPERATORS[node.op].joint else node.output
        first = nodes.setdefault(key, node)
        if node.place not in first.wanted:
            nodes[key] = replace(first, siblings=(*first.siblings, *node.results))
        elif first is not node:
            nodes[node.output] = node
    return graph.with_nodes(nodes.values())
