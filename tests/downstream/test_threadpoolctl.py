import json
import subprocess
import sys
from pathlib import Path

import pytest

import fastops
from fastops.runner.backends import find_backend
from tests.processes import ROOT

pytestmark = pytest.mark.native

LIMITS_THE_POOL = """
import os, numpy
def threads_started():
    before = len(os.listdir("/proc/self/task"))
    fastops.ndimage.gaussian_filter(numpy.ones((500, 500)), 3)
    return len(os.listdir("/proc/self/task")) - before
fastops.set_num_threads(4)
(ours,) = [pool for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "fastops"]
assert (ours["num_threads"], ours["version"]) == (4, fastops.__version__)
with threadpoolctl.threadpool_limits(1):
    assert threads_started() == 0
with threadpoolctl.threadpool_limits(2, "fastops"):
    assert threads_started() == 1
assert threads_started() == 2
assert type(threadpoolctl.__loader__) is type(threadpoolctl.__spec__.loader) is type(numpy.__loader__)
"""


def python(*arguments):
    done = subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
@pytest.mark.parametrize(
    "imports",
    [
        "import threadpoolctl, fastops; ",
        "import fastops, importlib.util as u; assert u.find_spec('threadpoolctl'); import threadpoolctl",
    ],
)
def test_the_pool_is_seen_and_limited_in_either_order(imports):
    python("-c", imports + LIMITS_THE_POOL)


def test_threadpoolctls_command_lists_the_pool():
    assert "fastops" in [
        pool["user_api"] for pool in json.loads(python("-m", "threadpoolctl", "-i", "fastops"))
    ]


def test_threadpoolctl_is_neither_imported_nor_needed():
    code = """
import sys
sys.path.append(sys.argv[1])
import fastops
sys.path.pop()
assert "threadpoolctl" not in sys.modules and "numpy" not in sys.modules
try:
    import threadpoolctl
except ModuleNotFoundError as error:
    print(error)
"""
    folder = Path(fastops.__file__).parents[1]
    assert python("-E", "-S", "-c", code, folder) == "No module named 'threadpoolctl'\n"


def test_a_limit_reaches_c_callers_and_yields_to_use_threads():
    from threadpoolctl import threadpool_limits

    from tests.downstream.table import table

    before = fastops.get_num_threads()
    with fastops.use_threads(7), threadpool_limits(5, "fastops"):
        assert (table.num_threads(), fastops.get_num_threads()) == (5, 7)
    assert table.num_threads() == fastops.get_num_threads() == before


def test_the_runners_numpy_backend_leaves_the_thread_count_alone():
    before = fastops.get_num_threads()
    with find_backend("numpy").use_threads(before + 1):
        assert fastops.get_num_threads() == before
    with fastops.use_threads(before + 2), find_backend("numpy").use_threads(1):
        assert fastops.get_num_threads() == before + 2
    assert fastops.get_num_threads() == before
