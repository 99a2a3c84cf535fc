"""Results as rows of plain strings."""

import statistics
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from fastops.runner.engine.config import Instrument
from fastops.runner.instruments.roofline import Limits
from fastops.runner.models.results import ModelReport, Summary
from fastops.runner.results.comparison import Comparison, Verdict
from fastops.runner.results.environment import Environment
from fastops.runner.results.intervals import Ratio
from fastops.runner.results.kernels import CaseResult, Report, Status

Results = Report | ModelReport


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    align: str  # "<" or ">" for each column
    rows: list[list[str]]


@dataclass(frozen=True)
class Group:
    """The first backend's speedups over one other, on one group of cases."""

    name: str
    peer: str
    ratios: list[Ratio]

    @property
    def values(self) -> list[float]:
        return sorted(ratio.value for ratio in self.ratios)

    @property
    def mean(self) -> float:
        return statistics.geometric_mean(self.values)


def _scaled(value: float, units: dict[str, float]) -> str:
    unit = next((unit for unit, size in units.items() if value < 999.5 * size), list(units)[-1])
    scaled = value / units[unit]
    return (
        f"{scaled:.0f} {unit}".strip() if scaled >= 99.95 or scaled == 0 else f"{scaled:#.3g} {unit}".strip()
    )


def duration(seconds: float | None) -> str:
    return "" if seconds is None else _scaled(seconds, {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1})


def _size(size: float) -> str:
    return _scaled(size, {"B": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30})


def ratio_text(ratio: Ratio | None) -> str:
    if ratio is None:
        return ""
    digits = 2 if ratio.value < 10 else 1
    interval = f"{ratio.low:.{digits}f}-{ratio.high:.{digits}f}" if ratio.low else "no interval"
    return f"{ratio.value:.{digits}f}x ({interval})"


def _rate(result: CaseResult, limits: Limits | None) -> list[str]:
    work = result.work
    if work is None or limits is None or not (work.bytes or work.flops):
        return ["", ""]
    arithmetic, share = limits.share(work, result.seconds)
    amount, unit, limit = (work.flops, "GFLOP/s", "peak") if arithmetic else (work.bytes, "GB/s", "copy")
    return [_scaled(amount / result.seconds, {unit: 1e9}), f"{share:.0%} of {limit}"]


def _reading(result: CaseResult, name: str) -> str:
    if name not in result.counters:
        return "unavailable" if name in result.unavailable else ""
    if name in (Instrument.CPU_TIME, Instrument.PEAK_MEMORY):
        return (duration if name == Instrument.CPU_TIME else _size)(result.counters[name])
    return _scaled(result.counters[name], {"": 1, "k": 1e3, "M": 1e6, "G": 1e9})


def cases(report: Report) -> Table:
    """Return a row for each backend that supports a case, or one that says that none does."""
    names = list(dict.fromkeys(name for one in report.results for name in (*one.counters, *one.unavailable)))
    speedups, rows = report.speedups(), []
    header = ["id", "case", "backend", "time", "rate", "share"]
    header += [f"speedup of {''.join(report.backends[:1])}"] * bool(speedups) + [
        name.replace("_", " ") for name in names
    ]
    for results in report.by_case():
        for one in [one for one in results if one.status != Status.UNSUPPORTED] or results[:1]:
            row = [str(one.id), one.case, one.backend, duration(one.seconds) if one.samples else one.status]
            if one.samples:
                row += _rate(one, report.limits)
                row += [ratio_text(speedups.get((one.case, one.backend)))] * bool(speedups)
                row += [_reading(one, name) for name in names]
            rows.append(row + [""] * (len(header) - len(row)))
    return Table("Cases", header, "><<".ljust(len(header), ">"), rows)


def groups(report: Report) -> list[Group]:
    found: dict[tuple[str, str], list[Ratio]] = {}
    group_of = {one.case: one.group for one in report.results}
    for (case, peer), ratio in report.speedups().items():
        found.setdefault((peer, group_of[case]), []).append(ratio)
    ordered = sorted(found, key=lambda key: (report.backends.index(key[0]), key[1]))
    return [Group(name, peer, found[peer, name]) for peer, name in ordered]


def summary(report: Report) -> Table:
    rows = [
        [one.peer, one.name, str(len(one.ratios))]
        + [f"{value:.2f}x" for value in (one.mean, one.values[0], one.values[-1])]
        + [str(sum(ratio.high < 1 for ratio in one.ratios))]
        for one in groups(report)
    ]
    header = ["over", "group", "cases", "geometric mean", "lowest", "highest", "slower"]
    return Table(f"Speedup of {''.join(report.backends[:1])}", header, "<<>>>>>", rows)


def losses(report: Report) -> Table:
    slower = [(ratio.value, *key, ratio) for key, ratio in report.speedups().items() if ratio.high < 1]
    rows = [[case, peer, ratio_text(ratio)] for _, case, peer, ratio in sorted(slower)]
    return Table(f"Where {''.join(report.backends[:1])} is slower", ["case", "than", "speedup"], "<<>", rows)


