"""Hands each layer's weights to the object that packs them, which all plans then share."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastops._arrays import FLOAT32
from fastops.nn._matrices import LinearWeights
from fastops.onnx._graph import Graph, Node
from fastops.onnx._operators.convolution import conv_weights
from fastops.onnx._operators.transposed import swap_channels_and_filters, transposed_conv_weights
from fastops.onnx._passes.fold_affine import Layer


def _packed(node: Node, layer: Layer) -> object:
    with np.errstate(all="ignore"):
        weight, bias = layer.weight, layer.shift.astype(FLOAT32) if layer.shift.any() else None
        if (layer.scale != 1).any():
            weight = (weight.T * layer.scale.astype(FLOAT32)).T
    if node.op == "PackedConvTranspose":
        return transposed_conv_weights(
            node, swap_channels_and_filters(weight, node.attributes["group"]), bias
        )
    return conv_weights(node, weight, bias) if node.op == "PackedConv" else LinearWeights(weight, bias)


def pack_weights(graph: Graph, made: dict[object, Any] | None = None) -> Graph:
    """Give each layer the object that packs its weights. Layers with tied weights share one.

    So do graphs that are given the same `made`.
    """
    made = {} if made is None else made
    nodes = []
    for node in graph.nodes:
        attributes = dict(node.attributes)
        if layer := attributes.pop("layer", None):
            memory = layer.weight.ctypes.data, layer.weight.shape, layer.weight.strides
            geometry = tuple(map(attributes.get, ("group", "strides", "dilations")))
            key = node.op, memory, geometry, layer.scale.tobytes(), layer.shift.tobytes()
            if key not in made:
                made[key] = _packed(node, layer), layer.weight  # which keeps its address from being reused
            node = replace(node, attributes=attributes | {"packed": made[key][0], "weight_shape": memory[1]})
        nodes.append(node)
    return graph.with_nodes(nodes)
