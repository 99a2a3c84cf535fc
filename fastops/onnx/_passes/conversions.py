"""Finds the conversions between bytes and floats that have one constant scale."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fastops._arrays import FLOAT32, Array
from fastops.nn._quantization import Quantization
from fastops.onnx._graph import Graph, Node, new_name
from fastops.onnx._operators.quantization import BYTES, per_tensor

QUANTIZE, DEQUANTIZE = "QuantizeLinear", "DequantizeLinear"


class Quantized(NamedTuple):
    name: str  # of the bytes
    quantization: Quantization


def bounds_of(node: Node, constants: Mapping[str, Array]) -> tuple[float, float] | None:
    """Return the least and the most that a Relu or a Clip with constant bounds lets through, or None."""
    if node.op == "Relu":
        return 0.0, math.inf
    names = (*node.inputs[1:], "", "")[:2]
    if node.op != "Clip" or any(name not in constants or constants[name].size != 1 for name in names if name):
        return None
    least, most = (
        float(constants[name].item()) if name else default
        for name, default in zip(names, (-math.inf, math.inf), strict=True)
    )
    return (least, most) if least <= most else None


class Conversions:
    """A graph's nodes by their results. A pass may enter its own."""

    def __init__(self, graph: Graph) -> None:
        self.constants, self.nodes = graph.constants, graph.producers()
        self._names = {*graph.uses(), *self.nodes, *graph.constants}
        self._taken = graph.taken

    def new_name(self, base: str) -> str:
        self._names.add(name := new_name(base, self._names))
        return name

    def made_by(self, name: str, op: str) -> Node | None:
        node = self.nodes.get(name)
        return node if node and node.op == op else None

    def is_single_constant(self, name: str) -> bool:
        return name in self.constants and self.constants[name].size == 1

    def _quantization(self, node: Node, dtype: np.dtype[Any]) -> Quantization | None:
        names = node.inputs[1:]
        if (
            dtype not in BYTES
            or node.attributes.get("block_size")
            or not all(map(self.is_single_constant, names))
        ):
            return None
        scale, zero_point = (*(self.constants[name] for name in names), None)[:2]
        if scale is None or scale.dtype != FLOAT32 or not scale.item() > 0:
            return None
        self._taken.update(names)
        return per_tensor(scale, zero_point, dtype)

    def quantizing(self, node: Node) -> Quantization | None:
        """Return how a node quantizes, if it is a QuantizeLinear to bytes with one constant scale."""
        return self._quantization(node, node.dtype) if node.op == QUANTIZE else None

    def dequantized(self, name: str) -> Quantized | None:
        """Return the bytes behind a value, if a DequantizeLinear with one constant scale makes it."""
        if not (node := self.made_by(name, DEQUANTIZE)):
            return None
        for typed in node.inputs[::-2] if len(node.inputs) > 2 else node.inputs[:1]:
            if (known := self.constants.get(typed, self.nodes.get(typed))) is not None:
                quantization = self._quantization(node, known.dtype)
                return quantization and Quantized(node.inputs[0], quantization)
        return None
