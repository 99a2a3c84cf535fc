"""Computes nodes: in one stage where that is possible, and otherwise after whatever breaks it."""

import threading
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from fastops._arrays import Array
from fastops._fusion.explanation import BreakReport, StageReport, users_line
from fastops._fusion.graph import (
    Dtype,
    Graph,
    Node,
    empty_in_order,
    flatten,
    memory_order,
    packed_strides,
    related,
)
from fastops._fusion.planning import Interruption, Reduction, Schedule, plan, reduced_layout
from fastops._fusion.stencils import Stencil
from fastops._fusion.views import Shape, apply
from fastops.runtime.threads import get_num_threads
from fastops.runtime.tiers import active_tier

SMALLEST = 1 << 17  # elements; recording an operation on fewer takes longer than the operation saves
_MOST_SCHEDULES = 128
_MOST_ROOTS = 32  # of one stage
_FEW_ROOTS = 4  # more that have nothing in common, like the frames of a film, only crowd each other's cache


class Schedules:
    """The latest schedules of one fused function, by structure. Finding one here changes no result."""

    def __init__(self) -> None:
        self._known: dict[Hashable, Schedule | Interruption] = {}
        self._lock = threading.Lock()

    def get(
        self, graph: Graph, outputs: tuple[Shape, ...], reduction: Reduction | None
    ) -> Schedule | Interruption:
        threads = get_num_threads()
        key = graph.structure, outputs, reduction, threads, active_tier()
        if (found := self._known.get(key)) is None:
            found = plan(graph, outputs, reduction, threads)
            with self._lock:
                self._known[key] = found
                if len(self._known) > _MOST_SCHEDULES:
                    del self._known[next(iter(self._known))]
        return found


def _starting_value(reduction: Reduction, dtype: Dtype) -> Any:
    least, most = (-np.inf, np.inf) if dtype.kind == "f" else (0, 1)
    if dtype.kind in "iu":
        least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    return {"add": 0, "maximum": least, "minimum": most}[reduction.ufunc.__name__]


def _empty_like(node: Node) -> Array:
    return empty_in_order(node.shape, node.dtype, memory_order(node.strides))


def _partials_for(root: Node, schedule: Schedule, reduction: Reduction) -> Array:
    shape, order = reduced_layout(root.shape, root.strides, reduction.axes)
    partials = empty_in_order((schedule.partials, *shape), root.dtype, (0, *(axis + 1 for axis in order)))
    partials.fill(_starting_value(reduction, root.dtype))
    return partials


def _gains_nothing(node: Node) -> bool:
    """Whether the node's own function is as fast as a stage: it is small, or just a filter of an array."""
    if node.kind == "view":
        return False
    return node.size < SMALLEST or (node.kind == "filter" and node.inputs[0].array is not None)


def _recomputed(graph: Graph) -> list[Node]:
    """Return the last costly nodes on the way to the roots that an earlier stage has computed too."""
    reached = set(graph.roots)
    for number in reversed(range(len(graph.nodes))):
        if number in reached and not graph.nodes[number].was_computed:
            reached.update(graph.inputs[number])
    return [graph.nodes[number] for number in sorted(reached) if graph.nodes[number].was_computed]


def _stages_for(nodes: Iterable[Node]) -> list[list[Node]]:
    """Return the pending nodes, or their views' sources, in groups that share a layout and so a stage."""
    layouts: dict[Hashable, dict[Node, None]] = {}
    for node in nodes:
        while node.kind == "view":
            node = node.inputs[0]
        if node.array is None:
            layouts.setdefault((node.shape, memory_order(node.strides)), {})[node] = None
    groups = []
    for alike in map(list, layouts.values()):
        for start in range(0, len(alike), _MOST_ROOTS):
            roots = alike[start : start + _MOST_ROOTS]
            groups += related(roots) if len(roots) > _FEW_ROOTS else [roots]
    return groups


def _is_watched(node: Node) -> bool:
    return node.kind == "filter" and any(isinstance(one, Stencil) and one.watched for one in node.parameters)


