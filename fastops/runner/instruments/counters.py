"""Linux's performance counters, through perf_event_open(2), over all threads of the process."""

import ctypes
import errno
import os
import platform
import struct
import sys
from contextlib import ExitStack

from fastops.runner.engine.config import Instrument
from fastops.runtime.timing import Call

_SYSCALLS = {"x86_64": 298, "aarch64": 241}
_HARDWARE, _SOFTWARE = 0, 1
EVENTS = {
    Instrument.CYCLES: (_HARDWARE, 0),
    Instrument.INSTRUCTIONS: (_HARDWARE, 1),
    Instrument.CACHE_MISSES: (_HARDWARE, 3),
    Instrument.BRANCH_MISSES: (_HARDWARE, 5),
    Instrument.PAGE_FAULTS: (_SOFTWARE, 2),
}
_WITH_TIMES = 0b11  # a read gives the count, the time enabled and the time running
_FLAGS = 1 << 1 | 1 << 5 | 1 << 6  # inherit, exclude_kernel, exclude_hv
_CLOSE_ON_EXEC = 8
_DENIED = "denied by kernel.perf_event_paranoid or the container's rules"
_ABSENT = "this CPU or virtual machine does not offer it"
_REASONS = {errno.EACCES: _DENIED, errno.EPERM: _DENIED, errno.ENOENT: _ABSENT, errno.EOPNOTSUPP: _ABSENT}


class Unavailable(Exception):
    """The machine gives no such reading; the message says why."""


def _open(event: tuple[int, int], thread: int) -> int | None:
    """Open a counter for one thread and return its descriptor, or None if the thread has ended."""
    kind, config = event
    attributes = struct.pack("IIQQQQQ16x", kind, 64, config, 0, 0, _WITH_TIMES, _FLAGS)
    numbers = map(ctypes.c_long, (thread, -1, -1, _CLOSE_ON_EXEC))
    descriptor: int = ctypes.CDLL(None, use_errno=True).syscall(
        ctypes.c_long(_SYSCALLS[platform.machine()]), ctypes.create_string_buffer(attributes), *numbers
    )
    if descriptor >= 0:
        return descriptor
    if (code := ctypes.get_errno()) == errno.ESRCH:
        return None
    raise Unavailable(f"{_REASONS.get(code, os.strerror(code))} (perf_event_open: {errno.errorcode[code]})")


def _read(descriptors: list[int]) -> list[tuple[int, ...]]:
    return [struct.unpack("QQQ", os.read(descriptor, 24)) for descriptor in descriptors]


def count(instrument: Instrument, call: Call) -> float:
    """Count the events in user space while `call` runs.

    Counters are opened one at a time, so none need share.
    """
    if sys.platform != "linux" or platform.machine() not in _SYSCALLS:
        raise Unavailable("counters need Linux on x86-64 or aarch64")
    with ExitStack() as stack:
        descriptors = []
        for thread in os.listdir("/proc/self/task"):
            if (descriptor := _open(EVENTS[instrument], int(thread))) is not None:
                stack.callback(os.close, descriptor)
                descriptors.append(descriptor)
        before = _read(descriptors)
        call()
        after = _read(descriptors)
    total = 0.0
    for start, end in zip(before, after, strict=True):
        events, enabled, running = (b - a for a, b in zip(start, end, strict=True))
        if enabled and not running:
            raise Unavailable("another program holds the CPU's counters")
        total += events * enabled / running if running else 0
    if total == 0 and instrument in (Instrument.CYCLES, Instrument.INSTRUCTIONS):
        raise Unavailable("the counter opens but stands still, as in some virtual machines")
    return total
