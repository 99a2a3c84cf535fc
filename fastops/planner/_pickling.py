"""Pickles of what lives on a device hold how to make it again: handles mean nothing in another process.

The costs stay behind too, since that process may be on another machine.
"""

import copyreg
from typing import Any

from fastops.planner._device import Device
from fastops.planner._running import Resident
from fastops.planner.backends.opencl import OpenCLBackend, opencl_devices
from fastops.planner.backends.torch import TorchBackend


def _namesakes(name: str) -> list[Any]:
    return [device for device in opencl_devices() if device.name == name]


def _reopen(name: str, rank: int) -> OpenCLBackend:
    """Open the OpenCL device of this name and `rank` among several cards of a kind.

    Where there is none, the backend names the choices.
    """
    devices = _namesakes(name)
    return OpenCLBackend(devices[rank % len(devices)] if devices else name)


def _reduce_opencl(backend: OpenCLBackend) -> tuple[Any, ...]:
    device = backend._device
    devices = _namesakes(device.name)
    return _reopen, (device.name, devices.index(device) if device in devices else 0)


copyreg.pickle(OpenCLBackend, _reduce_opencl)
copyreg.pickle(TorchBackend, lambda backend: (TorchBackend, (str(backend._device),)))
copyreg.pickle(Device, lambda device: (Device, (device.backend,)))
copyreg.pickle(Resident, lambda resident: (Resident, (resident.array, resident._backend)))
