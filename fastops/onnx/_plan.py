"""Plans: the passes run once, for the first inputs, and later inputs only give the lengths new values."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastops._arrays import Array
from fastops.onnx._graph import Graph, Node, Tensor
from fastops.onnx._operators import OPERATORS, Kernel
from fastops.onnx._operators.registry import LAYER_ATTRIBUTES, calling
from fastops.onnx._passes.attention import recognise_attention
from fastops.onnx._passes.elementwise import fuse_elementwise
from fastops.onnx._passes.epilogues import fuse_epilogues
from fastops.onnx._passes.fold_affine import fold_scales
from fastops.onnx._passes.folding import fold_constants, follow_shapes, kernel_of
from fastops.onnx._passes.fusion import fuse_layers
from fastops.onnx._passes.joining import join_outputs
from fastops.onnx._passes.layouts import choose_layouts
from fastops.onnx._passes.lowering import lower_nodes
from fastops.onnx._passes.memory_planning import Buffers, plan_buffers
from fastops.onnx._passes.packing import pack_weights
from fastops.onnx._passes.pattern_fusion import fuse_patterns
from fastops.onnx._passes.preparing import prepare_nodes
from fastops.onnx._passes.quantized import keep_integers
from fastops.onnx._passes.transposes import fold_transposes
from fastops.onnx._symbolic import BySlot, Misfit, Shapes, SymbolicShapes, node_key

AT_LOAD = (lower_nodes, join_outputs, keep_integers, fold_constants, prepare_nodes, fold_scales, pack_weights)
WITH_SHAPES = (
    fuse_patterns,
    recognise_attention,
    fold_transposes,
    fuse_layers,
    fuse_epilogues,
    choose_layouts,
    fuse_elementwise,
)
_MOST_SHOWN = 16  # values; the passes look into no larger result of arithmetic on shapes


class SlotUsers:
    """For each slot, the values of a graph that are in it, and the nodes that read or make those."""

    def __init__(self, graph: Graph, slot_of: Mapping[str, int]) -> None:
        self.names: dict[int, set[str]] = {}
        self._nodes: dict[int, set[int]] = {}
        for name in graph.outputs.values():
            self.names.setdefault(slot_of[name], set()).add(name)
        for number, node in enumerate(graph.nodes):
            for name in filter(None, (*node.inputs, *(one.name for one in node.results))):
                self.names.setdefault(slot_of[name], set()).add(name)
                self._nodes.setdefault(slot_of[name], set()).add(number)

    def touched(self, old: Shapes | None, new: Shapes) -> tuple[list[tuple[Tensor, set[str]]], set[int]]:
        """Return the tensors that differ between two plans with their names, and their nodes.

        Without `old`, all differ.
        """
        changed = [slot for slot in self.names if not old or old.slots[slot] is not new.slots[slot]]
        tensors = [(new.slots[slot], self.names[slot]) for slot in changed]
        return tensors, set().union(*[self._nodes.get(slot, ()) for slot in changed])


@dataclass(frozen=True, eq=False)
class Plan:
    """A model for inputs of given shapes. The graph's `constants` are those that no input changes."""

    graph: Graph
    kernels: Sequence[Kernel]  # one for each node
    inputs: Mapping[str, Tensor]
    buffers: Buffers
    shapes: Shapes
    users: SlotUsers  # shared by all plans of one symbolic plan


def _copy_stored(source: Array, *_: object, out: Array) -> None:
    np.copyto(out.ravel("K"), source.ravel("K"))


def _kernel(graph: Graph, node: Node) -> Kernel:
    """Build a node's kernel. A constant lies outside the block of memory, so a view of one is a copy."""
    kernel = kernel_of(node, graph.tensors)
    if kernel.bind:
        return kernel
    is_known = node.inputs[0] in graph.constants or graph.tensors[node.inputs[0]].value is not None
    return Kernel(kernel.shape, calling(_copy_stored)) if is_known else kernel


def _use_of_memory(node: Node, kernel: Kernel) -> tuple[bool, bool]:
    """Return whether the node's result is a view, and whether it may overwrite an input."""
    return kernel.bind is None, kernel.overwrites(node.channels_last)


