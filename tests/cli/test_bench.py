"""bench, compare and report, as a user runs them."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from fastops.cli import main
from fastops.runner import Report
from tests.processes import ROOT, python
from tests.toys import PLUGIN, report_of, timed

pytestmark = [pytest.mark.native, pytest.mark.usefixtures("known_limits")]

COMMAND = [sys.executable, "-m", "fastops"]
QUICK = ["bench", "--filter-id", "0,1", "--iterations", "3"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    for name, seconds in (("old", 1), ("same", 1), ("slow", 1.3)):
        report_of(timed("a", "x", seconds, rng), timed("a", "y", 2, rng)).save(f"{name}.json")
    (tmp_path / "cut.json").write_text((tmp_path / "old.json").read_text()[:500])
    (tmp_path / "new.json").write_text('{"format": 99}')
    shutil.copy(ROOT / "tests/runner/released/models-1.json", tmp_path / "model.json")
    (tmp_path / "mine.py").write_text(PLUGIN)
    (tmp_path / "empty.py").touch()
    (tmp_path / "broken.py").write_text("CASES = [\n")
    return tmp_path


def test_bench_prints_a_plain_table_and_saves_everything(capsys):
    flags = [
        "--backend",
        "fastops",
        "--backend",
        "SciPy",
        "--threads",
        "2",
        "--seed",
        "4",
        "--tier",
        "scalar",
    ]
    assert main([*QUICK, *flags, "--instruments", "CPU-time", "--json", "out.json"]) == 0
    out, err = capsys.readouterr()
    report = Report.load("out.json")
    assert (report.backends, report.seed, report.mode) == (("fastops", "scipy"), 4, "precommit")
    assert (report.environment.threads, report.environment.tier) == (2, "scalar")
    assert "scipy" in report.environment.packages
    assert [(len(one.samples), list(one.counters)) for one in report.results] == [(3, ["cpu_time"])] * 4
    assert out.count(report.results[0].case) == 2
    assert "GB/s" in out
    assert "\x1b" not in out
    assert err == ""


def test_list_tests(capsys):
    assert main(["bench", "--list-tests", "--filter", "sobel@", "--filter-id", "...,10"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == ["0", "10"]


def test_a_failed_case_is_status_1(capsys):
    mine = ["bench", "--plugin", "mine.py", "--filter", "^my", "--iterations", "1"]
    assert main([*mine, "--backend", "right"]) == 0
    assert main([*mine, "--print-rerun-cmd"]) == 1
    assert "'--backend=also wrong'" in capsys.readouterr().out


def test_bench_against_a_baseline(capsys):
    main([*QUICK, "--iterations", "20", "--json", "now.json"])
    now = Report.load("now.json")
    for factor, status in ((1000, 0), (0.001, 1)):
        results = tuple(replace(one, samples=tuple(x * factor for x in one.samples)) for one in now.results)
        replace(now, results=results).save("then.json")
        assert main([*QUICK, "--baseline", "then.json"]) == status
        assert ("2 slower" if status else "2 faster") in capsys.readouterr().out


def test_compare(capsys):
    assert main(["compare", "old.json", "same.json"]) == 0
    assert main(["compare", "slow.json", "old.json"]) == 0
    assert main(["compare", "old.json", "slow.json", "--threshold", "50%"]) == 0
    assert "SLOWER" not in capsys.readouterr().out
    assert main(["compare", "old.json", "slow.json"]) == 1
    assert "1 slower, 1 unchanged" in capsys.readouterr().out
    assert main(["compare", "old.json", "old.json", "--baseline-backend=x", "--candidate-backend=y"]) == 1


def test_compare_warns_of_another_machine(capsys, folder):
    text = (folder / "same.json").read_text()
    (folder / "same.json").write_text(text.replace('"system": "', '"system": "Plan 9 '))
    assert main(["compare", "old.json", "same.json"]) == 0
    assert "warning: the machines differ" in capsys.readouterr().err


def test_report(capsys, folder):
    assert main(["report", "old.json", "slow.json"]) == 0
    assert capsys.readouterr().out.count("### Cases") == 2
    assert main(["report", "old.json", "--summary", "-o", "r.md", "--chart", "c.svg"]) == 0
    assert main(["report", "old.json", "-o", "r.HTML"]) == 0
    assert "### Cases" not in (folder / "r.md").read_text()
    assert "<svg" in (folder / "c.svg").read_text()
    assert (folder / "r.HTML").read_text().count("<img") == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("bench --filter (", "no regular expression"),
        ("bench --filter nothing", "matches mode precommit, name_filter 'nothing'"),
        ("bench --filter nothing --list-tests", "name_filter 'nothing'"),
        ("bench --filter-id 1;2", "id_filter '1;2'"),
        ("bench --filter-id 99999", "id_filter '99999'"),
        ("bench --backend cuda", "backend is 'cuda'"),
        ("bench --backend fastops:mmx", "not a tier"),
        ("bench --backend opencv", "needs cv2"),
        ("bench --backend scipy --filter ^image/", "is supported by scipy"),
        ("bench --mode weekly", "mode is 'weekly'"),
        ("bench --iterations 0", "num_iterations must be"),
        ("bench --instruments watts", "'watts'"),
        ("bench --json absent/out.json", "not a writable folder"),
        ("bench --json .", "not a regular file"),
        ("bench --baseline cut.json", "cut.json is damaged"),
        ("bench --baseline old.json --json old.json", "would overwrite the baseline"),
        ("bench --plugin absent.py", "absent.py failed to load"),
        ("bench --plugin broken.py", "SyntaxError"),
        ("bench --plugin empty.py", "neither CASES nor BACKENDS"),
        ("compare old.json cut.json", "cut.json is damaged"),
        ("compare old.json new.json", "new.json has format 99"),
        ("compare old.json absent.json", "absent.json"),
        ("compare old.json old.json --baseline-backend z", "choose one of x, y"),
        ("compare old.json old.json --threshold nan", "--threshold must be"),
        ("compare old.json model.json", "the other a whole model"),
        ("report cut.json -o out.md", "cut.json is damaged"),
        ("report old.json -o old.json", "would overwrite"),
        ("report old.json --chart c.png", ".svg"),
        ("report old.json -o out.html", "the extra 'bench'"),
    ],
)
def test_wrong_usage_is_one_line_and_status_2(capsys, monkeypatch, folder, arguments, message):
    for module in ("cv2", "matplotlib"):
        monkeypatch.setitem(sys.modules, module, None)
    before = sorted(folder.iterdir())
    assert main(arguments.split()) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert message in err
    assert sorted(folder.iterdir()) == before


def test_the_commands_need_only_numpy(folder):
    code = f"""
