"""Times unchanged scikit-image code with and without accelerate_scipy(), on one thread. Prints Markdown."""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from importlib.metadata import version
from itertools import islice
from typing import Any

import numpy as np
from skimage import feature, filters, metrics, transform
from skimage.morphology import disk, white_tophat

import fastops
from fastops.ndimage import accelerate_scipy
from fastops.runner.engine.checking import difference
from fastops.runner.suites.pictures import PHOTO, picture
from fastops.runtime.timing import interleave


def workloads(size: int) -> dict[str, Callable[[], Any]]:
    """Return the calls to time, on a mirrored photograph in float64, which scikit-image computes in."""
    rng = np.random.default_rng(0)
    grey, rgb = picture(PHOTO, (size, size), "float64", rng), picture(PHOTO, (size, size, 3), "float64", rng)
    noisy, footprint = grey + rng.normal(0, 0.05, grey.shape), disk(7)
    return {
        "`blob_log`, 5 sigmas from 2 to 10": lambda: feature.blob_log(grey, 2, 10, 5),
        "`frangi`, sigmas 1 and 3": lambda: filters.frangi(grey, (1, 3)),
        "`canny`, sigma 2": lambda: feature.canny(grey, 2),
        "`structural_similarity`": lambda: metrics.structural_similarity(grey, noisy, data_range=1),
        "`resize`, RGB to 40%": lambda: transform.resize(rgb, (size * 2 // 5,) * 2),
        "`white_tophat`, disk of radius 7": lambda: white_tophat(grey, footprint),
    }


def timed(work: Callable[[], Any], accelerated: bool, results: dict[bool, Any]) -> float:
    with accelerate_scipy() if accelerated else nullcontext():
        start = time.perf_counter()
        results[accelerated] = work()
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=2048, help="the pictures' side (default: 2048)")
    parser.add_argument("--rounds", type=int, default=5, help="of which the quickest counts (default: 5)")
    options = parser.parse_args()
    if options.size < 32 or options.rounds < 1:
        parser.error("--size must be at least 32, and --rounds at least 1")
    fastops.set_num_threads(1)
    for work in workloads(32).values():  # scikit-image imports its modules on first use
        for accelerated in (False, True):
            timed(work, accelerated, {})
    print(
        f"{options.size}x{options.size} float64, one thread, {fastops.active_tier()}, best of "
        f"{options.rounds}; scikit-image {version('scikit-image')}, SciPy {version('scipy')}\n"
    )
    print("| work | SciPy, ms | accelerated, ms | speedup |\n|---|--:|--:|--:|")
    speedups = []
    for name, work in workloads(options.size).items():
        results: dict[bool, Any] = {}
        rounds = interleave([partial(timed, work, accelerated, results) for accelerated in (False, True)])
        slow, fast = np.min(list(islice(rounds, options.rounds)), axis=0)
        if wrong := difference(results[True], results[False]):
            sys.exit(f"{name} gives another result when accelerated: {wrong}")
        speedups.append(slow / fast)
        print(f"| {name} | {1e3 * slow:.0f} | {1e3 * fast:.0f} | {slow / fast:.2f}x |", flush=True)
    print(f"| geometric mean | | | {statistics.geometric_mean(speedups):.2f}x |")


if __name__ == "__main__":
    main()
