import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastops
from fastops import ndimage
from fastops.runtime.threads import usable_cpus
from tests.inputs import noise
from tests.processes import python

COUNT = "import fastops; print(fastops.get_num_threads())"
PRELUDE = """
import os, signal, time, numpy as np, fastops
from fastops.ndimage import gaussian_filter
fastops.set_num_threads(3)
a = np.random.default_rng(0).random((600, 600))
def threads(): return len(os.listdir("/proc/self/task"))
"""
linux = pytest.mark.skipif(sys.platform != "linux", reason="looks at /proc or sets the affinity")


def test_use_threads_takes_precedence_and_ends():
    before = fastops.get_num_threads()
    try:
        with fastops.use_threads(5):
            fastops.set_num_threads(7)
            assert fastops.get_num_threads() == 5
        assert fastops.get_num_threads() == 7
    finally:
        fastops.set_num_threads(before)


@pytest.mark.parametrize(("n", "error"), [(0, ValueError), (10**6, ValueError), (1.5, TypeError)])
def test_a_bad_thread_count(n, error):
    with pytest.raises(error, match="n must be"):
        fastops.set_num_threads(n)


@pytest.mark.native
def test_the_environment_sets_the_default():
    assert python(COUNT, env={"FASTOPS_NUM_THREADS": "5", "OMP_NUM_THREADS": "7"}).stdout == "5\n"
    assert python(COUNT, env={"OMP_NUM_THREADS": "7,2"}).stdout == "7\n"
    assert (
        "FASTOPS_NUM_THREADS must be" in python(COUNT, env={"FASTOPS_NUM_THREADS": "x"}, check=False).stderr
    )


@linux
@pytest.mark.native
def test_the_affinity_mask_limits_the_default():
    assert (
        python("import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]);" + COUNT).stdout == "1\n"
    )


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/a/b", {"a/b/cpu.max": "100000 100000"}, 1),
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "max 100000"}, 8),
        ("3:cpu,cpuacct:/hidden", {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ("3:cpu:/\n2:memory:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
    ],
)
def test_a_cgroup_quota_limits_the_default(tmp_path, monkeypatch, membership, files, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    for name, text in {**files, "membership": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert usable_cpus(str(tmp_path / "membership"), str(tmp_path)) == expected


@linux
@pytest.mark.native
def test_the_pool_starts_on_first_need():
    code = "n = threads()\nfor b in (a[:8, :8], a): gaussian_filter(b, 2); print(threads() - n)"
    assert python(PRELUDE + code).stdout.split() == ["0", "2"]


@linux
@pytest.mark.native
def test_a_forked_child_gets_a_pool_of_its_own():
    code = """
expected = gaussian_filter(a, 2)
child = os.fork()
signal.alarm(60)
same = np.array_equal(gaussian_filter(a, 2), expected)
if child == 0:
    os._exit(0 if same and threads() == 3 else 1)
print(same, os.waitpid(child, 0)[1])
"""
    assert python(PRELUDE + code).stdout == "True 0\n"


@pytest.mark.native
@pytest.mark.parametrize(
    ("width", "call"),
    [
        (3000, "ndimage.correlate(b, np.ones((301, 301)), out)"),
        (3000, "ndimage.grey_erosion(b, footprint=np.indices((301, 301)).sum(0) % 2, output=out)"),
        (3000, "ndimage.median_filter(b, footprint=np.indices((201, 201)).sum(0) % 2, output=out)"),
        (40, "ndimage.uniform_filter1d(b, 2**20, 1, out)"),
        (3000, "nn.matmul(wide, wide.T, out=(out := np.zeros((3000, 3000), 'f4')))"),
    ],
)
def test_ctrl_c_ends_a_long_call_and_the_pool_lives_on(width, call):
    code = f"""
import threading
b, out = np.ones((3000, {width})), np.zeros((3000, {width}))
wide = np.broadcast_to(np.ones(10**6, "f4"), (3000, 10**6))
threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
try:
    fastops.{call}
except KeyboardInterrupt:
    print(out.all(), np.allclose(gaussian_filter(np.ones_like(a), 2), 1))
"""
    assert python(PRELUDE + code).stdout == "False True\n"


def test_callers_on_several_threads_share_the_pool():
    def blur(seed):
        with fastops.use_threads(3):
            return ndimage.gaussian_filter(noise((300, 400), "f4", seed), 2).tobytes()

    with ThreadPoolExecutor(6) as callers:
        assert list(callers.map(blur, range(18))) == list(map(blur, range(18)))


@pytest.mark.native
def test_python_runs_while_a_kernel_does():
    out = np.zeros((600, 600))
    worker = threading.Thread(target=ndimage.correlate, args=(np.ones_like(out), np.ones((101, 101)), out))
    worker.start()
    seen_unfinished = False
    while worker.is_alive():
        seen_unfinished |= out[0, 0] != 0 and out[-1, -1] == 0
    assert seen_unfinished


def test_denormals_survive_on_every_thread(tier):
    tiny = np.full((600, 600), 1e-40, np.float32)
    with fastops.use_threads(3):
        assert ndimage.correlate1d(tiny, [1, 1, 1]).view(np.int32).min() == 3 * tiny.view(np.int32)[0, 0]
    assert (tiny * np.float32(2)).view(np.int32).all()
