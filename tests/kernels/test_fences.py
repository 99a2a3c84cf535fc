"""No kernel touches a byte outside its arrays, which here lie against pages that may not be touched.

A failure is a crash. The sanitizers see neither masked loads nor gathers; this does.
"""

import inspect
import mmap
import os
import signal
from functools import cache

import numpy as np
import pytest
from hypothesis import settings

from tests.memory_layouts import forbid
from tests.outcomes import NIGHTLY, bits_of
from tests.processes import python
from tools.workloads import WORKLOADS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # the mean of a region that is missing

ACCESS_VIOLATION = 0xC0000005
ROOM = 1 << 24  # a multiple of any page size
# Filters read rows where they lie only from 512 elements on.
SIZES = [(9, 67), (1, 1), (3, 2), (2, 7), (5, 13), (17, 16), (4, 31), (1, 47), (18, 129), (17, 515)]
if NIGHTLY:
    SIZES += [(1 + 7 * width % 37, width) for width in [*range(1, 140), 255, 256, 257, 1023, 1100]]
elif settings().max_examples <= 10:  # under emulation
    del SIZES[1:]


@cache
def enclosure(_number):
    memory = np.frombuffer(mmap.mmap(-1, ROOM + 2 * mmap.PAGESIZE), np.uint8)
    for fence in memory[: mmap.PAGESIZE], memory[-mmap.PAGESIZE :]:
        forbid(fence)
    return memory[mmap.PAGESIZE : -mmap.PAGESIZE]


def fenced(value, number, at_the_end):
    if not isinstance(value, np.ndarray):
        return value
    offset, order = (ROOM - value.nbytes) * at_the_end, "F" if value.flags.fnc else "C"
    copy = np.ndarray(value.shape, value.dtype, enclosure(number), offset, order=order)
    copy[...] = value
    return copy


@cache
def output_parameters(function):
    return {"out", "output"} & set(inspect.signature(function).parameters)


@pytest.mark.parametrize("name", WORKLOADS)
def test_arrays_between_unreadable_pages(tier, name):
    for size in SIZES:
        call = WORKLOADS[name](*size)
        expected = call()
        options = dict(call.keywords)
        if isinstance(expected, np.ndarray):
            options |= dict.fromkeys(output_parameters(call.func), np.ones_like(expected))
        for at_the_end in False, True:
            given = {key: fenced(value, key, at_the_end) for key, value in options.items()}
            result = call.func(*(fenced(value, i, at_the_end) for i, value in enumerate(call.args)), **given)
            assert bits_of(given["output"] if result is None else result) == bits_of(expected), size


@pytest.mark.native
@pytest.mark.parametrize(("at_the_end", "step"), [(True, 4), (False, -4)])
def test_one_element_too_many_is_a_crash(at_the_end, step):
    code = f"""
import os, numpy as np, fastops
from tests.kernels.test_fences import fenced
if os.name == "nt":
    import ctypes; ctypes.windll.kernel32.SetErrorMode(2)  # no window about the crash
else:
    import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
first = fenced(np.ones(1, "f4"), 0, {at_the_end})
for length in 1, 2:
    print(fastops.nn.relu(np.lib.stride_tricks.as_strided(first, [length], [{step}])), flush=True)
"""
    done = python(code, env={"ASAN_OPTIONS": "handle_segv=0:detect_leaks=0"}, check=False)
    assert done.stdout == "[1.]\n"
    assert done.returncode in ((ACCESS_VIOLATION,) if os.name == "nt" else (-signal.SIGSEGV, -signal.SIGBUS))
