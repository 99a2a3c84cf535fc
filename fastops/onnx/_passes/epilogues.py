"""Lets a quantized layer do the residual sum, activation and rounding after it, and a pool work on bytes."""

import math
from dataclasses import replace
from typing import Any

from fastops._arrays import FLOAT32
from fastops.nn._quantized_weights import Epilogue
from fastops.onnx._graph import Graph, Node
from fastops.onnx._passes.constants import take_activation
from fastops.onnx._passes.conversions import Conversions, bounds_of

_LAYERS = ("QuantizedConv", "QuantizedConvTranspose", "QuantizedLinear")


def _finished(layer: Node, node: Node, *residual: str, **steps: Any) -> Node:
    """Return the layer with `node` taken in, as further steps of its epilogue."""
    epilogue = replace(layer.attributes.get("epilogue", Epilogue()), **steps)
    attributes, inputs = {**layer.attributes, "epilogue": epilogue}, (*layer.inputs, *residual)
    return layer.absorbing(node, attributes=attributes, inputs=inputs, dtype=node.dtype)


def _adding(graph: Graph, found: Conversions, layer: Node, node: Node) -> Node | None:
    if layer.op == "QuantizedConvTranspose":
        return None
    if len(layer.inputs) > 3 or len({graph.tensors[name].shape for name in node.inputs}) > 1:
        return None
    place = node.inputs.index(layer.output)
    other = node.inputs[1 - place]
    if node.op == "QuantizedAdd" and layer.dtype != FLOAT32:
        own, residual = node.attributes["inputs"][:: 1 - 2 * place]
        rounded, (least, most) = layer.attributes["epilogue"].output, node.attributes["bounds"]
        if any(a.item() != b.item() for a, b in zip(own, rounded, strict=True)):
            return None
        steps = {"least": least, "most": most, "output": node.attributes["output"]}
        return _finished(layer, node, other, rounded=rounded, residual=residual, **steps)
    if layer.dtype != FLOAT32:
        return None
    source = found.dequantized(other)
    return _finished(layer, node, source.name if source else other, residual=source and source.quantization)


def _finishing(graph: Graph, found: Conversions, layer: Node, node: Node) -> Node | None:
    epilogue = layer.attributes.get("epilogue", Epilogue())
    is_clamped = (epilogue.least, epilogue.most) != (-math.inf, math.inf)
    is_linear = not is_clamped and epilogue.activation is None
    if node.op in ("Add", "QuantizedAdd"):
        takes = layer.dtype == FLOAT32 or (node.op == "QuantizedAdd" and epilogue.output)
        return _adding(graph, found, layer, node) if is_linear and takes else None
    if layer.dtype != FLOAT32 or node.inputs[0] != layer.output:
        return None
    if output := found.quantizing(node):
        return _finished(layer, node, output=output)
    may_be_nan = len(layer.inputs) > 3 and epilogue.residual is None  # which a clamp need not keep
    if not is_clamped and not may_be_nan and (bounds := bounds_of(node, graph.constants)):
        graph.taken.update(node.inputs[1:])
        return _finished(layer, node, least=bounds[0], most=bounds[1])
    activation = take_activation(graph, node) if is_linear else None
    return activation and _finished(layer, node, activation=activation)


def _pooling_bytes(graph: Graph, found: Conversions, node: Node) -> Node | None:
    """Return a QuantizeLinear with the average pool of dequantized images before it, as one on bytes."""
    pool = found.nodes.get(node.inputs[0]) if (output := found.quantizing(node)) else None
    if not pool or pool.op not in ("AveragePool", "GlobalAveragePool", "ReduceMean"):
        return None
    source, images = found.dequantized(pool.inputs[0]), graph.tensors[pool.inputs[0]]
    if not source or images.ndim != 4 or not images.size:
        return None
    if pool.op == "ReduceMean" and graph.tensors[pool.output].shape != (*images.shape[:2], 1, 1):
        return None
    attributes = {**pool.attributes, "input": source.quantization, "output": output}
    return Node("QuantizedPool", (source.name,), node.output, node.dtype, attributes, pool.name)


def fuse_epilogues(graph: Graph) -> Graph:
    """Fuse each layer with what follows. It runs where its last part did, so its residual is ready."""
    uses, found = graph.uses(), Conversions(graph)
    for node in graph.nodes:
        makers = [found.nodes.get(name) for name in node.inputs[:2] if uses[name] == 1]
        fused = (_finishing(graph, found, one, node) for one in makers if one and one.op in _LAYERS)
        found.nodes[node.output] = (
            next(filter(None, fused), None) or _pooling_bytes(graph, found, node) or node
        )
    return graph.with_nodes(found.nodes.values())