import sys
sys.modules.update(dict.fromkeys(["scipy", "rich", "matplotlib", "cv2", "torch"]))
from fastops.cli import main
out = {str(folder / "out.json")!r}
print([main({QUICK} + ["--json", out]), main(["compare", out, out]), main(["report", out])])
"""
    assert python(code).stdout.endswith("[0, 0, 0]\n")


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_progress_bar():
    ours, theirs = os.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    with subprocess.Popen([*COMMAND, *QUICK], stdout=theirs, stderr=theirs, env=environment) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # Linux's way to say that the other end has closed
            while more := os.read(ours, 4096):
                shown += more
    os.close(ours)
    assert process.returncode == 0
    assert "━" in shown.decode()
    assert "\n    fastops " in shown.decode()


@pytest.mark.skipif(os.name != "posix", reason="Windows sends Ctrl-C only to a whole console")
def test_ctrl_c_saves_what_was_measured():
    command = [*COMMAND, "bench", "--iterations=2", "--delay=0.2", "--log-level=tests", "--json=out.json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("[2]"))
        process.send_signal(signal.SIGINT)
        out, _ = process.communicate(timeout=60)
    report = Report.load("out.json")
    assert (process.returncode, report.interrupted) == (130, True)
    assert 2 <= len(report.results) < 40
    assert "interrupted" in out
