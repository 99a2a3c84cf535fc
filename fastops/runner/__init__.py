"""Benchmarks that check their results, interleave their backends and say how sure they are.

`Framework` runs kernel cases and `BenchmarkRunner` whole models; `compare` judges two runs of either.
docs/benchmarking.md is the manual.

suites        the cases: what is measured
backends      what runs a case: fastops, or a peer
references    the operators in plain NumPy, which results are checked against
engine        selects, checks and times the cases
instruments   readings besides the wall clock, and the machine's limits
results       samples, confidence intervals, comparisons and the file format
reports       results as text, Markdown, HTML and charts
models        all of this for whole models
"""

from fastops.runner.backends import Backend
from fastops.runner.engine.config import DatasetMode, FrameworkConfig, Instrument, LogLevel
from fastops.runner.engine.framework import Framework
from fastops.runner.models.backends import (
    FastopsOnnxBackend,
    InferenceBackend,
    OnnxRuntimeBackend,
    OpenVinoBackend,
    TransformersBackend,
)
from fastops.runner.models.results import BenchmarkResults
from fastops.runner.models.runner import BenchmarkConfig, BenchmarkRunner
from fastops.runner.results.comparison import Change, Comparison, Verdict, compare
from fastops.runner.results.intervals import Ratio
from fastops.runner.results.kernels import CaseResult, Report, Status
from fastops.runner.suites.cases import Case, Work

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
    "OpenVinoBackend",
    "Ratio",
    "Report",
    "Status",
    "TransformersBackend",
    "Verdict",
    "Work",
    "compare",
]
