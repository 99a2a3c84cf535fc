"""Tells what a plan does, and where its time goes."""

import statistics
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from fastops._arrays import Array
from fastops._support.tables import format_table
from fastops.onnx._graph import Node
from fastops.onnx._operators.layouts import layout_name
from fastops.onnx._plan import Plan
from fastops.onnx._workspace import Program
from fastops.runtime.timing import seconds

_SHOWN_AS = {
    "FusedAttention": "Attention",
    "Formula": "elementwise runs",
    "Piecewise": "elementwise runs",
    "Rename": "Transpose",
}
_SLOWEST = 15  # nodes in a printed profile


def _operator(node: Node) -> str:
    return _SHOWN_AS.get(node.op, node.op.removeprefix("Packed"))


def _fused(node: Node) -> str:
    return "+".join(
        node.absorbed if node.op in ("Formula", "Piecewise") else (_operator(node), *node.absorbed)
    )


def _name(node: Node) -> str:
    """Return a node's name without the control characters that a file could send to the terminal."""
    return repr(node.name or node.output)[1:-1]


def _lengths(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape))


def describe(plan: Plan) -> str:
    graph = plan.graph
    numbers = {name: repr(name) for name in plan.inputs} | {
        node.output: str(i) for i, node in enumerate(graph.nodes)
    }
    rows = [("", "operator", "reads", "result", "layout", "algorithm", "name")]
    for i, (node, kernel) in enumerate(zip(graph.nodes, plan.kernels, strict=True)):
        reads = " ".join(numbers[name] for name in node.inputs if name in numbers)
        has_layout = node.channels_last or kernel.operation or node.op == "Convert"
        layout = layout_name(len(kernel.shape), node.channels_last) if has_layout else ""
        method = "no copy" if kernel.bind is None else kernel.method(node.channels_last)
        rows.append((str(i), _fused(node), reads, _lengths(kernel.shape), layout, method, _name(node)))
    shapes = ", ".join(f"{name!r} of shape {one.shape}" for name, one in plan.inputs.items())
    conversions = sum(node.op == "Convert" for node in graph.nodes)
    return (
        f"For {shapes or 'no inputs'}:\n{format_table(rows, '>')}\n"
        f"Layout conversions: {conversions}. Buffers: {plan.buffers.size / 1e6:.1f} MB."
    )


def describe_dynamic(node: Node) -> str:
    return f"Between plans: {node.op}, {_name(node)}."


@dataclass(frozen=True)
class NodeTime:
    name: str
    operator: str
    fused: str  # with the operators that it took over, as "Conv+Add+Relu"
    shape: tuple[int, ...]  # of its result
    algorithm: str
    seconds: float


def dynamic_time(node: Node, shape: tuple[int, ...], taken: float) -> NodeTime:
    return NodeTime(_name(node), node.op, node.op, shape, "between plans", taken)


@dataclass(frozen=True)
class Profile:
    """The nodes that do any work, in running order. As text, the time by operator and the slowest nodes."""

    nodes: tuple[NodeTime, ...]
    copying_seconds: float = 0.0  # to take in the inputs and give out the outputs
    planning_seconds: float = 0.0  # spent once, and next to nothing if the shapes had been run before

    @property
    def total_seconds(self) -> float:
        """The time of a run whose shapes have their plan."""
        return sum(node.seconds for node in self.nodes) + self.copying_seconds

    def __str__(self) -> str:
        def figures(time: float) -> tuple[str, str]:
            return f"{time * 1e3:.3f}", f"{time / (self.total_seconds or 1):.1%}"

        counts, times = Counter(node.operator for node in self.nodes), dict[str, float]()
        for node in self.nodes:
            times[node.operator] = times.get(node.operator, 0) + node.seconds
        kinds = [
            (kind, str(counts[kind]), *figures(times[kind]))
            for kind in sorted(times, key=lambda k: -times[k])
        ]
        kinds.append(("inputs and outputs", "", *figures(self.copying_seconds)))
        kinds.append(("total", str(len(self.nodes)), *figures(self.total_seconds)))
        kinds.append(("planning, once", "", figures(self.planning_seconds)[0], ""))
        slowest = [
            (node.fused, _lengths(node.shape), node.algorithm, *figures(node.seconds), node.name)
            for node in sorted(self.nodes, key=lambda node: -node.seconds)[:_SLOWEST]
        ]
        by_kind = format_table([("operator", "nodes", "ms", "share"), *kinds], "<>>>")
        by_node = format_table(
            [("slowest nodes", "result", "algorithm", "ms", "share", "name"), *slowest], "<<<>>"
        )
        return f"{by_kind}\n\n{by_node}"


def measure(program: Program, feed: Mapping[str, Array], runs: int, planning_seconds: float) -> Profile:
    """Time each node, as the median over whole runs, so that it finds the caches as it really does."""
    program.run(program.start(feed)[1])
    samples = []
    with np.errstate(all="ignore"):
        for _ in range(runs):
            start = time.perf_counter()
            arrays, calls = program.start(feed)
            copying = time.perf_counter() - start
            working = [seconds(call) for call in calls.values() if call]
            samples.append(
                [copying + seconds(partial(program.finish, arrays, program.graph.outputs)), *working]
            )
    copying, *times = map(statistics.median, zip(*samples, strict=True))
    nodes = []
    for number, taken in zip(program.calls, times, strict=True):
        node, kernel = program.graph.nodes[number], program.kernels[number]
        method = kernel.method(node.channels_last)
        nodes.append(NodeTime(_name(node), _operator(node), _fused(node), kernel.shape, method, taken))
    return Profile(tuple(nodes), copying, planning_seconds)
