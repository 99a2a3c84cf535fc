"""Calibrates `LayoutOptimizer` for a device, with the nearest of the operations that a backend has."""

from typing import Any

import numpy as np

from fastops._arrays import FLOAT32, Array
from fastops._support.progress import Progress
from fastops.layout import Operation, _calibration
from fastops.planner._costs import ready
from fastops.planner._interface import AccelerateBackend
from fastops.planner._jobs import describe
from fastops.runtime.timing import Call

_BUDGET = 1.5  # seconds
_NEEDED = ("transpose", "conv2d", "add", "multiply", "standardize")


def _nearest(
    kind: str, step: Operation, x: Array, layout: str
) -> tuple[str, tuple[Any, ...], dict[str, Any]]:
    channels_last, channels = layout == "NHWC", step.shape[1]
    if kind == "conversion":
        return "transpose", (x, (0, 3, 1, 2) if channels_last else (0, 2, 3, 1)), {}
    if step.slides:
        groups, size = channels if kind == "pooling" else step.groups, step.kernel_size
        weight = np.ones((step.output_shape[1], channels // groups, size, size), FLOAT32)
        return (
            "conv2d",
            (x, weight),
            {"stride": step.stride, "padding": size // 2, "groups": groups, "layout": layout},
        )
    if kind == "batch norm":
        return "multiply", (x, np.ones(channels if channels_last else (channels, 1, 1), FLOAT32)), {}
    if kind in ("group norm", "reduction"):
        return "standardize", (x,), {"axis": (1, 2) if channels_last else (2, 3)}
    return "add", (x, x if kind == "elementwise" else 1.0), {}


def measure_layouts(backend: AccelerateBackend, progress: Progress) -> None:
    """Calibrate the layouts for a device, unless its backend lacks one of the operations needed."""

    def prepare(kind: str, step: Operation, x: Array, layout: str) -> Call:
        op, args, kwargs = _nearest(kind, step, x, layout)
        return ready(backend, op, describe(op, args, kwargs))

    if all(backend.supports(op, FLOAT32) for op in _NEEDED):
        _calibration.measure(backend.device_info().name, prepare, progress, _BUDGET)
