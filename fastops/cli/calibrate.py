"""Measure and store what operators cost in each layout, and on each accelerator."""

import argparse
import time
from collections.abc import Callable

from fastops._support.progress import Progress
from fastops._support.tables import format_table
from fastops.cli.console import progress_bar, say
from fastops.cli.devices import as_text, facts_of
from fastops.cli.parsing import whole_number
from fastops.layout import LayoutOptimizer, Operation, OperationType
from fastops.planner import Planner, available_backends
from fastops.runtime.threads import get_num_threads, use_threads
from fastops.runtime.tiers import active_tier, use_tier

_SHAPE = (1, 64, 56, 56)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--threads", type=whole_number, help="the thread count to calibrate; by default the usual one"
    )
    parser.add_argument("--tier", help="the tier to calibrate; by default the best")
    parser.add_argument("--cpu-only", action="store_true", help="leave out the accelerators")


def _calibrate(subject: str, calibrate: Callable[[Progress], None]) -> None:
    start = time.perf_counter()
    with progress_bar() as progress:
        calibrate(lambda done, text: progress(done, f"{subject}: {text}"))
    print(f"Calibrated {subject} in {time.perf_counter() - start:.1f} s.\n")


def _examples(optimizer: LayoutOptimizer) -> str:
    steps = [Operation("convolution", _SHAPE, kernel_size=3, groups=groups) for groups in (1, 64)]
    steps += [Operation("pooling", _SHAPE, kernel_size=3, stride=2)]
    steps += [Operation(kind, _SHAPE) for kind in OperationType if not Operation(kind, _SHAPE).slides]
    costs = {str(step): [optimizer.operation_cost(step, each) for each in ("NCHW", "NHWC")] for step in steps}
    costs["conversion to the other layout"] = [
        optimizer.conversion_cost(*way, shape=_SHAPE) for way in (("NCHW", "NHWC"), ("NHWC", "NCHW"))
    ]
    rows = [(name, *(f"{cost * 1e3:.3f}" for cost in both)) for name, both in costs.items()]
    return format_table([("for example", "NCHW ms", "NHWC ms"), *rows], "<>>")


def run(options: argparse.Namespace) -> int:
    status, threads = 0, get_num_threads() if options.threads is None else options.threads
    with use_tier(options.tier or active_tier()) as tier, use_threads(threads):
        optimizer = LayoutOptimizer()
        _calibrate(f"tier {tier}, threads {threads}", optimizer.calibrate)
        print(_examples(optimizer), flush=True)
        for backend in [] if options.cpu_only else available_backends():
            name = backend.device_info().name
            print()
            try:
                _calibrate(name, Planner(backend).calibrate)
            except Exception as error:  # whatever a driver raises; the other devices may work
                say(f"error: {name} failed ({type(error).__name__}: {error})")
                status = 1
            else:
                print(as_text(facts_of(backend)), flush=True)
    return status
