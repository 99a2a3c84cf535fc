"""Waits for thread pools to stop spinning. OpenMP's and OpenBLAS's would take cores from the next sample."""

import os
import threading
import time
from contextlib import suppress

from fastops.runtime.cpu import read_system_file

_LONGEST = 0.3  # seconds; OpenBLAS spins for about 0.1


def others_running() -> bool:
    """Return whether another thread of this process is on a core or waits for one. False except on Linux."""
    with suppress(OSError):
        return any(
            read_system_file(f"/proc/self/task/{thread}/stat").rpartition(") ")[2].startswith("R")
            for thread in os.listdir("/proc/self/task")
            if int(thread) != threading.get_native_id()
        )
    return False


def wait_for_quiet() -> None:
    """Spin until the process's other threads rest. Sleeping would let the core slow down."""
    deadline = time.perf_counter() + _LONGEST
    while others_running() and time.perf_counter() < deadline:
        pass
