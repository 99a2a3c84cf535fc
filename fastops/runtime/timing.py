"""The one timing routine behind every figure that fastops reports or decides on."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

_MOST_REPEATS = 1 << 20


@dataclass(frozen=True)
class Contender:
    """A call to time. `setting` makes the context that it runs in, such as a tier, outside the clock."""

    call: Callable[[], object]
    setting: Callable[[], AbstractContextManager[object]] = nullcontext

    def seconds(self, repeats: int = 1) -> float:
        """The mean time of `repeats` calls in a row."""
        call, turns = self.call, range(repeats)
        with self.setting():
            start = time.perf_counter()
            for _ in turns:
                call()
            return (time.perf_counter() - start) / repeats

    def repeats_for(self, sample_seconds: float) -> int:
        """Warm the call up, and find how many in a row last about `sample_seconds`."""
        repeats = 1
        self.seconds()
        while (each := self.seconds(repeats)) * repeats < sample_seconds / 4 and repeats < _MOST_REPEATS:
            repeats *= 4
        return min(math.ceil(sample_seconds / max(each, 1e-9)), _MOST_REPEATS)


def interleave(contenders: Sequence[Contender], sample_seconds: float) -> Iterator[list[float]]:
    """Yield, for as long as asked, a round of one sample from each contender, in seconds per call.

    A machine's speed drifts, so only times from the same round are comparable. Every other round runs
    backwards, so that no contender always inherits the same neighbour's caches.
    """
    repeats = [contender.repeats_for(sample_seconds) for contender in contenders]
    order = list(range(len(contenders)))
    while True:
        times = {i: contenders[i].seconds(repeats[i]) for i in order}
        yield [times[i] for i in range(len(contenders))]
        order.reverse()
