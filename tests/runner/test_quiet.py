import hashlib
import sys
import threading

import pytest

from fastops.runner import Case, Framework, FrameworkConfig
from fastops.runner.instruments import quiet

pytestmark = [pytest.mark.native, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]


def test_a_busy_thread_is_seen():
    busy = threading.Thread(target=hashlib.pbkdf2_hmac, args=("sha256", b"", b"", 1_000_000))
    busy.start()
    while not (seen := quiet.others_running()) and busy.is_alive():
        pass
    busy.join()
    assert seen


@pytest.mark.usefixtures("known_limits")
@pytest.mark.parametrize("threads", [1, 2])
def test_threaded_samples_wait_for_the_backend_before(monkeypatch, threads):
    looks = []
    monkeypatch.setattr(quiet, "others_running", lambda: looks.append(1))
    case = Case("ndimage/sobel", {}, lambda rng: rng.random((9, 9)), mode="all")
    Framework(FrameworkConfig(threads=threads, num_iterations=3), [case]).run("fastops", "numpy")
    assert len(looks) >= 6 if threads > 1 else not looks
