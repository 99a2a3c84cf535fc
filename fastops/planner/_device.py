"""A backend as one planner knows it: what it can take, what it costs, and how it has failed."""

import warnings

from fastops._support.progress import Progress, no_progress
from fastops.planner import _costs
from fastops.planner._costs import Costs
from fastops.planner._interface import AccelerateBackend
from fastops.planner._jobs import Job
from fastops.planner._layouts import measure_layouts
from fastops.planner._running import lacking
from fastops.runtime.threads import get_num_threads
from fastops.runtime.tiers import Tier, active_tier

MARGIN = 1.05  # a policy: the device's estimate is multiplied by this, so that a near tie goes to the CPU
NO_BACKEND = "there is no backend"


class Device:
    def __init__(self, backend: AccelerateBackend) -> None:
        self.backend, self.info = backend, backend.device_info()
        self.changes = 0  # counts the events after which earlier decisions no longer hold
        self._room, self.failure = float(self.info.memory_bytes), ""
        self._costs: dict[tuple[Tier, int], Costs] = {}

    def calibrate(self, progress: Progress) -> Costs:
        costs = _costs.measure(self.backend, lambda done, text: progress(0.7 * done, text))
        measure_layouts(self.backend, lambda done, _: progress(0.7 + 0.3 * done, "layouts"))
        self._costs[active_tier(), get_num_threads()] = costs
        self._room, self.failure, self.changes = self.info.memory_bytes, "", self.changes + 1
        return costs

    def stored_costs(self) -> Costs | None:
        key = active_tier(), get_num_threads()
        if key not in self._costs and (costs := _costs.stored(self.info.name)):
            self._costs[key] = costs
        return self._costs.get(key)

    def unfit(self, op: str, job: Job, besides: int = 0) -> str:
        """Return why the device can never take `job` while it holds so many bytes besides; "" if it can."""
        if job.cpu_only:
            return f"{job.cpu_only}, which only the CPU implements"
        if (dtype := lacking(self.backend, op, job)) is not None:
            return f"{self.info.name} does not support {op} in {dtype}"
        if job.result_bytes == 0 or not all([array.size for array in job.inputs]):
            return "an array is empty"
        if (allowed := self.info.largest_array_bytes) is not None:
            largest = max(job.result_bytes, job.padded_bytes, *[array.nbytes for array in job.inputs])
            if largest > allowed:
                return f"it needs an array of {_megabytes(largest)}; the device allows {_megabytes(allowed)}"
        return self._too_large(job, besides, self.info.memory_bytes)

    def _too_large(self, job: Job, besides: int, room: float) -> str:
        needed = bytes_for(job) + besides
        return (
            f"it needs {_megabytes(needed)}, and the device has {_megabytes(room)}" if needed > room else ""
        )

    def costs_for(self, op: str, job: Job, besides: int = 0) -> Costs | str:
        """Return the costs, measured now if need be; or why the device is out of the question."""
        if why := self.failure or self.unfit(op, job, besides) or self._too_large(job, besides, self._room):
            return why
        try:
            costs = self.stored_costs() or self.calibrate(no_progress)
        except Exception as error:  # whatever a driver raises
            self.failed(error, 0)
            return self.failure
        return costs if costs.knows(job) else f"{self.info.name} could not be calibrated for {job.load.kind}"

    def failed(self, error: Exception, needed: float) -> str:
        """Warn, see to it that the same does not happen again, and return the warning."""
        if isinstance(error, MemoryError) and needed:
            self._room = min(self._room, needed / 2)
            text = f"{self.info.name} ran out of memory; it now gets at most {_megabytes(self._room)}"
        else:
            self.failure = f"{self.info.name} failed ({type(error).__name__}: {error})"
            text = f"{self.failure}; all work now runs on the CPU"
        self.changes += 1
        warnings.warn(text, RuntimeWarning, stacklevel=3)
        return text


def bytes_for(job: Job) -> float:
    return sum([array.nbytes for array in job.inputs]) + job.scratch + job.results * job.result_bytes


def _megabytes(size: float) -> str:
    return f"{size / 1e6:,.1f} MB"


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.3f} ms"
