"""Holds `Planner.run` against always using the CPU and always using the device. Prints Markdown.

Shapes and arguments differ from calibration's. Sizes grow from 100 values until a side takes about a second.
"""

import argparse
import math
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

import fastops
from fastops.planner import AccelerateBackend, Planner, TorchBackend
from fastops.planner._jobs import BINARY, OPERATORS
from fastops.runtime.timing import interleave, sampler

THRESHOLD = 65_536  # values from which the simple rule offloads
MOST_VALUES = 2**26  # for memory's sake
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


def trials(planner: Planner, verbose: bool) -> Iterator[tuple[bool, bool, bool, float, float]]:
    """Whether the device won; whether planner and threshold were close enough; their ratios to the best."""
    for op, arguments in families():
        size, longest = 100, 0.0
        while size <= MOST_VALUES and longest < 0.5:
            args, kwargs = arguments(size)
            run = partial(planner.run, op, *args, **kwargs)
            calls = [partial(OPERATORS[op].on_cpu, *args, **kwargs), partial(run, target="gpu"), run]
            # The least of each: a call that follows the device's finds its memory out of cache.
            rounds = islice(interleave([sampler(call, 1e-3) for call in calls]), 16 if longest < 0.01 else 6)
            cpu, device, planned = np.min(list(rounds), axis=0)
            best, simple = min(cpu, device), device if args[0].size >= THRESHOLD else cpu
            allowed = 1.1 * best + 10e-6
            if verbose and planned > allowed:
                print(
                    f"{op} {args[0].shape}: {cpu * 1e3:.3f}, {device * 1e3:.3f}, {planned * 1e3:.3f} ms;",
                    planner.choose(op, *args, **kwargs).reason,
                )
            yield (
                device < cpu,
                planned <= allowed,
                simple <= allowed,
                planned / (best + 10e-6),
                simple / (best + 10e-6),
            )
            size, longest = size * 3, max(cpu, device)


def report(backend: AccelerateBackend | None, tier: str, threads: int, verbose: bool) -> str:
    with fastops.use_tier(tier), fastops.use_threads(threads):
        planner = Planner(backend)
        planner.calibrate()  # once for the kernels to be compiled
        took = timeit.timeit(planner.calibrate, number=1)
        wins, ours, simple, *ratios = np.array(list(trials(planner, verbose))).T
        x = noise(300, 400)
        again = min(timeit.repeat(lambda: planner.choose("add", x, x), number=1000)) / 1000
        unseen = (x.ravel()[:size] for size in np.random.default_rng(0).permutation(x.size - 1) + 1)
        arrays = list(islice(unseen, 2000))
        new = timeit.timeit(lambda: [planner.choose("add", one, one) for one in arrays], number=1) / 2000
    cells = [
        f"{tier}, {threads}",
        f"{took:.1f} s",
        f"{again * 1e6:.1f}, {new * 1e6:.0f} µs",
        f"{len(wins)}",
        f"{wins.sum():.0f}",
    ]
    cells += [
        f"{hits.mean():.1%}, worst {ratio.max():.1f}x"
        for hits, ratio in zip((ours, simple), ratios, strict=True)
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--torch", metavar="DEVICE", help="a device of PyTorch's, instead of the first one found"
    )
    parser.add_argument("--verbose", action="store_true", help="also print each miss")
    options = parser.parse_args()
    backend = TorchBackend(options.torch) if options.torch else Planner.auto().device()
    if backend is None:
        parser.error("there is no device")
    print(f"{backend.device_info().name}\n")
    print("| tier, threads | calibration | decision: seen, new | cases | device wins | planner | threshold |")
    print("|---|---|---|---|---|---|---|")
    for tier, threads in (("scalar", 1), (fastops.active_tier(), fastops.get_num_threads())):
        print(report(backend, tier, threads, options.verbose), flush=True)


if __name__ == "__main__":
    main()
