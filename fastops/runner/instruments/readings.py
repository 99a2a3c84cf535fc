"""Readings other than the wall clock. Each takes calls of its own, so none disturbs the samples."""

import time
from collections.abc import Iterable

from fastops.runner.engine.config import Instrument
from fastops.runner.instruments import counters, memory
from fastops.runtime.timing import Call, seconds

_BATCH_SECONDS = 0.05  # several ticks of the clock by which the CPU time of other threads is counted


def read(
    instruments: Iterable[Instrument], call: Call, seconds_per_call: float
) -> tuple[dict[str, float], dict[str, str]]:
    """Return the readings per call (seconds, bytes or events), and the reason for each missing one."""
    repeats = 1 + int(_BATCH_SECONDS / max(seconds_per_call, 1e-7))
    readings, unavailable = {}, {}
    for instrument in instruments:
        try:
            if instrument == Instrument.PEAK_MEMORY:
                readings[instrument.value] = float(memory.peak_of(call))
            elif instrument == Instrument.CPU_TIME:
                start = time.process_time()
                seconds(call, repeats)
                readings[instrument.value] = (time.process_time() - start) / repeats
            elif instrument in counters.EVENTS:
                readings[instrument.value] = (
                    counters.count(instrument, lambda: seconds(call, repeats)) / repeats
                )
        except counters.Unavailable as reason:
            unavailable[instrument.value] = str(reason)
    return readings, unavailable
