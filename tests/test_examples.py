import re
import subprocess
import sys

import numpy as np
import pytest

import fastops
from fastops.cli import main
from tests.reference import ROOT

pytestmark = pytest.mark.native


def edges(*arguments, cwd):
    command = [sys.executable, ROOT / "examples/edges.py", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=120)


def test_the_demo_finds_the_edge_in_a_users_picture(tmp_path):
    from PIL import Image

    picture = np.zeros((30, 40, 4), np.uint8)
    picture[:, 20:] = 255
    Image.fromarray(picture).save(tmp_path / "my photo.png")
    assert f"tier {fastops.active_tier()}" in edges("my photo.png", cwd=tmp_path).stdout
    with Image.open(tmp_path / "edges.png") as written:
        assert np.flatnonzero(np.asarray(written)[15, 80:] == 255).tolist() == [19, 20]


def test_the_demo_names_a_file_that_is_no_picture(tmp_path):
    (tmp_path / "notes.png").write_text("notes")
    done = edges("notes.png", cwd=tmp_path)
    assert done.returncode == 2
    assert "notes.png" in done.stderr
    assert not (tmp_path / "edges.png").exists()


def code_blocks(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_readmes_example_runs():
    (code,), names = code_blocks("README.md"), {}
    exec(code, names)
    assert names["batch"].shape == (1, 3, 1080, 1920)


def test_the_manuals_plugin_passes(tmp_path, known_limits):
    (code,) = (block for block in code_blocks("docs/benchmarking.md") if "BACKENDS" in block)
    (tmp_path / "mine.py").write_text(code)
    assert main(["bench", f"--plugin={tmp_path / 'mine.py'}", "--filter=^mine", "--iterations=2"]) == 0
