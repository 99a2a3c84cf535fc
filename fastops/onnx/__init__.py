"""Runs ONNX models on fastops' kernels, with ONNX Runtime's calling convention.

`_skimming`, `_file` and `_reading` make a `Graph` of a file, and `_support` refuses what `_operators` lacks.
The `_passes` rewrite the graph, some at load and the rest for the first inputs, which gives a `_plan`.
`_planning` derives those of other shapes from it, by `_symbolic`. A plan is bound to a `_workspace` once, so
that a run is a loop over prepared calls. `backend` is for ONNX's own tests.

`_reading` leans on `_ordering`, `_types`, `_opsets` and `_functions`. A graph with subgraphs or with shapes
that depend on data is a `_flow`: `_stages` says where to cut it, and `_routes` runs the pieces in turn.

Around `_session` lies the rest of ONNX Runtime's interface: `_options` and `_foreign_options` give the
`_overrides` of a model, `_origin` lets it be loaded again, and `_binding` and `_values` wrap arrays.
"""

from importlib import import_module
from typing import Any

from fastops.onnx._binding import IOBinding
from fastops.onnx._environment import (
    disable_telemetry_events,
    enable_telemetry_events,
    get_all_providers,
    get_available_providers,
    get_device,
    get_version_string,
    preload_dlls,
    set_default_logger_severity,
    set_default_logger_verbosity,
)
from fastops.onnx._graph import ModelError, NodeArg
from fastops.onnx._metadata import ModelMetadata
from fastops.onnx._operators.random_numbers import set_seed
from fastops.onnx._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from fastops.onnx._reports import NodeTime, Profile
from fastops.onnx._session import InferenceSession
from fastops.onnx._values import OrtValue

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelError",
    "ModelMetadata",
    "NodeArg",
    "NodeTime",
    "OrtValue",
    "Profile",
    "RunOptions",
    "SessionOptions",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "get_version_string",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_seed",
]
__version__ = get_version_string()  # programs compare it with the releases of ONNX Runtime that they need


def __getattr__(name: str) -> Any:
    if name == "backend":  # it needs the onnx package to be imported
        return import_module(f"{__name__}.backend")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
