import ctypes
import errno
import mmap
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from fastops._kernels.core import drivers
from fastops.runner import Instrument, Work
from fastops.runner.instruments import counters, memory
from fastops.runner.instruments.readings import read
from fastops.runner.instruments.roofline import measure_limits
from fastops.runtime.threads import use_threads
from tests.toys import LIMITS, run

pytestmark = pytest.mark.native
linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has these counters")


def touch_pages(count):
    with mmap.mmap(-1, count * mmap.PAGESIZE) as pages:
        pages[:: mmap.PAGESIZE] = bytes(count)


def test_every_instrument_gives_a_reading_or_a_reason(known_limits):
    (result,) = run(instruments="all").results
    assert {*result.counters, *result.unavailable} == set(Instrument) - {"wall_clock"}
    assert not result.counters.keys() & result.unavailable.keys()
    assert all(result.unavailable.values())
    assert all(result.counters.get(name, 1) > 0 for name in ("cpu_time", "cycles", "instructions"))
    assert run().results[0].counters == {}


def test_cpu_time_is_not_the_wall_clock():
    def spin():
        end = time.thread_time() + 0.02
        while time.thread_time() < end:
            pass

    with ThreadPoolExecutor(1) as pool:
        busy, _ = read([Instrument.CPU_TIME], lambda: pool.submit(spin).result(), 0.02)
    idle, _ = read([Instrument.CPU_TIME], lambda: time.sleep(0.02), 0.02)
    assert idle["cpu_time"] < 0.015 < busy["cpu_time"]


def test_peak_memory_sees_what_is_freed_again():
    assert 8e6 <= memory.peak_of(lambda: np.ones(10**6).sum()) < 12e6
    assert 8000 <= memory.peak_of(lambda: np.ones(1000)) < 1e6


def test_peak_memory_sees_other_allocators():
    if not memory.restart_peak():
        pytest.skip("the system does not let the peak be reset")
    assert 0.8 < memory.peak_of(lambda: touch_pages(4000)) / (4000 * mmap.PAGESIZE) < 1.3


def test_counters_include_waiting_and_new_threads():
    def in_new_thread():
        thread = threading.Thread(target=touch_pages, args=(100,))
        thread.start()
        thread.join()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        for call in (lambda: pool.submit(touch_pages, 100).result(), in_new_thread):
            readings, unavailable = read([Instrument.PAGE_FAULTS], call, 0.01)
            if unavailable:
                pytest.skip(unavailable["page_faults"])
            assert 100 <= readings["page_faults"] < 150


@linux
@pytest.mark.parametrize(
    ("code", "reason"), [(errno.EACCES, "perf_event_paranoid"), (errno.ENOENT, "not offer")]
)
def test_a_denied_counter_has_a_reason_and_no_value(monkeypatch, code, reason):
    class Library:
        def syscall(self, *_):
            ctypes.set_errno(code)
            return -1

    monkeypatch.setattr(ctypes, "CDLL", lambda *_, **__: Library())
    readings, unavailable = read([Instrument.CYCLES], int, 1)
    assert readings == {}
    assert reason in unavailable["cycles"]


@linux
def test_a_counter_that_ran_part_of_the_time_is_scaled_and_one_that_never_ran_is_unavailable(monkeypatch):
    def cycles(end):
        readings = iter([[(0, 0, 0)], [end]])
        monkeypatch.setattr(counters, "_read", lambda _: next(readings))
        return counters.count(Instrument.CYCLES, int)

    monkeypatch.setattr(counters, "_open", lambda *_: None)
    assert cycles((100, 40, 10)) == 400
    for end in ((0, 40, 0), (0, 40, 40)):
        with pytest.raises(counters.Unavailable):
            cycles(end)


def test_the_share_is_of_the_nearer_limit():
    assert LIMITS.share(Work(1e8), 0.02) == (False, pytest.approx(0.5))
    assert LIMITS.share(Work(8e4), 4e-6) == (False, pytest.approx(0.25))
    assert LIMITS.share(Work(1e6, 1e9), 0.02) == (True, pytest.approx(0.5))
    assert LIMITS.share(Work(1e6, 1e9, float64=True), 0.02) == (True, pytest.approx(1))


def test_the_limits_count_the_work_that_is_done(tier):
    memory = np.arange(40, dtype=np.uint8)
    with use_threads(2):
        assert drivers.copy_bandwidth(memory, 3) == 120
        lanes = {"scalar": 1, "sse2": 4, "avx2": 8, "avx512": 2 * 16, "neon": 2 * 4}[tier]
        assert drivers.multiply_add_peak(10, False) == 2 * 10 * 12 * lanes * 2
    assert memory.tolist() == [*range(10)] * 2 + [*range(20, 30)] * 2


def test_the_limits_are_measured():
    found = measure_limits(1)
    assert len({found.float32_flops, found.float64_flops, *found.copy_rates}) == 2 + len(found.copy_sizes)
