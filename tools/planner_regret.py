"""Holds `Planner.run` against always using the CPU and always using the device. Prints Markdown.

Shapes and arguments differ from calibration's. Sizes grow from 100 values until a side takes about a second,
or the next size would pass the family's share of `--seconds`.
"""

import argparse
import math
import time
import timeit
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

import fastops
from fastops.planner import AccelerateBackend, ExecutionTarget, Planner, available_backends
from fastops.planner._jobs import BINARY, OPERATORS
from fastops.planner.backends import WHAT_TO_INSTALL
from fastops.runtime.timing import Call, interleave, sampler

THRESHOLD = 65_536  # values from which the simple rule offloads
SLACK = 10e-6  # seconds
MOST_VALUES = 2**26  # for memory's sake
LEAST_ROUNDS = 4
GROWTH = 3**1.5  # of the time from one size to the next, which is most for a matrix product
HEADER = """\
| tier, threads | calibration | decision: seen, new | device wins | `run` | its choice | threshold |
|---|---|---|---|---|---|---|"""
Arguments = tuple[tuple[Any, ...], dict[str, Any]]


def noise(*shape: int, dtype: str = "float32") -> np.ndarray:
    return np.resize((1 + 9 * np.random.default_rng(0).random(4099)).astype(dtype), shape)


