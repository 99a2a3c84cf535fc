"""The memory of one run at a time, and the plans that are bound to it."""

from collections.abc import Iterable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from fastops._arrays import Array, in_a_row
from fastops._kernels.core.drivers import aligned_empty
from fastops.onnx._graph import Graph, Tensor
from fastops.onnx._operators import Kernel
from fastops.onnx._operators.registry import bind_node
from fastops.onnx._passes.folding import node_errors
from fastops.onnx._passes.memory_planning import Buffers
from fastops.onnx._plan import Plan, SlotUsers
from fastops.onnx._symbolic import Shapes
from fastops.runtime.timing import Call

_BYTE = np.dtype(np.uint8)
Calls = Mapping[int, Call | None]  # by the number of each node that does any work, in running order


def _view(tensor: Tensor, memory: Array, offset: int, channels_last: bool) -> Array:
    """Return the array of a value, with ONNX's shape whatever its layout."""
    shape = tensor.shape
    if not channels_last:
        return np.ndarray(shape, tensor.dtype, memory, offset)
    stored = np.ndarray((shape[0], *shape[2:], shape[1]), tensor.dtype, memory, offset)
    return stored.transpose(0, -1, *range(1, tensor.ndim - 1))


@dataclass(frozen=True)
class Program:
    """A plan's calls on one block of memory. Those that touch a run's own arrays are bound by that run."""

    graph: Graph
    kernels: Sequence[Kernel]
    buffers: Buffers
    shapes: Shapes
    arrays: Mapping[str, Array]
    calls: Calls

    def start(self, feed: Mapping[str, Array]) -> tuple[Mapping[str, Array], Calls]:
        """Take in the inputs, and return the arrays and the calls of one run."""
        buffers, tensors = self.buffers, self.graph.tensors
        for name in buffers.copied_inputs:
            self.arrays[name][...] = feed[name]
        if not buffers.outside:
            return self.arrays, self.calls
        arrays, calls = dict(self.arrays), dict(self.calls)
        for owner, names in buffers.outside.items():
            is_input = owner in buffers.borrowed_inputs
            memory = in_a_row(feed[owner]) if is_input else aligned_empty((tensors[owner].nbytes,), _BYTE)
            for name in names:
                arrays[name] = _view(tensors[name], memory, 0, name in buffers.channels_last)
        _bind(self.graph, self.kernels, arrays, calls, buffers.nodes_outside)
        return arrays, calls

    def run(self, calls: Calls) -> None:
        with np.errstate(all="ignore"):
            for number, call in calls.items():
                try:
                    call()  # type: ignore[misc]
                except Exception:
                    with node_errors(self.graph.nodes[number], self.graph.tensors):
                        raise

    def finish(self, arrays: Mapping[str, Array], labels: Iterable[str]) -> list[Array]:
        """Return the outputs. One that was made in memory of its own is handed over, but only once."""
        results, owners = [], dict(self.buffers.handed_over)
        taken = set()
        for name in map(self.graph.outputs.__getitem__, labels):
            is_free = name in owners and owners[name] not in taken
            results.append(arrays[name] if is_free else arrays[name].copy())
            taken.add(owners.get(name))
        return results


def _bind(
    graph: Graph,
    kernels: Sequence[Kernel],
    arrays: Mapping[str, Array],
    calls: MutableMapping[int, Call | None],
    numbers: Iterable[int],
) -> None:
    for number in numbers:
        if number in calls:
            node = graph.nodes[number]
            calls[number] = bind_node(node, kernels[number], arrays, node.channels_last)


def _program(plan: Plan, memory: Array, before: Program | None) -> Program:
    """Bind a plan. If the program `before` has the same buffers, only what differs is bound again."""
    graph, buffers = plan.graph, plan.buffers
    if before and before.buffers is buffers:
        arrays, calls = dict(before.arrays), dict(before.calls)
    else:
        arrays, before = dict(graph.constants), None
        calls = {number: None for number, kernel in enumerate(plan.kernels) if kernel.bind}
    changed, touched = plan.users.touched(before.shapes if before else None, plan.shapes)
    for tensor, names in changed:
        views: dict[tuple[int, bool], Array] = {}  # a model's layers take turns in the same few places
        for name in names:
            if name in buffers.offsets:
                if (place := (buffers.offsets[name], name in buffers.channels_last)) not in views:
                    views[place] = _view(tensor, memory, *place)
                arrays[name] = views[place]
            elif tensor.value is not None and name not in graph.constants:
                arrays[name] = tensor.value
    _bind(graph, plan.kernels, arrays, calls, touched - buffers.nodes_outside)
    return Program(graph, plan.kernels, buffers, plan.shapes, arrays, calls)


class Workspace:
    """The block of memory for one run at a time. It grows to suit the largest plan that it has met."""

    def __init__(self) -> None:
        self._memory: Array = np.empty(0, _BYTE)
        self._programs: WeakKeyDictionary[Plan, Program] = WeakKeyDictionary()
        self._newest: WeakKeyDictionary[SlotUsers, Program] = WeakKeyDictionary()

    def holds(self, plan: Plan) -> bool:
        return plan.buffers.size <= self._memory.size

    def program(self, plan: Plan) -> Program:
        if (program := self._programs.get(plan)) is None:
            if not self.holds(plan):
                self._programs.clear()
                self._newest.clear()
                self._memory = np.empty(0, _BYTE)  # so that the old block and the new never exist together
                self._memory = aligned_empty((plan.buffers.size,), _BYTE)
            program = _program(plan, self._memory, self._newest.get(plan.users))
            self._programs[plan] = self._newest[plan.users] = program
        return program
