"""Times the probes, stores the times, and estimates a step's from them.

The stored data is {kind: {"NCHW" or "NHWC": [[channels, values, work, seconds], ...]}}; see `Load`.
"""

import math
from collections.abc import Callable
from statistics import median
from typing import Any

import numpy as np

from fastops._arrays import FLOAT32, Array
from fastops._cost_model.ladders import Ladders, Load, Sample, climb, side_for, steady_times
from fastops._support.progress import Progress, no_progress
from fastops.layout._operations import Operation, OperationType
from fastops.layout._probes import KINDS, conversion_load, load_of
from fastops.runtime import store
from fastops.runtime.timing import Call

LAYOUTS = ("NCHW", "NHWC")
_BUDGET = 2.2  # seconds
_LONGEST_CALL = 0.03  # seconds
# A rung's ratio of the two layouts' times is kept between these powers of the median ratio: an estimate.
_LEAST_LEAD, _MOST_LEAD = 0.25, 2

Calibration = dict[str, dict[str, Ladders]]
Prepare = Callable[[str, Operation, Array, str], Call]  # from a kind, its step, an input and its layout


def _on_cpu(name: str, step: Operation, x: Array, layout: str) -> Call:
    return KINDS[name].prepare(step, x, layout)


def _step(name: str, channels: int, size: int) -> Operation:
    return KINDS[name].step((1, channels, *[side_for(size // channels)] * 2))


def _time(name: str, step: Operation, memory: Array, prepare: Prepare) -> list[float]:
    """Return the seconds that a probe takes channels-first and channels-last."""
    (_, channels, height, width), flat = step.shape, memory[: math.prod(step.shape)]
    calls = [prepare(name, step, flat.reshape(step.shape), "NCHW")]
    if not KINDS[name].same_in_both:
        calls.append(prepare(name, step, flat.reshape(1, height, width, channels), "NHWC"))
    times = steady_times(calls)
    return [times[0], times[-1]]


def _with_one_winner(rungs: list[list[float]]) -> list[list[float]]:
    """Return a ladder's times in the two layouts, with no rung's lead far from that of the median rung.

    A convolution takes so much longer than a conversion that a few percent decide its layout, and one
    disturbed rung would decide it for all layers near that size. A disturbance only adds time, so a ratio is
    put right by shortening one of its times.
    """
    typical = median(nchw / nhwc for nchw, nhwc in rungs)
    low, high = sorted([typical**_LEAST_LEAD, typical**_MOST_LEAD])
    return [[min(nchw, nhwc * high), min(nhwc, nchw / low)] for nchw, nhwc in rungs]


def measure(
    device: str = "cpu", prepare: Prepare = _on_cpu, progress: Progress = no_progress, budget: float = _BUDGET
) -> Calibration:
    """Time every kind on the active tier and thread count, and store the result."""
    memory = np.full(max(max(kind.sizes) for kind in KINDS.values()) * 9 // 8, 0.5, FLOAT32)
    ladders = {(name, channels): kind.sizes for name, kind in KINDS.items() for channels in kind.channels}

    def visit(ladder: tuple[str, int], size: int) -> list[float]:
        return _time(ladder[0], _step(*ladder, size), memory, prepare)

    data: dict[str, dict[str, list[Sample]]] = {name: {layout: [] for layout in LAYOUTS} for name in KINDS}
    timed = climb(ladders, visit, budget, _LONGEST_CALL, progress)
    for ladder, sizes in ladders.items():
        if device == "cpu" and _step(*ladder, sizes[0]).op_type is OperationType.CONVOLUTION:
            rungs = [(ladder, size) for size in sizes if (ladder, size) in timed]
            timed.update(zip(rungs, _with_one_winner([timed[rung] for rung in rungs]), strict=True))
    for ((name, channels), size), times in timed.items():
        step = _step(name, channels, size)
        load = Load(name, channels, *[math.prod(step.shape)] * 2) if name == "conversion" else load_of(step)
        for layout, seconds in zip(LAYOUTS, times, strict=True):
            data[name][layout].append(Sample(*load[1:], seconds))
    store.save("layout", data, device.strip().lower())
    return _parse(data)


def _parse(data: Any) -> Calibration:
    return {name: {layout: Ladders(data[name][layout]) for layout in LAYOUTS} for name in KINDS}


def stored(device: str) -> Calibration | None:
    return store.load("layout", _parse, device)


def operation_seconds(calibration: Calibration, step: Operation, channels_last: bool) -> float:
    load = load_of(step)
    channels_last = channels_last or math.prod(step.shape[2:]) == 1  # with one pixel the layouts coincide
    by_planes = not channels_last and not KINDS[load.kind].same_in_both
    return calibration[load.kind][LAYOUTS[channels_last]].seconds(load, step.shape[0] if by_planes else 0)


def conversion_seconds(calibration: Calibration, shape: tuple[int, ...], from_channels_last: bool) -> float:
    load, from_channels_last = conversion_load(shape, from_channels_last)
    return calibration[load.kind][LAYOUTS[from_channels_last]].seconds(load)
