"""Hands each layer's weights to the object that packs them, which all plans then share."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastops._arrays import FLOAT32, Array
from fastops.nn._bfloat16_weights import Bfloat16ConvWeights, Bfloat16LinearWeights
from fastops.nn._matrices import LinearWeights
from fastops.onnx._graph import Graph, Node
from fastops.onnx._operators.convolution import conv_weights
from fastops.onnx._operators.sliding import as_images
from fastops.onnx._operators.transposed import swap_channels_and_filters, transposed_conv_weights
from fastops.onnx._passes.fold_affine import Layer, StoredLayer

_LEAST_NORMAL = np.finfo(FLOAT32).smallest_normal
_CHUNK = 2**16  # weights that are looked through at a time, to stay in the cache


def _without_subnormals(weight: Array) -> Array:
    """Return a weight with zeros for its subnormal values, by which some CPUs multiply many times slower."""
    values = weight.ravel("K")
    for start in range(0, values.size, _CHUNK):
        sizes = np.abs(values[start : start + _CHUNK])
        if not sizes.min() >= _LEAST_NORMAL and ((sizes < _LEAST_NORMAL) & (sizes > 0)).any():
            return np.where(np.abs(weight) < _LEAST_NORMAL, np.float32(0), weight)
    return weight


def _packed(node: Node, layer: Layer, bfloat16: bool) -> object:
    with np.errstate(all="ignore"):
        if isinstance(layer, StoredLayer):
            return layer.packed()
        weight, bias = layer.weight, layer.shift.astype(FLOAT32) if layer.shift.any() else None
        if (layer.scale != 1).any():
            weight = (weight.T * layer.scale.astype(FLOAT32)).T
    if node.op != "Linear":
        weight = _without_subnormals(weight)
    if node.op == "PackedConvTranspose":
        return transposed_conv_weights(
            node, swap_channels_and_filters(weight, node.attributes["group"]), bias
        )
    if bfloat16 and weight.size and node.op == "Linear":
        return Bfloat16LinearWeights(weight, bias)
    if bfloat16 and weight.ndim < 5 and weight.shape[1] > 1:  # a single channel would fill half of each pair
        return Bfloat16ConvWeights(as_images(weight, False), bias, node.attributes["group"])
    return conv_weights(node, weight, bias) if node.op == "PackedConv" else LinearWeights(weight, bias)


def pack_weights(graph: Graph, made: dict[object, Any] | None = None, bfloat16: bool = False) -> Graph:
    """Give each layer the object that packs its weights. Layers with tied weights share one.

    So do graphs that are given the same `made`. With `bfloat16`, the weights are rounded to that.
    """
    made = {} if made is None else made
    nodes = []
    for node in graph.nodes:
        attributes = dict(node.attributes)
        if layer := attributes.pop("layer", None):
            memory = layer.weight.ctypes.data, layer.weight.shape, layer.weight.strides
            geometry = tuple(map(attributes.get, ("group", "strides", "dilations")))
            stored = isinstance(layer, StoredLayer) and layer.identity()
            key = node.op, memory, geometry, layer.scale.tobytes(), layer.shift.tobytes(), stored
            if key not in made:
                made[key] = _packed(node, layer, bfloat16), layer  # so that its addresses are not reused
            node = replace(node, attributes=attributes | {"packed": made[key][0], "weight_shape": memory[1]})
        nodes.append(node)
    return graph.with_nodes(nodes)
