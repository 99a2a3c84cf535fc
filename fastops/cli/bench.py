"""Check and time kernel cases on fastops and its peers."""

import argparse
import sys
from dataclasses import fields
from pathlib import Path

from fastops.cli.console import INTERRUPTED, check_writable, progress_bar, show_comparison
from fastops.cli.parsing import seconds, whole_number
from fastops.runner import Framework, FrameworkConfig, Instrument, LogLevel, Report, Status, compare
from fastops.runner.backends import BUILT_IN
from fastops.runner.reports.text import results_as_text
from fastops.runtime.tiers import active_tier, use_tier


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("what to run").add_argument
    add(
        "--filter", dest="name_filter", default="", metavar="REGEX", help="searched anywhere in a case's name"
    )
    add(
        "--filter-id",
        dest="id_filter",
        default="",
        metavar="IDS",
        help="1,4 or 3-7 or 3,...,7 or ...,5 or 10,...",
    )
    add("--mode", default="precommit", help="precommit (the default), nightly or all")
    add(
        "--backend",
        action="append",
        default=[],
        help=f"{', '.join(BUILT_IN)} or a tier such as fastops:scalar; repeatable, the subject first",
    )
    add(
        "--plugin",
        dest="plugins",
        action="append",
        default=[],
        metavar="FILE",
        help="defines CASES or BACKENDS",
    )
    add("--list-tests", action="store_true", help="print the ids and names, and run nothing")
    add("--configure-only", action="store_true", help="validate the cases without making inputs or running")

    add = parser.add_argument_group("how to measure").add_argument
    add("--threads", type=whole_number, default=1, help="for every backend (default: 1)")
    add("--tier", default=active_tier(), help="of the backend fastops (default: %(default)s)")
    add("--seed", type=whole_number, default=0, help="of the inputs (default: 0)")
    add(
        "--iterations",
        dest="num_iterations",
        type=whole_number,
        metavar="N",
        help="samples per case (default: until the interval is tight or the time budget ends)",
    )
    add(
        "--time-budget",
        dest="time_budget_sec",
        type=seconds,
        default=FrameworkConfig.time_budget_sec,
        metavar="SECONDS",
        help="per case (default: %(default)s)",
    )
    add(
        "--delay",
        dest="cooldown_sec",
        type=seconds,
        default=-1.0,
        metavar="SECONDS",
        help="pause after each case",
    )
    add(
        "--instruments",
        default="",
        metavar="LIST",
        help=f"any of {', '.join(Instrument)}; or counters, or all",
    )
    add(
        "--no-reference",
        dest="use_reference",
        action="store_false",
        help="check the backends against the first, and compute no reference",
    )
    add("--stop-on-error", action="store_true", help="end at the first failed case")

    add = parser.add_argument_group("output").add_argument
    add("--json", type=Path, metavar="FILE", help="save the results")
    add(
        "--baseline",
        type=Path,
        metavar="FILE",
        help="compare with saved results; measure again what looks slower",
    )
    add(
        "--log-level",
        default="none",
        metavar="LEVEL",
        help=f"{', '.join(LogLevel)}; each adds to the one before",
    )
    add("--print-rerun-cmd", action="store_true", help="print a command that reproduces each failure")


def run(options: argparse.Namespace) -> int:
    framework = Framework(
        FrameworkConfig(**{one.name: getattr(options, one.name) for one in fields(FrameworkConfig)})
    )
    if options.list_tests:
        for id, case in framework.require_cases().items():
            print(f"{id:4}  {case.name}")
        return 0
    check_writable(options.json, "--json")
    baseline = options.baseline and Report.load(options.baseline)
    if baseline and options.json and options.json.exists() and options.json.samefile(options.baseline):
        raise ValueError(f"--json is {options.json}, which would overwrite the baseline")
    with use_tier(options.tier), progress_bar() as progress:
        report = framework.run(*options.backend, baseline=baseline, progress=progress)
    if not report.interrupted and all(one.status == Status.UNSUPPORTED for one in report.results):
        raise ValueError(f"none of the selected cases is supported by {' or '.join(report.backends)}")
    if options.json and report.results:
        report.save(options.json)
    print(results_as_text(report, sys.stdout.isatty()))
    if report.interrupted:
        return INTERRUPTED
    status = int(bool(report.failures))
    if baseline and not options.configure_only:
        print()
        status |= show_comparison(compare(baseline, report))
    return status
