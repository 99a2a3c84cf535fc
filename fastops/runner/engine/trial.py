"""One case on all backends: checks their results, and gathers interleaved samples over several visits."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastops.runner.backends import Backend
from fastops.runner.backends.numpy import NumpyBackend
from fastops.runner.backends.same_interface import FastopsBackend
from fastops.runner.engine.checking import difference, leaves, precision, snapshot
from fastops.runner.engine.config import FrameworkConfig, Instrument
from fastops.runner.engine.errors import describe
from fastops.runner.instruments import readings
from fastops.runner.instruments.quiet import wait_for_quiet
from fastops.runner.instruments.yardstick import yardstick
from fastops.runner.results.intervals import Series
from fastops.runner.results.kernels import CaseResult, Status
from fastops.runner.suites.cases import Case, Work
from fastops.runtime.threads import get_num_threads
from fastops.runtime.timing import Call, interleave, sampler

_SAMPLE_SECONDS = 3e-4  # short enough to fit between the disturbances of a shared machine
_LEAST_ROUNDS = 3


class WrongResult(Exception):
    pass


@dataclass
class _Entry:
    """A backend's part in the trial."""

    backend: Backend
    status: Status = Status.PASSED
    samples: list[float] = field(default_factory=list)
    counters: dict[str, float] = field(default_factory=dict)
    unavailable: dict[str, str] = field(default_factory=dict)
    checked_against: str = ""
    error: str = ""


class _Prepared(NamedTuple):
    call: Call
    inputs: tuple[Any, ...]


def _bytes_in(value: Any) -> int:
    return sum(leaf.nbytes for leaf in leaves(value) if leaf.ndim and leaf.dtype != object)


