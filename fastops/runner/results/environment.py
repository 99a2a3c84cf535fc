"""Where, when and with what a run was made."""

import platform
import sys
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from fastops._version import __version__
from fastops.runtime.cpu import cache_sizes, cpu_model
from fastops.runtime.threads import get_num_threads, usable_cpus
from fastops.runtime.tiers import active_tier


@dataclass(frozen=True)
class Machine:
    cpu: str
    cpus: int
    caches: dict[str, int]
    system: str


@dataclass(frozen=True)
class Environment:
    run_id: str  # results that share it were interleaved
    date: str
    machine: Machine
    tier: str
    threads: int
    packages: dict[str, str]
    interpreter: str = ""  # its build decides the yardstick's speed

    @classmethod
    def capture(cls, backends: Iterable[object] = ()) -> "Environment":
        packages = {"fastops": __version__, "python": platform.python_version(), "numpy": np.__version__}
        for backend in backends:
            packages |= {
                str(name): str(version) for name, version in getattr(backend, "packages", {}).items()
            }
        machine = Machine(
            cpu_model(), usable_cpus(), cache_sizes(), f"{platform.system()} {platform.machine()}"
        )
        date = datetime.now(UTC).isoformat(timespec="seconds")
        return cls(
            uuid.uuid4().hex, date, machine, active_tier().value, get_num_threads(), packages, sys.version
        )

    def shares_yardstick(self, other: "Environment") -> bool:
        return (self.machine.cpu, self.interpreter) == (other.machine.cpu, other.interpreter)

    def differences(self, other: "Environment") -> list[str]:
        """List what makes the times of two runs unlike, apart from the code."""
        theirs = vars(other.machine)
        pairs = [
            (f"the machines differ in {key}", ours, theirs[key]) for key, ours in vars(self.machine).items()
        ]
        pairs += [("the builds of Python differ", self.interpreter, other.interpreter)]
        pairs += [("the tiers differ", self.tier, other.tier)]
        pairs += [("the thread counts differ", self.threads, other.threads)]
        return [f"{text}: {a} and {b}" for text, a, b in pairs if a != b]
