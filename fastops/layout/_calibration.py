"""Times the probes on this machine, stores the times, and interpolates between them.

The stored data is {kind: {"NCHW" or "NHWC": [[channels, values, work, seconds], ...]}}; see `Load`.
"""

import math
import time
from collections.abc import Iterator
from functools import partial
from itertools import groupby, islice
from typing import Any, NamedTuple

import numpy as np

from fastops._arrays import FLOAT32, Array
from fastops.layout._operations import Operation
from fastops.layout._probes import KINDS, Load, conversion_load, load_of
from fastops.runtime import store
from fastops.runtime.timing import interleave, seconds

LAYOUTS = ("NCHW", "NHWC")
_BUDGET = 2.2  # seconds; the largest sizes go last, so they are what a slow machine leaves out
_LONGEST_CALL = 0.03  # a size that would take longer is extrapolated
_VISITS = 3  # to each probe, if time allows, so that no brief disturbance spoils one
_PROBE_SECONDS = 0.001  # of samples, for one size in both layouts


class Sample(NamedTuple):
    channels: float
    values: float
    work: float
    seconds: float


Calibration = dict[str, dict[str, list[Sample]]]


def _probes() -> Iterator[tuple[int, str, int, int]]:
    for name, kind in KINDS.items():
        for channels in kind.channels:
            for rung, size in enumerate(kind.sizes):
                yield (size if rung else 0), name, channels, size


def _time(name: str, step: Operation, memory: Array) -> list[float]:
    """The median time in each layout."""
    kind, (_, channels, height, width) = KINDS[name], step.shape
    flat = memory[: math.prod(step.shape)]
    calls = [kind.prepare(step, flat.reshape(step.shape), "NCHW")]
    if not kind.same_in_both:
        calls.append(kind.prepare(step, flat.reshape(1, height, width, channels), "NHWC"))
    for call in calls:
        call()
    deadline, rounds = time.perf_counter() + _PROBE_SECONDS, []
    for times in islice(interleave([partial(seconds, call) for call in calls]), 15):
        rounds.append(times)
        if len(rounds) >= 3 and time.perf_counter() > deadline:
            break
    medians = np.median(rounds, axis=0)
    return [float(medians[0]), float(medians[-1])]


def _side_for(pixels: int) -> int:
    """Like those of real images' planes, it fills whole cache lines but is no large power of two."""
    side = max(math.isqrt(pixels), 2)
    return side if side < 12 else side // 8 * 8 + 4


def measure() -> Calibration:
    """Time every kind on the active tier and thread count, and store the result."""
    deadline = time.perf_counter() + _BUDGET
    memory = np.full(max(max(kind.sizes) for kind in KINDS.values()) * 9 // 8, 0.5, FLOAT32)
    latest: dict[tuple[str, int], tuple[int, float]] = {}
    visits: dict[tuple[str, Operation], list[list[float]]] = {}
    for optional, name, channels, size in sorted(_probes()):
        side = _side_for(size // channels)
        before, took = latest.get((name, channels), (0, 0.0))
        if optional and (side == before or (before >= 8 and took * (side / before) ** 2 > _LONGEST_CALL)):
            continue
        if optional and time.perf_counter() > deadline:
            break
        step = KINDS[name].step((1, channels, side, side))
        visits[name, step] = [_time(name, step, memory)]
        latest[name, channels] = side, max(visits[name, step][0])
    for (name, step), times in [*visits.items()] * (_VISITS - 1):
        if time.perf_counter() < deadline:
            times.append(_time(name, step, memory))

    calibration: Calibration = {name: {layout: [] for layout in LAYOUTS} for name in KINDS}
    for (name, step), times in visits.items():
        values = math.prod(step.shape)
        load = Load(name, step.shape[1], values, values) if name == "conversion" else load_of(step)
        for layout, each in zip(LAYOUTS, np.quantile(times, 0.5, axis=0, method="lower"), strict=True):
            calibration[name][layout].append(Sample(*load[1:], float(each)))
    store.save("layout", calibration)
    return calibration


def _parse(data: Any) -> Calibration:
    calibration = {
        name: {layout: [Sample(*map(float, row)) for row in data[name][layout]] for layout in LAYOUTS}
        for name in KINDS
    }
    for by_layout in calibration.values():
        for samples in by_layout.values():
            if not samples or not all(1e-12 <= value < 1e18 for sample in samples for value in sample):
                raise ValueError("not a measurement")
    return calibration


def stored(device: str) -> Calibration | None:
    return store.load("layout", _parse, device)


def _estimate(samples: list[Sample], load: Load, images: int = 0) -> float:
    """Interpolate, in logarithms, first along each ladder of sizes and then between the channel counts.

    Past the top of a ladder the rate stays the same. Below its foot the time does, being the cost of a call.
    With `images`, each plane costs something too, so the rate is no better than for planes of that size.
    """
    counts, rates, size = [], [], math.log(load.values)
    floor = min(sample.seconds for sample in samples)
    for channels, group in groupby(sorted(samples), key=lambda sample: sample.channels):
        _, values, work, times = np.log(list(group)).T
        rate = np.interp(size, values, times - work) + max(values[0] - size, 0)
        if images:
            beyond_the_call = np.log(np.maximum(np.exp(times) - floor, 1e-12)) - work
            alike = size + math.log(min(channels / load.channels, 1) / images)
            rate = max(rate, np.interp(alike, values, beyond_the_call))
        counts.append(math.log(channels))
        rates.append(rate)
    return max(math.exp(np.interp(math.log(load.channels), counts, rates)) * load.work, floor)


def operation_seconds(calibration: Calibration, step: Operation, last: bool) -> float:
    load = load_of(step)
    last = last or math.prod(step.shape[2:]) == 1  # with one pixel the layouts coincide
    by_planes = not last and not KINDS[load.kind].same_in_both
    return _estimate(calibration[load.kind][LAYOUTS[last]], load, step.shape[0] if by_planes else 0)


def conversion_seconds(calibration: Calibration, shape: tuple[int, ...], from_last: bool) -> float:
    load, from_last = conversion_load(shape, from_last)
    return _estimate(calibration[load.kind][LAYOUTS[from_last]], load)
