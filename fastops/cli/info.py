"""Show the CPU, its caches, the tiers, the threads and the measured SIMD speedups."""

import argparse
import json
from dataclasses import asdict

from fastops.runtime.report import config, show_config
from fastops.stats import SimdPerformanceStats


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    parser.add_argument("--measure", action="store_true", help="measure again, replacing the stored speedups")


def run(options: argparse.Namespace) -> int:
    stats = SimdPerformanceStats.measure() if options.measure else SimdPerformanceStats.estimate()
    if options.json:
        speedups = {"simd_available": stats.simd_available, **asdict(stats)}
        print(json.dumps({**config(), "speedups": speedups}, indent=2))
    else:
        show_config()
        print(f"\n{stats}")
    return 0
