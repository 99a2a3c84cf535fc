import runpy
import subprocess
import sys

import pytest

from fastops.runner import Framework, FrameworkConfig
from tests.processes import ROOT

PATH = ROOT / "tools/performance.py"
TOOL = runpy.run_path(str(PATH))


def test_every_headline_has_cases_in_a_quick_run():
    for _, _, name, group in TOOL["HEADLINES"]:
        if sweep := TOOL["SWEEPS"].get(name):
            config = FrameworkConfig(mode="nightly", name_filter=TOOL["name_filter"](sweep, full=False))
            assert group in {case.group for case in Framework(config).list_cases()}


def test_every_elementwise_and_fused_case_with_a_peer_is_on_a_page():
    shown = [TOOL["SWEEPS"].get(name) for _, names in TOOL["PAGES"].values() for name in names.split()]
    swept = "|".join(TOOL["name_filter"](sweep, full=True) for sweep in shown if sweep)
    config = FrameworkConfig(mode="nightly", name_filter=f"^(?!{swept})(elementwise|fuse)/(?!erf@)")
    assert Framework(config).list_cases() == []


@pytest.mark.peer
def test_a_trial_writes_the_page_and_the_chart_and_reuses_stored_results(tmp_path):
    (tmp_path / "models.md").write_text("| model | speedup | ms |\n|---|--:|--:|\n| minilm | 1.24x | 3 |\n")
    flags = ["--only=images", "--filter=to_tensor.*512x512:", f"--results={tmp_path}", f"--docs={tmp_path}"]
    done = subprocess.run([sys.executable, PATH, *flags], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert "| `to_tensor` | OpenCV |" in done.stdout
    assert "| MiniLM at batch 1 | ONNX Runtime | 1.2x |" in done.stdout
    assert "| opencv | image.to_tensor | 2 |" in (tmp_path / "performance.md").read_text()
    assert "image.to_tensor" in (tmp_path / "speedups.svg").read_text()
