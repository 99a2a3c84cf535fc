"""What the planner asks of a device, and what it answers."""

from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np

from fastops._arrays import Array
from fastops._support.enums import Name


class ExecutionTarget(Name):
    """Where a call runs. GPU stands for the planner's device, of whatever kind."""

    CPU = "cpu"
    GPU = "gpu"


@dataclass(frozen=True)
class DeviceInfo:
    """A device's name, kind and limits.

    `kind` is "gpu", "cpu" or "accelerator". Calibrations are stored under `name`.

    `largest_array_bytes` is None if one array may fill the memory.
    """

    kind: str
    name: str
    vendor: str
    memory_bytes: int
    largest_array_bytes: int | None = None


@runtime_checkable
class AccelerateBackend(Protocol):
    """A device. Its arrays are objects of its own choice, which nothing changes once they are made.

    Any method may raise: MemoryError if the device is full, and anything else if it has failed.
    """

    def device_info(self) -> DeviceInfo: ...

    def supports(self, op: str, dtype: np.dtype[Any]) -> bool:
        """Whether the device can run `op` in `dtype`.

        It is asked for the dtype of each array that `op` reads, and for that of its arithmetic.
        """

    def upload(self, array: Array) -> Any:
        """Copy `array` to the device, and return the copy. `array` is contiguous, native and not empty."""

    def download(self, array: Any) -> Array:
        """Wait for `array` to be computed, and return it as a NumPy array."""

    def execute(self, op: str, *arrays: Any, **options: Any) -> Any:
        """Start `op`, and return its result on the device; for sobel_gradients, a tuple of three."""

    def synchronize(self) -> None:
        """Wait for all that was started."""


@dataclass(frozen=True)
class Decision:
    """Where a call runs and why. `device_seconds` includes the transfers.

    Both estimates are None if the device is out of the question, since nothing then needs measuring.
    """

    op: str
    target: ExecutionTarget
    reason: str
    cpu_seconds: float | None = None
    device_seconds: float | None = None
