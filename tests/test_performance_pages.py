import runpy
import subprocess
import sys

import pytest

from fastops.runner import Framework, FrameworkConfig
from tests.processes import ROOT

PATH = ROOT / "tools/performance.py"
TOOL = runpy.run_path(str(PATH))


def test_every_headline_has_cases_in_a_quick_run():
    for headline in TOOL["HEADLINES"]:
        for name in set(headline.measurements.split()) - set(TOOL["PROGRAMS"]):
            selected = TOOL["name_filter"](TOOL["SWEEPS"][name], full=False)
            assert Framework(FrameworkConfig(mode="nightly", name_filter=selected)).list_cases()


def test_the_readmes_table_sums_up_every_case_and_no_row_of_means(tmp_path):
    def table(*speedups):
        rows = "".join(f"| case | 1 | {speedup}x |\n" for speedup in speedups)
        return f"| work | side | speedup |\n|---|--:|--:|\n{rows}| mean | | 99x |\n\n"

    results = {name: table(0.5, 1, 16) for one in TOOL["HEADLINES"] for name in one.measurements.split()}
    headings = [one.heading for one in TOOL["HEADLINES"] if one.heading]
    results["skimage"] = "".join(f"## {heading}\n\n{table(10 + i)}" for i, heading in enumerate(headings))
    readme = tmp_path / "README.md"
    readme.write_text((ROOT / "README.md").read_text(encoding="utf-8"), encoding="utf-8")
    others = [line for line in readme.read_text(encoding="utf-8").split("\n") if not line.endswith("x |")]
    TOOL["write_headlines"](results, readme)
    lines = readme.read_text(encoding="utf-8").split("\n")
    assert "| other common functions | scikit-image | 12x | 12x | 12x |" in lines
    assert "| int8 and 4-bit models | ONNX Runtime | 1.0x | 2.0x | 0.5x |" in lines
    assert [line for line in lines if not line.endswith("x |")] == others


def test_every_elementwise_and_fused_case_with_a_peer_is_on_a_page():
    shown = [TOOL["SWEEPS"].get(name) for _, names in TOOL["PAGES"].values() for name in names.split()]
    swept = "|".join(TOOL["name_filter"](sweep, full=True) for sweep in shown if sweep)
    config = FrameworkConfig(mode="nightly", name_filter=f"^(?!{swept})(elementwise|fuse)/(?!erf@)")
    assert Framework(config).list_cases() == []


@pytest.mark.peer
def test_a_trial_writes_the_page_and_the_chart_and_reuses_stored_results(tmp_path):
    (tmp_path / "models.md").write_text("| model | ms | speedup |\n|---|--:|--:|\n| minilm | 3 | 1.24x |\n")
    flags = ["--only=images", "--filter=to_tensor.*512x512:", f"--results={tmp_path}", f"--docs={tmp_path}"]
    done = subprocess.run([sys.executable, PATH, *flags], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert "resizing and features | OpenCV |" in done.stdout
    assert "| ONNX Runtime | 1.2x | 1.2x | 1.2x |" in done.stdout
    assert "| opencv | image.to_tensor | 2 |" in (tmp_path / "performance.md").read_text()
    assert "image.to_tensor" in (tmp_path / "speedups.svg").read_text()
