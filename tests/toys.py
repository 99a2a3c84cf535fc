"""Small cases, backends and results for the runner's tests."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastops.runner import Case, CaseResult, Framework, FrameworkConfig, Report, Status, Work
from fastops.runner.instruments.roofline import Limits
from fastops.runner.results.environment import Environment

LIMITS = Limits(100e9, 50e9, (1e5, 1e8), (80e9, 10e9))


def case(n=0, mode="precommit", **options):
    options.setdefault("reference", lambda x: 2 * x)
    return Case("toy/double", {"n": n}, lambda rng: (rng.random(8),), mode=mode, **options)


@dataclass
class Toy:
    name: str = "toy"
    function: Any = lambda x: x + x

    def prepare(self, case, inputs):
        return lambda: self.function(*inputs)


def run(*backends, cases=None, baseline=None, **config):
    framework = Framework(FrameworkConfig(**config), [case()] if cases is None else cases)
    return framework.run(*(backends or [Toy()]), baseline=baseline)


def timed(name, backend, seconds, rng, pace=None):
    """40 visits of 5 samples with 3% of noise, on a machine that is slowed by `pace` in each visit."""
    pace = np.repeat(np.ones(40) if pace is None else pace, 5)
    samples, yardstick = (tuple((x * pace * rng.lognormal(0, 0.03, 200)).tolist()) for x in (seconds, 3e-5))
    details = {"group": "toys", "work": Work(1e6, 2e7), "checked_against": "reference"}
    return CaseResult(name, backend, Status.PASSED, samples, yardstick=yardstick, visits=(5,) * 40, **details)


def report_of(*results, **changes):
    return Report(results, replace(Environment.capture(), **changes), limits=LIMITS)


PLUGIN = """
import numpy as np
from fastops.runner import Case

class Scaler:
    def __init__(self, name, factor):
        self.name, self.factor = name, factor

    def prepare(self, case, inputs):
        return (lambda: self.factor * inputs[0]) if case.op == "my/double" else None

CASES = [Case("my/double", {"text": "it's $(a) (b)+"}, lambda rng: rng.random(8), mode="all")]
BACKENDS = [Scaler("right", 2), Scaler("also wrong", 3)]
"""
