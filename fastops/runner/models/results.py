"""What a run of a whole model measured."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fastops.runner.results import storage
from fastops.runner.results.environment import Environment
from fastops.runner.results.intervals import Series


class Summary(float):
    """A figure over several runs. As a number it is the mean; `p99` is always the slow tail."""

    mean: float
    p50: float
    p99: float

    @classmethod
    def of(cls, values: Sequence[float], rate: bool = False) -> Self:
        summary = cls(np.mean(values))
        summary.mean = float(summary)
        summary.p50, summary.p99 = np.percentile(values, [50, 1 if rate else 99]).tolist()
        return summary


@dataclass(frozen=True)
class Run:
    """One call of `infer`, or of `generate` with one prompt."""

    iteration: int
    latency_ms: float
    time_to_first_token_ms: float | None = None
    tokens: int | None = None
    yardstick: float = 1.0  # seconds for a fixed loop, just after the iteration

    def __post_init__(self) -> None:
        times = [x for x in (self.latency_ms, self.time_to_first_token_ms, self.yardstick) if x is not None]
        if not all(1e-15 < x < 1e12 for x in times) or not 0 <= (self.tokens or 0) < 1e12:
            raise ValueError(f"a run has impossible figures: {self}")


@dataclass(frozen=True)
class BenchmarkResults:
    """One backend's figures. Memory is the process's resident size in MiB, or None off Linux.

    `error` is set only by the command, whose other backends go on after one has failed.
    """

    backend_name: str
    model: str
    workload: str  # a digest of the prompts or inputs
    seed: int
    environment: Environment
    runs: tuple[Run, ...] = ()
    loads_ms: tuple[float, ...] = ()
    memory_before_load_mb: float | None = None
    memory_after_load_mb: float | None = None
    peak_memory_mb: float | None = None
    interrupted: bool = False
    error: str = ""

    @property
    def load_time_ms(self) -> Summary | None:
        return Summary.of(self.loads_ms) if self.loads_ms else None

    @property
    def latency_ms(self) -> Summary | None:
        return Summary.of([run.latency_ms for run in self.runs]) if self.runs else None

    @property
    def time_to_first_token_ms(self) -> Summary | None:
        times = [run.time_to_first_token_ms for run in self.runs if run.time_to_first_token_ms is not None]
        return Summary.of(times) if times else None

    @property
    def tokens_per_second(self) -> Summary | None:
        """Summarize the rate of tokens over whole runs, the wait for the first token included."""
        rates = [1e3 * run.tokens / run.latency_ms for run in self.runs if run.tokens is not None]
        return Summary.of(rates, rate=True) if rates else None

    def series(self) -> dict[str, Series]:
        """Return the times that `compare` judges, in seconds.

        Prompts and shapes differ, so each iteration is one sample.
        """
        found: dict[str, list[tuple[float, float]]] = {}
        for _, group in itertools.groupby(self.runs, lambda run: run.iteration):
            runs = list(group)
            total, tokens = sum(run.latency_ms for run in runs), sum(run.tokens or 0 for run in runs)
            metrics = {
                "latency": total / len(runs),
                "time to first token": sum(run.time_to_first_token_ms or 0 for run in runs) / len(runs),
                "time per token": tokens and total / tokens,
            }
            for metric in filter(metrics.get, metrics):
                found.setdefault(metric, []).append((metrics[metric] / 1e3, runs[0].yardstick))
        return {metric: Series(*zip(*pairs, strict=True)) for metric, pairs in found.items()}

    def save(self, path: storage.PathLike) -> None:
        ModelReport((self,)).save(path)

    @classmethod
    def load(cls, path: storage.PathLike, backend: str | None = None) -> "BenchmarkResults":
        """Read saved results. `backend` chooses among those of a file that has several."""
        return ModelReport.load(path).only(backend)


@dataclass(frozen=True)
class ModelReport:
    """The results of one model on one or more backends."""

    results: tuple[BenchmarkResults, ...]

    def __post_init__(self) -> None:
        if not self.results:
            raise ValueError("there are no results")

    @property
    def backends(self) -> tuple[str, ...]:
        return tuple(one.backend_name for one in self.results)

    def only(self, backend: str | None) -> BenchmarkResults:
        if backend is None and len(self.results) == 1:
            return self.results[0]
        if backend not in self.backends:
            raise ValueError(f"backend is {backend!r}; choose one of {', '.join(self.backends)}")
        return self.results[self.backends.index(backend)]

    def save(self, path: storage.PathLike) -> None:
        storage.write(path, "models", self)

    @classmethod
    def load(cls, path: storage.PathLike) -> "ModelReport":
        report: ModelReport = storage.read(path, {"models": cls})
        return report
