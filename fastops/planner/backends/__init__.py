"""The devices that fastops can use."""

from contextlib import suppress

from fastops.planner._interface import AccelerateBackend
from fastops.planner.backends.opencl import OpenCLBackend, opencl_devices
from fastops.planner.backends.torch import TorchBackend, torch_devices

__all__ = ["WHAT_TO_INSTALL", "OpenCLBackend", "TorchBackend", "available_backends"]

WHAT_TO_INSTALL = (
    "OpenCL devices need a driver and the extra 'opencl' of fastops-simd; PyTorch's GPUs, the extra 'torch'."
)


def available_backends() -> list[AccelerateBackend]:
    """Return a backend for each device that opens: PyTorch's GPUs, then OpenCL's devices with CPUs last."""
    found: list[AccelerateBackend] = []
    for backend, devices in ((TorchBackend, torch_devices), (OpenCLBackend, opencl_devices)):
        with suppress(ImportError, OSError, RuntimeError):
            for device in devices():
                with suppress(Exception):  # a broken driver must not hide the other devices
                    found.append(backend(device))
    return found
