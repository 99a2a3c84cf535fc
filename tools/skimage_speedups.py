"""Times unchanged scikit-image code with and without fastops.accelerate(), and checks it. Prints Markdown."""

import argparse
import pkgutil
import re
import statistics
import sys
import time
import tracemalloc
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from importlib import import_module
from importlib.metadata import version
from itertools import islice
from typing import Any

import numpy as np
import skimage_cases
from skimage_cases import CASES, GROUPS, Case, Work

import fastops
from fastops.runner.engine.checking import difference
from fastops.runtime.timing import interleave

WARM_UP_SIZE = 64


def timed(work: Work, clock: Callable[[], float], accelerated: bool, results: dict[bool, Any]) -> float:
    results.pop(accelerated, None)
    with fastops.accelerate("skimage") if accelerated else nullcontext():
        start = clock()
        results[accelerated] = work()
        return clock() - start


def peak_megabytes(work: Work, accelerated: bool) -> float:
    """Return the most memory that Python and NumPy hold for the call, which omits a C library's own."""
    with fastops.accelerate("skimage") if accelerated else nullcontext():
        tracemalloc.start()
        try:
            work()
            return tracemalloc.get_traced_memory()[1] / 1e6
        finally:
            tracemalloc.stop()


def measure(case: Case, options: argparse.Namespace) -> float:
    """Print the case's row, and return its speedup."""
    clock, small = time.process_time if options.cpu_time else time.perf_counter, case.make(WARM_UP_SIZE)
    for accelerated in (False, True):  # both libraries import their modules on first use
        timed(small, clock, accelerated, {})
    work = case.make(options.size)
    results: dict[bool, Any] = {}
    rounds = interleave([partial(timed, work, clock, accelerated, results) for accelerated in (False, True)])
    slow, fast = np.min(list(islice(rounds, options.rounds)), axis=0)
    if wrong := difference(results[True], results[False], case.rtol):
        sys.exit(f"{case.name} gives another result when accelerated: {wrong}")
    memory = "".join(f" {peak_megabytes(work, one):.0f} |" for one in (False, True) if options.memory)
    print(f"| {case.name} | {1e3 * slow:.1f} | {1e3 * fast:.1f} | {slow / fast:.2f}x |{memory}", flush=True)
    return float(slow / fast)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=2048, help="the pictures' side (default: 2048)")
    parser.add_argument("--rounds", type=int, default=3, help="of which the quickest counts (default: 3)")
    parser.add_argument("--only", default="", help="a regular expression for the cases' names or groups")
    parser.add_argument("--threads", type=int, default=1, help="for fastops (default: 1)")
    parser.add_argument("--cpu-time", action="store_true", help="time the CPU, which suits a busy machine")
    parser.add_argument("--memory", action="store_true", help="add the peaks of traced memory")
    options = parser.parse_args()
    if options.size < WARM_UP_SIZE or options.rounds < 1:
        parser.error(f"--size must be at least {WARM_UP_SIZE}, and --rounds at least 1")
    for file in pkgutil.iter_modules(skimage_cases.__path__):
        import_module(f"skimage_cases.{file.name}")
    fastops.set_num_threads(options.threads)
    print(
        f"{options.size}x{options.size}, or a volume of as many pixels; threads: {options.threads}, "
        f"{fastops.active_tier()}, best of {options.rounds}; scikit-image {version('scikit-image')}, "
        f"SciPy {version('scipy')}\n"
    )
    more = 2 * options.memory
    print("| work | scikit-image, ms | accelerated, ms | speedup |", end="")
    print(" scikit-image, MB | accelerated, MB |" * options.memory + "\n|---|" + "--:|" * (3 + more))
    for group in GROUPS:
        chosen = [
            one for one in CASES if one.group == group and re.search(options.only, f"{one.name} {group}")
        ]
        if speedups := [measure(one, options) for one in chosen]:
            print(
                f"| geometric mean of the {group} | | | {statistics.geometric_mean(speedups):.2f}x |"
                + " |" * more
            )


if __name__ == "__main__":
    main()
