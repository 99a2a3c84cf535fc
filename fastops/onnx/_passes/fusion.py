"""Lets a layer do the zero padding before it, and the residual sum and the activation after it."""

from dataclasses import replace

from fastops._arrays import Array
from fastops.onnx._graph import Graph, Node
from fastops.onnx._passes.constants import is_number, take, take_activation

_ADDING = ("PackedConv", "BlockConv", "Linear")
_LAYERS = (*_ADDING, "PackedConvTranspose")


def _is_spatial(amounts: Array) -> bool:
    return bool(amounts.min() >= 0 and not amounts.reshape(2, -1)[:, :2].any())


def _padding(graph: Graph, conv: Node, pad: Node | None) -> Node:
    if not pad or pad.op != "Pad" or pad.attributes["mode"] != "constant" or len(pad.inputs) > 3:
        return conv
    zeros = len(pad.inputs) == 2 or is_number(graph, pad.inputs[2], 0)
    explicit = conv.attributes["auto_pad"] in ("NOTSET", "VALID")
    if not (zeros and explicit and graph.tensors[pad.inputs[0]].size):
        return conv
    if (amounts := take(graph, pad.inputs[1], _is_spatial)) is None:
        return conv
    own = (conv.attributes["auto_pad"] == "NOTSET" and conv.attributes.get("pads")) or 0
    pads = tuple((amounts.reshape(2, -1)[:, 2:].ravel() + own).tolist())
    attributes = {**conv.attributes, "pads": pads, "auto_pad": "NOTSET"}
    return replace(conv, inputs=pad.inputs[:1], attributes=attributes, absorbed=("Pad", *conv.absorbed))


def _finishing(graph: Graph, layer: Node, node: Node) -> Node | None:
    if layer.op not in _LAYERS or "activation" in layer.attributes:
        return None
    tensors, first = [graph.tensors.get(name) for name in node.inputs], node.inputs[0] == layer.output
    adds = node.op == "Add" and layer.op in _ADDING and len(layer.inputs) == 1
    if adds and len({one.shape for one in tensors if one}) == 1:
        return layer.absorbing(node, inputs=(*layer.inputs, node.inputs[1 if first else 0]))
    if first and (activation := take_activation(graph, node)):
        return layer.absorbing(node, attributes={**layer.attributes, "activation": activation})
    return None


def fuse_layers(graph: Graph) -> Graph:
    """Fuse each layer with its padding, residual sum and activation.

    A fused layer runs where the last of its parts did, so its residual is ready.
    """
    uses, nodes = graph.uses(), dict[str, Node]()
    for node in graph.nodes:
        if node.op == "PackedConv":
            node = _padding(graph, node, nodes.get(node.inputs[0]))
        sole = [nodes[name] for name in node.inputs[:2] if name in nodes and uses[name] == 1]
        nodes[node.output] = next(filter(None, (_finishing(graph, layer, node) for layer in sole)), node)
    return graph.with_nodes(nodes.values())
