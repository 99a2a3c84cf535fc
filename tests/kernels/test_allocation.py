"""Running out of memory is a MemoryError, after which nothing has leaked and the next call is right."""

import gc
import sys
import tracemalloc
from itertools import count

import pytest

import fastops
from fastops._kernels.core.drivers import refuse_allocation
from tests.outcomes import bits_of
from tests.processes import python
from tools.workloads import WORKLOADS

pytestmark = pytest.mark.native


def refusals(call):
    """Fail each of the call's allocations in turn. Returns how many there were."""
    for number in count(1):
        refuse_allocation(number)
        try:
            call()
        except MemoryError:
            assert not refuse_allocation(0)
        else:
            assert refuse_allocation(0), f"the failure of allocation {number} went unnoticed"
            return number - 1
        finally:
            refuse_allocation(0)


def scratch_in_use():
    """Unlike Python's own blocks, scratch is not kept for reuse, and has a cache line added to it."""
    gc.collect()
    return sum(trace.size for trace in tracemalloc.take_snapshot().traces if trace.size > 64)


@pytest.fixture
def frozen_heap():
    """Otherwise each collection walks all that the other tests have imported, which takes a second."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.mark.parametrize("family", sorted({name.partition("/")[0] for name in WORKLOADS}))
@pytest.mark.slow
@pytest.mark.usefixtures("frozen_heap")
def test_each_allocation_of_scratch_may_fail(family):
    calls = {name: make(40, 70) for name, make in WORKLOADS.items() if name.startswith(family + "/")}
    total = 0
    with fastops.use_threads(1):
        for name, call in calls.items():
            expected, allocations = bits_of(call()), refusals(call)
            tracemalloc.start()
            try:
                for _ in range(5):
                    assert refusals(call) == allocations
                before = scratch_in_use()
                for _ in range(5):
                    refusals(call)
                assert scratch_in_use() - before < 5 * 64, name
            finally:
                tracemalloc.stop()
            assert bits_of(call()) == expected, name
            total += allocations
    assert (total == 0) == (family in ("activations", "layouts")), "only these need no scratch"


def test_the_refusals_reach_the_drivers():
    assert refusals(WORKLOADS["resize/lanczos-u1"](40, 70)) >= 3


def test_no_result_depends_on_what_a_workspace_held():
    """Python's debugging allocator fills new memory with a pattern, and aborts if a block was overrun."""
    code = """
import hashlib, fastops
from tests.outcomes import bits_of
from tools.workloads import WORKLOADS
fastops.set_num_threads(3)
for name, make in WORKLOADS.items():
    results = [bits_of(make(*size)()) for size in [(24, 25), (90, 130)]]
    print(name, hashlib.sha1(repr(results).encode()).hexdigest())
"""
    plain, filled = (python(code, env={"PYTHONMALLOC": kind}).stdout for kind in ("default", "debug"))
    assert len(plain.splitlines()) == len(WORKLOADS)
    assert filled.splitlines() == plain.splitlines()


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space")
def test_a_process_at_the_limit_of_its_address_space():
    code = """
import resource, numpy as np, fastops
from fastops import image, ndimage
a, out = np.ones((600, 600)), np.empty((600, 600))
def blur(): return np.allclose(ndimage.gaussian_filter(a, 2, output=out), 1)
fastops.set_num_threads(1), blur(), ndimage.median_filter(a[:9], 30), image.resize(a, (9, 9))
fastops.set_num_threads(64)  # there will be no room for their stacks
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (40 << 20), resource.RLIM_INFINITY))
for call in (
    lambda: ndimage.uniform_filter1d(a, 2**20, output=out),
    lambda: ndimage.median_filter(a, 1500, output=out),
    lambda: image.resize(a, (6000, 6000)),
):
    try:
        call()
    except MemoryError:
        print("refused")
fastops.set_num_threads(16)
print(blur())
"""
    assert python(code).stdout.split() == ["refused"] * 3 + ["True"]
