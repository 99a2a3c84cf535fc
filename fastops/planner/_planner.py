"""Decides where a call runs, and runs it."""

from collections import deque
from collections.abc import Hashable, Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import check_out, deliver
from fastops._support.progress import Progress, no_progress
from fastops.planner import _pickling  # noqa: F401 - registers itself
from fastops.planner._chains import Plan, Step
from fastops.planner._costs import sketch
from fastops.planner._device import MARGIN, NO_BACKEND, Device, bytes_for, milliseconds
from fastops.planner._interface import AccelerateBackend, Decision, ExecutionTarget
from fastops.planner._jobs import BINARY, LIKE, OPERATORS, Job, describe, operation_name
from fastops.planner._probes import PROBES
from fastops.planner._running import Resident, fetch, residents, start, to_upload
from fastops.planner.backends import WHAT_TO_INSTALL, available_backends
from fastops.runtime.threads import get_num_threads
from fastops.runtime.tiers import active_tier

CPU, GPU = ExecutionTarget.CPU, ExecutionTarget.GPU
_KEPT, _REMEMBERED = 128, 4096  # decisions
_ARRAYS_ONLY = {*BINARY, "matmul"}  # in the others an array can be a setting, whose values matter
_ANY_NUMBER = {*BINARY} - {"power"}  # whose cost does not depend on a number's value
_CLEARLY = 1.3  # an estimate: a CPU that is this much quicker is also quicker at about the same size
_ROUGH_BITS = 5  # of a length; those that agree in them differ by at most 1 in 16, and are about the same
_PLAIN = frozenset({int, float, str, bool, type(None)})


