"""Places a sequence of operations as a whole, so that what lies between them can stay on the device."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import Array, in_a_row, stand_in, unmasked
from fastops._cost_model.shortest_path import shortest_path
from fastops._support.tables import format_table
from fastops.planner._device import MARGIN, NO_BACKEND, Device, bytes_for, milliseconds
from fastops.planner._interface import Decision, ExecutionTarget
from fastops.planner._jobs import OPERATORS, Job, describe, operation_name
from fastops.planner._running import Resident, fetch, residents, start, to_upload
from fastops.runtime.threads import get_num_threads
from fastops.runtime.tiers import active_tier

CPU, GPU = ExecutionTarget.CPU, ExecutionTarget.GPU
_REMEMBERED = 64  # shapes of input
_OPERANDS = ("b", "kernel", "weight", "bias", "residual")


class Step:
    """An operation and its arguments after the first, which is the result of the step before."""

    def __init__(self, op: str, /, *args: Any, **kwargs: Any) -> None:
        if "out" in kwargs:
            raise TypeError("a Step takes no out")
        self.op, self.args, self.kwargs = operation_name(op), args, kwargs

    def __repr__(self) -> str:
        named = [f"{name}={value!r}" for name, value in self.kwargs.items()]
        return f"Step({', '.join([repr(self.op), *map(repr, self.args), *named])})"


@dataclass(frozen=True)
class Placement:
    """Where a step runs, with its estimates in seconds; None where the device is out of the question.

    `device_seconds` leaves out the transfer of the step's input and result. `transfer_seconds` is that of
    bringing its input to `target`, and `remark` says why the device cannot take it.
    """

    op: str
    target: ExecutionTarget
    cpu_seconds: float | None
    device_seconds: float | None
    transfer_seconds: float
    remark: str


class _Route(NamedTuple):
    jobs: list[Job]
    placements: tuple[Placement, ...]
    last_download: float


class Plan:
    """A chain of steps, each placed on the CPU or the device. Made by `Planner.plan`; call it to run it.

    The steps' arrays are copied now and uploaded once. For an input of another shape or dtype, or after a
    change of tier or thread count, the chain is placed anew.
    """

    def __init__(
        self,
        device: Device | None,
        steps: Iterable[Step],
        example: ArrayLike,
        record: Callable[[Decision], None],
    ) -> None:
        if not isinstance(steps, Iterable):
            raise TypeError(f"steps must be a sequence of Step, not {steps!r}")
        self._device, self._backend, self._record = device, device.backend if device else None, record
        self._steps = [self._own(i, step) for i, step in enumerate(steps)]
        if not self._steps:
            raise ValueError("steps is empty")
        array = unmasked(example, "example")
        self._start(array.shape, array.dtype, bool(residents(self._backend, [example])))
        self._route(*self._example)

    def _start(self, shape: tuple[int, ...], dtype: np.dtype[Any], resident: bool) -> None:
        values = [value for step in self._steps for value in (*step.args, *step.kwargs.values())]
        self._kept, self._example = residents(self._backend, values), (stand_in(shape, dtype), resident)
        self._routes: dict[Hashable, _Route] = {}

    def __getstate__(self) -> tuple[Any, ...]:
        """Leave out the placements, which the process that loads the plan finds from its own costs."""
        x, resident = self._example
        return self._device, self._backend, self._record, self._steps, x.shape, x.dtype, resident

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._device, self._backend, self._record, self._steps = state[:4]
        self._start(*state[4:])

    def _own(self, i: int, step: Step) -> Step:
        if not isinstance(step, Step):
            raise TypeError(f"steps[{i}] must be a Step, not {step!r}")

        def own(value: Any, operand: bool) -> Any:
            if isinstance(value, list | tuple):
                return deepcopy(value)
            if isinstance(
                value, Resident | str | np.generic | int | float | type | np.dtype | Iterator | None
            ):
                return value
            array = unmasked(value, f"an argument of steps[{i}]")
            return Resident(array, self._backend) if operand else np.array(array)

        kwargs = {name: own(value, name in _OPERANDS) for name, value in step.kwargs.items()}
        args = [own(value, step.op not in ("transpose", "gaussian_blur")) for value in step.args]
        return Step(step.op, *args, **kwargs)

    @property
    def placements(self) -> tuple[Placement, ...]:
        """Where each step runs for an input like the plan's example."""
        return self._route(*self._example).placements

    def _route(self, x: Array, resident: bool) -> _Route:
        key = (
            x.shape,
            x.dtype,
            resident,
            active_tier(),
            get_num_threads(),
            self._device and self._device.changes,
        )
        if (route := self._routes.get(key)) is None:
            if len(self._routes) >= _REMEMBERED:
                self._routes.clear()
            route = self._routes[key] = self._place(self._jobs(stand_in(x.shape, x.dtype)), resident)
        return route

    def _jobs(self, x: Array) -> list[Job]:
        jobs: list[Job] = []
        for i, step in enumerate(self._steps):
            if jobs and jobs[-1].results > 1:
                raise ValueError(f"steps[{i - 1}] gives three arrays, so it must be the last")
            try:
                jobs.append(describe(step.op, (x, *step.args), step.kwargs))
            except (TypeError, ValueError) as error:
                error.add_note(f"in steps[{i}], {step.op}, whose input is {x.dtype} {x.shape}")
                raise
            x = stand_in(jobs[-1].shape, jobs[-1].dtype)
        return jobs

    def _place(self, jobs: list[Job], resident: bool) -> _Route:
        held, device = sum(one.array.nbytes for one in self._kept.values()), self._device
        answers = [
            NO_BACKEND if device is None else device.costs_for(step.op, job, held - self._held_by(job))
            for step, job in zip(self._steps, jobs, strict=True)
        ]
        remarks = [answer if isinstance(answer, str) else "" for answer in answers]
        costs = next((answer for answer in answers if not isinstance(answer, str)), None)
        if costs is None:
            rows = zip(self._steps, remarks, strict=True)
            return _Route(jobs, tuple(Placement(step.op, CPU, None, None, 0, why) for step, why in rows), 0)
        running, leaving, download = [], [], math.inf
        for job, why in zip(jobs, remarks, strict=True):
            there = (
                math.inf
                if why
                else costs.on_device(job) + costs.upload(to_upload(job.inputs[1:], self._kept))
            )
            running.append({CPU: costs.on_cpu(job), GPU: there})
            leaving.append({CPU: costs.upload(job.arrays[:1]), GPU: download})
            download = costs.download(job)
        leaving.append({CPU: math.inf, GPU: download})
        if resident:
            leaving[0][CPU] = 0
        path = shortest_path(
            [{CPU: one[CPU], GPU: one[GPU] * MARGIN} for one in running],
            [{side: seconds * MARGIN for side, seconds in one.items()} for one in leaving],
            CPU,
            CPU,
        )
        placements, before = [], CPU
        for step, target, times, moves, why in zip(
            self._steps, path.states, running, leaving, remarks, strict=False
        ):
            transfer = 0 if target is before else moves[before]
            placements.append(
                Placement(step.op, target, times[CPU], None if why else times[GPU], transfer, why)
            )
            before = target
        return _Route(jobs, tuple(placements), download if before is GPU else 0)

    def _held_by(self, job: Job) -> int:
        return sum(array.nbytes for array in job.inputs if id(array) in self._kept)

    def __call__(self, x: ArrayLike) -> Any:
        """Run the chain on `x`. If the device fails or is full, warn and repeat on the CPU what was lost."""
        value: Any = unmasked(x, "x")
        kept = x if isinstance(x, Resident) and x.lives_on(self._backend) else None
        route, device, done = self._route(value, kept is not None), self._device, 0
        while done < len(self._steps):
            end = done
            while device and end < len(self._steps) and route.placements[end].target is GPU:
                end += 1
            if device and end > done:
                try:
                    there = kept.on_device() if kept and not done else device.backend.upload(in_a_row(value))
                    value, done = self._on_device(device, there, route.jobs, range(done, end)), end
                    continue
                except Exception as error:  # whatever a driver raises
                    why = device.failed(error, max(map(bytes_for, route.jobs[done:end])))
                    self._record(Decision(self._steps[done].op, CPU, why))
                    device = None
            step, done = self._steps[done], done + 1
            value = OPERATORS[step.op].on_cpu(value, *step.args, **step.kwargs)
        return value

    def _on_device(self, device: Device, value: Any, jobs: list[Job], steps: range) -> Any:
        for i in steps:
            value = start(device.backend, self._steps[i].op, jobs[i], self._kept, value)
        return fetch(device.backend, jobs[steps[-1]], value)

    def explain(self) -> str:
        """Print each step's place, both estimates and the transfer before it. Also returns the text."""
        route, total = self._route(*self._example), 0.0
        rows = [("step", "input", "place", "CPU ms", "device ms", "")]
        for i, (job, one) in enumerate(zip(route.jobs, route.placements, strict=True)):
            times = [
                "" if each is None else f"{each * 1e3:.3f}" for each in (one.cpu_seconds, one.device_seconds)
            ]
            move = (
                f"{'upload' if one.target is GPU else 'download'} first, {milliseconds(one.transfer_seconds)}"
            )
            remark = "; ".join(filter(None, [move if one.transfer_seconds else "", one.remark]))
            given = f"{'x'.join(map(str, job.arrays[0].shape))} {job.arrays[0].dtype}"
            rows.append(
                (f"{i} {one.op}", given, "device" if one.target is GPU else "CPU", times[0], times[1], remark)
            )
            total += one.transfer_seconds + (
                (one.device_seconds if one.target is GPU else one.cpu_seconds) or 0
            )
        if route.last_download:
            rows.append(("result", "", "CPU", "", "", f"download, {milliseconds(route.last_download)}"))
        text = format_table(rows, "<<<>><")
        if total:
            alone = milliseconds(sum(one.cpu_seconds or 0 for one in route.placements))
            text += f"\ntotal {milliseconds(total + route.last_download)}; on the CPU alone {alone}"
        print(text)
        return text
