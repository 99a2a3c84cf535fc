import copy
import json
from pathlib import Path

import pytest

from fastops.runner import BenchmarkResults, Report, compare
from fastops.runner.reports.document import load_results
from fastops.runner.reports.markdown import as_markdown
from fastops.runner.results import storage
from tests.toys import Toy, run

pytestmark = pytest.mark.native

# Files as each released format wrote them. They are never regenerated.
RELEASED = Path(__file__).parent / "released"


def test_a_report_survives_a_round_trip(tmp_path, known_limits):
    report = run(Toy(), Toy("bad", abs), num_iterations=3, instruments="cpu_time,cycles")
    report.save(tmp_path / "r.json")
    assert Report.load(tmp_path / "r.json") == report
    stored = json.loads((tmp_path / "r.json").read_text())
    assert stored["format"] == storage.FORMAT
    assert stored["data"]["results"][0]["samples"] == list(report.results[0].samples)
    assert {"machine", "tier", "threads", "packages"} <= stored["data"]["environment"].keys()


@pytest.mark.parametrize(("name", "kind"), [("kernels-1.json", Report), ("models-1.json", BenchmarkResults)])
def test_released_files_open_whole(tmp_path, name, kind):
    def within(old, new):
        if isinstance(old, dict):
            return all(within(value, new[key]) for key, value in old.items())
        return (
            all(within(*pair) for pair in zip(old, new, strict=True)) if isinstance(old, list) else old == new
        )

    kind.load(RELEASED / name).save(tmp_path / name)
    assert within(*(json.loads((folder / name).read_text())["data"] for folder in (RELEASED, tmp_path)))


def test_a_file_saved_again_by_an_editor(tmp_path):
    text = (RELEASED / "kernels-1.json").read_text()
    (tmp_path / "r.json").write_text(f"\n{text}\n\n", encoding="utf-8-sig", newline="\r\n")
    assert Report.load(tmp_path / "r.json") == Report.load(RELEASED / "kernels-1.json")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "damaged or not JSON"),
        ('{"format": 1, "kind": "kern', "damaged or not JSON"),
        ("[" * 100_000, "damaged or not JSON"),
        ("[1]", "no format number"),
        ('{"format": 2}', "format 2, newer than 1; upgrade"),
        ('{"format": 1, "kind": "models"}', "kind 'models', not kernels"),
        ('{"format": 1, "kind": "kernels", "data": {"results": []}}', "data lacks environment"),
    ],
    ids=range(7),
)
def test_a_file_that_is_not_a_report_says_why(tmp_path, content, message):
    (tmp_path / "r.json").write_text(content)
    with pytest.raises(ValueError, match=f"r.json.* {message}"):
        Report.load(tmp_path / "r.json")


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(1, len(value))):
            yield from places(value[key], (*path, key))


@pytest.mark.parametrize("name", ["kernels-1.json", "models-1.json"])
def test_any_one_damaged_value_is_refused_or_harmless(tmp_path, name):
    document, refused = json.loads((RELEASED / name).read_text()), 0
    for *parents, key in list(places(document))[1:]:
        for junk in (None, -1, 0, float("nan"), 10**400, 1e299, "\ud800", [], {}):
            place = damaged = copy.deepcopy(document)
            for step in parents:
                place = place[step]
            place[key] = junk
            (tmp_path / name).write_text(json.dumps(damaged))
            try:
                results = load_results(tmp_path / name)
                as_markdown([results], "").encode()
                compare(*[results if isinstance(results, Report) else results.results[0]] * 2)
            except ValueError as error:
                refused += 1
                assert name in str(error) or "in common" in str(error)  # noqa: PT017
    assert refused > 100
