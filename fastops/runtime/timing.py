"""The one timing routine behind every figure that fastops reports or decides on."""

import math
import time
from collections.abc import Callable, Iterator, Sequence

Call = Callable[[], object]

_MOST_REPEATS = 1 << 20
_LONG_CALL = 5e-3  # seconds; beyond this, cold caches and sleeping threads hardly show


def seconds(call: Call, repeats: int = 1) -> float:
    """Return the mean time of `repeats` calls in a row."""
    turns = range(repeats)
    start = time.perf_counter()
    for _ in turns:
        call()
    return max((time.perf_counter() - start) / repeats, 1e-12)


def sampler(call: Call, sample_seconds: float) -> Callable[[], float]:
    """Warm `call` up, and return a function that takes one sample of it, in seconds per call.

    A short call runs once before the clock starts, and then often enough to fill `sample_seconds`.
    """
    if seconds(call) > 10 * _LONG_CALL or (each := seconds(call)) > _LONG_CALL:
        return lambda: seconds(call)
    repeats = 1
    while each * repeats < sample_seconds / 4 and repeats < _MOST_REPEATS:
        repeats *= 4
        each = seconds(call, repeats)
    repeats = min(math.ceil(sample_seconds / each), _MOST_REPEATS)

    def sample() -> float:
        call()
        return seconds(call, repeats)

    return sample


def interleave(samplers: Sequence[Callable[[], float]]) -> Iterator[list[float]]:
    """Yield, for as long as asked, a round of one sample from each.

    A machine's speed drifts, so times from the same round compare best. Every other round runs backwards,
    so that nobody always comes first.
    """
    order = list(range(len(samplers)))
    while True:
        times = {i: samplers[i]() for i in order}
        yield [times[i] for i in range(len(samplers))]
        order.reverse()
