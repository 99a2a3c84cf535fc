"""This machine's copy bandwidth and multiply-add peak, and how near a case comes to them."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from fastops._kernels.core import drivers
from fastops.runner.suites.cases import Work
from fastops.runtime.threads import use_threads
from fastops.runtime.tiers import available_tiers, use_tier
from fastops.runtime.timing import interleave, sampler

_COPY_SIZES = tuple(1 << bits for bits in (16, 18, 20, 22, 24, 26, 28))
_ROUNDS = 6


@dataclass(frozen=True)
class Limits:
    """The machine's peak rates per second, with a bandwidth per size, as caches speed up small copies."""

    float32_flops: float
    float64_flops: float
    copy_sizes: tuple[float, ...]  # bytes read and written, rising
    copy_rates: tuple[float, ...]

    def __post_init__(self) -> None:
        figures = (self.float32_flops, self.float64_flops, *self.copy_sizes, *self.copy_rates)
        if not 0 < len(self.copy_sizes) == len(self.copy_rates) or not all(1 <= x <= 1e30 for x in figures):
            raise ValueError("the limits must be positive, with one copy rate for each size")

    def bandwidth(self, size: float) -> float:
        return float(np.interp(np.log(max(size, 1)), np.log(self.copy_sizes), self.copy_rates))

    def share(self, work: Work, seconds: float) -> tuple[bool, float]:
        """Return whether arithmetic is the nearer limit, not memory, and the share of it reached."""
        arithmetic = work.flops / (self.float64_flops if work.float64 else self.float32_flops)
        memory = work.bytes / self.bandwidth(work.bytes)
        return arithmetic > memory, max(arithmetic, memory) / seconds


@cache
def measure_limits(threads: int) -> Limits:
    """Measure the best rates of a few rounds on the fastest tier, once in a process."""
    memory = np.ones(_COPY_SIZES[-1], np.uint8)
    calls: list[Callable[[], int]] = [
        partial(drivers.multiply_add_peak, 200_000, wide) for wide in (False, True)
    ]
    calls += [
        partial(drivers.copy_bandwidth, memory[:size], max(1, (1 << 25) // size)) for size in _COPY_SIZES
    ]
    with use_threads(threads), use_tier(available_tiers()[-1]):
        amounts = [call() for call in calls]
        rounds = list(itertools.islice(interleave([sampler(call, 5e-4) for call in calls]), _ROUNDS))
    narrow, wide, *rates = np.divide(amounts, np.min(rounds, axis=0)).tolist()
    return Limits(narrow, wide, tuple(map(float, _COPY_SIZES)), tuple(rates))
