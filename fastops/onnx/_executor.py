"""Runs a graph whose shapes follow from its inputs': keeps its plans, and lends each run a workspace."""

import time
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

import numpy as np

from fastops._arrays import Array
from fastops.onnx._graph import Graph, Shape, Tensor
from fastops.onnx._passes.folding import shape_inputs
from fastops.onnx._plan import Plan, SymbolicPlan
from fastops.onnx._reports import Profile, measure
from fastops.onnx._symbolic import Misfit
from fastops.onnx._workspace import Program, Workspace
from fastops.runtime.threads import get_num_threads
from fastops.runtime.tiers import active_tier

MOST_PLANS = 64
MOST_SYMBOLIC_PLANS = 8


class _Planner:
    """Makes the plans of one graph, from the symbolic plans that it has so far."""

    def __init__(self, graph: Graph, names: Sequence[str]) -> None:
        self._graph, self._names = graph, names
        self._symbolic: dict[Hashable, tuple[SymbolicPlan, ...]] = {}  # the last to be used comes first

    def __call__(self, setting: Hashable, *inputs: tuple[Shape, np.dtype[Any], bytes | None]) -> Plan:
        """Return the plan for these shapes, dtypes and contents. `setting` is the tier and the threads."""
        tensors = {}
        for name, (shape, dtype, contents) in zip(self._names, inputs, strict=True):
            value = None if contents is None else np.frombuffer(contents, dtype).reshape(shape)
            tensors[name] = Tensor(shape, dtype, value)
        known = self._symbolic.get(setting, ())
        for symbolic in known:
            with suppress(Misfit):
                plan = symbolic.plan_for(tensors)
                break
        else:
            symbolic = SymbolicPlan(self._graph, tensors)
            plan = symbolic.latest
        others = [one for one in known if one is not symbolic]
        self._symbolic[setting] = (symbolic, *others[: MOST_SYMBOLIC_PLANS - 1])
        return plan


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
        self._plans = lru_cache(MOST_PLANS)(_Planner(graph, self._names))
        self._idle = [] if idle is None else idle

    @contextmanager
    def _ready(self, feed: Mapping[str, Array]) -> Iterator[tuple[Plan, Program]]:
        """Lend the plan for these inputs, bound to a workspace that no other run has meanwhile."""
        key = [
            (feed[name].shape, feed[name].dtype, feed[name].tobytes() if name in self.shape_inputs else None)
            for name in self._names
        ]
        self.latest = plan = self._plans((active_tier(), get_num_threads()), *key)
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
            arrays, calls = program.start(feed)
            program.run(calls)
            return program.finish(arrays, output_names)

    def profile(self, feed: Mapping[str, Array], runs: int) -> Profile:
        """Time a run's parts. Its planning counts only if these shapes have no plan yet."""
        start = time.perf_counter()
        with self._ready(feed) as (_, program):
            return measure(program, feed, runs, time.perf_counter() - start)
