"""Runs the passes: those of the model at load, and those that make a plan for the inputs' shapes."""

from collections.abc import Mapping
from dataclasses import dataclass

from fastops.onnx._graph import Graph, Tensor
from fastops.onnx._operators import Kernel
from fastops.onnx._passes.attention import recognise_attention
from fastops.onnx._passes.fold_affine import fold_scales
from fastops.onnx._passes.folding import fold_constants, fold_shapes, kernel_of
from fastops.onnx._passes.fusion import fuse_layers
from fastops.onnx._passes.joining import join_outputs
from fastops.onnx._passes.layouts import choose_layouts
from fastops.onnx._passes.memory_planning import assign_buffers
from fastops.onnx._passes.packing import pack_weights
from fastops.onnx._passes.pattern_fusion import fuse_patterns

AT_LOAD = (join_outputs, fold_constants, fold_scales, pack_weights)
WITH_SHAPES = (fuse_patterns, recognise_attention, fuse_layers, choose_layouts)


@dataclass(frozen=True, eq=False)
class Plan:
    graph: Graph
    kernels: tuple[Kernel, ...]  # one for each node
    inputs: Mapping[str, Tensor]
    offsets: Mapping[str, int]  # in the workspace; none for a constant
    size: int  # of the workspace


def make_plan(graph: Graph, inputs: Mapping[str, Tensor]) -> Plan:
    graph = fold_shapes(graph, inputs)
    for rewrite in WITH_SHAPES:
        graph = rewrite(graph)
    kernels = tuple(kernel_of(node, graph.tensors) for node in graph.nodes)
    pairs = list(zip(graph.nodes, kernels, strict=True))
    views = {node.output for node, kernel in pairs if kernel.bind is None}
    in_place = {node.output for node, kernel in pairs if kernel.overwrites(node.channels_last)}
    uses = graph.uses()
    copied = [name for name in inputs if uses[name] and name not in graph.constants]
    return Plan(graph, kernels, inputs, *assign_buffers(graph, copied, views, in_place))
