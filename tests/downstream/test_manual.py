"""Runs the examples in docs/libraries.md."""

import json
import os
import re
import subprocess
import sys

import pytest

from fastops.cli import main
from fastops.runner import Report
from tests.processes import ROOT
from tests.test_examples import code_blocks

pytestmark = pytest.mark.native


def block_with(words):
    (code,) = (block for block in code_blocks("docs/libraries.md") if words in block)
    return code


def test_the_benchmark_runs_in_the_runner(tmp_path, known_limits):
    plugin, results = tmp_path / "mylib_bench.py", tmp_path / "old.json"
    plugin.write_text(block_with("class Sharpen"))
    flags = ["--filter=^mylib", "--backend=separable", "--backend=dense", "--iterations=2"]
    assert main(["bench", f"--plugin={plugin}", f"--json={results}", *flags]) == 0
    assert [one.status for one in Report.load(results).results] == ["passed"] * 2


@pytest.mark.peer
def test_the_benchmark_runs_in_asv(tmp_path):
    (folder := tmp_path / "benchmarks").mkdir()
    (folder / "__init__.py").touch()
    (folder / "mylib_bench.py").write_text(block_with("class Sharpen"))
    (folder / "cases.py").write_text(block_with("class Cases"))
    (tmp_path / "asv.conf.json").write_text(
        json.dumps({"version": 1, "repo": ".", "environment_type": "virtualenv"})
    )
    home = {"HOME": str(tmp_path), "PYTHONPATH": str(ROOT), "ASV_PYTHONPATH": str(ROOT)}
    for command in (["machine", "--yes"], ["run", "--python=same", "--quick", "--show-stderr"]):
        done = subprocess.run(
            [sys.executable, "-m", "asv", *command],
            cwd=tmp_path,
            env=os.environ | home,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"mylib/sharpen@shape=512x512 +\d", done.stdout)


@pytest.mark.peer
def test_the_channels_last_example_equals_pytorch():
    exec(block_with("channels_last"), names := {})
    assert names["y"].equal(names["torch"].max_pool2d(names["x"], 2))
