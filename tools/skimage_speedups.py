"""Times unchanged scikit-image code with and without fastops.accelerate(), and checks it. Prints Markdown.

With --page, that becomes the manual's page. All cases take about four minutes, and need an idle machine.
If `diplib` or `bioimage-cpp` is installed, a last table compares with its watershed and reconstruction.
"""

import argparse
import math
import pkgutil
import re
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import skimage_cases
from skimage_cases import CASES, FUNCTIONS, OTHERS, PEER_CASES, WORKFLOWS, Case, PeerCase, Work
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

import fastops
from fastops.runner.engine.checking import difference
from fastops.runner.instruments.memory import peak_resident, resident, restart_peak
from fastops.runtime.cpu import cpu_model

PAGE = Path(__file__).parents[1] / "docs/skimage-performance.md"
WARM_UP_SIZE, PROBE_SIZE = 64, 256
ENOUGH_SECONDS = 1.0  # a side that has run for so long is not timed again
# Each group's heading, and the seconds that scikit-image may take for one of its cases.
SECTIONS = {
    WORKFLOWS: ("Workflows", 16.0),
    FUNCTIONS: ("Functions that fastops replaces", 3.0),
    OTHERS: ("Functions that stay scikit-image's, and gain only through those that they call", 1.0),
}
HEADER = """\
| work | side | scikit-image, ms | accelerated, ms | speedup | scikit-image, MB | accelerated, MB |
|---|--:|--:|--:|--:|--:|--:|"""
PEER_HEADER = """
## Against other libraries

Their watersheds break ties and round levels in their own ways, so not all labels are equal.

| work | library | side | library, ms | fastops, ms | speedup | equal pixels |
|---|---|--:|--:|--:|--:|--:|"""
INTRODUCTION = """\
# Performance of unchanged scikit-image code

Each row is the same code without and with [`fastops.accelerate()`](skimage.md). Its two results were checked
against each other. `tools/skimage_speedups.py --page` writes this page; `--only REGEX` measures some rows.

Measured on {cpu}, tier {tier}, {threads}; scikit-image {skimage}, SciPy {scipy}, NumPy {numpy}.

A picture has the side shown, and a volume about as many pixels: 64x256x256 for 2048. The side is halved where
scikit-image would take too long. A time is the least of up to {rounds} runs, each on freshly allocated
memory, and a run of over {enough} s is made once. Memory is the growth of the resident size at its peak, the
result included.

The median is the typical gain. The star field is not typical: without acceleration it spends nearly all its
time calling `np.nanmedian` for each pixel, and its gain lifts the geometric mean of the workflows.
"""


@dataclass
class Side:
    """The runs of one piece of work, without or with acceleration."""

    accelerated: bool
    least: float = math.inf
    total: float = 0.0
    megabytes: float = math.nan
    result: Any = None

    def run(self, work: Work, clock: Callable[[], float]) -> float:
        self.result = None
        with fastops.accelerate("skimage") if self.accelerated else nullcontext():
            held = resident() if restart_peak() else None
            start = clock()
            self.result = work()
            seconds = clock() - start
            if held and not self.total:
                self.megabytes = max((peak_resident() or 0) - held, 0) / 1e6
        self.least, self.total = min(self.least, seconds), self.total + seconds
        return seconds


def affordable_size(case: Case, size: int, seconds: float, clock: Callable[[], float]) -> int:
    """Return `size`, halved until scikit-image's time on a small picture predicts at most `seconds`."""
    small = case.make(WARM_UP_SIZE)
    for accelerated in (False, True):  # both libraries import their modules on first use
        Side(accelerated).run(small, clock)
    if size > PROBE_SIZE and seconds < math.inf:
        per_pixel = Side(False).run(case.make(PROBE_SIZE), clock) / PROBE_SIZE**2
        while size >= 2 * PROBE_SIZE and per_pixel * size**2 > seconds:
            size //= 2
    return size


def measure(case: Case, options: argparse.Namespace) -> tuple[str, float]:
    """Return the case's row and its speedup, which is NaN if the results differ."""
    clock = options.clock
    size = affordable_size(case, options.size, SECTIONS[case.group][1] * options.patience, clock)
    work, slow, fast = case.make(size), Side(False), Side(True)
    for _ in range(options.rounds):
        for side in (slow, fast):
            if side.total < ENOUGH_SECONDS:
                side.run(work, clock)
    if wrong := difference(fast.result, slow.result, case.rtol):
        return f"| {case.name} | {size} | | | wrong: {wrong} | | |", math.nan
    speedup = slow.least / max(fast.least, 1e-9)
    times = " | ".join(f"{1e3 * side.least:.{side.least < 0.1:d}f}" for side in (slow, fast))
    memory = " | ".join(f"{side.megabytes:.0f}".replace("nan", "") for side in (slow, fast))
    return f"| {case.name} | {size} | {times} | {speedup:.1f}x | {memory} |", speedup


