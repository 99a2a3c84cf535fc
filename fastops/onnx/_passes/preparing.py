"""Lets operators do once, at load, what all plans then share: pack weights, or seed a generator."""

from fastops.onnx._graph import Graph, Tensor
from fastops.onnx._operators import OPERATORS
from fastops.onnx._passes.folding import node_errors


def prepare_nodes(graph: Graph) -> Graph:
    nodes = []
    for node in graph.nodes:
        if prepare := OPERATORS[node.op].prepare:
            known = {
                name: Tensor.of(graph.constants[name]) for name in node.inputs if name in graph.constants
            }
            with node_errors(node, known):
                node = prepare(node, graph.constants)
        nodes.append(node)
    return graph.with_nodes(nodes)
