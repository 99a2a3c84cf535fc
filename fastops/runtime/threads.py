"""How many threads an operator may use."""

import math
import operator
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from fastops.runtime import _fastops_threads as _process_wide
from fastops.runtime.cpu import read_system_file
from fastops.runtime.settings import reading_environment

MAX_THREADS = 1024


def _quotas(membership: str, root: str) -> Iterator[float]:
    """Yield the CPU quota of each cgroup from the process's own up to the root, in versions 2 and 1."""
    for line in membership.splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers:
            mount, files = root, ["cpu.max"]
        elif "cpu" in controllers.split(","):
            mount, files = f"{root}/cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        steps = group.rstrip("/").split("/")
        for depth in range(len(steps), 0, -1):
            folder = mount + "/".join(steps[:depth])
            words = " ".join(read_system_file(f"{folder}/{name}") for name in files).split()
            if len(words) == 2 and words[0].isdecimal():  # no limit is written "max" or "-1"
                yield int(words[0]) / int(words[1])


def usable_cpus(membership: str = "/proc/self/cgroup", root: str = "/sys/fs/cgroup") -> int:
    """Count the CPUs that the affinity mask and the cgroup quota leave to this process."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cpus, MAX_THREADS, *map(math.ceil, _quotas(read_system_file(membership), root))])


def _checked(n: int, argument: str = "n") -> int:
    try:
        n = operator.index(n)
    except TypeError:
        raise TypeError(f"{argument} must be a whole number of threads, not {n!r}") from None
    if not 1 <= n <= MAX_THREADS:
        raise ValueError(f"{argument} must be from 1 to {MAX_THREADS} threads, not {n}")
    return n


def _default_threads() -> int:
    if own := os.environ.get("FASTOPS_NUM_THREADS", "").strip():
        if not own.isdecimal():
            raise ValueError(f"FASTOPS_NUM_THREADS must be from 1 to {MAX_THREADS} threads, not {own!r}")
        return _checked(int(own), "FASTOPS_NUM_THREADS")
    # OpenMP's variable lists a count per nesting level. It is set for other libraries too,
    # so a value that means nothing to fastops is passed over.
    shared = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if shared.isdecimal() and int(shared) > 0:
        return min(int(shared), MAX_THREADS)
    return usable_cpus()


with reading_environment():
    _process_wide.put(_default_threads())
_local = ContextVar("fastops.threads", default=0)


def get_num_threads() -> int:
    """Return the most threads that an operator called here would use, the caller's included."""
    return _local.get() or _process_wide.get()


def set_num_threads(n: int) -> None:
    """Set the thread count of the whole process. A `use_threads` block takes precedence."""
    _process_wide.put(_checked(n))


@contextmanager
def use_threads(n: int) -> Iterator[int]:
    """Run the block's operators on at most `n` threads. Running threads and tasks are not affected.

    Examples
    --------
    >>> with use_threads(1):
    ...     get_num_threads()
    1
    """
    token = _local.set(_checked(n))
    try:
        yield _local.get()
    finally:
        _local.reset(token)
