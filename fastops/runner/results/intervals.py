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
_NORMAL = 1.96  # the normal distribution's 97.5% point
_SIGMA_PER_MAD = 1.48  # for normal noise, the standard deviation over the median absolute deviation
_HUBER = 1.35  # in standard deviations: Huber's threshold, which is 95% efficient for normal noise
_FIRST_SCALE, _LEAST_SCALE, _REWEIGHTINGS = 0.05, 0.005, 8  # choices for the regression, not measurements


@dataclass(frozen=True)
class Ratio:
    """A ratio with its 95% confidence interval, which for a single sample runs from 0 to infinity."""

    value: float
    low: float
    high: float

    @classmethod
    def around(cls, centre: float, margin: float) -> "Ratio":
        if margin > 50:
            return cls(math.exp(centre), 0.0, math.inf)
        return cls(math.exp(centre), math.exp(centre - margin), math.exp(centre + margin))


class Series(NamedTuple):
    """Holds times and, if they are known, the yardstick's for each and the number taken in each visit."""

    samples: Sequence[float]
    yardstick: Sequence[float] = ()
    visits: Sequence[int] = ()

    @property
    def median(self) -> float:
        return statistics.median(self.samples)


def _student(freedom: int) -> float:
    if freedom < 1:
        return math.inf
    return _STUDENT[freedom - 1] if freedom <= len(_STUDENT) else _NORMAL + 2.4 / freedom + 3 / freedom**2


def _units(logs: Any, visits: Sequence[int]) -> Any:
    """Return one median for each visit, whose samples share their moment and their memory."""
    if len(visits) < _LEAST_VISITS:
        return logs
    values = iter(logs.tolist())
    return np.array([statistics.median(itertools.islice(values, count)) for count in visits])


def _trimmed_mean(values: Any) -> Ratio:
    """Return the trimmed mean with Tukey and McLaughlin's interval: a fifth at either end may be anything."""
    ordered, cut = np.sort(values), len(values) // 5
    kept = ordered[cut : len(values) - cut]
    if len(kept) < 2:
        return Ratio.around(kept[0], math.inf)
    squares = ordered.clip(kept[0], kept[-1]).var() * len(values)
    return Ratio.around(
        kept.mean(), _student(len(kept) - 1) * math.sqrt(squares / len(kept) / (len(kept) - 1))
    )


def typical(series: Series) -> Ratio:
    """Return the typical time in seconds, with its interval."""
    return _trimmed_mean(_units(np.log(series.samples), series.visits))


def paired(times: Series, baseline: Series) -> Ratio:
    """Return the ratio of times that were taken in the same rounds, whose noise mostly cancels."""
    return _trimmed_mean(_units(np.log(times.samples) - np.log(baseline.samples), times.visits))


def _pace(series: Series) -> Any:
    """Return the yardstick's logarithms without their own noise, which would understate its effect."""
    logs = _units(np.log(series.yardstick), series.visits)
    reliability = 1 - _YARDSTICK_NOISE**2 / max(logs.var(), _YARDSTICK_NOISE**2)
    return logs.mean() + reliability * (logs - logs.mean())


def unpaired(times: Series, baseline: Series) -> Ratio:
    """Return the ratio of two separate runs at equal yardstick times, by Huber's robust regression.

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
    y, weights, scale = y - _SLOPE * pace, np.ones(len(y)), _FIRST_SCALE
    for _ in range(_REWEIGHTINGS):
        weighted = design.T * weights / scale**2
        covariance = np.linalg.inv(weighted @ design + np.diag([0, 0, _SLOPE_DOUBT**-2]))
        fit = covariance @ weighted @ y
        residuals = np.abs(y - design @ fit)
        scale = max(_SIGMA_PER_MAD * float(np.median(residuals)), _LEAST_SCALE)
        weights = 1 / np.maximum(1, residuals / (_HUBER * scale))
    unseen = _BETWEEN_RUNS if min(len(one.visits) for one in both) >= _LEAST_VISITS else _BETWEEN_VISITS
    freedom = len(y) - 2 if min(map(len, logs)) > 1 else 0
    return Ratio.around(fit[1], math.hypot(_student(freedom) * math.sqrt(covariance[1, 1]), _NORMAL * unseen))
