"""Runs a graph whose shapes follow from its inputs': keeps its plans, and lends each run a workspace."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any

import numpy as np

from fastops._arrays import Array
from fastops.onnx._graph import Graph, Shape, Tensor
from fastops.onnx._passes.folding import shape_inputs
from fastops.onnx._plan import Plan, make_plan
from fastops.onnx._reports import Profile, measure
from fastops.onnx._workspace import Program, Workspace
from fastops.runtime.threads import get_num_threads
from fastops.runtime.tiers import active_tier

MOST_PLANS = 64


def _plan_for(
    graph: Graph,
    names: Sequence[str],
    _tier: object,
    _threads: int,
    *inputs: tuple[Shape, np.dtype[Any], bytes | None],
) -> Plan:
    tensors = {}
    for name, (shape, dtype, contents) in zip(names, inputs, strict=True):
        value = None if contents is None else np.frombuffer(contents, dtype).reshape(shape)
        tensors[name] = Tensor(shape, dtype, value)
    return make_plan(graph, tensors)


class Executor:
    """A graph that has been through the `AT_LOAD` passes. Any number of threads may use it at once.

    A feed has a native array of the right dtype for each of `input_names`, and may have others too. The
    values of those in `shape_inputs` decide shapes.
    """

    def __init__(self, graph: Graph, input_names: Iterable[str]) -> None:
        self._names = tuple(input_names)
        self.shape_inputs = shape_inputs(graph).intersection(self._names)
        self.latest: Plan | None = None
        self._plans = lru_cache(MOST_PLANS)(partial(_plan_for, graph, self._names))
        self._idle: list[Workspace] = []

    @contextmanager
    def _ready(self, feed: Mapping[str, Array]) -> Iterator[tuple[Plan, Program]]:
        """Lend the plan for these inputs, bound to a workspace that no other run has meanwhile."""
        key = [
            (feed[name].shape, feed[name].dtype, feed[name].tobytes() if name in self.shape_inputs else None)
            for name in self._names
        ]
        self.latest = plan = self._plans(active_tier(), get_num_threads(), *key)
        try:
            workspace = self._idle.pop()
        except IndexError:
            workspace = Workspace()
        try:
            yield plan, workspace.program(plan)
        finally:
            self._idle.append(workspace)

    def plan(self, feed: Mapping[str, Array]) -> Plan:
        """Get ready for these inputs. Only the values of the `shape_inputs` are read."""
        with self._ready(feed) as (plan, _):
            return plan

    def run(self, feed: Mapping[str, Array], output_names: Iterable[str]) -> list[Array]:
        """Return new arrays for the named outputs."""
        with self._ready(feed) as (_, program):
            program.fill(feed)
            program.run()
            return [program.outputs[name].copy() for name in output_names]

    def profile(self, feed: Mapping[str, Array], runs: int) -> Profile:
        with self._ready(feed) as (plan, program):
            return measure(plan, program, feed, runs)
