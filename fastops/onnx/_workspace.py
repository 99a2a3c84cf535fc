"""The memory of one run at a time, and the plans that are bound to it."""

from collections.abc import Mapping
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from fastops._arrays import Array
from fastops._kernels.core.drivers import aligned_empty
from fastops.onnx._graph import Graph, Node
from fastops.onnx._operators.registry import bind_node
from fastops.onnx._passes.folding import node_errors
from fastops.onnx._plan import Plan
from fastops.runtime.timing import Call


@dataclass(frozen=True)
class Program:
    graph: Graph
    inputs: Mapping[str, Array]
    calls: tuple[tuple[Node, Call], ...]
    outputs: Mapping[str, Array]

    def fill(self, feed: Mapping[str, Array]) -> None:
        for name, buffer in self.inputs.items():
            buffer[...] = feed[name]

    def run(self) -> None:
        with np.errstate(all="ignore"):
            for node, call in self.calls:
                try:
                    call()
                except Exception:
                    with node_errors(node, self.graph.tensors):
                        raise


def _bind(plan: Plan, memory: Array) -> Program:
    graph, arrays, calls = plan.graph, dict(plan.graph.constants), []

    def view(name: str, channels_last: bool) -> Array:
        shape, dtype = graph.tensors[name].shape, graph.tensors[name].dtype
        if not channels_last:
            return np.ndarray(shape, dtype, memory, plan.offsets[name])
        stored = shape[0], *shape[2:], shape[1]
        return np.ndarray(stored, dtype, memory, plan.offsets[name]).transpose(0, 3, 1, 2)

    inputs = {name: view(name, False) for name in plan.inputs if name in plan.offsets}
    arrays |= inputs
    for node, kernel in zip(graph.nodes, plan.kernels, strict=True):
        arrays |= {one.name: view(one.name, node.channels_last) for one in node.results}
        if kernel.bind is not None:
            calls.append((node, bind_node(node, kernel, arrays, node.channels_last)))
    return Program(
        graph, inputs, tuple(calls), {label: arrays[name] for label, name in graph.outputs.items()}
    )


class Workspace:
    """The block of memory for one run at a time. It grows to suit the largest plan that it has met."""

    def __init__(self) -> None:
        self._memory: Array = np.empty(0, np.uint8)
        self._programs: WeakKeyDictionary[Plan, Program] = WeakKeyDictionary()

    def program(self, plan: Plan) -> Program:
        if (program := self._programs.get(plan)) is None:
            if plan.size > self._memory.size:
                self._programs.clear()
                self._memory = aligned_empty((plan.size,), np.dtype(np.uint8))
            program = self._programs[plan] = _bind(plan, self._memory)
        return program
