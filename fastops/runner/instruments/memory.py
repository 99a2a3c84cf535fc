"""The memory that the process holds, as Linux reports it."""

import ctypes
import re
import sys
import tracemalloc
from contextlib import suppress
from pathlib import Path

from fastops.runtime.cpu import read_system_file
from fastops.runtime.timing import Call


def _status(field: str) -> int | None:
    found = re.search(rf"^{field}:\s*(\d+) kB", read_system_file("/proc/self/status"), re.MULTILINE)
    return int(found[1]) * 1024 if found else None


def resident() -> int | None:
    """Return the process's resident size in bytes, or None where the system does not say."""
    return _status("VmRSS")


def peak_resident() -> int | None:
    """Return the largest resident size since `restart_peak`, or since the process began."""
    return _status("VmHWM")


def restart_peak() -> bool:
    """Give freed memory back, so that reusing it counts, and forget the peak. False if that is refused."""
    if sys.platform == "linux":
        if hasattr(library := ctypes.CDLL(None), "malloc_trim"):
            library.malloc_trim(0)
        with suppress(OSError):
            return Path("/proc/self/clear_refs").write_text("5") > 0
    return False


def peak_of(call: Call) -> float:
    """Measure the most bytes that `call` holds at once, its result included.

    tracemalloc is exact but blind to other libraries' allocators, and the resident size sees those but
    moves in pages. Each can only fall short, so the larger is taken.
    """
    start = resident() if restart_peak() else None
    call()
    grown = (peak_resident() or 0) - start if start else 0
    tracing = tracemalloc.is_tracing()
    tracemalloc.start()
    try:
        tracemalloc.reset_peak()
        held = tracemalloc.get_traced_memory()[0]
        call()
        return max(grown, tracemalloc.get_traced_memory()[1] - held)
    finally:
        if not tracing:
            tracemalloc.stop()