def summary(group: str, speedups: list[float]) -> Iterator[str]:
    """Yield the last rows of a group's table. Among few workflows, one great gain carries the mean."""
    figures = {f"median of the {group}": statistics.median(speedups)}
    if group == WORKFLOWS and len(speedups) > 2:
        figures["geometric mean without the largest gain"] = statistics.geometric_mean(sorted(speedups)[:-1])
    figures[f"geometric mean of the {group}"] = statistics.geometric_mean(speedups)
    for name, figure in figures.items():
        yield f"| {name} | | | | {figure:.1f}x | | |"


def measure_peer(case: PeerCase, options: argparse.Namespace) -> str:
    """Return the row of a comparison with another library."""
    ours, theirs = sides = Side(False), Side(False)
    for work in case.make(WARM_UP_SIZE):
        work()
    works = case.make(options.size)
    for _ in range(options.rounds):
        for side, work in zip(sides, works, strict=True):
            if side.total < ENOUGH_SECONDS:
                side.run(work, options.clock)
    return (
        f"| {case.name} | {case.package} {version(case.package)} | {options.size} | {1e3 * theirs.least:.0f} "
        f"| {1e3 * ours.least:.0f} | {theirs.least / max(ours.least, 1e-9):.1f}x "
        f"| {np.mean(ours.result == theirs.result):.1%} |"
    )


def lines(cases: list[Case], peers: list[PeerCase], options: argparse.Namespace) -> Iterator[str]:
    yield INTRODUCTION.format(
        cpu=cpu_model(),
        tier=fastops.active_tier(),
        threads="one thread" if options.threads == 1 else f"{options.threads} threads for fastops",
        skimage=version("scikit-image"),
        scipy=version("scipy"),
        numpy=version("numpy"),
        rounds=options.rounds,
        enough=ENOUGH_SECONDS,
    ).rstrip()
    for group, (heading, _) in SECTIONS.items():
        speedups: list[float] = []
        for case in sorted((one for one in cases if one.group == group), key=lambda one: one.name):
            if not speedups:
                yield f"\n## {heading}\n\n{HEADER}"
            row, speedup = measure(case, options)
            speedups.append(speedup)
            yield row
        if speedups and not any(map(math.isnan, speedups)):
            yield from summary(group, speedups)
    if peers:
        yield PEER_HEADER
        yield from (measure_peer(case, options) for case in peers)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--page", action="store_true", help=f"write docs/{PAGE.name}, if every result is right")
    add("--only", default="", metavar="REGEX", help="the cases whose name or group matches")
    add("--size", type=int, default=2048, help="the pictures' side (default: 2048)")
    add("--patience", type=float, default=1, help="scales the times at which a side is halved; inf for never")
    add("--rounds", type=int, default=3, help="at most, of which the quickest counts (default: 3)")
    add("--threads", type=int, default=1, help="for fastops (default: 1)")
    add("--cpu-time", action="store_true", help="time the CPU, which suits a busy machine")
    options = parser.parse_args()
    options.clock = time.process_time if options.cpu_time else time.perf_counter
    if options.size < WARM_UP_SIZE or options.rounds < 1 or options.threads < 1:
        parser.error(f"--size must be at least {WARM_UP_SIZE}, and --rounds and --threads at least 1")
    if options.page and options.only:
        parser.error("--page needs every case, so it cannot go with --only")
    for file in pkgutil.iter_modules(skimage_cases.__path__):
        import_module(f"skimage_cases.{file.name}")
    try:
        cases = [one for one in CASES if re.search(options.only, f"{one.name} {one.group}")]
        peers = [one for one in PEER_CASES if re.search(options.only, f"{one.name} {one.package}")]
    except re.error as error:
        parser.error(f"--only is not a regular expression: {error}")
    if not cases and not peers:
        parser.error(f"--only is {options.only!r}, which matches no case")
    fastops.set_num_threads(options.threads)
    warnings.simplefilter("ignore")
    page = ""
    with threadpool_limits(1, "blas"):
        for line in lines(cases, peers, options):
            print(line, flush=True)
            page += f"{line}\n"
    if wrong := page.count("| wrong: "):
        print(f"{wrong} cases give another result when accelerated", file=sys.stderr)
    elif options.page:
        PAGE.write_text(page, encoding="utf-8")
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
