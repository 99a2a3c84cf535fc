"""The plain references as a backend."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from fastops.runner.backends.adapters import Adapters
from fastops.runner.references.edges import NumpyEdges
from fastops.runner.references.filters import NumpyFilters, PlainNdimage
from fastops.runner.references.geometry import NumpyGeometry
from fastops.runner.references.label_statistics import NumpyLabels
from fastops.runner.references.morphology import NumpyMorphology
from fastops.runner.references.networks import ACTIVATIONS, NumpyNetworks, erf
from fastops.runner.references.pixels import NumpyPixels
from fastops.runner.references.regions import NumpyRegions
from fastops.runner.references.vision import NumpyVision
from fastops.runner.suites.cases import Case
from fastops.runner.suites.fusion import PROGRAMS
from fastops.runtime.timing import Call


class NumpyBackend(
    Adapters,
    NumpyEdges,
    NumpyFilters,
    NumpyGeometry,
    NumpyLabels,
    NumpyMorphology,
    NumpyNetworks,
    NumpyPixels,
    NumpyRegions,
    NumpyVision,
):
    name = "numpy"
    _fair = True

    @contextmanager
    def use_threads(self, n: int) -> Iterator[None]:
        """Limit BLAS to `n` threads. That needs threadpoolctl; without it no matrix product is timed."""
        self._fair = find_spec("threadpoolctl") is not None
        with import_module("threadpoolctl").threadpool_limits(n, "blas") if self._fair else nullcontext():
            yield

    def prepare(self, case: Case, inputs: tuple[Any, ...]) -> Call | None:
        if not self._fair and case.op.lower().startswith(
            ("nn/attention", "nn/conv", "nn/linear", "nn/matmul")
        ):
            return None
        if case.op in PROGRAMS:
            return partial(PROGRAMS[case.op], PlainNdimage(), *inputs, **case.keywords)
        module, _, name = case.op.partition("/")
        elementwise = erf if name == "erf" else getattr(np, name, None)
        function = {"elementwise": elementwise, "nn": ACTIVATIONS.get(name)}.get(module)
        if function is None or case.keywords:
            return super().prepare(case, inputs)
        return partial(function, *inputs)
