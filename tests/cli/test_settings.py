"""A mistyped setting ends the command with one line that has the cause."""

import os
import subprocess
import sys

import pytest

from fastops.cli import main
from tests.processes import ROOT


def failure(arguments, variable, value):
    environment = os.environ | {variable: value, "PYTHONPATH": str(ROOT)}
    done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)
    return done.returncode, done.stderr.splitlines()


@pytest.mark.native
@pytest.mark.parametrize(
    ("variable", "value"),
    [("FASTOPS_TIER", "avx3"), ("FASTOPS_NUM_THREADS", "two"), ("FASTOPS_NUM_THREADS", "0")],
)
def test_a_bad_variable(tmp_path, variable, value):
    script = tmp_path / "fastops"  # as pip writes it
    script.write_text("from fastops.cli import main\nmain()\n")
    for command in ([script, "info"], ["-m", "fastops"], ["-u", "-mfastops", "info", "--json"]):
        status, (line,) = failure(command, variable, value)
        assert status == 2
        assert line.startswith(f"fastops: error: {variable} ")
        assert value in line


@pytest.mark.native
def test_other_programs_can_catch_the_error():
    for command in (["-c", "import fastops"], ["-m", "fastops.stats", "fastops"]):
        status, lines = failure(command, "FASTOPS_TIER", "avx3")
        assert status == 1
        assert "ValueError: FASTOPS_TIER" in lines[-1]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("compare a b --threshold 0,5", "--threshold: '0,5' is not a percentage, such as 0.5"),
        ("bench --time-budget 1s", "--time-budget: '1s' is not a number of seconds"),
        ("bench --threads 1.5", "--threads: '1.5' is not a whole number"),
        ("bench-model m --warmup x", "--warmup: 'x' is not a whole number"),
        ("calibrate --threads all", "--threads: 'all' is not a whole number"),
        ("report r --format pdf", "--format: invalid choice: 'pdf'"),
    ],
)
def test_a_bad_option(capsys, command, cause):
    with pytest.raises(SystemExit, match="2"):
        main(command.split())
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
