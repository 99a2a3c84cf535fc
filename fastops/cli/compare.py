"""Compare two saved runs; the exit status is 1 if the candidate has a regression."""

import argparse
from pathlib import Path

from fastops.cli.console import show_comparison
from fastops.cli.parsing import percentage
from fastops.runner import BenchmarkResults, Report, compare
from fastops.runner.engine.config import check_real
from fastops.runner.reports.document import load_results
from fastops.runner.results.comparison import THRESHOLD


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("baseline", type=Path, help="a file from bench --json or bench-model --json")
    add("candidate", type=Path, help="another, or the same one to compare two of its backends")
    add("--baseline-backend", metavar="NAME", help="take only this backend from the baseline")
    add("--candidate-backend", metavar="NAME", help="take only this backend from the candidate")
    add(
        "--threshold",
        type=percentage,
        default=100 * THRESHOLD,
        metavar="PERCENT",
        help="the change that the whole interval must exceed (default: %(default)g)",
    )


def _side(path: Path, backend: str | None) -> Report | BenchmarkResults:
    results = load_results(path)
    if isinstance(results, Report):
        return results if backend is None else results.only(backend)
    if backend is None and len(results.backends) > 1:
        raise ValueError(
            f"{path} holds {', '.join(results.backends)}; "
            "choose with --baseline-backend and --candidate-backend"
        )
    return results.only(backend)


def run(options: argparse.Namespace) -> int:
    check_real(options.threshold, "--threshold", 0, 10_000)
    baseline = _side(options.baseline, options.baseline_backend)
    candidate = _side(options.candidate, options.candidate_backend)
    if type(baseline) is not type(candidate):
        raise ValueError("one file holds kernel cases and the other a whole model")
    return show_comparison(compare(baseline, candidate, threshold=options.threshold / 100))
