"""Finds the stacks of 1-D convolutions that should run channels-last.

A dense convolution of signals is faster so: up to 1.6 times with 32 channels, and 3 times on a few places.
The layouts' calibration covers only images and volumes, so a count decides here: a stack must have more
convolutions than values to convert at its edges.
"""

from fastops._arrays import FLOAT32
from fastops.onnx._graph import Graph, Node

_CONVOLUTIONS = ("PackedConv", "PackedConvTranspose")
_ELEMENTWISE = ("Add", "Sub", "Mul", "Div", "Relu", "LeakyRelu", "Gelu", "Sigmoid", "Tanh")


def _takes_both_layouts(graph: Graph, node: Node) -> bool:
    if node.dtype != FLOAT32 or graph.tensors[node.output].ndim != 3 or not graph.tensors[node.output].size:
        return False
    if node.op in _CONVOLUTIONS:
        return bool(node.attributes["group"] == 1)
    inputs = (graph.tensors[name] for name in node.inputs)
    return node.op in _ELEMENTWISE and all(one.ndim == 3 or one.size == 1 for one in inputs)


def channels_last_signals(graph: Graph) -> set[str]:
    """Return the results of the nodes on signals that should run channels-last."""
    stacks: dict[str, list[Node]] = {}  # by each of its nodes' results
    for node in graph.nodes:
        if _takes_both_layouts(graph, node):
            stacks[node.output] = [node]
            for name in filter(stacks.__contains__, node.inputs):
                smaller, larger = sorted((stacks[name], stacks[node.output]), key=len)
                if smaller is not larger:
                    larger += smaller
                    stacks.update(dict.fromkeys((one.output for one in smaller), larger))
    leaving = {name for node in graph.nodes if node.output not in stacks for name in node.inputs}
    leaving.update(graph.outputs.values())
    chosen: set[str] = set()
    for stack in {id(one): one for one in stacks.values()}.values():
        own = {node.output for node in stack}
        edges = ({name for node in stack for name in node.inputs if name} - own) | (own & leaving)
        shapes = [graph.tensors[name].shape for name in edges if name not in graph.constants]
        conversions = sum(len(shape) == 3 and min(shape[1:]) > 1 for shape in shapes)
        if sum(node.op in _CONVOLUTIONS for node in stack) > conversions:
            chosen |= own
    return chosen
