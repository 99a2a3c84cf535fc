"""Measure and store what operators and conversions cost in each layout."""

import argparse
import time

from fastops.layout import LayoutOptimizer, Operation, OperationType
from fastops.runtime.table import format_table
from fastops.runtime.threads import get_num_threads, use_threads
from fastops.runtime.tiers import active_tier

_SHAPE = (1, 64, 56, 56)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--threads", type=int, help="the thread count to calibrate; by default the usual one")


def run(options: argparse.Namespace) -> int:
    with use_threads(get_num_threads() if options.threads is None else options.threads):
        optimizer, start = LayoutOptimizer(), time.perf_counter()
        optimizer.calibrate()
        took = time.perf_counter() - start
        print(f"Calibrated tier {active_tier()}, threads {get_num_threads()}, in {took:.1f} s.\n")
        steps = [
            Operation(OperationType.CONVOLUTION, _SHAPE, kernel_size=3, groups=groups) for groups in (1, 64)
        ]
        steps += [Operation(OperationType.POOLING, _SHAPE, kernel_size=3, stride=2)]
        steps += [Operation(kind, _SHAPE) for kind in OperationType if not Operation(kind, _SHAPE).slides]
        costs = {
            str(step): [optimizer.operation_cost(step, each) for each in ("NCHW", "NHWC")] for step in steps
        }
        costs["conversion to the other layout"] = [
            optimizer.conversion_cost(*way, shape=_SHAPE) for way in (("NCHW", "NHWC"), ("NHWC", "NCHW"))
        ]
    rows = [(name, *(f"{cost * 1e3:.3f}" for cost in both)) for name, both in costs.items()]
    print(format_table([("for example", "NCHW ms", "NHWC ms"), *rows], "<>>"))
    return 0
