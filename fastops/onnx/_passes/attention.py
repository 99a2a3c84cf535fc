"""Recognises softmax(query @ key * scale + mask) @ value, with the transposes around it."""

import math
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from fastops._arrays import FLOAT32
from fastops.onnx._graph import Graph, Node, Tensor, new_name
from fastops.onnx._passes.constants import is_number, take_number

Order = tuple[int, ...]
_FURTHEST = 8  # scalings and transposes before an operand


@dataclass(frozen=True)
class _Operand:
    """The value `name`, transposed and scaled."""

    name: str
    order: Order
    scale: float = 1.0


def _swapped(order: Order) -> Order:
    return (*order[:-2], order[-1], order[-2])


class _Finder:
    def __init__(self, graph: Graph) -> None:
        self.graph, self.nodes, self.uses = graph, graph.producers(), graph.uses()
        self.tensors = dict(graph.tensors)
        self.readers = {name: node for node in graph.nodes for name in node.inputs if self.uses[name] == 1}

    def shape(self, name: str) -> Order:
        return self.tensors[name].shape

    def made_by(self, name: str, op: str) -> Node | None:
        node = self.nodes.get(name)
        return node if node and node.op == op else None

    def order_of(self, transpose: Node) -> Order:
        rank = len(self.shape(transpose.output))
        return tuple(axis % rank for axis in transpose.attributes.get("perm") or range(rank)[::-1])

    def unscaled(self, name: str) -> tuple[str, float]:
        if (node := self.nodes.get(name)) and node.op in ("Mul", "Div"):
            for source, other in permutations(node.inputs) if node.op == "Mul" else [node.inputs]:
                number = take_number(self.graph, other, lambda one: 1e-4 < one < 1e4)
                if number and self.shape(source) == self.shape(name):
                    return source, number if node.op == "Mul" else 1 / number
        return name, 1.0

    def untransposed(self, name: str) -> tuple[str, Order] | None:
        """Return the value that `name` is a transpose of, and the order of axes; or None.

        It also sees through PyTorch's newer exporter, which merges the batch axes to exchange the other two.
        """
        if node := self.made_by(name, "Transpose"):
            return node.inputs[0], self.order_of(node)
        split = self.made_by(name, "Reshape")
        transpose = self.made_by(split.inputs[0], "Transpose") if split else None
        if (
            transpose
            and self.order_of(transpose) == (0, 2, 1)
            and (merge := self.made_by(transpose.inputs[0], "Reshape"))
        ):
            before, merged = self.shape(merge.inputs[0]), self.shape(merge.output)
            if before[-2:] == merged[-2:] and self.shape(name) == _swapped(before):
                return merge.inputs[0], _swapped(tuple(range(len(before))))
        return None

    def operand(self, name: str, key: bool = False, scales: bool = True) -> _Operand:
        """Return the earliest value that gives `name` as (..., tokens, depth) with the depth contiguous."""
        order = tuple(range(len(self.shape(name))))
        best = here = _Operand(name, _swapped(order) if key else order)
        for _ in range(_FURTHEST):
            source, factor = self.unscaled(here.name) if scales else (here.name, 1.0)
            if source != here.name:
                here = _Operand(source, here.order, here.scale * factor)
            elif source_and_order := self.untransposed(source):
                here = _Operand(
                    source_and_order[0], tuple(source_and_order[1][axis] for axis in here.order), here.scale
                )
            if here.order[-1] == order[-1]:
                best = here
        return best

    def unrepeated(self, operand: _Operand) -> tuple[_Operand, int]:
        """Return keys or values before each head was repeated for several queries, and how often it was."""
        merge = self.made_by(operand.name, "Reshape") if operand.order == (0, 1, 2, 3) else None
        expand = self.made_by(merge.inputs[0], "Expand") if merge else None
        split = self.nodes.get(expand.inputs[0]) if expand else None
        if expand and split and split.op in ("Unsqueeze", "Reshape") and len(self.shape(expand.output)) == 5:
            batch, heads, times, *rest = self.shape(expand.output)
            shapes = [self.shape(name) for name in (split.inputs[0], split.output, operand.name)]
            if shapes == [(batch, heads, *rest), (batch, heads, 1, *rest), (batch, heads * times, *rest)]:
                return replace(operand, name=split.inputs[0]), times
        return operand, 1

    def softmax(self, name: str) -> tuple[Node, bool] | None:
        """Return the Softmax that makes `name`, and whether a NaN in it is replaced by 0; or None.

        That replacement is how PyTorch treats a row that is all masked.
        """
        source, guarded = name, False
        if (guard := self.made_by(name, "Where")) and (test := self.made_by(guard.inputs[0], "IsNaN")):
            source, guarded = test.inputs[0], True
            if not is_number(self.graph, guard.inputs[1], 0) or guard.inputs[2] != source:
                return None
        node, shape = self.made_by(source, "Softmax"), self.shape(name)
        if not node or self.uses[source] != 1 + guarded or self.shape(source) != shape:
            return None
        return (node, guarded) if node.attributes["axis"] in (-1, len(shape) - 1) else None

    def scores(self, name: str) -> tuple[Node, float, str] | None:
        """Return the MatMul that makes the scores `name`, its scale and the mask's name; or None."""
        added = self.made_by(name, "Add")
        for scaled, mask in permutations(added.inputs) if added else [(name, "")]:
            source, scale = self.unscaled(scaled)
            if (product := self.made_by(source, "MatMul")) and self.shape(source) == self.shape(name):
                return product, scale, mask
        return None

    def replacement(self, node: Node) -> list[Node]:
        """Return the nodes that replace an attention's second product, or none if `node` is not one.

        The last of them may stand for the Transpose after it too.
        """
        if not (softmax := self.softmax(node.inputs[0])) or not (scores := self.scores(softmax[0].inputs[0])):
            return []
        (product, scale, mask), shape = scores, self.shape(node.output)
        shapes = [self.shape(name) for name in (*product.inputs, node.inputs[1])]
        if len(shape) not in (3, 4) or any(one[:-2] != shape[:-2] or 0 in one for one in shapes):
            return []
        query, key = self.operand(product.inputs[0]), self.operand(product.inputs[1], key=True)
        value = self.operand(node.inputs[1], scales=False)
        (fewer_keys, times), (fewer_values, value_times) = self.unrepeated(key), self.unrepeated(value)
        if times == value_times:
            key, value = fewer_keys, fewer_values
        nodes, output, order, after = [], node.output, tuple(range(len(shape))), self.readers.get(node.output)
        if key.order[-1] != order[-1]:
            name = new_name(f"{key.name} transposed", self.tensors)
            self.tensors[name] = Tensor(_swapped(shapes[1]), FLOAT32)
            nodes.append(Node("Transpose", (key.name,), name, FLOAT32, {"perm": key.order}))
            key = replace(key, name=name, order=order)
        if after and after.op == "Transpose" and self.order_of(after)[-1] == order[-1]:
            output, order = after.output, tuple(np.argsort(self.order_of(after)).tolist())
            del self.nodes[output]  # a later attention must not look through it
        attributes = {
            "orders": (query.order, key.order, value.order, order),
            "scale": math.prod((scale, query.scale, key.scale)),
            "guarded": softmax[1],
        }
        inputs = tuple(filter(None, (query.name, key.name, value.name, mask)))
        return [*nodes, Node("FusedAttention", inputs, output, FLOAT32, attributes, node.name)]


def recognise_attention(graph: Graph) -> Graph:
    finder, nodes = _Finder(graph), dict[str, Node]()
    for node in graph.nodes:
        for one in (node.op == "MatMul" and node.dtype == FLOAT32 and finder.replacement(node)) or [node]:
            nodes.setdefault(one.output, one)
    return graph.with_nodes(nodes.values(), tensors=finder.tensors)
