"""Counts how often `compare` cries wolf on this machine, and how often it catches a planted 20% slowdown.

Each trial is a whole precommit run in a new process. It times fastops twice over, and a few cases a third
time on a backend that is 20% slower. The run before it is its baseline, as with `bench --baseline`; the
comparisons with later runs show how two stored files fare without that second look.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from fastops._support.tables import format_table
from fastops.runner import Case, Comparison, Framework, FrameworkConfig, Report, compare
from fastops.runner.backends import find_backend
from fastops.runtime.timing import Call

_PLANTED_CASES = 4


class Planted:
    """fastops, waiting after each call for a fifth of the time that the call took."""

    name = "planted"

    def __init__(self, cases: list[Case]) -> None:
        self.cases = cases

    def prepare(self, case: Case, inputs: tuple[Any, ...]) -> Call | None:
        call = find_backend("fastops").prepare(case, inputs)
        if call is None or case not in self.cases:
            return None
        clock = time.perf_counter

        def slowed() -> object:
            start = clock()
            result = call()
            end = start + 1.2 * (clock() - start) - 3e-7  # less what this wrapper itself takes
            while clock() < end:
                pass
            return result

        return slowed


def as_baseline(report: Report) -> Report:
    """Return the results of fastops, also under the name of the planted backend."""
    own = report.only("fastops").results
    return replace(report, results=(*own, *(replace(one, backend="planted") for one in own)))


def trial(number: int, folder: Path, threads: int) -> None:
    framework = Framework(FrameworkConfig(mode="precommit", num_iterations=None, threads=threads))
    planted = Planted(random.Random(number).sample(framework.list_cases(), _PLANTED_CASES))
    baseline = as_baseline(Report.load(folder / f"{number - 1}.json")) if number else None
    report = framework.run("fastops", "fastops", planted, baseline=baseline)
    if report.failures or report.interrupted:
        raise SystemExit("the run did not finish cleanly")
    report.save(folder / f"{number}.json")


def caught(comparison: Comparison) -> list[bool]:
    return [change in comparison.regressions for change in comparison.changes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--trial", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.trial:
        trial(int(options.trial[0]), Path(options.trial[1]), options.threads)
        return
    with tempfile.TemporaryDirectory() as folder:
        for number in range(options.runs + 1):
            subprocess.run([sys.executable, *sys.argv, "--trial", str(number), folder], check=True)
        reports = [Report.load(Path(folder, f"{number}.json")) for number in range(options.runs + 1)]
    alarms: dict[str, list[bool]] = defaultdict(list)
    catches: dict[str, list[bool]] = defaultdict(list)
    for number, report in enumerate(reports):
        own = report.only("fastops")
        pairs = {"within a run": [(own, report.only("fastops#2"))]}
        pairs["with the run before"] = [(reports[number - 1].only("fastops"), own)] if number else []
        pairs["with a later run"] = [(later.only("fastops"), own) for later in reports[number + 2 :]]
        for kind, sides in pairs.items():
            for baseline, candidate in sides:
                alarms[kind].append(bool(compare(baseline, candidate).regressions))
                catches[kind] += caught(compare(baseline, report.only("planted")))
    rows = [
        (
            kind,
            *(
                f"{sum(found)} of {len(found)} ({sum(found) / len(found):.1%})"
                for found in (alarms[kind], catches[kind])
            ),
        )
        for kind in alarms
    ]
    print(format_table([("compared", "runs with a false alarm", "slowdowns caught"), *rows], "<>>"))


if __name__ == "__main__":
    main()
