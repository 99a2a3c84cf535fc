"""Any OpenCL device, with fastops' own kernels."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from fastops._arrays import FLOAT32, FLOAT64, Array, in_a_row
from fastops._support.extras import require
from fastops.image._normalization import reduced_axes
from fastops.nn import Activation
from fastops.nn._geometry import slide, windows
from fastops.planner._interface import DeviceInfo
from fastops.planner._jobs import BINARY, COMPARISONS, OPERATORS
from fastops.planner._running import DEVICE_TYPES
from fastops.planner._stencils import arithmetic_for, padded_indices, taps_of
from fastops.planner.backends.filters import Filters
from fastops.planner.backends.forks import claim
from fastops.planner.backends.opencl_queue import Buffer, Queue

_ROWS = 8  # of a product, for one work-item
# The kernels know operators and activations by these macros, so neither side repeats the other's numbers.
_OPERATORS = {f"OP_{name.upper()}": code for code, name in enumerate(BINARY)}
_ACTIVATIONS = {one.name: code for code, one in enumerate(Activation)}
_PRODUCTS = {"T": FLOAT32, "OUT": FLOAT32, "ROWS": _ROWS, **_ACTIVATIONS}
_PART = 64  # vectors that one work-item sums
_FOLD = 256  # of those sums that one work-item merges
Pair = tuple[int, int]


def opencl_devices() -> list[Any]:
    """Return all OpenCL devices, GPUs first and CPUs last."""
    cl, devices = require("pyopencl", "OpenCLBackend", "opencl"), []
    claim("OpenCL")
    with suppress(cl.Error):  # as when no driver is installed
        for platform in cl.get_platforms():
            with suppress(cl.Error):  # a broken driver must not hide the others
                devices += platform.get_devices()
    return sorted(devices, key=lambda one: (not one.type & cl.device_type.GPU, one.type & cl.device_type.CPU))


def _name(device: Any) -> str:
    return f"{device.name.strip()} (OpenCL)"


def _steps(shape: Sequence[int], ndim: int) -> list[int]:
    """Return the strides, in elements, of a contiguous array that is broadcast to `ndim` axes."""
    own = [math.prod(shape[i + 1 :]) * (length > 1) for i, length in enumerate(shape)]
    return [0] * (ndim - len(shape)) + own


def _walk(shape: Sequence[int], a: Sequence[int], b: Sequence[int]) -> Array:
    """Return rows of (length, step in a, step in b), innermost first, with axes merged where they can be."""
    rows: list[list[int]] = []
    for length, *steps in reversed(list(zip(shape, a, b, strict=True))):
        if rows and steps == [rows[-1][0] * step for step in rows[-1][1:]]:
            rows[-1][0] *= length
        elif length > 1:
            rows.append([length, *steps])
    return np.array(rows or [[1, 0, 0]], np.int64)


class OpenCLBackend(Filters):
    """Runs operations on an OpenCL device.

    `device` is a pyopencl.Device, a part of its name, or its index with GPUs first; by default 0.
    """

    def __init__(self, device: Any = None) -> None:
        self._cl = require("pyopencl", "OpenCLBackend", "opencl")
        if not isinstance(device, self._cl.Device):
            devices = opencl_devices()
            if not devices:
                raise OSError(
                    "there is no OpenCL device: install the driver of your GPU, or PoCL for the CPU "
                    "(Debian's pocl-opencl-icd)"
                )
            wanted, names = str(device or 0).strip().lower(), list(map(_name, devices))
            matches = [
                i
                for i, name in enumerate(names)
                if (wanted == str(i) if wanted.isdecimal() else wanted in name.lower())
            ]
            if not matches:
                choices = ", ".join(f"{i}: {name}" for i, name in enumerate(names))
                raise ValueError(f"device is {device!r}, but the OpenCL devices are {choices}")
            device = devices[matches[0]]
        self._device, self._queue = device, Queue(self._cl, device)
        self._types = DEVICE_TYPES if "cl_khr_fp64" in device.extensions else DEVICE_TYPES.replace("d", "")

    def device_info(self) -> DeviceInfo:
        device, types = self._device, self._cl.device_type
        kind = "gpu" if device.type & types.GPU else "cpu" if device.type & types.CPU else "accelerator"
        return DeviceInfo(
            kind, _name(device), device.vendor.strip(), device.global_mem_size, self._queue.largest
        )

    def supports(self, op: str, dtype: np.dtype[Any]) -> bool:
        return op in OPERATORS and np.dtype(dtype).char in self._types

    def upload(self, array: Array) -> Buffer:
        return self._queue.upload(in_a_row(array))

    def download(self, array: Buffer) -> Array:
        return self._queue.download(array)

    def synchronize(self) -> None:
        self._queue.finish()

    def execute(self, op: str, *arrays: Any, **options: Any) -> Any:
        if op in BINARY:
            return self._binary(op, *arrays)
        return getattr(self, f"_{op}")(*arrays, **options)

    def _dtype(self, array: Buffer) -> np.dtype[Any]:
        return array.dtype

    def _vectors(self, length: int) -> int:
        return -(-length // self._queue.lanes)

    def _along(self, name: str, macros: dict[str, Any], out: Buffer, walk: Array, *arguments: Any) -> Buffer:
        """Launch a kernel with a work-item for each vector of the innermost axis, and return `out`."""
        items = out.size // int(walk[0, 0]) * self._vectors(int(walk[0, 0]))
        self._queue.launch(name, macros, items, walk, len(walk), out, *arguments)
        return out

    def _binary(self, op: str, a: Buffer, b: Buffer) -> Buffer:
        shape, dtype = np.broadcast_shapes(a.shape, b.shape), np.result_type(a.dtype, b.dtype)
        out = self._queue.empty(shape, np.dtype(bool) if op in COMPARISONS else dtype)
        walk = _walk(shape, _steps(a.shape, len(shape)), _steps(b.shape, len(shape)))
        macros = {"T": dtype, "A": a.dtype, "B": b.dtype, "OUT": out.dtype, **_OPERATORS}
        return self._along("binary.combine", macros, out, walk, a, b, _OPERATORS[f"OP_{op.upper()}"])

    def _transpose(self, x: Buffer, axes: Sequence[int] | None = None) -> Buffer:
        order, steps = range(len(x.shape))[::-1] if axes is None else axes, _steps(x.shape, len(x.shape))
        out = self._queue.empty(tuple(x.shape[i] for i in order), x.dtype)
        walk, bits = _walk(out.shape, *[[steps[i] for i in order]] * 2), np.dtype(f"u{x.dtype.itemsize}")
        return self._along("transpose.gather", {"T": bits, "OUT": bits}, out, walk, x)

    def _matmul(self, a: Buffer, b: Buffer) -> Buffer:
        left, right = (1, *a.shape)[len(a.shape) > 1 :], b.shape if len(b.shape) > 1 else (*b.shape, 1)
        batch, (rows, depth), columns = np.broadcast_shapes(left[:-2], right[:-2]), left[-2:], right[-1]
        out = self._queue.empty(batch + a.shape[-2:-1] + b.shape[1:][-1:], FLOAT32)
        walk = _walk(batch, *(_steps(each, len(batch) + 2)[:-2] for each in (left, right)))
        items = math.prod(batch) * -(-rows // _ROWS) * self._vectors(columns)
        self._queue.launch(
            "products.matmul", _PRODUCTS, items, walk, len(walk), out, a, b, rows, depth, columns
        )
        return out

    def _conv2d(
        self,
        x: Buffer,
        weight: Buffer,
        bias: Buffer | None = None,
        residual: Buffer | None = None,
        stride: Pair = (1, 1),
        padding: tuple[Pair, Pair] = ((0, 0), (0, 0)),
        dilation: Pair = (1, 1),
        groups: int = 1,
        activation: str = "identity",
        layout: str = "NCHW",
    ) -> Buffer:
        channels_last, (filters, channels, *window) = layout == "NHWC", weight.shape
        axes, shape = slide(
            windows((window[0], window[1]), stride, dilation, padding), x.shape, channels_last, filters
        )
        out, pixels = self._queue.empty(shape, FLOAT32), axes[0].out * axes[1].out
        items = math.prod(x.shape[:-3]) * -(-pixels // _ROWS) * groups * self._vectors(filters // groups)
        self._queue.launch(
            "products.conv2d", _PRODUCTS, items, np.array(axes, np.int64), out, x,
            self._transpose(weight, (2, 3, 1, 0)), bias, residual, groups, channels, filters // groups,
            channels_last,
            _ACTIVATIONS[Activation(activation).name],
        )  # fmt: skip
        return out

    def _padded(
        self, image: Buffer, window: Sequence[int], mode: str, cval: float, dtype: np.dtype[Any]
    ) -> Buffer:
        rows, columns = (padded_indices(n, size, mode) for n, size in zip(image.shape, window, strict=False))
        channels, before = math.prod(image.shape[2:]), (window[1] - 1) // 2
        out = self._queue.empty((len(rows), len(columns) * channels), dtype)
        self._queue.launch(
            "pad.pad", {"T": dtype, "A": image.dtype, "OUT": dtype}, len(rows) * self._vectors(out.shape[1]),
            out, image, rows, columns, before, image.shape[1], len(columns), channels, float(cval),
        )  # fmt: skip
        return out

    def _stencil(self, name: str, padded: Buffer, out: Buffer, *arguments: Any) -> None:
        macros = {"T": padded.dtype, "OUT": out.dtype, **({"LEVELS": 1} if out.dtype.kind == "u" else {})}
        width = math.prod(out.shape[1:])
        items = out.shape[0] * self._vectors(width)
        self._queue.launch(f"stencils.{name}", macros, items, out, padded, width, padded.shape[1], *arguments)

    def _correlate(
        self,
        image: Buffer,
        weights: Array,
        mode: str,
        cval: float,
        arithmetic: np.dtype[Any],
        dtype: np.dtype[Any],
    ) -> Buffer:
        padded, out = (
            self._padded(image, weights.shape, mode, cval, arithmetic),
            self._queue.empty(image.shape, dtype),
        )
        rows, columns, values, factor = taps_of(weights)
        offsets = (rows * padded.shape[1] + columns * math.prod(image.shape[2:])).astype(np.int64)
        self._stencil("correlate", padded, out, offsets, values.astype(arithmetic), len(values), factor)
        return out

    def _sobel_gradients(self, image: Buffer, mode: str = "reflect", cval: float = 0.0) -> tuple[Buffer, ...]:
        dtype = FLOAT64 if image.dtype == FLOAT64 else FLOAT32
        padded = self._padded(image, (3, 3), mode, cval, arithmetic_for(dtype, dtype, None, cval))
        gx, gy, magnitude = (self._queue.empty(image.shape, dtype) for _ in range(3))
        self._stencil("sobel", padded, gx, gy, magnitude, math.prod(image.shape[2:]))
        return gx, gy, magnitude

    def _rescale(self, image: Buffer, axis: Any, stages: int, constant: float) -> Buffer:
        """Normalize or standardize `image`.

        The kernels take rows, so the reduced axes go last, and come back afterwards.
        """
        axes = range(len(image.shape))
        reduced = reduced_axes(axis, len(axes))
        order = sorted(axes, key=reduced.__contains__)
        rows = image if order == list(axes) else self._transpose(image, order)
        dtype, length = (
            FLOAT64 if image.dtype == FLOAT64 else FLOAT32,
            math.prod(image.shape[i] for i in reduced),
        )
        count, parts, queue = image.size // length, -(-self._vectors(length) // _PART), self._queue
        partials, frames = queue.empty((count, parts, 2), dtype), queue.empty((count, 4), dtype)
        macros, out = (
            {"T": dtype, "A": image.dtype, "OUT": dtype, "PART": _PART, "FOLD": _FOLD},
            queue.empty(rows.shape, dtype),
        )
        for stage in range(stages):
            queue.launch(
                "rescale.gather", macros, count * parts, partials, rows, frames, length, parts, stage
            )
            sums = partials
            while (many := sums.shape[1]) > _FOLD:
                fewer = queue.empty((count, -(-many // _FOLD), 2), dtype)
                queue.launch("rescale.fold", macros, fewer.size // 2, fewer, sums, many, stage)
                sums = fewer
            queue.launch("rescale.settle", macros, count, frames, sums, length, many, stage)
        queue.launch(
            "rescale.apply", macros, count * self._vectors(length), out, rows, frames, length, constant
        )
        return out if rows is image else self._transpose(out, np.argsort(order).tolist())

    def _normalize(self, image: Buffer, axis: Any = None) -> Buffer:
        return self._rescale(image, axis, 1, 0.5)

    def _standardize(self, image: Buffer, axis: Any = None) -> Buffer:
        return self._rescale(image, axis, 3, 0.0)
