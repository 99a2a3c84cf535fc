"""Results as SVG pictures. Each function returns None if it has nothing to draw."""

import io
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from fastops._support.extras import require
from fastops.runner.models.results import ModelReport
from fastops.runner.reports import tables
from fastops.runner.reports.document import printable
from fastops.runner.results.kernels import Report

_SETTINGS = {
    "text.parse_math": False,  # names are text, whatever dollars they hold
    "svg.fonttype": "none",
    "svg.hashsalt": "fastops",
    "font.size": 9,
    "font.family": "sans-serif",
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_MOST_BARS = 80


@contextmanager
def _axes(height: float) -> Iterator[Any]:
    with require("matplotlib", "drawing charts", "bench").rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the viewer's fonts draw the text
        figure = require("matplotlib.figure", "drawing charts", "bench").Figure(
            (8.5, height), layout="constrained"
        )
        yield figure.add_subplot()


def _svg(axes: Any) -> str:
    text = io.StringIO()
    axes.figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()


def _label(text: str) -> str:
    return textwrap.fill(printable(text), 48, max_lines=1)


def _logarithmic(axes: Any, which: str, unit: str = "") -> None:
    getattr(axes, f"set_{which}scale")("log")
    axis, ticker = getattr(axes, f"{which}axis"), require("matplotlib.ticker", "drawing charts", "bench")
    axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(lambda value, _: f"{value:g}{unit}")
    axis.set_minor_formatter(ticker.NullFormatter())


def _legend(axes: Any, handles: dict[str, Any]) -> None:
    labels = list(map(_label, handles))
    axes.figure.legend(list(handles.values()), labels, loc="outside lower center", ncols=4, frameon=False)


def speedups(report: Report) -> str | None:
    """Draw a bar for each group and peer at the geometric mean, with a dot for every case."""
    groups = tables.groups(report)[:_MOST_BARS]
    if not groups:
        return None
    with _axes(1.3 + 0.27 * len(groups)) as axes:
        handles = {}
        for row, one in enumerate(groups):
            colour = f"C{report.backends.index(one.peer)}"
            handles[f"over {one.peer}"] = axes.barh(row, one.mean - 1, 0.7, left=1, color=colour, alpha=0.55)
            axes.plot(one.values, [row] * len(one.values), ".", color="#1c2430", markersize=3, alpha=0.6)
            axes.text(
                1.01,
                row,
                f"{one.mean:.1f}x",
                transform=axes.get_yaxis_transform(),
                va="center",
                weight="bold",
            )
        _logarithmic(axes, "x", "x")
        values = [1, *(value for one in groups for value in one.values)]
        axes.set_xlim(min(values) / 1.2, max(values) * 1.2)
        axes.set_yticks(range(len(groups)), [_label(one.name) for one in groups])
        axes.set_ylim(len(groups) - 0.4, -0.6)
        axes.axvline(1, color="#1c2430", linewidth=1)
        axes.set_xlabel(_label(f"speedup of {report.backends[0]}") + " (bar: geometric mean; dots: cases)")
        axes.figure.suptitle(printable(tables.heading(report))[:110])
        _legend(axes, handles)
        return _svg(axes)


def roofline(report: Report) -> str | None:
    """Draw the cases that count their arithmetic, under the machine's limits."""
    limits = report.limits
    points = [
        (one.backend, one.work.flops / one.work.bytes, one.work.flops / one.seconds / 1e9, one.work.float64)
        for one in report.results
        if one.samples and one.work and one.work.flops and one.work.bytes
    ]
    if not points or limits is None:
        return None
    with _axes(5.2) as axes:
        across = [point[1] for point in points] + [limits.float32_flops / limits.copy_rates[-1]]
        x, handles = np.geomspace(min(across) / 2, max(across) * 2, 200), {}
        for name, peak, style in (
            ("float32", limits.float32_flops, "-"),
            ("float64", limits.float64_flops, "--"),
        ):
            for place, rate, grey in (
                ("cache", max(limits.copy_rates), "0.65"),
                ("memory", limits.copy_rates[-1], "0.1"),
            ):
                (handles[f"{name} limit, in {place}"],) = axes.plot(
                    x, np.minimum(peak, x * rate) / 1e9, style, color=grey, linewidth=1
                )
        for index, backend in enumerate(report.backends):
            for wide, marker in ((False, "o"), (True, "x")):
                if own := [point[1:3] for point in points if point[0] == backend and point[3] == wide]:
                    dots = axes.scatter(*zip(*own, strict=True), 16, f"C{index}", marker=marker, alpha=0.7)
                    handles[f"{backend}, float{64 if wide else 32}"] = dots
        _logarithmic(axes, "x")
        _logarithmic(axes, "y")
        axes.set(xlabel="FLOP per byte read or written", ylabel="GFLOP/s", title="Roofline")
        _legend(axes, handles)
        return _svg(axes)


def latencies(report: ModelReport) -> str | None:
    """Draw a bar at each backend's median latency, with a dot for every run."""
    timed = [one for one in report.results if one.runs][:_MOST_BARS]
    if not timed:
        return None
    with _axes(1 + 0.4 * len(timed)) as axes:
        for row, one in enumerate(timed):
            times = [run.latency_ms for run in one.runs]
            axes.barh(row, np.median(times), 0.7, color=f"C{row}", alpha=0.55)
            axes.plot(times, [row] * len(times), ".", color="#1c2430", markersize=3)
        axes.set_yticks(range(len(timed)), [_label(one.backend_name) for one in timed])
        axes.invert_yaxis()
        axes.set_xlabel("latency in ms; bar: median; dots: single runs")
        return _svg(axes)
