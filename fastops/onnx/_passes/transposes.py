"""Lets a matrix product read a transposed operand where it lies."""

from dataclasses import replace

from fastops._arrays import FLOAT32
from fastops.onnx._graph import Graph, Node, Shape


def _absorbing(graph: Graph, product: Node, transposes: dict[str, Node]) -> Node:
    """Return the product with the transposes that it can read through.

    The kernels need the rows of the left operand contiguous, and the rows or the columns of the right.
    """
    inputs, orders = list(product.inputs), list[Shape]([(), ()])
    for side, name in enumerate(product.inputs):
        if transpose := transposes.get(name):
            rank = graph.tensors[name].ndim
            order = tuple(transpose.attributes.get("perm") or range(rank)[::-1])
            if rank - 1 in order[-1 - side :]:
                inputs[side], orders[side] = transpose.inputs[0], order
    if not any(orders):
        return product
    absorbed = ("Transpose",) * sum(map(bool, orders))
    return replace(product, inputs=tuple(inputs), attributes={"orders": tuple(orders)}, absorbed=absorbed)


def fold_transposes(graph: Graph) -> Graph:
    uses = graph.uses()
    transposes = {
        node.output: node for node in graph.nodes if node.op == "Transpose" and uses[node.output] == 1
    }
    return graph.with_nodes(
        _absorbing(graph, node, transposes) if node.op == "MatMul" and node.dtype == FLOAT32 else node
        for node in graph.nodes
    )
