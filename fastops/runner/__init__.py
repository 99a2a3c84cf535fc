"""Benchmarks that check their results, interleave their backends and say how sure they are.

`Framework` runs kernel cases and `BenchmarkRunner` whole models; `compare` judges two runs of either.
docs/benchmarking.md is the manual.
"""

from fastops.runner.backends import Backend
from fastops.runner.cases import Case, Work
from fastops.runner.comparison import Change, Comparison, Verdict, compare
from fastops.runner.config import DatasetMode, FrameworkConfig, Instrument, LogLevel
from fastops.runner.framework import Framework
from fastops.runner.intervals import Ratio
from fastops.runner.models.backends import (
    FastopsOnnxBackend,
    InferenceBackend,
    OnnxRuntimeBackend,
    TransformersBackend,
)
from fastops.runner.models.results import BenchmarkResults
from fastops.runner.models.runner import BenchmarkConfig, BenchmarkRunner
from fastops.runner.results import CaseResult, Report, Status

__all__ = [
    "Backend",
    "BenchmarkConfig",
    "BenchmarkResults",
    "BenchmarkRunner",
    "Case",
    "CaseResult",
    "Change",
    "Comparison",
    "DatasetMode",
    "FastopsOnnxBackend",
    "Framework",
    "FrameworkConfig",
    "InferenceBackend",
    "Instrument",
    "LogLevel",
    "OnnxRuntimeBackend",
    "Ratio",
    "Report",
    "Status",
    "TransformersBackend",
    "Verdict",
    "Work",
    "compare",
]
