"""Runs ONNX models on fastops' kernels, with ONNX Runtime's calling convention.

`_file` and `_reading` make a `Graph` of a file, and `_support` refuses what `_operators` lacks. The `_passes`
rewrite the graph, some at load and the rest for each shape of the inputs, which gives a `_plan`. A plan is
bound to a `_workspace` once, so that a run is a loop over prepared calls. `backend` is for ONNX's own tests.
"""

from importlib import import_module
from typing import Any

from fastops.onnx._graph import ModelError, NodeArg
from fastops.onnx._reports import NodeTime, Profile
from fastops.onnx._session import InferenceSession, SessionOptions

__all__ = ["InferenceSession", "ModelError", "NodeArg", "NodeTime", "Profile", "SessionOptions"]


def __getattr__(name: str) -> Any:
    if name == "backend":  # it needs the onnx package to be imported
        return import_module(f"{__name__}.backend")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
