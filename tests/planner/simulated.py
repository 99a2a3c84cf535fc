"""A device that computes with the CPU's operators, and whose costs a test chooses."""

from dataclasses import dataclass

import numpy as np

from fastops.planner import DeviceInfo, _costs
from fastops.planner._jobs import OPERATORS
from fastops.planner._probes import PROBES
from fastops.runtime import store


@dataclass
class Held:
    array: np.ndarray


class Simulated:
    """`log` lists the transfers and operations. `fault` is raised by the next one named `fault_at`."""

    def __init__(self, memory=10**10, lacks=(), largest=None, kind="gpu"):
        self.memory, self.lacks, self.largest, self.kind = memory, lacks, largest, kind
        self.log, self.fault, self.fault_at = [], None, None

    def device_info(self):
        return DeviceInfo(self.kind, "Simulated Card", "nobody", self.memory, self.largest)

    def supports(self, op, dtype):
        return op not in self.lacks and dtype.name not in self.lacks

    def note(self, event):
        self.log.append(event)
        if event == self.fault_at:
            self.fault_at = None
            raise self.fault

    def upload(self, array):
        assert array.flags.c_contiguous
        assert array.dtype.isnative
        self.note("upload")
        return Held(array.copy())

    def download(self, held):
        self.note("download")
        return held.array.copy()

    def execute(self, op, *arrays, **options):
        self.note(op)
        options = {name: value.array if isinstance(value, Held) else value for name, value in options.items()}
        result = OPERATORS[op].on_cpu(*(held.array for held in arrays), **options)
        return Held(result) if isinstance(result, np.ndarray) else tuple(map(Held, result))

    def synchronize(self):
        pass


def store_costs(device=0.1, transfer=0.2, launch=1e-5, **by_kind):
    """In nanoseconds for a unit of work, of which the CPU takes one, and for a byte."""

    def ladder(rate, floor):
        return [[1, 4**i, 4**i, floor + 1e-9 * rate * 4**i] for i in range(16)]

    kinds = {_costs._kind_of(probe) for probe in PROBES}
    data = {
        "cpu": {kind: ladder(1, 1e-12) for kind in kinds},
        "device": {kind: ladder(by_kind.get(kind.split()[0], device), launch) for kind in kinds},
    }
    data["device"] |= {kind: ladder(transfer, 1e-12) for kind in ("upload", "download")}
    store.save("planner", data, "Simulated Card")