def shares(report: Report) -> Table:
    """Tabulate how near the first backend comes to the machine's limits."""
    found: dict[str, list[float]] = {}
    for one in report.results:
        if one.backend == report.backends[0] and one.samples and one.work and report.limits:
            found.setdefault(one.group, []).append(report.limits.share(one.work, one.seconds)[1])
    rows = [
        [name, str(len(values)), *(f"{pick(values):.0%}" for pick in (statistics.median, min, max))]
        for name, values in sorted(found.items())
    ]
    header = ["group", "cases", "median", "lowest", "highest"]
    return Table("Share of the copy bandwidth or multiply-add peak", header, "<>>>>", rows)


def _percentiles(figure: Summary, unit: str) -> list[str]:
    return [_scaled(value, {unit: 1}) for value in (figure.mean, figure.p50, figure.p99)]


def models(report: ModelReport) -> Table:
    rows = []
    for one in report.results:
        figures = [
            ("load time", one.load_time_ms, "ms"),
            ("latency", one.latency_ms, "ms"),
            ("time to first token", one.time_to_first_token_ms, "ms"),
            ("tokens per second", one.tokens_per_second, ""),
        ]
        memory = {"before load": one.memory_before_load_mb, "after load": one.memory_after_load_mb}
        memory["at peak"] = one.peak_memory_mb
        own = [[name, *_percentiles(figure, unit)] for name, figure, unit in figures if figure is not None]
        own += [
            [f"memory {when}", "unavailable" if mb is None else _size(mb * 2**20), "", ""]
            for when, mb in memory.items()
        ]
        rows += [[one.backend_name, *row] for row in ([["failed", "", "", ""]] if one.error else own)]
    return Table(report.results[0].model, ["backend", "figure", "mean", "p50", "p99"], "<<>>>", rows)


def changes(comparison: Comparison, title: str = "Comparison") -> Table:
    rows = []
    for one in comparison.changes:
        times = map(duration, (one.baseline_seconds, one.candidate_seconds))
        verdict = one.verdict.upper() if one.verdict in (Verdict.SLOWER, Verdict.FAILED) else one.verdict
        rows.append([one.case, one.backend, *times, ratio_text(one.ratio), verdict])
    return Table(title, ["case", "backend", "baseline", "candidate", "time ratio", "verdict"], "<<>>><", rows)


def tally(comparison: Comparison) -> str:
    counts = Counter(one.verdict for one in comparison.changes)
    listed = ", ".join(f"{counts[verdict]} {verdict}" for verdict in Verdict if counts[verdict])
    return f"{listed}; the threshold is {100 * comparison.threshold:g}%"


def environment_of(results: Results) -> Environment:
    return results.environment if isinstance(results, Report) else results.results[0].environment


def heading(results: Results) -> str:
    found = environment_of(results)
    threads = f"{found.threads} thread{'s' * (found.threads != 1)}"
    return f"{', '.join(results.backends)}: {threads}, tier {found.tier}, {found.machine.cpu}"


def circumstances(results: Results) -> list[str]:
    found = environment_of(results)
    packages: dict[str, str] = {}
    for one in [results] if isinstance(results, Report) else results.results:
        packages |= one.environment.packages
    versions = ", ".join(f"{name} {version}" for name, version in packages.items())
    lines = [f"{found.machine.system}, {found.machine.cpus} CPUs, {found.date[:10]}; {versions}."]
    if isinstance(results, Report) and (limits := results.limits):
        lines.append(
            f"Multiply-add peak {limits.float32_flops / 1e9:.0f} GFLOP/s in float32 and "
            f"{limits.float64_flops / 1e9:.0f} in float64; copy bandwidth {max(limits.copy_rates) / 1e9:.0f} "
            f"GB/s in cache and {limits.copy_rates[-1] / 1e9:.0f} in memory. "
            f"Mode {results.mode}, seed {results.seed}."
        )
    return lines


def remarks(results: Results) -> Iterator[str]:
    """Yield what the tables have no room for, and a reader must not miss."""
    if isinstance(results, ModelReport):
        yield from (f"FAILED on {one.backend_name}: {one.error}" for one in results.results if one.error)
        if sum(bool(one.runs) for one in results.results) == 1:
            yield "The output is unchecked: no second backend agreed with it."
        interrupted = any(one.interrupted for one in results.results)
    else:
        reasons = dict.fromkeys(pair for one in results.results for pair in one.unavailable.items())
        yield from (f"{name} is unavailable: {reason}" for name, reason in reasons)
        timed = [[one for one in case if one.samples] for case in results.by_case()]
        if unchecked := sum(bool(case) and not any(one.checked_against for one in case) for case in timed):
            yield f"{unchecked} case(s) are unchecked: they have no reference and no second backend"
        yield from (f"FAILED {one.case} on {one.backend}: {one.error}" for one in results.failures)
        interrupted = results.interrupted
    if interrupted:
        yield "The run was interrupted; this is what had been measured."
