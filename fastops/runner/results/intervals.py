"""Ratios of times, with 95% confidence intervals. All arithmetic is on logarithms."""

import itertools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

_STUDENT = (12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26)  # the 97.5% points
_LEAST_VISITS = 4
# What differs from process to process and shows in no run's own samples, such as where the code lies;
# and the same for a run with too few visits to have varied where the inputs lie.
_BETWEEN_RUNS, _BETWEEN_VISITS = 0.015, 0.03
# A call's time goes as yardstick ** slope. This is what is assumed of the slope before the samples speak.
_SLOPE, _SLOPE_DOUBT = 0.7, 0.4
_YARDSTICK_NOISE = 0.05


@dataclass(frozen=True)
class Ratio:
    """With a single sample nothing is known: `low` is 0 and `high` is infinite."""

    value: float
    low: float
    high: float

    @classmethod
    def around(cls, centre: float, margin: float) -> "Ratio":
        if margin > 50:
            return cls(math.exp(centre), 0.0, math.inf)
        return cls(math.exp(centre), math.exp(centre - margin), math.exp(centre + margin))


class Series(NamedTuple):
    """Times; for each the yardstick's, if known; and how many were taken in each visit, if known."""

    samples: Sequence[float]
    yardstick: Sequence[float] = ()
    visits: Sequence[int] = ()

    @property
    def median(self) -> float:
        return statistics.median(self.samples)


def _student(freedom: int) -> float:
    if freedom < 1:
        return math.inf
    return _STUDENT[freedom - 1] if freedom <= len(_STUDENT) else 1.96 + 2.4 / freedom + 3 / freedom**2


def _units(logs: Any, visits: Sequence[int]) -> Any:
    """The samples of one visit share their moment and their memory, so each visit counts only once."""
    if len(visits) < _LEAST_VISITS:
        return logs
    values = iter(logs.tolist())
    return np.array([statistics.median(itertools.islice(values, count)) for count in visits])


def _trimmed_mean(values: Any) -> Ratio:
    """Tukey and McLaughlin's interval: a fifth at either end may be anything."""
    ordered, cut = np.sort(values), len(values) // 5
    kept = ordered[cut : len(values) - cut]
    if len(kept) < 2:
        return Ratio.around(kept[0], math.inf)
    squares = ordered.clip(kept[0], kept[-1]).var() * len(values)
    return Ratio.around(
        kept.mean(), _student(len(kept) - 1) * math.sqrt(squares / len(kept) / (len(kept) - 1))
    )


def typical(series: Series) -> Ratio:
    """The time itself, in seconds."""
    return _trimmed_mean(_units(np.log(series.samples), series.visits))


def paired(times: Series, baseline: Series) -> Ratio:
    """For samples taken in the same rounds, whose noise mostly cancels."""
    return _trimmed_mean(_units(np.log(times.samples) - np.log(baseline.samples), times.visits))


def _pace(series: Series) -> Any:
    """The yardstick without its own noise, which would pass for evidence that it does not matter."""
    logs = _units(np.log(series.yardstick), series.visits)
    reliability = 1 - _YARDSTICK_NOISE**2 / max(logs.var(), _YARDSTICK_NOISE**2)
    return logs.mean() + reliability * (logs - logs.mean())


def unpaired(times: Series, baseline: Series) -> Ratio:
    """For separate runs: the ratio at equal yardstick times, by Huber's robust regression.

    A shared machine can be half as slow again for a whole run. If the two runs have no like moments, the
    doubt about the slope widens the interval, so that the machine's mood is not taken for a change.
    """
    both = (times, baseline)
    logs = [_units(np.log(one.samples), one.visits) for one in both]
    y = np.concatenate(logs)
    pace = np.zeros(len(y))
    if all(len(one.yardstick) for one in both):
        pace = np.concatenate([_pace(one) for one in both])
        pace -= pace.mean()
    design = np.column_stack([np.ones(len(y)), np.arange(len(y)) < len(logs[0]), pace])
    y, weights, scale = y - _SLOPE * pace, np.ones(len(y)), 0.05
    for _ in range(8):
        weighted = design.T * weights / scale**2
        covariance = np.linalg.inv(weighted @ design + np.diag([0, 0, _SLOPE_DOUBT**-2]))
        fit = covariance @ weighted @ y
        residuals = np.abs(y - design @ fit)
        scale = max(1.48 * float(np.median(residuals)), 0.005)
        weights = 1 / np.maximum(1, residuals / (1.35 * scale))
    unseen = _BETWEEN_RUNS if min(len(one.visits) for one in both) >= _LEAST_VISITS else _BETWEEN_VISITS
    freedom = len(y) - 2 if min(map(len, logs)) > 1 else 0
    return Ratio.around(fit[1], math.hypot(_student(freedom) * math.sqrt(covariance[1, 1]), 1.96 * unseen))
