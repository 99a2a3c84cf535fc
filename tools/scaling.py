"""Checks that ten times the pixels take about ten times the time and memory, in every workload.

Every call starts with cold caches and new pages, which only the larger size would otherwise get. Scratch
memory may still outgrow a cache, so time has some room, but less than a method of order n**1.5 would need.
"""

import argparse
import sys
import timeit

import numpy as np
from workloads import WORKLOADS, Workload

import fastops
from fastops.runner.instruments.memory import peak_of, restart_peak

USUAL, TALL, WIDE = (540, 960), (5400, 960), (540, 9600)
MOST_TIME, MOST_MEMORY = 2.75, 1.25  # for each pixel, relative to the usual size
SLACK = 1 << 20  # bytes of scratch, which grows in steps until it is as large as the cache
SWEEP = np.ones(96 << 20, np.uint8)


def chill() -> None:
    SWEEP[::64] += 1
    restart_peak()  # gives freed pages back


def cost(workload: Workload, size: tuple[int, int]) -> tuple[float, float]:
    call = workload(*size)
    return min(timeit.repeat(call, chill, number=1, repeat=3)), peak_of(call)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--filter", default="", help="run only the workloads whose name holds this")
    wanted, failures = parser.parse_args().filter, []
    if not any(wanted in name for name in WORKLOADS):
        parser.error(f"--filter {wanted} matches no workload")
    fastops.set_num_threads(1)
    print("growth for each pixel: time and memory when ten times as tall, and when ten times as wide")
    for name, workload in WORKLOADS.items():
        if wanted not in name:
            continue
        seconds, peak = cost(workload, USUAL)
        larger = [cost(workload, size) for size in (TALL, WIDE)]
        growth = [(one / seconds / 10, other / (peak + SLACK) / 10) for one, other in larger]
        print(f"{name:44}", *(f"{time:6.2f} {memory:5.2f}" for time, memory in growth), flush=True)
        if any(time > MOST_TIME or memory > MOST_MEMORY for time, memory in growth):
            failures.append(name)
    if failures:
        sys.exit(f"these grow faster than their work: {', '.join(failures)}")


if __name__ == "__main__":
    main()
