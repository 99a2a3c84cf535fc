"""Rewrites a quantized model so that its values and weights stay integers.

The operators that were lowered and the files in QDQ form both come as operators on floats between a
DequantizeLinear and a QuantizeLinear. This runs before constants are folded, which would widen the weights.
"""

import math
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from fastops._arrays import FLOAT32, Array
from fastops.nn._quantization import Quantization
from fastops.onnx._graph import Graph, Node, Tensor
from fastops.onnx._operators import OPERATORS
from fastops.onnx._operators.quantization import INT8, UINT8
from fastops.onnx._passes.conversions import DEQUANTIZE, QUANTIZE, Conversions, Quantized, bounds_of
from fastops.onnx._passes.folding import fold_constants, node_errors
from fastops.onnx._passes.quantized_weights import keep_weights_quantized

# These only pick among the values of their first input, so it is all one whether they are bytes or floats.
_PICKING = {
    "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Slice", "Split", "Gather", "DepthToSpace",
    "SpaceToDepth", "MaxPool", "Pad", "Resize",
}  # fmt: skip
_ELEMENTWISE = {
    "Relu", "LeakyRelu", "PRelu", "Clip", "Sigmoid", "HardSigmoid", "HardSwish", "Swish", "Tanh", "Gelu",
    "Erf", "Elu", "Selu", "Celu", "Mish", "Softplus", "Softsign", "Abs", "Neg", "Exp", "Log", "Sqrt",
    "Reciprocal", "Add", "Sub", "Mul", "Div", "Pow", "Min", "Max",
}  # fmt: skip
_READING = (DEQUANTIZE, "IntegerConv", "IntegerMatMul")  # their first inputs are bytes, scale and zero point
_MOST_TABULATED = 32  # nodes in one table
_LEVELS = np.arange(256, dtype=np.uint8)
_CHECKED = {op for op, operator in OPERATORS.items() if operator.check}


def _check(graph: Graph) -> None:
    for node in graph.nodes:
        if check := OPERATORS[node.op].check:
            known = {
                name: Tensor.of(graph.constants[name]) for name in node.inputs if name in graph.constants
            }
            with node_errors(node, known):
                check(node, *map(known.get, node.inputs))


def _prefer_unsigned(graph: Graph) -> Graph:
    """Add 128 to the int8 values that only quantized operators see. The kernels read uint8 with no copy."""
    found, uses, constants = Conversions(graph), graph.uses(), dict(graph.constants)

    def is_signed(node: Node) -> bool:
        zero_point = "".join(node.inputs[2:3])
        return found.is_single_constant(zero_point) and constants[zero_point].dtype == INT8

    def shifted(node: Node, **changes: Any) -> Node:
        constants[name := found.new_name(f"{node.inputs[2]} + 128")] = np.asarray(
            constants[node.inputs[2]].view(UINT8) ^ UINT8.type(128)
        )
        return replace(node, inputs=(*node.inputs[:2], name, *node.inputs[3:]), **changes)

    def is_private(node: Node) -> bool:
        return readers[node.output] == uses[node.output] and node.inputs[0] not in constants

    readers = Counter(node.inputs[0] for node in graph.nodes if node.op in _READING and is_signed(node))
    flipped: set[str] = set()
    for node in graph.nodes:
        if node.op in _READING and node.inputs[0] in flipped:
            found.nodes[node.output] = shifted(node)
        elif found.quantizing(node) and is_signed(node) and node.dtype == INT8 and is_private(node):
            found.nodes[node.output] = shifted(node, dtype=UINT8)
            flipped.add(node.output)
    return graph.with_nodes(found.nodes.values(), constants=constants)


def _picking_bytes(found: Conversions, node: Node) -> list[Node]:
    """Return a node that picks among dequantized values as one on the bytes, and their DequantizeLinear."""
    if node.op not in _PICKING or node.dtype != FLOAT32 or not (source := found.dequantized(node.inputs[0])):
        return []
    blends = node.op == "Resize" and node.attributes["mode"] != "nearest"
    if blends or node.attributes.get("coordinate_transformation_mode") == "tf_crop_and_resize":
        return []
    conversion, inputs = found.nodes[node.inputs[0]], [source.name, *node.inputs[1:]]
    if node.op == "Pad":
        filler = "".join(inputs[2:3])
        if filler and (filler not in found.constants or found.constants[filler].any()):
            return []
        inputs[2:3] = conversion.inputs[2:] or [""]
    name, dtype = found.new_name(f"{node.output} as bytes"), source.quantization.zero_point.dtype
    picking = replace(node, inputs=tuple(inputs), output=name, dtype=dtype)
    return [picking, replace(conversion, inputs=(name, *conversion.inputs[1:]), output=node.output)]


