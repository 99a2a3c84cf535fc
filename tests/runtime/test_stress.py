"""What a service does to a library over months: many threads, forks, interruptions and sudden exits."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastops
from tests.outcomes import bits_of
from tests.processes import python
from tools.workloads import WORKLOADS

pytestmark = pytest.mark.native
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork or timers")

# Three threads that are nearly always inside kernels, one of them with the pool.
BUSY = """
import os, signal, sys, threading, time, numpy as np, fastops
from fastops import ndimage, nn
fastops.set_num_threads(3)
a = np.random.default_rng(0).random((500, 500), np.float32)
calls = [lambda: ndimage.gaussian_filter(a, 4), lambda: ndimage.median_filter(a, 5), lambda: nn.matmul(a, a)]
expected, begun = [call() for call in calls], threading.Barrier(4)
def all_right(): return all(np.array_equal(call(), wanted) for call, wanted in zip(calls, expected))
def work():
    begun.wait()
    while all_right(): pass
    os._exit(9)
def start(target):
    for _ in range(3): threading.Thread(target=target, daemon=True).start()
    begun.wait()
"""


def test_sixteen_threads_call_every_kind_of_kernel_at_once():
    rng, ready = np.random.default_rng(0), threading.Barrier(16)
    calls = [make(100, 300) for make in WORKLOADS.values()]
    with fastops.use_threads(1):
        expected = [bits_of(call()) for call in calls]

    def wrong(order):
        ready.wait(60)
        with fastops.use_threads(3):
            return [i for i in order if bits_of(calls[i]()) != expected[i]]

    # Pairs of threads take the same calls in the same order, so that they meet inside a kernel.
    orders = np.array_split(rng.permutation(len(calls)), 8) * 2
    with ThreadPoolExecutor(16) as callers:
        assert [list(WORKLOADS)[i] for found in callers.map(wrong, orders) for i in found] == []


def test_threads_on_two_tiers_meet_in_every_kind_of_call_before_its_caches_are_filled():
    ready, tiers = threading.Barrier(4), [fastops.available_tiers()[0], fastops.active_tier()]
    calls = {name: make(37, 71) for name, make in WORKLOADS.items()}

    def results(tier, wait=lambda: ready.wait(60)):
        with fastops.use_tier(tier):
            return {name: (wait(), bits_of(call()))[1] for name, call in calls.items()}

    with ThreadPoolExecutor(4) as callers:
        found = list(callers.map(results, tiers * 2))
    for own, expected in zip(found, [results(tier, int) for tier in tiers] * 2, strict=True):
        assert [name for name in calls if own[name] != expected[name]] == []


@posix
def test_fork_while_other_threads_are_inside_kernels():
    code = """
start(work)
for _ in range(20):
    if (child := os.fork()) == 0:
        signal.alarm(60)
        os._exit(not all_right())
    print(os.waitpid(child, 0)[1])
"""
    assert python(BUSY + code).stdout.split() == ["0"] * 20


@pytest.mark.parametrize(
    "work",
    [
        "work",
        "lambda: (begun.wait(), ndimage.correlate(np.ones((4000, 4000)), np.ones((901, 901))))",
        "lambda: (begun.wait(), [nn.relu(a) for _ in iter(int, 1)])",
    ],
)
def test_exit_with_work_in_flight(work):
    done = python(BUSY + f"start({work}); time.sleep(0.15); sys.exit(7)", check=False)
    assert (done.returncode, done.stderr) == (7, "")


# Each would take minutes or hours.
LONG_CALLS = [
    "ndimage.correlate(b, np.ones((901, 901)))",
    "ndimage.gaussian_filter(b, 30000)",
    "ndimage.grey_erosion(b, footprint=np.indices((901, 901)).sum(0) % 2)",
    "ndimage.median_filter(b, footprint=np.indices((901, 901)).sum(0) % 2)",
    "ndimage.binary_erosion(np.ones((9000, 9000), bool), np.indices((901, 901)).sum(0) % 2, border_value=1)",
    "ndimage.uniform_filter1d(b.reshape(-1, 9), 2**20)",
    "image.match_features(tall, tall)",
    "nn.matmul(wide, wide.T)",
    "nn.attention(tall[None], tall[None], tall[None])",
    "nn.conv2d(b[None, None], np.ones((1, 1, 901, 901), 'f4'))",
    "nn.conv2d(b[None, None], np.ones((9, 1, 901, 901), 'f4'))",
    "nn.max_pool2d(b[None, :, :, None], 901, stride=1, layout='NHWC')",
]


@posix
@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_ends_a_long_call_within_a_second(threads):
    """In CPU time, the caller's and the pool's, which other work on the machine does not lengthen.

    The system's part is left out: a new virtual machine can take seconds to supply the scratch memory.
    """
    code = f"""
import os, signal, time, numpy as np, fastops
from fastops import image, ndimage, nn
fastops.set_num_threads({threads})
signal.signal(signal.SIGALRM, signal.default_int_handler)
b, tall = np.random.default_rng(0).random((3000, 3000), "f4"), np.ones((10**6, 16), "f4")
wide = np.broadcast_to(np.ones(10**6, "f4"), (3000, 10**6))
for call in {LONG_CALLS}:
    start, before = time.thread_time(), os.times()
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.25)
        eval("lambda: " + call)()  # an interrupt within `eval` itself would set the exit status
        print("finished:", call)
    except KeyboardInterrupt:
        user, system = np.subtract(os.times(), before)[:2]
        if max(time.thread_time() - start - system, user / {threads}) > 1.25:
            print("late:", call)
print(np.allclose(ndimage.gaussian_filter(np.ones((600, 600)), 2), 1))
"""
    assert python(code).stdout == "True\n"
