"""Runs a graph whose shapes follow from its inputs': keeps its plans, and lends each run a workspace."""

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import takewhile

from fastops._arrays import Array
from fastops.onnx._graph import Graph
from fastops.onnx._passes.folding import shape_inputs
from fastops.onnx._plan import Plan
from fastops.onnx._planning import Planner
from fastops.onnx._reports import Profile, measure
from fastops.onnx._workspace import Program, Workspace
from fastops.runtime.threads import get_num_threads
from fastops.runtime.tiers import active_tier

MOST_PLANS = 64


class Executor:
    """A graph that has been through the `AT_LOAD` passes. Any number of threads may use it at once.

    A feed has a native array of the right dtype for each of `input_names`, and may have others too. The
    values of those in `shape_inputs` decide shapes. Executors that are given one list as `idle` share their
    workspaces.
    """

    def __init__(self, graph: Graph, input_names: Iterable[str], idle: list[Workspace] | None = None) -> None:
        self._names = tuple(input_names)
        self.shape_inputs = shape_inputs(graph).intersection(self._names)
        self.latest: Plan | None = None
        self._planner = Planner(graph, self._names)
        self._plans = lru_cache(MOST_PLANS)(self._planner)
        self._idle = [] if idle is None else idle

    @contextmanager
    def _ready(self, feed: Mapping[str, Array]) -> Iterator[tuple[Plan, Program]]:
        """Lend the plan for these inputs, bound to a workspace that no other run has meanwhile."""
        key = [
            (feed[name].shape, feed[name].dtype, feed[name].tobytes() if name in self.shape_inputs else None)
            for name in self._names
        ]
        setting = active_tier(), get_num_threads()
        self.latest = plan = self._plans(setting, tuple(key))
        try:
            workspace = self._idle.pop()
        except IndexError:
            workspace = Workspace()
        try:
            program = workspace.program(plan)
            if self._planner.is_due:
                with suppress(ValueError):  # which the run that meets it reports
                    for coming in takewhile(workspace.holds, self._planner.plan_ahead(setting)):
                        workspace.program(coming)
            yield plan, program
        finally:
            self._idle.append(workspace)

    def plan(self, feed: Mapping[str, Array]) -> Plan:
        """Get ready for these inputs. Only the values of the `shape_inputs` are read."""
        with self._ready(feed) as (plan, _):
            return plan

    def run(self, feed: Mapping[str, Array], output_names: Iterable[str]) -> list[Array]:
        """Return new arrays for the named outputs."""
        with self._ready(feed) as (_, program):
            arrays, calls = program.start(feed)
            program.run(calls)
            return program.finish(arrays, output_names)

    def profile(self, feed: Mapping[str, Array], runs: int) -> Profile:
        """Time a run's parts. Its planning counts only if these shapes have no plan yet."""
        start = time.perf_counter()
        with self._ready(feed) as (_, program):
            return measure(program, feed, runs, time.perf_counter() - start)