def _buffers(
    graph: Graph, kernels: Sequence[Kernel], inputs: Iterable[str], before: Buffers | None
) -> Buffers:
    uses = {
        node.output: _use_of_memory(node, kernel) for node, kernel in zip(graph.nodes, kernels, strict=True)
    }
    views = {name for name, (is_view, _) in uses.items() if is_view}
    in_place = {name for name, (_, overwrites) in uses.items() if overwrites}
    return plan_buffers(graph, inputs, views, in_place, before)


def _sharing_kernels(graph: Graph, slot_of: Mapping[str, int]) -> list[list[int]]:
    """Return the numbers of the nodes, in groups that do the same to inputs in the same slots.

    Of a constant that a kernel does not depend on, such as a layer's weights, only the form must agree.
    """
    groups: dict[Hashable, list[int]] = {}
    for number, node in enumerate(graph.nodes):
        traits, slots = OPERATORS[node.op], list[Hashable]()
        for place, name in enumerate(node.inputs):
            value = None if place in traits.reads else graph.constants.get(name)
            if value is not None and (traits.binds_node or not _is_shown(value)):
                slots.append((value.shape, value.dtype))
            else:
                slots.append(slot_of[name] if name else -1)
        key = node_key(node, LAYER_ATTRIBUTES if traits.binds_node else ())
        groups.setdefault((key, node.channels_last, tuple(slots)), []).append(number)
    return list(groups.values())


def _is_shown(value: Array) -> bool:
    return value.size == 1 or (value.ndim < 2 and value.size <= _MOST_SHOWN)


class SymbolicPlan:
    """The rewritten graph, for all inputs that give equal lengths wherever the first ones did."""

    def __init__(self, graph: Graph, inputs: Mapping[str, Tensor]) -> None:
        folding = follow_shapes(graph, inputs)
        self._shapes = SymbolicShapes(folding, graph.constants, inputs)
        varying = folding.graph.constants.keys() - graph.constants.keys()
        shown = {
            name: value
            for name, value in folding.graph.constants.items()
            if name not in varying or _is_shown(value)
        }
        rewritten = replace(folding.graph, constants=shown, taken=set())
        for rewrite in WITH_SHAPES:
            rewritten = rewrite(rewritten)
        for name in varying & rewritten.taken:
            self._shapes.pin(name)
        self._shapes.add_names(rewritten.tensors)
        constants = {name: value for name, value in rewritten.constants.items() if name not in varying}
        self._graph = replace(rewritten, constants=constants, tensors={})
        self._users = SlotUsers(self._graph, self._shapes.slot_of)
        self._groups = _sharing_kernels(self._graph, self._shapes.slot_of)
        self.latest = self._plan(inputs, self._shapes.first(), None)

    def _plan(self, inputs: Mapping[str, Tensor], shapes: Shapes, before: Plan | None) -> Plan:
        graph = replace(self._graph, tensors=BySlot(self._shapes.slot_of, shapes.slots))
        changed, touched = self._users.touched(before.shapes if before else None, shapes)
        kernels: list[Any] = list(before.kernels) if before else [None] * len(graph.nodes)
        buffers = before.buffers if before and before.buffers.suit(changed) else None
        for group in (group for group in self._groups if group[0] in touched):
            node, old = graph.nodes[group[0]], kernels[group[0]]
            kernel = _kernel(graph, node)
            if old and node.channels_last and old.operation and not kernel.operation:
                raise Misfit
            if buffers and _use_of_memory(node, kernel) != _use_of_memory(node, old):
                buffers = None
            for number in group:
                kernels[number] = kernel
        buffers = buffers or _buffers(graph, kernels, inputs, before.buffers if before else None)
        return Plan(graph, kernels, inputs, buffers, shapes, self._users)

    def plan_for(self, inputs: Mapping[str, Tensor]) -> Plan:
        """Return the plan for these inputs, or raise Misfit. It shares what it can with the latest."""
        before = self.latest
        shapes = self._shapes.solve(inputs, before.shapes)
        try:
            self.latest = plan = self._plan(inputs, shapes, before)
        except ValueError:  # a fused node may refuse what its parts would take
            raise Misfit from None
        return plan
