"""fastops info"""

import argparse
import json
from dataclasses import asdict
from typing import Any

from fastops.runtime.report import config, show_config
from fastops.stats import SimdPerformanceStats


def add_command(commands: "argparse._SubParsersAction[Any]") -> None:
    summary = "show the CPU, its caches, the tiers, the threads and the measured SIMD speedups"
    parser = commands.add_parser("info", help=summary, description=summary)
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    parser.add_argument("--measure", action="store_true", help="measure again, replacing the stored speedups")
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> int:
    stats = SimdPerformanceStats.measure() if options.measure else SimdPerformanceStats.estimate()
    if options.json:
        speedups = {"simd_available": stats.simd_available, **asdict(stats)}
        print(json.dumps({**config(), "speedups": speedups}, indent=2))
    else:
        show_config()
        print(f"\n{stats}")
    return 0
