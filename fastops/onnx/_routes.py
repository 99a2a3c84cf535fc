"""Runs a graph as a row of steps: segments, each with its `Executor`, and the dynamic nodes between them."""

import statistics
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fastops._arrays import Array
from fastops.onnx._executor import Executor
from fastops.onnx._graph import Graph, Node, Subgraph
from fastops.onnx._operators import OPERATORS
from fastops.onnx._reports import Profile, describe, describe_dynamic, dynamic_time
from fastops.onnx._stages import Stages
from fastops.onnx._workspace import Workspace
from fastops.runtime.timing import seconds

Values = dict[str, Any]


@dataclass(frozen=True)
class Segment:
    executor: Executor
    inputs: Sequence[str]
    outputs: Sequence[str]

    def run(self, values: Values) -> Sequence[Any]:
        return self.executor.run(values, self.outputs)

    def describe(self, values: Values) -> str:
        return describe(self.executor.plan(values))

    def profile(self, values: Values, runs: int) -> Profile:
        return self.executor.profile(values, runs)


@dataclass(frozen=True)
class DynamicStep:
    node: Node
    inputs: Sequence[str]
    outputs: Sequence[str]

    def run(self, values: Values) -> Sequence[Any]:
        node, inputs = self.node, [values[name] if name else None for name in self.inputs]
        try:
            with np.errstate(all="ignore"):
                results: Any = OPERATORS[node.op].build(node, *inputs)
        except (ValueError, IndexError, OverflowError) as error:
            raise ValueError(f"{node}: {error}") from None
        return [results[place] for place in node.wanted]

    def describe(self, _: Values) -> str:
        return describe_dynamic(self.node)

    def profile(self, values: Values, runs: int) -> Profile:
        """Time the node as a whole, with its subgraphs."""
        shape = getattr(self.run(values)[0], "shape", ())
        taken = statistics.median(seconds(partial(self.run, values)) for _ in range(runs))
        return Profile((dynamic_time(self.node, shape, taken),))


Step = Segment | DynamicStep


class Route:
    """The steps that lead to some outputs. A value is let go after the last step that reads it."""

    def __init__(self, steps: Sequence[Step], constants: Mapping[str, Array], outputs: Iterable[str]) -> None:
        self.steps, needed = steps, set(outputs)
        self.fresh = {name for step in steps if isinstance(step, Segment) for name in step.outputs}
        self.whole: Executor | None = None  # if one segment makes all the outputs
        if len(steps) == 1 and isinstance(steps[0], Segment) and needed <= self.fresh:
            self.whole = steps[0].executor
        self._spent: list[set[str]] = []
        for step in reversed(steps):
            self._spent.append({*step.inputs, *step.outputs} - needed - {""})
            needed.update(self._spent[-1])
        self._spent.reverse()
        self._constants = {name: value for name, value in constants.items() if name in needed}

    def run(self, feed: Mapping[str, Any], before: Callable[[Step, Values], object] | None = None) -> Values:
        """Return values that include the outputs. `before` is called ahead of each step."""
        values = {**feed, **self._constants}
        for step, spent in zip(self.steps, self._spent, strict=True):
            if before:
                before(step, values)
            values.update(zip(step.outputs, step.run(values), strict=True))
            for name in spent:
                del values[name]
        return values


def free_names(graph: Graph) -> list[str]:
    """Return the names that a graph reads but does not define."""
    own = {"", *graph.constants, *(one.name for node in graph.nodes for one in node.results)}
    return [name for name in graph.uses() if name not in own]


def cut(
    graph: Graph,
    stages: Stages,
    prepare: Callable[[Graph], Graph],
    body_of: Callable[[Subgraph, Mapping[str, Array], Container[str]], object],
    idle: list[Workspace],
) -> Route:
    """Return the route through a graph.

    `prepare` runs the passes on a segment. `body_of` makes the `Body` of a subgraph, given the constants and
    the tiny values around it. The segments share the workspaces in `idle`.
    """
    fixed, groups = list[Node](), {0: list[Node]()}
    for node, stage in zip(graph.nodes, stages.of_nodes, strict=True):
        (fixed if stage is None else groups.setdefault(stage, [])).append(node)
    # Segments fold their own constants. The first also does so for the dynamic nodes and for the outputs.
    dynamic = [node for node in graph.nodes if OPERATORS[node.op].dynamic]
    needed = {*graph.outputs.values(), *(name for node in dynamic for name in node.inputs)}
    handed = dict.fromkeys(one.name for node in fixed for one in node.results if one.name in needed)
    last_read = {name: stage for stage in sorted(groups) for node in groups[stage] for name in node.inputs}
    steps, constants = list[Step](), dict(graph.constants)
    for stage in sorted(groups):
        if stage % 2:
            for node in groups[stage]:
                graphs = {name: one for name, one in node.attributes.items() if isinstance(one, Subgraph)}
                bodies = {name: body_of(one, constants, stages.known) for name, one in graphs.items()}
                node = replace(node, attributes={**node.attributes, **bodies})
                steps.append(DynamicStep(node, node.inputs, [one.name for one in node.results]))
            continue
        names = [one.name for node in groups[stage] for one in node.results]
        names = [name for name in names if name in needed or last_read.get(name, 0) > stage]
        outputs = {name: name for name in [*names, *(() if stage else handed)]}
        part = prepare(graph.with_nodes([*fixed, *groups[stage]], outputs=outputs))
        constants |= {
            name: part.constants[one] for name, one in part.outputs.items() if one in part.constants
        }
        if outputs := {name: one for name, one in part.outputs.items() if name not in constants}:
            inputs = free_names(part := part.with_nodes(part.nodes, outputs=outputs))
            steps.append(Segment(Executor(part, inputs, idle), inputs, list(outputs)))
    return Route(steps, constants, graph.outputs.values())
