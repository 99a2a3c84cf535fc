"""fastops run"""

import os
import re
import signal
import subprocess
import sys

import pytest

from fastops.cli import main
from tests.processes import ROOT

pytestmark = pytest.mark.native

WORKERS = """
import multiprocessing, subprocess, sys
from scipy.ndimage import sobel

if __name__ == "__main__":
    sobel([1.0])
    for method in {"fork", "spawn"} & set(multiprocessing.get_all_start_methods()):
        with multiprocessing.get_context(method).Pool(1) as pool:  # its end kills the worker
            pool.map(sobel, [[1.0]] * 10)
    code = "import scipy.ndimage as n; n.median_filter([float('nan')], 1)"
    subprocess.run([sys.executable, "-c", code], check=True)
    sys.exit(7)
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "temporary").mkdir()
    (tmp_path / "site").mkdir()
    path = os.pathsep.join(map(str, (ROOT, tmp_path / "site")))

    def command(code, *arguments):
        (tmp_path / "script.py").write_text(code)
        return subprocess.run(
            [sys.executable, "-m", "fastops", "run", *arguments],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": path, "TMPDIR": str(tmp_path / "temporary")},
            capture_output=True,
            text=True,
            timeout=120,
        )

    return command


def test_workers_are_reached_and_reported(run, tmp_path):
    done = run(WORKERS, "--report", "script.py")
    assert (done.returncode, done.stdout) == (7, "")
    assert re.search(rf"sobel +{21 if hasattr(os, 'fork') else 11} +[\d.]+ +0\n", done.stderr)
    assert done.stderr.count("median_filter, 1 handed back: a window may hold a NaN") == 1
    assert not list((tmp_path / "temporary").iterdir())


@pytest.mark.parametrize("program", [["script.py"], ["-m", "script"]])
def test_the_script_has_its_own_arguments_and_site(run, tmp_path, program):
    (tmp_path / "site/sitecustomize.py").write_text("MARK = 5")
    code = "import sys, sitecustomize; print(__name__, sitecustomize.MARK, *sys.argv[1:]); 1 / 0"
    done = run(code, *program, "--report", "-m", "--", "-h")
    assert (done.returncode, done.stdout) == (1, "__main__ 5 --report -m -- -h\n")
    assert done.stderr.endswith("ZeroDivisionError: division by zero\n")


@pytest.mark.skipif(os.name != "posix", reason="only POSIX tells which signal ended a process")
def test_a_signal_is_passed_on(run):
    assert (
        run("import signal; signal.raise_signal(signal.SIGTERM)", "script.py").returncode == -signal.SIGTERM
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([], "nothing to run"), (["-m"], "nothing to run"), (["absent.py"], "'absent.py' does not exist")],
)
def test_wrong_usage(arguments, message, capsys):
    assert main(["run", *arguments]) == 2
    assert message in capsys.readouterr().err
