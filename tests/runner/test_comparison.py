"""The statistics, on simulated machines. tools/false_alarms.py tries them on the real one."""

import math
from dataclasses import replace

import numpy as np
import pytest

from fastops.runner import CaseResult, Status, Verdict, compare
from fastops.runner.results import intervals
from fastops.runner.results.intervals import Series
from tests.toys import report_of, timed

pytestmark = pytest.mark.native


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("count", [3, 8, 40])
def test_paired_intervals_cover_the_truth_about_95_times_in_100(rng, count):
    covered = 0
    for _ in range(500):
        drift = rng.lognormal(0, 0.5, count)
        a, b = (
            drift * rng.lognormal(0, 0.05, count) * np.where(rng.random(count) < 0.03, 5, 1) for _ in "ab"
        )
        ratio = intervals.paired(Series(2 * a), Series(b))
        covered += ratio.low <= 2 <= ratio.high
    assert 455 <= covered <= 495


def test_the_samples_of_one_visit_count_once(rng):
    samples = np.repeat(rng.lognormal(0, 0.1, 8), 50)
    naive, wary = intervals.typical(Series(samples)), intervals.typical(Series(samples, visits=[50] * 8))
    assert math.log(wary.high / wary.low) > 5 * math.log(naive.high / naive.low)


@pytest.mark.parametrize(
    ("factor", "verdict"), [(1, "unchanged"), (1.2, "slower"), (1 / 1.2, "faster"), (1.08, "undecided")]
)
def test_a_change_is_called_when_the_interval_clears_the_threshold(rng, factor, verdict):
    baseline, candidate = (report_of(timed("a", "fastops", seconds, rng)) for seconds in (1, factor))
    (change,) = compare(baseline, candidate).changes
    assert change.verdict == verdict
    assert change.ratio.low < factor < change.ratio.high
    assert compare(baseline, candidate, threshold=0.5).changes[0].verdict == Verdict.UNCHANGED


def test_a_busy_machine_is_no_regression_and_hides_none(rng):
    quiet, busy, mixed = np.ones(40), np.full(40, 1.6), np.tile([1, 1.6, 1.6, 1.6], 10)

    def verdict(before, after, factor):
        reports = (report_of(timed("a", "x", *side)) for side in ((1, rng, before), (factor, rng, after)))
        return compare(*reports).changes[0].verdict

    assert verdict(quiet, mixed, 1) == Verdict.UNCHANGED
    assert verdict(quiet, busy, 1) in (Verdict.UNDECIDED, Verdict.UNCHANGED)
    assert verdict(mixed, quiet, 1.2) == Verdict.SLOWER


def test_two_backends_of_one_run_are_compared_round_by_round(rng):
    pace = rng.lognormal(0, 0.5, 40)
    results = [
        replace(timed("a", name, x, rng, pace), yardstick=()) for name, x in (("old", 1), ("new", 1.15))
    ]
    report = report_of(*results)
    assert compare(report.only("old"), report.only("new")).regressions
    assert not compare(*map(report_of, results)).regressions


def test_one_sample_shows_nothing():
    comparison = compare(
        *(report_of(CaseResult("a", "x", Status.PASSED, (seconds,))) for seconds in (1.0, 9.0))
    )
    assert comparison.changes[0].verdict == Verdict.UNDECIDED
    assert "too few samples" in comparison.warnings[0]


def test_failures_are_regressions_and_missing_cases_are_mentioned(rng):
    baseline = report_of(*(timed(name, "x", 1, rng) for name in "abc"))
    candidate = report_of(CaseResult("a", "x", Status.FAILED, error="boom"), timed("d", "x", 1, rng))
    comparison = compare(baseline, candidate)
    assert [(one.case, one.verdict) for one in comparison.regressions] == [("a", "failed")]
    assert comparison.warnings == ("not compared: 2 result(s) only in the baseline, 1 only in the candidate",)


def test_other_machines_and_settings_are_warned_of(rng):
    baseline = report_of(timed("a", "x", 1, rng))
    machine = replace(baseline.environment.machine, cpu="Z80")
    warnings = compare(baseline, report_of(timed("a", "x", 1, rng), machine=machine, threads=99)).warnings
    assert [text.split(":")[0] for text in warnings] == [
        "the machines differ in cpu",
        "the thread counts differ",
    ]


def test_another_pythons_yardstick_is_not_trusted(rng):
    same = timed("a", "x", 1, rng)
    quicker_python = replace(same, yardstick=tuple(seconds / 3 for seconds in same.yardstick))
    (change,) = compare(report_of(same), report_of(quicker_python, interpreter="3.99")).changes
    assert change.verdict == Verdict.UNCHANGED


def test_nothing_in_common_is_an_error(rng):
    with pytest.raises(ValueError, match="in common"):
        compare(report_of(timed("a", "x", 1, rng)), report_of(timed("b", "x", 1, rng)))
    with pytest.raises(TypeError, match="not str and str"):
        compare("a.json", "b.json")
