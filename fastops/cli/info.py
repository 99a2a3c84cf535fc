"""Show the CPU, its caches, the tiers, the threads, the measured SIMD speedups and the accelerators."""

import argparse
import json
from dataclasses import asdict

from fastops.cli.devices import as_text, facts_of
from fastops.planner import available_backends
from fastops.planner.backends import WHAT_TO_INSTALL
from fastops.runtime.report import config, show_config
from fastops.stats import SimdPerformanceStats


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    parser.add_argument("--measure", action="store_true", help="measure again, replacing the stored speedups")


def run(options: argparse.Namespace) -> int:
    stats = SimdPerformanceStats.measure() if options.measure else SimdPerformanceStats.estimate()
    devices = list(map(facts_of, available_backends()))
    if options.json:
        speedups = {"simd_available": stats.simd_available, **asdict(stats)}
        print(json.dumps({**config(), "speedups": speedups, "devices": devices}, indent=2))
    else:
        show_config()
        print(f"\n{stats}\n")
        print("\n\n".join(map(as_text, devices)) or f"No accelerator was found. {WHAT_TO_INSTALL}")
    return 0
