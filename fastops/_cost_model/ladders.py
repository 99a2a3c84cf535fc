"""Costs from measurements: each kind of work is timed on ladders of sizes, and the rest is interpolated."""

import math
import time
from bisect import bisect
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby, islice
from statistics import median, median_low
from typing import NamedTuple, TypeVar

from fastops._support.progress import Progress, no_progress
from fastops.runtime.timing import Call, interleave, seconds

Key = TypeVar("Key", bound=Hashable)

# These are choices that bound a calibration's time and noise; none is a measurement.
_LEAST_ROUNDS, _MOST_ROUNDS = 3, 15  # in a visit
# A visit counts for at most this much and so many calls. Any more time went on compiling.
_SETUP_SECONDS, _CALLS_PER_VISIT = 0.02, 10
_VISITS = 3  # to each rung, if time allows, so that no brief disturbance spoils one
_VISIT_SECONDS = 0.001
_LEAST_GROWING = 0.25  # of the time at a ladder's top; a smaller share would be lost in the call's noise
_CHEAP = 2**14  # up to this size a time is mostly that of the call, and foretells nothing


class Load(NamedTuple):
    """A piece of work, as ladders see it."""

    kind: str
    number: float  # what tells the ladders of a kind apart: channels, taps or the like
    values: float  # the place on a ladder, which decides the cache level
    work: float  # what the time is proportional to, within a kind


class Sample(NamedTuple):
    number: float
    values: float
    work: float
    seconds: float


def side_for(area: float) -> int:
    """Return the side of a square of about `area` that, like real images, is no large power of two."""
    side = max(math.isqrt(int(area)), 2)
    return side if side < 12 else side // 8 * 8 + 4


def steady_times(calls: Sequence[Call]) -> list[float]:
    """Return the median time of each call, after one untimed call."""
    for call in calls:
        call()
    deadline, rounds = time.perf_counter() + _VISIT_SECONDS, []
    for times in islice(interleave([partial(seconds, call) for call in calls]), _MOST_ROUNDS):
        rounds.append(times)
        if len(rounds) >= _LEAST_ROUNDS and time.perf_counter() > deadline:
            break
    return [median(column) for column in zip(*rounds, strict=True)]


def climb(
    ladders: Mapping[Key, Sequence[int]],
    visit: Callable[[Key, int], list[float]],
    budget: float,
    longest: float,
    progress: Progress = no_progress,
) -> dict[tuple[Key, int], list[float]]:
    """Return the times that `visit` gives for each ladder and size, in about `budget` seconds plus compiling.

    Every foot is visited. Then sizes go from small to large, so the largest are what a slow machine leaves
    out, with any whose calls would take over `longest` seconds or run out of memory.
    """
    visits: dict[tuple[Key, int], list[list[float]]] = {}
    below: dict[Key, tuple[int, float]] = {}
    spent = 0.0

    def take(key: Key, size: int) -> None:
        nonlocal spent
        progress(min(spent / budget, 1), "measuring")
        start, times = time.perf_counter(), visit(key, size)
        spent += min(time.perf_counter() - start, _SETUP_SECONDS + _CALLS_PER_VISIT * sum(times))
        visits.setdefault((key, size), []).append(times)
        below[key] = size, max(times)

    for key, sizes in ladders.items():
        take(key, sizes[0])
    rungs = [(key, size) for key, sizes in ladders.items() for size in sizes[1:]]
    for key, size in sorted(rungs, key=lambda rung: rung[1]):
        before, took = below[key]
        if spent < budget and took * size / max(before, min(size, _CHEAP)) < longest:
            try:
                take(key, size)
            except MemoryError:
                below[key] = size, math.inf
    for key, size in [*visits] * (_VISITS - 1):
        if spent < budget:
            with suppress(MemoryError):
                take(key, size)
    return {rung: [median_low(one) for one in zip(*times, strict=True)] for rung, times in visits.items()}


def _between(x: float, xs: Sequence[float], ys: Sequence[float]) -> float:
    """Interpolate as np.interp does, which takes several times as long for one value."""
    i = bisect(xs, x)
    if i == 0 or i == len(xs):
        return ys[i - (i > 0)]
    return ys[i - 1] + (ys[i] - ys[i - 1]) * (x - xs[i - 1]) / (xs[i] - xs[i - 1])


class Ladders:
    """The samples of one kind. Raises ValueError or TypeError unless `rows` hold them."""

    def __init__(self, rows: Iterable[Iterable[float]]) -> None:
        samples = sorted(Sample(*map(float, row)) for row in rows)
        if not samples or not all(1e-12 <= value < 1e18 for sample in samples for value in sample):
            raise ValueError("not a measurement")
        self.least = min(sample.seconds for sample in samples)  # the cost of a call
        self._numbers, self._ladders = [], []
        for number, group in groupby(samples, key=lambda sample: sample.number):
            rungs = [(v, t / work, max(t - self.least, 1e-12) / work) for _, v, work, t in group]
            self._numbers.append(math.log(number))
            self._ladders.append([list(map(math.log, column)) for column in zip(*rungs, strict=True)])

    def seconds(self, load: Load, batch: int = 0) -> float:
        """Interpolate, in logarithms, first along each ladder and then between them.

        Below the foot of a ladder the time stays the same. Past its top the rate does, less the cost of the
        call, which is paid only once. With `batch`, the load is that many times `number` planes, and its rate
        is no better than that of planes of the same size.
        """
        if load.work == 0:
            return self.least
        size, number, rates = math.log(load.values), math.log(load.number), []
        for own, (values, whole, beyond_the_call) in zip(self._numbers, self._ladders, strict=True):
            rate = _between(size, values, whole) + max(values[0] - size, 0)
            if size > values[-1]:
                growing = max(math.exp(beyond_the_call[-1] - whole[-1]), _LEAST_GROWING)
                rate += math.log(growing + (1 - growing) * math.exp(values[-1] - size))
            if batch:
                rate = max(
                    rate, _between(size + min(own - number, 0) - math.log(batch), values, beyond_the_call)
                )
            rates.append(rate)
        return max(math.exp(_between(number, self._numbers, rates)) * load.work, self.least)