def _joining_bytes(found: Conversions, node: Node) -> list[Node]:
    """Return the QuantizeLinear after a Concat of dequantized values as one for each, and their Concat."""
    concat = found.made_by(node.inputs[0], "Concat") if found.quantizing(node) else None
    if not concat or not all(map(found.dequantized, concat.inputs)):
        return []
    parts = [
        replace(node, inputs=(name, *node.inputs[1:]), output=found.new_name(f"{name} for {node.output}"))
        for name in concat.inputs
    ]
    names = tuple(one.output for one in parts)
    return [*parts, replace(concat, inputs=names, output=node.output, dtype=node.dtype)]


def _move_bytes(graph: Graph) -> Graph:
    found, nodes = Conversions(graph), list[Node]()
    for node in graph.nodes:
        for one in _picking_bytes(found, node) or _joining_bytes(found, node) or [node]:
            nodes.append(one)
            found.nodes[one.output] = one
    return graph.with_nodes(nodes)


def _function_of_one_byte(found: Conversions, name: str) -> list[Node]:
    """Return, in running order, the elementwise nodes that make a value from bytes and single numbers."""
    nodes: dict[str, Node] = {}

    def visit(name: str, depth: int) -> bool:
        if not name or name in nodes or name in found.constants:
            return name not in found.constants or found.constants[name].size == 1
        node = found.nodes.get(name)
        if not node or max(depth, len(nodes)) > _MOST_TABULATED:
            return False
        if not found.dequantized(name) and not (
            node.op in _ELEMENTWISE and all(visit(one, depth + 1) for one in node.inputs)
        ):
            return False
        nodes[name] = node
        return True

    return list(nodes.values()) if visit(name, 0) else []


def _as_look_up(found: Conversions, source: Quantized) -> tuple[str, Array, Array]:
    """Return the bytes that a value is looked up by, all their levels, and its own for each of those."""
    earlier, dtype = found.made_by(source.name, "LookUp"), source.quantization.zero_point.dtype
    if earlier and not earlier.attributes["rank"] and earlier.dtype == dtype:
        return earlier.inputs[0], _LEVELS.view(earlier.attributes["dtype"]), earlier.attributes["table"]
    return source.name, _LEVELS.view(dtype), _LEVELS.view(dtype)


def _tabulated(found: Conversions, node: Node) -> Node | None:
    """Return a QuantizeLinear as a look-up, if its input is a function of one tensor of bytes."""
    steps = _function_of_one_byte(found, node.inputs[0])
    given = [source for one in steps if (source := found.dequantized(one.output))]
    sources = {one.name: _as_look_up(found, one) for one in given if not found.is_single_constant(one.name)}
    if len({name for name, *_ in sources.values()}) != 1:
        return None
    name, levels, _ = next(iter(sources.values()))
    operands = [one for step in steps for one in step.inputs[: 1 if step.op == DEQUANTIZE else None]]
    rank = max((found.constants[one].ndim for one in operands if found.is_single_constant(one)), default=0)
    samples = {own: table[(None,) * (rank - 1)] for own, (*_, table) in sources.items()}
    constants = {**found.constants, **samples}
    folded = fold_constants(Graph((), constants, {"": node.output}).with_nodes([*steps, node]))
    table = folded.constants[folded.outputs[""]]
    if not rank and table.dtype == levels.dtype and np.array_equal(table, levels):
        return Node("Identity", (name,), node.output, node.dtype)
    attributes = {"table": table.reshape(-1), "rank": rank, "dtype": levels.dtype}
    absorbed = tuple(one.op for one in steps if one.op != DEQUANTIZE)
    return Node("LookUp", (name,), node.output, node.dtype, attributes, steps[-1].name, absorbed=absorbed)


def _combined(found: Conversions, node: Node, output: Quantization) -> Node | None:
    """Return a QuantizeLinear with the sum or product of dequantized values before it, as one on bytes."""
    maker, absorbed = found.nodes.get(node.inputs[0]), tuple[str, ...]()
    if maker and (bounds := bounds_of(maker, found.constants)):
        absorbed, maker = (maker.op,), found.nodes.get(maker.inputs[0])
    else:
        bounds = -math.inf, math.inf
    if not maker or maker.op not in ("Add", "Mul"):
        return None
    a, b = map(found.dequantized, maker.inputs)
    if not (a and b):
        return None
    attributes = {"inputs": (a.quantization, b.quantization), "output": output, "bounds": bounds}
    op, names = f"Quantized{maker.op}", (a.name, b.name)
    return Node(op, names, node.output, node.dtype, attributes, maker.name, absorbed=absorbed)


def _compute_on_bytes(graph: Graph) -> Graph:
    found = Conversions(graph)
    for node in graph.nodes:
        if output := found.quantizing(node):
            found.nodes[node.output] = _tabulated(found, node) or _combined(found, node, output) or node
    return graph.with_nodes(found.nodes.values())


def keep_integers(graph: Graph) -> Graph:
    if _CHECKED.isdisjoint(node.op for node in graph.nodes):
        return graph
    _check(graph := fold_constants(graph, sparing=_CHECKED))
    graph = fold_constants(_move_bytes(_prefer_unsigned(graph)), sparing=_CHECKED - {QUANTIZE})
    return _compute_on_bytes(keep_weights_quantized(graph))
