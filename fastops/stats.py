"""How much the active tier gains over the scalar one, and narrow types over float32, on this machine."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np

from fastops import image
from fastops._filtering.borders import REFLECT
from fastops._kernels.filters import drivers
from fastops._support.tables import format_table
from fastops.nn import _dot_panels
from fastops.nn._activations import activation_spec
from fastops.nn._bfloat16_weights import Bfloat16LinearWeights
from fastops.nn._matrices import LinearWeights
from fastops.nn._quantization import quantization
from fastops.nn._quantized_weights import Epilogue, QuantizedWeights
from fastops.runtime import store
from fastops.runtime.threads import use_threads
from fastops.runtime.tiers import Tier, active_tier, active_variants, on_tier
from fastops.runtime.timing import Call, interleave, sampler

_SUBJECT = "simd-speedups"
_SHAPE = (128, 512)  # stays in the second-level cache, so it is the arithmetic that is timed
_PRODUCT = (96, 256, 256)  # rows, inputs and outputs of a linear layer, which stays there too
_NARROW_TYPES = ("int8", "bfloat16")
_LEAST_GAIN = 1.1  # of bfloat16; one within the noise is not worth its rounding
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


def _products() -> dict[str, tuple[Call, Call]]:
    """Return a linear layer in float32 and in a narrower type, for each such type that has a kernel."""
    rows, inputs, outputs = _PRODUCT
    x = np.ones((rows, inputs), np.float32)
    weight = np.full((outputs, inputs), 127, np.float32)  # weights of 7 bits would get a faster kernel
    floats = x, None, np.empty((rows, outputs), np.float32), activation_spec(None)
    plain, q = LinearWeights(weight, None).bind(*floats), quantization(1, 0, np.uint8)
    levels = x.astype(np.uint8), q, None, np.empty((rows, outputs), np.uint8), Epilogue(output=q)
    products = {"int8": (plain, QuantizedWeights(weight.astype(np.int8), q.scale, None).bind(*levels))}
    if _dot_panels.bfloat16_kernel():
        products["bfloat16"] = plain, Bfloat16LinearWeights(weight, None).bind(*floats)
    return products


def _subject() -> str:
    return "-".join([_SUBJECT, *sorted(active_variants())])


def _speedups(tier: Tier) -> dict[str, float]:
    """Time `tier` against the scalar one, and return the fields of a `SimdPerformanceStats`.

    All workloads share each round, so a burst of noise spoils none wholly.
    """
    deadline = time.perf_counter() + _BUDGET_SECONDS
    pixels = np.sin(np.arange(math.prod(_SHAPE), dtype=np.float32)).reshape(_SHAPE)
    out = tuple(np.empty_like(pixels) for _ in range(3))
    pairs = {
        name: tuple(on_tier(one, partial(operator, pixels, out)) for one in (Tier.SCALAR, tier))
        for name, operator in _WORKLOADS.items()
    } | _products()
    samplers = [sampler(call, _SAMPLE_SECONDS) for pair in pairs.values() for call in pair]
    rounds = []
    for times in interleave(samplers):
        rounds.append(times)
        if len(rounds) >= _LEAST_ROUNDS and time.perf_counter() > deadline:
            break
    ratios = np.divide(np.array(rounds)[:, ::2], np.array(rounds)[:, 1::2])
    fields: dict[str, float] = {}
    for name, column in zip(pairs, np.sort(ratios, axis=0).T, strict=True):
        low, middle, high = (float(column[quarter * len(column) // 4]) for quarter in (1, 2, 3))
        fields |= {f"expected_speedup_{name}": middle, f"spread_{name}": (high - low) / 2}
    return fields


@dataclass(frozen=True)
class SimdPerformanceStats:
    """The speedups of `tier` over the scalar tier, on one thread and a float32 image that fits the cache.

    The workloads are a 5x5 `image.convolve`, `image.sobel_gradients` and `image.standardize`, with their
    outputs allocated beforehand. A speedup is the median of many interleaved ratios, and its spread is half
    of their interquartile range.

    `expected_speedup_int8` and `expected_speedup_bfloat16` are those of a matrix product over float32, on the
    same tier with its variants. The second is 1 without a variant for bfloat16. On the scalar tier
    nothing is measured.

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
    expected_speedup_int8: float = 1.0
    expected_speedup_bfloat16: float = 1.0
    spread_int8: float = 0.0
    spread_bfloat16: float = 0.0

    @property
    def simd_available(self) -> bool:
        return self.tier != Tier.SCALAR

    @classmethod
    def measure(cls) -> "SimdPerformanceStats":
        """Time the active tier, in under half a second, and store the result."""
        tier = active_tier()
        with use_threads(1):
            found = cls(tier) if tier == Tier.SCALAR else cls(tier, **_speedups(tier))
            store.save(_subject(), asdict(found))
        return found

    @classmethod
    def estimate(cls) -> "SimdPerformanceStats":
        """Return the stored measurement for the active tier, taken first if there is none."""
        with use_threads(1):
            return store.load(_subject(), cls._parse) or cls.measure()

    @classmethod
    def _parse(cls, data: Any) -> "SimdPerformanceStats":
        names = *_WORKLOADS, *_NARROW_TYPES
        speedups = {key: float(data[key]) for key in (f"expected_speedup_{name}" for name in names)}
        figures = speedups | {key: float(data[key]) for key in (f"spread_{name}" for name in names)}
        if 0 in speedups.values() or not all(0 <= figure < math.inf for figure in figures.values()):
            raise ValueError("these are not measured figures")
        return cls(active_tier(), **figures)

    def __str__(self) -> str:
        figures = asdict(self)

        def table(subject: str, comparison: str, names: Iterable[str]) -> str:
            rows = [
                (name, f"{figures[f'expected_speedup_{name}']:.2f}x", f"{figures[f'spread_{name}']:.2f}")
                for name in names
            ]
            return format_table([(subject, comparison, "spread"), *rows], "<>>")

        tiers = table("operation", f"{self.tier} over scalar", _WORKLOADS)
        types = table("matrix product", "over float32", _NARROW_TYPES)
        return f"{tiers}\n\n{types}" if self.simd_available else tiers


def bfloat16_pays() -> bool:
    """Whether bfloat16 has a kernel here, and that was measured to be faster than the one for float32."""
    if _dot_panels.bfloat16_kernel() is None:
        return False
    return SimdPerformanceStats.estimate().expected_speedup_bfloat16 >= _LEAST_GAIN