class Trial:
    """Checks and samples one case on all backends, and tells `on_failure` which of them fail, and why."""

    def __init__(
        self,
        id: int,
        case: Case,
        backends: Mapping[str, Backend],
        config: FrameworkConfig,
        on_failure: Callable[["Trial", str, BaseException], None],
    ) -> None:
        self.id, self.case, self.config, self.on_failure = id, case, config, on_failure
        self.entries = {name: _Entry(backend) for name, backend in backends.items()}
        self.work = case.work
        self.yardstick: list[float] = []
        self.visits: list[int] = []
        self.seconds = 0.0  # spent on inputs and samples
        self.checked = self.remeasured = False

    def running(self) -> list[str]:
        return [name for name, entry in self.entries.items() if entry.status == Status.PASSED]

    @contextmanager
    def guard(self, *names: str, stage: str = "") -> Iterator[None]:
        """Turn an exception in the block into a failure of these backends, and of no others."""
        try:
            yield
        except (Exception, SystemExit) as error:
            for name in names:
                entry = self.entries[name]
                entry.status, entry.error = Status.FAILED, stage + describe(error)
                self.on_failure(self, name, error)

    def _prepare(self) -> dict[str, _Prepared]:
        """Prepare each backend's call on inputs of its own, so that working in place spoils nothing."""
        prepared = {}
        for name in self.running():
            with self.guard(name):
                inputs = self.case.inputs(self.config.seed)
                call = self.entries[name].backend.prepare(self.case, inputs)
                if call is None:
                    self.entries[name].status = Status.UNSUPPORTED
                else:
                    prepared[name] = _Prepared(call, inputs)
        return prepared

    def _reference(self) -> tuple[Any, ...] | None:
        case, inputs = self.case, self.case.inputs(self.config.seed)
        call = partial(case.reference, *inputs) if case.reference else NumpyBackend().prepare(case, inputs)
        if call is None:
            return None
        if (right := call()) is None:
            raise ValueError("it returned None")
        return snapshot(right)

    def _works_in_place(self, name: str) -> bool:
        inputs = self.case.inputs(self.config.seed)
        before = snapshot(inputs)
        if call := self.entries[name].backend.prepare(self.case, inputs):
            call()
        return bool(difference(inputs, before, rtol=0))

    def _check(self, prepared: Mapping[str, _Prepared]) -> None:
        case, source, right = self.case, "reference", None
        with self.guard(*prepared, stage="in the reference: "):
            right = self._reference() if self.config.use_reference else None
        for name in self.running():
            call, inputs = prepared[name]
            with self.guard(name):
                found, arrays = call(), [one for one in inputs if isinstance(one, np.ndarray)]
                self.work = self.work or Work(_bytes_in(arrays) + _bytes_in(found))
                if right is None:
                    source, right = name, None if found is None else snapshot(found)
                    continue
                self.entries[name].checked_against = source
                slack = 0 if isinstance(self.entries[name].backend, FastopsBackend) else case.peer_atol
                judge = partial(difference, right=right, rtol=case.rtol, atol=case.atol + slack)
                if wrong := judge(found, input_bits=precision(arrays[0]) if arrays else 0):
                    raise WrongResult(f"compared with {source}, {wrong}")
                # The timed calls are later ones. They must agree too, unless the backend works in place.
                if (wrong := judge(call())) and not self._works_in_place(name):
                    raise WrongResult(f"on a second call, compared with {source}, {wrong}")

    def _sampler(self, name: str, call: Call) -> Callable[[], float]:
        sample = None

        def guarded() -> float:
            nonlocal sample
            if self.entries[name].status == Status.PASSED:
                if get_num_threads() > 1 and len(self.running()) > 1:
                    wait_for_quiet()
                with self.guard(name):
                    sample = sample or sampler(call, _SAMPLE_SECONDS)
                    return sample()
            return 0.0

        return guarded

    def visit(self, rounds: int, fill: bool = False) -> None:
        """Take `rounds` samples of each backend on fresh inputs.

        They replace any earlier ones. With `fill` they are added instead, slow calls stop at the time budget,
        and inputs that were costly to make are used for longer.
        """
        start = time.perf_counter()
        calls = self._prepare()
        setup = min(time.perf_counter() - start, self.config.time_budget_sec / 2)
        if calls and not self.checked:
            self._check(calls)
        self.checked = True
        names = self.running()
        samplers = [*(self._sampler(name, calls[name].call) for name in names), yardstick]
        taken: list[list[float]] = []
        start, spent, budget = time.perf_counter(), 0.0, self.config.time_budget_sec
        try:
            for times in interleave(samplers) if names else ():
                taken.append(times)
                spent = time.perf_counter() - start
                enough = len(taken) >= rounds and (not fill or spent >= setup)
                late = fill and spent >= budget and len(self.yardstick) + len(taken) >= _LEAST_ROUNDS
                if enough or late or not self.running():
                    break
        except KeyboardInterrupt:
            if not fill and self.visits:  # the earlier measurement is complete, and this one is not
                taken.clear()
            raise
        finally:
            self.seconds += spent + setup
            self._keep(names, taken, replace=not fill)

    def _keep(self, names: list[str], rounds: list[list[float]], replace: bool) -> None:
        if rounds:
            columns: list[list[Any]] = [
                *(self.entries[name].samples for name in names),
                self.yardstick,
                self.visits,
            ]
            for column, values in zip(columns, [*zip(*rounds, strict=True), [len(rounds)]], strict=True):
                column[0 if replace else len(column) :] = values

    def series(self, name: str) -> Series:
        return Series(self.entries[name].samples, self.yardstick, self.visits)

    def configure(self, validate: Callable[[Case], None]) -> None:
        with self.guard(*self.entries):
            validate(self.case)
            for entry in self.entries.values():
                entry.status = Status.CONFIGURED

    def read_instruments(self) -> None:
        wanted = [Instrument(one) for one in self.config.instruments if one != Instrument.WALL_CLOCK]
        for name, (call, _) in self._prepare().items() if wanted and self.visits else ():
            with self.guard(name):
                call()
                entry = self.entries[name]
                entry.counters, entry.unavailable = readings.read(wanted, call, self.series(name).median)

    def results(self) -> Iterator[CaseResult]:
        """Yield the result of each backend that the run got to."""
        for name, entry in self.entries.items():
            result = partial(
                CaseResult, self.case.name, name, entry.status, id=self.id, group=self.case.group
            )
            if entry.status != Status.PASSED:
                yield result(error=entry.error)
            elif count := min(len(entry.samples), sum(self.visits)):
                yield result(
                    samples=tuple(entry.samples[:count]),
                    counters=entry.counters,
                    unavailable=entry.unavailable,
                    yardstick=tuple(self.yardstick[:count]),
                    visits=tuple(self.visits),
                    work=self.work,
                    checked_against=entry.checked_against,
                    remeasured=self.remeasured,
                )