class Planner:
    """Runs each call on the CPU or on `backend`, whichever is quicker by calibration.

    Operations go by name, with the arguments of fastops' operators of those names. The first decision that
    needs costs calibrates, unless a calibration is stored for this device, tier and thread count.

    Examples
    --------
    >>> planner = Planner()
    >>> planner.run("add", np.float32([1, 2]), 10)
    array([11., 12.], dtype=float32)
    >>> planner.decisions[-1].reason
    'there is no backend'
    """

    def __init__(self, backend: AccelerateBackend | None = None) -> None:
        if backend is not None and (isinstance(backend, type) or not isinstance(backend, AccelerateBackend)):
            raise TypeError(
                f"backend must be None or an AccelerateBackend such as OpenCLBackend(), not {backend!r}"
            )
        self._backend, self._device = backend, None if backend is None else Device(backend)
        self._decisions: deque[Decision] = deque(maxlen=_KEPT)
        self._remembered: dict[Hashable, Decision] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_remembered": {}}

    @classmethod
    def auto(cls) -> Self:
        """Return a planner for the first accelerator of `available_backends()`, or for the CPU alone.

        A device that is only this CPU again, such as PoCL's, is left out: it would take seconds to calibrate,
        and then lose to fastops' own kernels.
        """
        return cls(next((one for one in available_backends() if one.device_info().kind != "cpu"), None))

    def device(self) -> AccelerateBackend | None:
        return self._backend

    @property
    def decisions(self) -> tuple[Decision, ...]:
        """The last 128 decisions, oldest first."""
        return tuple(self._decisions.copy())  # only the copy is atomic without the GIL

    @property
    def calibrated(self) -> bool:
        """Whether decisions on this tier and thread count need no new measurement."""
        return self._device is None or self._device.stored_costs() is not None

    def calibrate(self, progress: Progress = no_progress) -> None:
        """Measure the CPU and the device again, and give a device that has failed another chance.

        `progress` is called with the share that is done and a few words.
        """
        if self._device is not None:
            self._device.calibrate(progress)

    def keep(self, array: ArrayLike) -> Resident:
        """Return a copy of `array` that any call takes in its place, and that is uploaded only once."""
        return Resident(array, self._backend)

    def choose_elem_add(self, a: ArrayLike, b: ArrayLike) -> ExecutionTarget:
        return self._choose("add", (a, b), {}).target

    def choose(self, op: str, /, *args: Any, **kwargs: Any) -> Decision:
        """Return the decision on where `run` would run this call, without running it."""
        return self._choose(op, args, kwargs)

    def run(self, op: str, /, *args: Any, target: ExecutionTarget | str | None = None, **kwargs: Any) -> Any:
        """Return the result of the CPU's operator `op`, computed wherever it is quicker or else on `target`.

        If the device fails or is full, this warns and does the work on the CPU.
        """
        decision = self._choose(op, args, kwargs) if target is None else self._force(op, args, kwargs, target)
        op, device = decision.op, self._device
        if decision.target is GPU and device is not None:
            job, kept = _job(op, args, kwargs), residents(self._backend, (*args, *kwargs.values()))
            try:
                result = fetch(device.backend, job, start(device.backend, op, job, kept))
            except Exception as error:  # whatever a driver raises
                self._decisions.append(Decision(op, CPU, device.failed(error, bytes_for(job))))
            else:
                return deliver(result, kwargs.get("out"))
        return OPERATORS[op].on_cpu(*args, **kwargs)

    def plan(self, steps: Iterable[Step], example: ArrayLike) -> Plan:
        """Place a chain as a whole, for inputs of the shape and dtype of `example`."""
        return Plan(self._device, steps, example, self._decisions.append)

    def break_even(self) -> dict[str, int | None]:
        """Return about how many values the device needs to win a typical float32 call of each operation.

        None if it wins at no size up to 2**28.
        """
        found = {}
        for op in OPERATORS:
            probe = next(probe for probe in PROBES if probe.op == LIKE.get(op, op))
            jobs = (sketch(probe, int(2 ** (half / 2))) for half in range(12, 57))
            wins = (job.arrays[0].size for job in jobs if self._decide(op, job, {}).target is GPU)
            found[op] = next(wins, None)
        return found

    def _choose(self, op: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Decision:
        """Decide where a call runs, and record that.

        Calls that look alike get the decision of the first, which takes thirty times as long to make.
        """
        if type(op) is not str or op not in OPERATORS:
            op = operation_name(op)
        changes = self._device.changes if self._device else 0
        key: list[Any] = [op, changes, active_tier(), get_num_threads(), *kwargs]
        first = args[0] if args else kwargs.get("image")
        for value in (*args, *kwargs.values()) if kwargs else args:
            if type(value) is np.ndarray and (
                op in _ARRAYS_ONLY or value is first or (value.size > 8 and op != "convolve")
            ):
                key.append((value.shape, value.dtype))
            elif type(value) in _PLAIN:
                key.append(type(value) if op in _ANY_NUMBER else (type(value), value))
            else:
                key.append(self._key_part(op, value, value is first))
        if len(args) > 1 and args[1] is first:  # one upload
            key.append(None)
        exact = tuple(key)
        if (decision := self._remembered.get(exact)) is None:
            if len(self._remembered) >= _REMEMBERED:
                self._remembered.clear()
            rough = exact if op == "conv2d" else _rough_key(key)
            if (decision := self._remembered.get(rough)) is None:
                kept = residents(self._backend, (*args, *kwargs.values()))
                decision = self._decide(op, _job(op, args, kwargs), kept)
                cpu, device = decision.cpu_seconds or 0, decision.device_seconds or 0
                if self._device is None or cpu * _CLEARLY < device:
                    self._remembered[rough] = decision
            self._remembered[exact] = decision
        self._decisions.append(decision)
        return decision

    def _key_part(self, op: str, value: Any, first: bool) -> object:
        """Return a hashable summary of an argument, with all of it that a decision can depend on."""
        kind = type(value)
        if kind in _PLAIN:
            return kind, value
        if (kind is tuple or kind is list) and len(value) <= 8 and op not in _ARRAYS_ONLY:
            if _PLAIN.issuperset(kinds := tuple(map(type, value))):
                return kind, kinds, tuple(value)
            return (kind, *[self._key_part(op, one, False) for one in value])
        if kind is not np.ndarray and isinstance(value, type | np.dtype | str):
            return value
        array = np.asarray(value)
        small = not first and op not in _ARRAYS_ONLY and array.size <= (2**14 if op == "convolve" else 8)
        resident = kind is Resident and value.lives_on(self._backend)
        return kind, resident, array.shape, array.dtype, array.tobytes() if small else None

    def _decide(self, op: str, job: Job, kept: dict[int, Resident]) -> Decision:
        costs = NO_BACKEND if self._device is None else self._device.costs_for(op, job)
        if isinstance(costs, str):
            return Decision(op, CPU, costs)
        cpu, launch, running = costs.on_cpu(job), costs.launch(job), costs.on_device(job)
        upload, download = costs.upload(to_upload(job.inputs, kept)), costs.download(job)
        device = upload + running + download
        target = GPU if device * MARGIN < cpu else CPU
        verdict = (
            "the device is quicker"
            if target is GPU
            else "the CPU is quicker"
            if cpu < device
            else "a near tie"
        )
        reason = (
            f"{verdict}: {milliseconds(cpu)} on the CPU, {milliseconds(device)} on the device (launch "
            f"{launch * 1e3:.3f}, upload {upload * 1e3:.3f}, compute {(running - launch) * 1e3:.3f}, "
            f"download {download * 1e3:.3f})"
        )
        return Decision(op, target, reason, cpu, device)

    def _force(
        self, op: str, args: tuple[Any, ...], kwargs: dict[str, Any], target: ExecutionTarget | str
    ) -> Decision:
        op, target = operation_name(op), ExecutionTarget.parse(target, "target")
        if target is GPU and self._device is None:
            raise ValueError(
                "target is gpu, but there is no backend; Planner.auto() looks for one that is not the CPU. "
                + WHAT_TO_INSTALL
            )
        if target is GPU and self._device and (why := self._device.unfit(op, _job(op, args, kwargs))):
            raise ValueError(f"target is gpu, but {why}")
        failure = self._device.failure if target is GPU and self._device else ""
        decision = Decision(op, CPU if failure else target, failure or "the caller named the target")
        self._decisions.append(decision)
        return decision


def _rough_key(key: list[Any]) -> Hashable:
    """Return a call's key with the axes' lengths cut to five bits.

    Which of them are equal is kept, as that decides what fits.
    """
    rough: list[Any] = [None]
    seen: dict[int, int] = {}
    for part in key:
        if type(part) is tuple and type(part[0]) is tuple:
            for length in part[0]:
                cut = max(length.bit_length() - _ROUGH_BITS, 0)
                rough += length >> cut << cut, seen.setdefault(length, len(seen))
            part = part[1]
        rough.append(part)
    return tuple(rough)


def _job(op: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Job:
    if "out" not in kwargs or op == "sobel_gradients":
        return describe(op, args, kwargs)
    job = describe(op, args, {name: value for name, value in kwargs.items() if name != "out"})
    if kwargs["out"] is not None:
        check_out(kwargs["out"], job.shape, job.dtype)
    return job
