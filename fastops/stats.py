"""How much the active tier gains over the scalar one, measured on this machine."""

import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np

from fastops import image
from fastops._filtering.borders import REFLECT
from fastops._kernels.filters import drivers
from fastops._support.tables import format_table
from fastops.runtime import store
from fastops.runtime.threads import use_threads
from fastops.runtime.tiers import Tier, active_tier, on_tier
from fastops.runtime.timing import interleave, sampler

_SUBJECT = "simd-speedups"
_SHAPE = (128, 512)  # stays in the second-level cache, so it is the arithmetic that is timed
_BUDGET_SECONDS = 0.25
_SAMPLE_SECONDS = 3e-4
_LEAST_ROUNDS = 3
_KERNEL = np.arange(1, 26).reshape(5, 5) / 325

# Each takes an image and three arrays to fill. Fresh ones would cost page faults, which no tier speeds up.
_WORKLOADS: dict[str, Callable[[Any, Any], object]] = {
    "convolution": lambda pixels, out: image.convolve(pixels, _KERNEL, out=out[0]),
    "gradients": lambda pixels, out: drivers.sobel_gradients(pixels, out, REFLECT, 0.0, False),
    "normalization": lambda pixels, out: image.standardize(pixels, out=out[0]),
}


def _speedups(tier: Tier) -> dict[str, float]:
    """Time `tier` against the scalar one, and return the fields of a `SimdPerformanceStats`.

    All workloads share each round, so a burst of noise spoils none wholly.
    """
    deadline = time.perf_counter() + _BUDGET_SECONDS
    pixels = np.sin(np.arange(math.prod(_SHAPE), dtype=np.float32)).reshape(_SHAPE)
    out = tuple(np.empty_like(pixels) for _ in range(3))
    samplers = [
        sampler(on_tier(one, partial(operator, pixels, out)), _SAMPLE_SECONDS)
        for operator in _WORKLOADS.values()
        for one in (Tier.SCALAR, tier)
    ]
    rounds = []
    for times in interleave(samplers):
        rounds.append(times)
        if len(rounds) >= _LEAST_ROUNDS and time.perf_counter() > deadline:
            break
    ratios = np.divide(np.array(rounds)[:, ::2], np.array(rounds)[:, 1::2])
    fields: dict[str, float] = {}
    for name, column in zip(_WORKLOADS, np.sort(ratios, axis=0).T, strict=True):
        low, middle, high = (float(column[quarter * len(column) // 4]) for quarter in (1, 2, 3))
        fields |= {f"expected_speedup_{name}": middle, f"spread_{name}": (high - low) / 2}
    return fields


@dataclass(frozen=True)
class SimdPerformanceStats:
    """The speedups of `tier` over the scalar tier, on one thread and a float32 image that fits the cache.

    The workloads are a 5x5 `image.convolve`, `image.sobel_gradients` and `image.standardize`, with their
    outputs allocated beforehand. A speedup is the median of many interleaved ratios, and its spread is half
    of their interquartile range.

    Examples
    --------
    >>> import fastops
    >>> with fastops.use_tier("scalar"):
    ...     print(SimdPerformanceStats.estimate())
    operation      scalar over scalar  spread
    convolution                 1.00x    0.00
    gradients                   1.00x    0.00
    normalization               1.00x    0.00
    """

    tier: Tier
    expected_speedup_convolution: float = 1.0
    expected_speedup_gradients: float = 1.0
    expected_speedup_normalization: float = 1.0
    spread_convolution: float = 0.0
    spread_gradients: float = 0.0
    spread_normalization: float = 0.0

    @property
    def simd_available(self) -> bool:
        return self.tier != Tier.SCALAR

    @classmethod
    def measure(cls) -> "SimdPerformanceStats":
        """Time the active tier, in under half a second, and store the result."""
        tier = active_tier()
        with use_threads(1):
            found = cls(tier) if tier == Tier.SCALAR else cls(tier, **_speedups(tier))
            store.save(_SUBJECT, asdict(found))
        return found

    @classmethod
    def estimate(cls) -> "SimdPerformanceStats":
        """Return the stored measurement for the active tier, taken first if there is none."""
        with use_threads(1):
            return store.load(_SUBJECT, cls._parse) or cls.measure()

    @classmethod
    def _parse(cls, data: Any) -> "SimdPerformanceStats":
        speedups = [float(data[f"expected_speedup_{name}"]) for name in _WORKLOADS]
        spreads = [float(data[f"spread_{name}"]) for name in _WORKLOADS]
        if 0 in speedups or not all(0 <= figure < math.inf for figure in speedups + spreads):
            raise ValueError("these are not measured figures")
        return cls(active_tier(), *speedups, *spreads)

    def __str__(self) -> str:
        figures = asdict(self)
        rows = [
            (name, f"{figures[f'expected_speedup_{name}']:.2f}x", f"{figures[f'spread_{name}']:.2f}")
            for name in _WORKLOADS
        ]
        return format_table([("operation", f"{self.tier} over scalar", "spread"), *rows], "<>>")
