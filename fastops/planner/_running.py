"""Moves a job's arrays to the device, runs it there, and brings the result back."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from fastops._arrays import Array, in_a_row, unmasked
from fastops.image import Gradients
from fastops.planner._interface import AccelerateBackend
from fastops.planner._jobs import Job

DEVICE_TYPES = "?BHfd"


class Resident:
    """An array that is uploaded once, on first use, and then stays on the device. Made by `Planner.keep`.

    It holds a read-only copy, `array`, for calls that run on the CPU.
    """

    def __init__(self, array: ArrayLike, backend: AccelerateBackend | None) -> None:
        self.array: Array = np.array(unmasked(array, "array"), order="C")
        if self.array.dtype.char in DEVICE_TYPES:
            self.array = in_a_row(self.array)
        self.array.flags.writeable = False
        self._backend, self._uploaded = backend, None

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return self.array.astype(self.array.dtype if dtype is None else dtype, copy=bool(copy))

    def __repr__(self) -> str:
        return f"<Resident {self.array.dtype} {self.array.shape}>"

    def lives_on(self, backend: AccelerateBackend | None) -> bool:
        return backend is self._backend

    def on_device(self) -> Any:
        if self._uploaded is None and self._backend is not None:
            self._uploaded = self._backend.upload(self.array)
        return self._uploaded


def residents(backend: AccelerateBackend | None, values: Iterable[Any]) -> dict[int, Resident]:
    """Return the `values` that are resident on `backend`, by the identity of the array that a job sees."""
    return {id(one.array): one for one in values if isinstance(one, Resident) and one.lives_on(backend)}


def lacking(backend: AccelerateBackend, op: str, job: Job) -> np.dtype[Any] | None:
    """Return a dtype that the job needs and that the device lacks for it, if there is one."""
    for dtype in dict.fromkeys([*[array.dtype for array in job.inputs], job.arithmetic]):
        if dtype.char not in DEVICE_TYPES or not backend.supports(op, np.dtype(dtype.char)):
            return dtype
    return None


def to_upload(arrays: Sequence[Array], there: Mapping[int, object]) -> list[Array]:
    return [*{id(array): array for array in arrays if id(array) not in there}.values()]


def start(
    backend: AccelerateBackend, op: str, job: Job, kept: Mapping[int, Resident], first: Any = None
) -> Any:
    """Upload what a job lacks, start it on the device, and return its result there.

    `first`, if given, is on the device and takes the place of the job's first array.
    """
    there = {} if first is None else {id(job.arrays[0]): first}
    for array in job.inputs:
        if (key := id(array)) not in there:
            there[key] = kept[key].on_device() if key in kept else backend.upload(in_a_row(array))
    named = {name: there[id(array)] for name, array in job.named}
    return backend.execute(op, *[there[id(array)] for array in job.arrays], **named, **job.options)


def fetch(backend: AccelerateBackend, job: Job, result: Any) -> Any:
    arrays = [backend.download(one) for one in (result if job.results > 1 else [result])]
    for array in arrays:
        if (array.shape, array.dtype.char) != (job.shape, job.dtype.char):
            raise RuntimeError(f"its result is {array.dtype} {array.shape}, not {job.dtype} {job.shape}")
    return Gradients(*arrays) if job.results > 1 else arrays[0].astype(job.dtype, copy=False)