def picture(size: int, channels: int, dtype: str, *args: Any, **kwargs: Any) -> Arguments:
    height = max(round(math.sqrt(size / channels * 3 / 4)), 1)
    shape = height, max(size // (channels * height), 1), channels
    return (noise(*shape[: 2 + (channels > 1)], dtype=dtype), *args), kwargs


def matrices(size: int, columns: float) -> Arguments:
    side = math.isqrt(size)
    return (noise(side, side), noise(side, math.ceil(side * columns))), {}


def layer(size: int, channels: int, weight: tuple[int, ...], **kwargs: Any) -> Arguments:
    side = max(math.isqrt(size // channels), 2)
    shape = (1, side, side, channels) if kwargs.get("layout") else (1, channels, side, side)
    return (noise(*shape), noise(*weight)), {"padding": weight[-1] // 2, **kwargs}


def families() -> Iterator[tuple[str, Callable[[int], Arguments]]]:
    for op in BINARY:
        yield op, lambda size: ((noise(size), noise(size)), {})
    yield "power", lambda size: ((noise(size // 50, 50, dtype="float64"), noise(50, dtype="float64")), {})
    yield from (("matmul", partial(matrices, columns=share)) for share in (0.7, 1e-9))
    yield "transpose", lambda size: picture(size, 1, "float32")
    yield "convolve", lambda size: picture(size, 1, "float32", noise(5, 5))
    yield "convolve", lambda size: picture(size, 3, "uint8", noise(17, 17) / 1600)
    yield "gaussian_blur", lambda size: picture(size, 3, "uint8", 2)
    yield "gaussian_blur", lambda size: picture(size, 1, "float32", 12)
    yield "sobel_gradients", lambda size: picture(size, 1, "uint8")
    yield "normalize", lambda size: picture(size, 1, "uint16")
    yield "standardize", lambda size: picture(size, 3, "float32", axis=(0, 1))
    yield "conv2d", partial(layer, channels=48, weight=(48, 48, 3, 3))
    yield (
        "conv2d",
        partial(layer, channels=24, weight=(96, 24, 5, 5), stride=2, layout="NHWC", activation="relu"),
    )
    yield "conv2d", partial(layer, channels=40, weight=(40, 1, 3, 3), groups=40)


def close(seconds: float, best: float) -> bool:
    return seconds <= 1.1 * best + SLACK


def least_times(calls: list[Call], chosen: int) -> list[float]:
    """Return the least times of the CPU, the device and `run`.

    `run` does the same work as the side that it chose. While those two disagree, either way, the machine may
    have disturbed one, so sampling goes on for a few seconds.
    """
    least, start = np.full(3, np.inf), time.perf_counter()
    for i, times in enumerate(interleave([sampler(call, 1e-3) for call in calls]), 1):
        least = np.minimum(least, times)
        agree = close(least[2], least[chosen]) and close(least[chosen], least[2])
        if i >= (12 if least.max() < 0.01 else LEAST_ROUNDS) and (
            agree or (i >= 12 and time.perf_counter() > start + 2)
        ):
            break
    return list(least)


def trials(planner: Planner, seconds: float, verbose: bool) -> Iterator[tuple[float, ...]]:
    """Yield the times of the CPU, the device, `run`, the side that it chose, and the threshold's side."""
    end, left = time.perf_counter() + seconds, list(families())
    while left:
        deadline = time.perf_counter() + (end - time.perf_counter()) / len(left)
        (op, arguments), size = left.pop(0), 100
        while size <= MOST_VALUES:
            args, kwargs = arguments(size)
            run, decision = partial(planner.run, op, *args, **kwargs), planner.choose(op, *args, **kwargs)
            calls: list[Call] = [
                partial(OPERATORS[op].on_cpu, *args, **kwargs),
                partial(run, target="gpu"),
                run,
            ]
            chosen = int(decision.target is ExecutionTarget.GPU)
            times = least_times(calls, chosen)
            if verbose and not close(times[2], min(times[:2])):
                print(op, args[0].shape, *(f"{one * 1e3:.3f}" for one in times), "ms;", decision.reason)
            yield *times, times[chosen], times[args[0].size >= THRESHOLD]
            if max(times) > 0.5 or time.perf_counter() + LEAST_ROUNDS * GROWTH * sum(times) > deadline:
                break
            size *= 3


def report(backend: AccelerateBackend, tier: str, threads: int, seconds: float, verbose: bool) -> str:
    with fastops.use_tier(tier), fastops.use_threads(threads):
        planner = Planner(backend)
        planner.calibrate()  # once for the kernels to be compiled
        took = timeit.timeit(planner.calibrate, number=1)
        cpu, device, *rules = np.array(list(trials(planner, seconds, verbose))).T
        x = noise(300, 400)
        again = min(timeit.repeat(lambda: planner.choose("add", x, x), number=1000)) / 1000
        unseen = (x.ravel()[:size] for size in np.random.default_rng(0).permutation(x.size - 1) + 1)
        arrays = list(islice(unseen, 2000))
        new = timeit.timeit(lambda: [planner.choose("add", one, one) for one in arrays], number=1) / 2000
    best = np.minimum(cpu, device)
    cells = [f"{tier}, {threads}", f"{took:.1f} s", f"{again * 1e6:.1f}, {new * 1e6:.0f} µs"]
    cells.append(f"{(device < cpu).sum()} of {len(best)}")
    for times in rules:
        share, worst = np.mean(list(map(close, times, best))), (times / (best + SLACK)).max()
        cells.append(f"{share:.1%}, worst {worst:.1f}x")
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kind", choices=("gpu", "accelerator", "cpu"), default="gpu", help="of the devices")
    parser.add_argument("--seconds", type=float, default=math.inf, help="for all the timings together")
    parser.add_argument("--verbose", action="store_true", help="also print each miss")
    options = parser.parse_args()
    backends = [one for one in available_backends() if one.device_info().kind == options.kind]
    backends = list({type(one): one for one in reversed(backends)}.values())  # each library's first
    if not backends:
        parser.error(f"no {options.kind} was found. {WHAT_TO_INSTALL}")
    warnings.simplefilter("error", RuntimeWarning)  # a device that fails must not be timed as the CPU
    settings = ("scalar", 1), (fastops.active_tier(), fastops.get_num_threads())
    seconds = options.seconds / len(backends) / len(settings)
    for backend in backends:
        print(f"\n{backend.device_info().name}\n\n{HEADER}")
        for tier, threads in settings:
            print(report(backend, tier, threads, seconds, options.verbose), flush=True)


if __name__ == "__main__":
    main()
