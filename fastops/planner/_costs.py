"""Times the probes on the CPU and on a device, stores the times, and estimates a job's from them.

The stored data is {"cpu" or "device": {kind: [[number, values, work, seconds], ...]}}; see `Load`. The device
also has the kinds "upload" and "download", whose values are bytes.
"""

import math
from collections.abc import Callable, Iterable
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np

from fastops._arrays import Array, stand_in
from fastops._cost_model.ladders import Ladders, Load, Sample, climb, steady_times
from fastops._support.progress import Progress
from fastops.planner._interface import AccelerateBackend
from fastops.planner._jobs import OPERATORS, Job, describe
from fastops.planner._probes import PROBES, Probe
from fastops.planner._running import lacking
from fastops.runtime import store

_SIZES = (2**8, 2**12, 2**14, 2**16, 2**18, 2**20, 2**22)
_BYTES = (2**8, *(2**power for power in range(14, 25, 2)), 3 * 2**24)
_BUDGET = 4.6  # seconds; the transfers and the layouts add some three more
_LONGEST_CALL = 0.02  # seconds
_TRANSFERS = ("upload", "download")


class Costs:
    def __init__(self, data: Any) -> None:
        """Read a stored calibration. Raise ValueError, TypeError or LookupError if `data` is not one."""
        self._cpu = {kind: Ladders(data["cpu"][kind]) for kind in set(map(_kind_of, PROBES))}
        self._device = {kind: Ladders(rows) for kind, rows in dict(data["device"]).items()}
        self._upload, self._download = (self._device[kind] for kind in _TRANSFERS)

    def knows(self, job: Job) -> bool:
        return job.load.kind in self._device

    def on_cpu(self, job: Job) -> float:
        load = job.cpu_load or job.load
        return self._cpu[load.kind].seconds(load)

    def on_device(self, job: Job) -> float:
        """Return the seconds that `job` takes on the device, with its launch and without transfers."""
        return self._device[job.load.kind].seconds(job.load)

    def launch(self, job: Job) -> float:
        return self._device[job.load.kind].least

    def upload(self, arrays: Iterable[Array]) -> float:
        return sum([self._upload.seconds(Load("upload", 1, one.nbytes, one.nbytes)) for one in arrays])

    def download(self, job: Job) -> float:
        return job.results * self._download.seconds(Load("download", 1, job.result_bytes, job.result_bytes))


def sketch(probe: Probe, size: int) -> Job:
    """Return a probe's job, on arrays that take no memory."""
    return describe(probe.op, *probe.arguments(stand_in, size))


@cache
def _kind_of(probe: Probe) -> str:
    return sketch(probe, _SIZES[-1]).load.kind


class _Inputs:
    """Slices of one long array for each dtype: making them afresh would take longer than the probes."""

    def __init__(self) -> None:
        self._values: dict[str, Array] = {}
        self._end = 0

    def __call__(self, shape: tuple[int, ...], dtype: str) -> Array:
        if dtype not in self._values:
            self._values[dtype] = np.resize(np.linspace(1, 3, 1009).astype(dtype), 9 * _SIZES[-1] // 4)
        values, size = self._values[dtype], math.prod(shape)
        self._end = self._end + size if self._end + size <= len(values) else size
        return values[self._end - size : self._end].reshape(shape)


def _finished(backend: AccelerateBackend, call: Callable[[], object]) -> Callable[[], object]:
    """Return a call that runs `call`, and then waits for the device."""

    def call_and_wait() -> object:
        result = call()
        backend.synchronize()
        return result

    return call_and_wait


def ready(backend: AccelerateBackend, op: str, job: Job) -> Callable[[], object]:
    """Upload a job's arrays, and return a call that runs it on the device and waits for it."""
    return _finished(backend, partial(backend.execute, op, *map(backend.upload, job.arrays), **job.options))


def measure(backend: AccelerateBackend, progress: Progress) -> Costs:
    """Time the transfers and probes on the active tier and thread count, and store and return the costs."""
    make = _Inputs()

    def time_transfer(kind: str, size: int) -> list[float]:
        upload = partial(backend.upload, np.ones(size // 4, np.float32))
        return steady_times(
            [_finished(backend, upload if kind == "upload" else partial(backend.download, upload()))]
        )

    def time_probe(ladder: tuple[str, Probe], size: int) -> list[float]:
        side, probe = ladder
        args, kwargs = probe.arguments(make, size)
        if side == "cpu":
            return steady_times([partial(OPERATORS[probe.op].on_cpu, *args, **kwargs)])
        return steady_times([ready(backend, probe.op, describe(probe.op, args, kwargs))])

    data: dict[str, dict[str, list[Sample]]] = {"cpu": {}, "device": {kind: [] for kind in _TRANSFERS}}
    transfers = climb(dict.fromkeys(_TRANSFERS, _BYTES), time_transfer, _BUDGET / 8, 3 * _LONGEST_CALL)
    for (kind, size), (seconds,) in transfers.items():
        data["device"][kind].append(Sample(1, size, size, seconds))
    ladders = {
        (side, probe): _SIZES
        for probe, side in product(PROBES, data)
        if side == "cpu" or lacking(backend, probe.op, sketch(probe, _SIZES[0])) is None
    }
    for ((side, probe), size), (seconds,) in climb(
        ladders, time_probe, _BUDGET, _LONGEST_CALL, progress
    ).items():
        sample = Sample(probe.number, *sketch(probe, size).load[2:], seconds)
        data[side].setdefault(_kind_of(probe), []).append(sample)
    store.save("planner", data, backend.device_info().name)
    return Costs(data)


def stored(name: str) -> Costs | None:
    return store.load("planner", Costs, name)
