"""Runs an operator on the CPU or on an accelerator, whichever measurements say is quicker.

`_jobs` checks a call and puts it in the one form that backends see. `_probes` lists the calls that
`_costs` times and interpolates between. `_planner` decides and runs single calls, and `_chains` sequences of
them. `backends` holds the devices, and `conformance` the tests that any backend must pass.
"""

from fastops.planner._chains import Placement, Plan, Step
from fastops.planner._interface import AccelerateBackend, Decision, DeviceInfo, ExecutionTarget
from fastops.planner._planner import Planner
from fastops.planner._running import Resident
from fastops.planner.backends import OpenCLBackend, TorchBackend, available_backends

__all__ = [
    "AccelerateBackend",
    "Decision",
    "DeviceInfo",
    "ExecutionTarget",
    "OpenCLBackend",
    "Placement",
    "Plan",
    "Planner",
    "Resident",
    "Step",
    "TorchBackend",
    "available_backends",
]
