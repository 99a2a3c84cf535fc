"""Whether a candidate is slower or faster than a baseline."""

from collections.abc import Iterator
from dataclasses import dataclass

from fastops._support.enums import Name
from fastops.runner.engine.config import check_real
from fastops.runner.models.results import BenchmarkResults
from fastops.runner.results import intervals
from fastops.runner.results.environment import Environment
from fastops.runner.results.intervals import Ratio, Series
from fastops.runner.results.kernels import CaseResult, Report, Status

THRESHOLD = 0.08


class Verdict(Name):
    SLOWER = "slower"
    FASTER = "faster"
    UNCHANGED = "unchanged"  # the whole interval is within the threshold
    UNDECIDED = "undecided"  # the interval reaches across it
    FAILED = "failed"  # the candidate has no time, because it failed


@dataclass(frozen=True)
class Change:
    """The verdict on one case. `ratio` is the candidate's time over the baseline's: above 1 is slower."""

    case: str
    backend: str
    verdict: Verdict
    ratio: Ratio | None = None
    baseline_seconds: float | None = None
    candidate_seconds: float | None = None


@dataclass(frozen=True)
class Comparison:
    changes: tuple[Change, ...]
    threshold: float
    warnings: tuple[str, ...]

    @property
    def regressions(self) -> tuple[Change, ...]:
        return tuple(one for one in self.changes if one.verdict in (Verdict.SLOWER, Verdict.FAILED))

    @property
    def improvements(self) -> tuple[Change, ...]:
        return tuple(one for one in self.changes if one.verdict == Verdict.FASTER)


def time_ratio(times: Series, baseline: Series, ours: Environment, theirs: Environment) -> Ratio:
    """Return `times` over `baseline`: paired within one run, and otherwise by regression."""
    if ours.run_id == theirs.run_id and len(times.samples) == len(baseline.samples):
        return intervals.paired(times, baseline)
    if not ours.shares_yardstick(theirs):
        times = times._replace(yardstick=())
    return intervals.unpaired(times, baseline)


def _verdict(ratio: Ratio, threshold: float) -> Verdict:
    most, least = 1 + threshold, 1 / (1 + threshold)
    if ratio.low > most or ratio.high < least:
        return Verdict.SLOWER if ratio.low > most else Verdict.FASTER
    return Verdict.UNCHANGED if least <= ratio.low and ratio.high <= most else Verdict.UNDECIDED


def counterparts(baseline: Report, backends: tuple[str, ...]) -> dict[tuple[str, str], CaseResult]:
    """Return the baseline's timed results by (case, backend). A single backend matches another single one."""
    single = len(baseline.backends) == len(backends) == 1
    return {
        (one.case, backends[0] if single else one.backend): one for one in baseline.results if one.samples
    }


Pair = tuple[str, str, Series, Series | None]  # case, backend, the baseline's times, the candidate's


def _case_pairs(baseline: Report, candidate: Report, warnings: list[str]) -> Iterator[Pair]:
    before, new = counterparts(baseline, candidate.backends), 0
    if len(baseline.backends) == len(candidate.backends) == 1 and baseline.backends != candidate.backends:
        warnings.append(f"the backends differ: {baseline.backends[0]} and {candidate.backends[0]}")
    for result in candidate.results:
        if result.status == Status.FAILED:
            before.pop((result.case, result.backend), None)
            yield result.case, result.backend, Series(()), None
        elif result.samples and (old := before.pop((result.case, result.backend), None)):
            yield result.case, result.backend, old.series, result.series
        else:
            new += bool(result.samples)
    if before or new:
        warnings.append(
            f"not compared: {len(before)} result(s) only in the baseline, {new} only in the candidate"
        )


def _model_pairs(
    baseline: BenchmarkResults, candidate: BenchmarkResults, warnings: list[str]
) -> Iterator[Pair]:
    if candidate.error:
        yield "latency", candidate.backend_name, Series(()), None
        return
    if baseline.model != candidate.model:
        warnings.append(f"the models differ: {baseline.model} and {candidate.model}")
    if baseline.workload != candidate.workload:
        warnings.append("the prompts, max_new_tokens or the inputs' shapes differ")
    before = baseline.series()
    for metric, series in candidate.series().items():
        if metric in before:
            yield metric, candidate.backend_name, before[metric], series


def compare(
    baseline: Report | BenchmarkResults, candidate: Report | BenchmarkResults, *, threshold: float = THRESHOLD
) -> Comparison:
    """Judge whether each case of `candidate` is slower or faster than in `baseline`.

    Call a change only where its whole 95% interval lies beyond `threshold`, a share of the time.

    Reports are matched by case and backend. Two backends of one run are compared round by round:
    ``compare(report.only("a"), report.only("b"))``.
    """
    check_real(threshold, "threshold", 0, 100)
    warnings: list[str] = []
    if isinstance(baseline, Report) and isinstance(candidate, Report):
        pairs = list(_case_pairs(baseline, candidate, warnings))
    elif isinstance(baseline, BenchmarkResults) and isinstance(candidate, BenchmarkResults):
        pairs = list(_model_pairs(baseline, candidate, warnings))
    else:
        raise TypeError(
            "baseline and candidate must both be results of kernels (Report) or both of a model "
            f"(BenchmarkResults), not {type(baseline).__name__} and {type(candidate).__name__}"
        )
    if not pairs:
        raise ValueError("baseline and candidate have no timed case and backend in common")
    warnings += baseline.environment.differences(candidate.environment)
    if baseline.interrupted or candidate.interrupted:
        warnings.append("a run was interrupted")
    changes = []
    for case, backend, old, new in pairs:
        if new is None:
            changes.append(Change(case, backend, Verdict.FAILED))
            continue
        ratio = time_ratio(new, old, candidate.environment, baseline.environment)
        changes.append(Change(case, backend, _verdict(ratio, threshold), ratio, old.median, new.median))
    if any(one.ratio and one.ratio.low == 0 for one in changes):
        warnings.append("some cases have too few samples to show a change")
    return Comparison(tuple(changes), threshold, tuple(warnings))
