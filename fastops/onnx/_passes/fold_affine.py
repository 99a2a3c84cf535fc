"""Gives layers with constant weights one form, and folds into them a scale or shift of each output.

That covers batch normalization, a separate bias and ConvNeXt's layer scale. A layer comes out as a node
"PackedConv", "PackedConvTranspose" or "Linear" with one input, and a `Layer` as its attribute "layer".
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastops._arrays import FLOAT32, Array
from fastops.onnx._graph import Graph, Node, Tensor
from fastops.onnx._operators.convolution import check_filters
from fastops.onnx._operators.matmul import takes_matrices
from fastops.onnx._operators.transposed import check_transposed, swap_channels_and_filters
from fastops.onnx._passes.folding import node_errors

_PACKED = {"Conv": "PackedConv", "ConvTranspose": "PackedConvTranspose", "Gemm": "Linear", "MatMul": "Linear"}


@dataclass(frozen=True)
class Layer:
    """A layer as scale * (x * weight) + shift.

    The outputs are the weight's rows, and each has its scale and shift in float64.
    """

    weight: Array
    scale: Array
    shift: Array

    def then(self, scale: Any, shift: Any) -> "Layer":
        return replace(self, scale=self.scale * scale, shift=self.shift * scale + shift)


@dataclass(frozen=True)
class StoredLayer(Layer, ABC):
    """A layer whose weights stay at the width at which the file has them."""

    @abstractmethod
    def identity(self) -> Hashable:
        """Return what else two layers must have in common to share their packed weights."""

    @abstractmethod
    def packed(self) -> object: ...


def _fixed_rank(node: Node) -> bool:
    """Whether the layer's result has as many axes as its weight."""
    return "group" in node.attributes or takes_matrices(node)


def for_each_output(value: Array, node: Node, weight: Array) -> Array | None:
    """Return `value` as a vector if it broadcasts as one number for each of the layer's outputs, or None."""
    along = value.shape[::-1][weight.ndim - 2 :][:1]
    if value.ndim > (weight.ndim if _fixed_rank(node) else 1):
        return None
    fits = value.size == 1 or along == (value.size,) == weight.shape[:1]
    return value.reshape(-1).astype(np.float64) if fits else None


def _as_layer(node: Node, constants: Mapping[str, Array]) -> Node | None:
    if "layer" in node.attributes and node.dtype == FLOAT32:  # a quantized one
        return node
    if node.op not in _PACKED or node.dtype != FLOAT32:
        return None
    if not all(name in constants for name in node.inputs[1:]):
        return None
    weight, bias = constants[node.inputs[1]], constants[node.inputs[2]] if node.inputs[2:] else None
    if convolves := "group" in node.attributes:
        check = check_filters if node.op == "Conv" else check_transposed
        with node_errors(node, {name: Tensor.of(constants[name]) for name in node.inputs[1:]}):
            check(node, weight.shape, None if bias is None else bias.shape)
        weight = weight if node.op == "Conv" else swap_channels_and_filters(weight, node.attributes["group"])
    elif weight.ndim != 2 or weight.size == 0 or node.attributes.get("transA"):
        return None
    elif not node.attributes.get("transB"):
        weight = weight.T
    layer = Layer(weight, np.full(len(weight), node.attributes.get("alpha", 1.0)), np.zeros(len(weight)))
    if bias is not None and (beta := node.attributes.get("beta", 1.0)):
        if (shift := bias if convolves else for_each_output(bias, node, weight)) is None:
            return None
        layer = layer.then(1, beta * shift)
    attributes = {**node.attributes, "layer": layer}
    return replace(node, op=_PACKED[node.op], inputs=node.inputs[:1], attributes=attributes)


def _followed_by(maker: Node, node: Node, constants: Mapping[str, Array]) -> Layer | None:
    """Return the layer with `node` folded in, or None unless that is a constant scale and shift."""
    layer: Layer = maker.attributes["layer"]
    values = [constants[name] for name in node.inputs if name in constants]
    first = node.inputs[0] == maker.output
    if len(values) != len(node.inputs) - 1:
        return None
    if node.op == "BatchNormalization" and first and _fixed_rank(maker):
        if any(one.shape != layer.scale.shape for one in values):
            return None
        gamma, beta, mean, variance = (one.astype(np.float64) for one in values)
        return layer.then(1, -mean).then(gamma / np.sqrt(variance + node.attributes["epsilon"]), beta)
    if node.op not in ("Add", "Mul") and not (first and node.op in ("Sub", "Div")):
        return None
    if (value := for_each_output(values[0], maker, layer.weight)) is None:
        return None
    steps = {"Add": (1, value), "Sub": (1, -value), "Mul": (value, 0), "Div": (1 / value, 0)}
    return layer.then(*steps[node.op])


def _in_range(layer: Layer) -> bool:
    """Whether the scale and shift are safe to fold: huge ones might overflow where separate steps do not."""
    return bool(np.abs(layer.scale).max() < 1e12 and np.isfinite(layer.shift.astype(FLOAT32)).all())


def fold_scales(graph: Graph) -> Graph:
    uses, layers, nodes = graph.uses(), dict[str, Node](), list[Node]()
    with np.errstate(all="ignore"):
        for node in graph.nodes:
            made = _as_layer(node, graph.constants)
            maker = next((layers[name] for name in node.inputs if name in layers and uses[name] == 1), None)
            if maker and (layer := _followed_by(maker, node, graph.constants)) and _in_range(layer):
                made = maker.absorbing(node, attributes={**maker.attributes, "layer": layer})
            if made:
                layers[node.output] = made
            nodes.append(made or node)
    return graph.with_nodes(nodes)
