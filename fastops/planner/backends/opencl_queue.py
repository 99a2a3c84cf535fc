"""One OpenCL device's memory and queue, and the programs in `kernels`, compiled on first use."""

import math
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

from fastops._arrays import Array
from fastops.planner.backends.forks import claim

_SLACK = 128  # bytes after an array, so that its last vector can be loaded whole
_IDLE_SHARE = 1 / 8  # of the memory, kept for reuse
_GROUP = 64  # work-items. PoCL would compile a kernel again for each size that it chose itself.
_FULL = ("MEM_OBJECT_ALLOCATION_FAILURE", "OUT_OF_RESOURCES", "OUT_OF_HOST_MEMORY", "INVALID_BUFFER_SIZE")
_TYPES = {
    "b1": "uchar",
    "u1": "uchar",
    "u2": "ushort",
    "u4": "uint",
    "u8": "ulong",
    "f4": "float",
    "f8": "double",
}


def type_name(dtype: np.dtype[Any]) -> str:
    """Return OpenCL's name for a dtype. Its letter would not do: "L" has 32 bits on Windows."""
    return _TYPES[dtype.str[1:]]


class Buffer(NamedTuple):
    """A contiguous array on the device."""

    memory: Any
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Queue:
    def __init__(self, cl: Any, device: Any) -> None:
        claim("OpenCL")
        self._cl, self._device, self._context = cl, device, cl.Context([device])
        self._queue, self._lock = cl.CommandQueue(self._context), threading.Lock()
        self._programs: dict[tuple[object, ...], dict[str, Any]] = {}
        # Fresh memory costs more than most kernels. The queue runs in order, so a freed block is safe to use.
        tools = import_module("pyopencl.tools")
        self._pool = tools.MemoryPool(tools.ImmediateAllocator(self._queue))
        # The pool rounds sizes up to the end of their bin.
        self.largest: int = self._pool.alloc_size(self._pool.bin_number(device.max_mem_alloc_size + 1) - 1)
        self.largest -= _SLACK
        self.lanes = min(max(device.preferred_vector_width_float, 4), 16)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """Hold the lock, and turn OpenCL's errors for a full device into MemoryError.

        The lock is needed because a kernel's arguments are shared by all threads.
        """
        claim("OpenCL")
        try:
            with self._lock:
                yield
        except self._cl.Error as error:
            # Drivers report a full device in several ways.
            if any(name in str(error) for name in _FULL):
                raise MemoryError(str(error)) from None
            raise

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Buffer:
        size = math.prod(shape) * dtype.itemsize
        if size > self.largest:
            raise MemoryError(f"an array of {size} bytes is more than the device allows in one piece")
        with self._guarded():
            idle = self._pool.managed_bytes - self._pool.active_bytes
            if idle > self._device.global_mem_size * _IDLE_SHARE:
                self._pool.free_held()
            return Buffer(self._pool.allocate(size + _SLACK), shape, dtype)

    def upload(self, array: Array) -> Buffer:
        buffer = self.empty(array.shape, array.dtype)
        with self._guarded():
            self._cl.enqueue_copy(self._queue, buffer.memory, array)
        return buffer

    def download(self, buffer: Buffer) -> Array:
        array = np.empty(buffer.shape, buffer.dtype)
        with self._guarded():
            self._cl.enqueue_copy(self._queue, array, buffer.memory)
        return array

    def finish(self) -> None:
        with self._guarded():
            self._queue.finish()

    def _compile(self, file: str, macros: dict[str, Any]) -> dict[str, Any]:
        folder = files("fastops.planner.backends") / "kernels"
        source = "".join((folder / f"{name}.cl").read_text("utf-8") for name in ("vectors", file))
        options = [f"-DLANES={self.lanes}"]
        for name, value in macros.items():
            options.append(f"-D{name}={type_name(value) if isinstance(value, np.dtype) else value}")
        if self._device.single_fp_config & self._cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT:
            options.append("-cl-fp32-correctly-rounded-divide-sqrt")
        with warnings.catch_warnings(action="ignore", category=self._cl.CompilerWarning):
            program = self._cl.Program(self._context, source).build(options)
        return {kernel.function_name: kernel for kernel in program.all_kernels()}

    def launch(self, name: str, macros: dict[str, Any], items: int, *arguments: Any) -> None:
        """Start the kernel "file.function", whose first argument is `items`.

        An int is passed as a long, a float as the macro T, and a NumPy array as a small buffer of its own.
        """
        file, function = name.split(".")
        flags, values = self._cl.mem_flags.READ_ONLY | self._cl.mem_flags.COPY_HOST_PTR, []
        with self._guarded():
            if (key := (file, *macros.items())) not in self._programs:
                self._programs[key] = self._compile(file, macros)
            for value in (items, *arguments):
                if isinstance(value, Buffer):
                    value = value.memory
                elif isinstance(value, np.ndarray):
                    value = self._cl.Buffer(self._context, flags, hostbuf=value) if value.size else None
                elif value is not None:
                    value = macros["T"].type(value) if isinstance(value, float) else np.int64(value)
                values.append(value)
            kernel, group = self._programs[key][function], min(_GROUP, self._device.max_work_group_size)
            kernel.set_args(*values)
            self._cl.enqueue_nd_range_kernel(self._queue, kernel, (-(-items // group) * group,), (group,))