class Evaluator:
    """Computes the nodes of one call, and lists what it does in `events` unless that is None."""

    def __init__(self, schedules: Schedules, events: list[StageReport | BreakReport] | None) -> None:
        self.schedules, self.events = schedules, events
        self.repeats = 0  # how often costly nodes had to be computed a second time

    def report(self, cause: str) -> None:
        if self.events is not None:
            self.events.append(BreakReport(cause, users_line()))

    def value(self, node: Node) -> Array:
        self.evaluate([node])
        if node.array is None:
            return apply(node.parameters, self.value(node.inputs[0]))
        return node.array

    def evaluate(self, nodes: Iterable[Node], keeps: bool = True) -> None:
        """Give each node its array; for a view, its source. Without `keeps`, no further stage follows."""
        groups = _stages_for(nodes)
        for roots in groups:
            self._compute(roots, keeps=keeps or roots is not groups[-1])

    def write(self, node: Node, target: Array) -> None:
        """Put the value of a node with the target's shape and dtype there. It must not read the target."""
        if self._compute([node], target) is None:
            np.copyto(target, self.value(node))

    def reduce(self, node: Node, reduction: Reduction) -> Any:
        """Return a reduction in the node's own dtype, with the reduced axes kept."""
        partials = self._compute([node], reduction=reduction)
        with np.errstate(all="ignore"):
            if partials is None:
                return reduction.ufunc.reduce(self.value(node), reduction.axes, node.dtype, keepdims=True)
            if len(partials) > partials[0].size:  # NumPy adds pairwise only along the innermost axis
                partials = np.moveaxis(np.moveaxis(partials, 0, -1).copy(), -1, 0)
            return reduction.ufunc.reduce(partials, 0, node.dtype)

    def _run_alone(self, node: Node, target: Array | None = None) -> Array:
        """Compute a node by its own function: into `target` if there is one, and otherwise for good."""
        self.evaluate(node.inputs)
        result = _empty_like(node) if target is None else target
        assert node.run is not None
        with np.errstate(all="ignore"):
            node.run(result, *map(self.value, node.inputs))
        if target is None:
            node.settle(result)
        return result

    def _run_stage(self, graph: Graph, schedule: Schedule, outputs: list[Array]) -> bool:
        """Run a stage, and return whether its results count. If not, it can be tried again."""
        sources: list[Any] = [graph.nodes[number].array for number in schedule.sources]
        if self.events is not None:
            self.events.append(schedule.report)
        if schedule.stage.run(sources + outputs, schedule.threads):
            for node in graph.nodes:
                node.was_computed = node.costly and node.kind != "view"
            return True
        self.report("a sum left the range of its type, so those filters run on their own")
        for node in filter(_is_watched, graph.nodes):
            self._run_alone(node)
        return False

    def _compute(
        self,
        roots: list[Node],
        target: Array | None = None,
        reduction: Reduction | None = None,
        keeps: bool = True,
    ) -> Array | None:
        """Settle the roots; or write the only one to `target`, or reduce it, and return that output.

        None then means that the root had to be computed in memory of its own instead. Most nodes on the way
        are never needed again, so a costly one is stored only when a second stage `keeps` it for a third.
        """
        while roots := [root for root in roots if root.array is None]:
            first, alone = roots[0], len(roots) == 1 and reduction is None
            if alone and _gains_nothing(first):
                return self._run_alone(first, target)
            graph = flatten(roots)
            if keeps and (again := _recomputed(graph)):
                self.repeats, keeps = self.repeats + 1, False
                self.evaluate(again, keeps)
                continue
            layouts = [
                packed_strides(one.shape, one.dtype.itemsize, memory_order(one.strides)) for one in roots
            ]
            schedule = self.schedules.get(
                graph, tuple(layouts) if target is None else (target.strides,), reduction
            )
            if isinstance(schedule, Interruption):
                culprit = graph.nodes[schedule.node]
                self.report(schedule.reason)
                del graph  # which would keep every array that is computed from here on
                if culprit is first and alone:
                    return self._run_alone(culprit, target)
                self.evaluate([culprit])
                if culprit.kind == "view":
                    return None
            elif reduction or target is not None:
                output = _partials_for(first, schedule, reduction) if reduction else target
                if output is not None and self._run_stage(graph, schedule, [output]):
                    return output
            elif self._run_stage(graph, schedule, outputs := list(map(_empty_like, roots))):
                for root, array in zip(roots, outputs, strict=True):
                    root.settle(array)
        return None
