"""The `fastops` program itself, and spawned workers, in a folder whose name is not plain ASCII."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import fastops
from fastops.runner import Report

pytestmark = [pytest.mark.native, pytest.mark.slow]

PROGRAM = shutil.which("fastops", path=sysconfig.get_path("scripts"))
NAME = "Données d'été 画像"  # Windows' Western code page lacks the last word

POOL = """
import multiprocessing, sys
from pathlib import Path
import numpy as np, fastops
from scipy import ndimage

def blur(seed):
    with fastops.use_threads(3):
        return ndimage.gaussian_filter(np.random.default_rng(seed).random((600, 600)), 2).tobytes()

if __name__ == "__main__":
    here = list(map(blur, range(4)))
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        Path(sys.argv[1]).write_text(str(pool.map(blur, range(4)) == here))
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / NAME / "temporary").mkdir(parents=True)
    return tmp_path / NAME


@pytest.fixture
def environment(folder):
    """Puts the cache and temporary files in the folder, and gives pipes the encoding that Windows does."""
    return os.environ | {
        "FASTOPS_CACHE_DIR": str(folder / "cache"),
        "TMPDIR": str(folder / "temporary"),
        "PYTHONIOENCODING": "cp1252",
        "PYTHONPATH": str(Path(fastops.__file__).parent.parent),
    }


@pytest.fixture
def command(folder, environment):
    def run(*arguments, status=0):
        done = subprocess.run(
            [PROGRAM, *arguments], cwd=folder, env=environment, capture_output=True, timeout=300
        )
        assert done.returncode == status, done.stderr
        return done

    return run


def test_info_keeps_its_measurements(command, folder):
    found = json.loads(command("info", "--json").stdout)
    assert found["tiers"] == list(fastops.available_tiers())
    assert list((folder / "cache").glob("*.json"))
    table = command("info").stdout.decode("cp1252")
    assert f"{found['speedups']['expected_speedup_convolution']:.2f}x" in table


def test_run_reaches_a_pool_of_spawned_workers(command, folder):
    (script := folder / f"{NAME}.py").write_text(POOL)
    done = command("run", "--report", script, f"{NAME}.txt")
    assert (folder / f"{NAME}.txt").read_text() == "True"
    assert re.search(rb"gaussian_filter +8 +[\d.]+ +0\s", done.stderr)
    assert not list((folder / "temporary").glob("fastops*"))


@pytest.mark.skipif(sys.platform != "win32", reason="elsewhere the script takes the process over")
def test_run_passes_on_the_status_of_a_crash(command, folder):
    (folder / "crash.py").write_text("import ctypes; ctypes.windll.kernel32.ExitProcess(0xC0000005)")
    command("run", "crash.py", status=0xC0000005)


def test_bench_and_then_report(command, folder):
    results, document = folder / f"{NAME}.json", folder / f"{NAME}.md"
    results.write_text("an older file")
    command("bench", "--filter-id", "0", "--iterations", "3", "--json", results)
    assert {len(one.samples) for one in Report.load(results).results} == {3}
    command("report", results, "--title", NAME, "-o", document)
    assert NAME in document.read_text("utf-8")
    assert command("report", results, "--title", NAME).stdout == document.read_bytes()


def test_a_message_names_a_file_in_any_encoding(command):
    message = command("run", f"{NAME}.py", status=2).stderr.decode("cp1252")
    assert "Données d'été \\u753b\\u50cf.py" in message


def test_a_reader_may_leave_early(environment):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        done = subprocess.run(
            [PROGRAM, "bench", "--list-tests"], env=environment, stdout=pipe, stderr=subprocess.PIPE
        )
    assert (done.returncode, done.stderr) == (141, b"")
