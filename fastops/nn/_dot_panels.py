"""Chooses the micro-kernel for products of int8 or bfloat16, and lays out weights in its panels."""

from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from fastops._arrays import Array
from fastops._kernels.core.drivers import aligned_empty
from fastops._kernels.quantized.drivers import ProductKernel
from fastops.nn._geometry import ConvAxis, ConvShape
from fastops.runtime.tiers import active_tier, variant_for


@cache
def _load(target: str, name: str = "DOT_KERNEL") -> ProductKernel:
    return ProductKernel(getattr(import_module(f"fastops._kernels.{target}.quantized"), name))


def int8_kernel(seven_bits: bool) -> ProductKernel:
    """Return the active variant's kernel, or else the tier's. `seven_bits` promises weights within ±64."""
    if variant := variant_for("int8"):
        return _load(variant)
    return _load(active_tier(), "SEVEN_BIT_KERNEL" if seven_bits else "DOT_KERNEL")


def bfloat16_kernel() -> ProductKernel | None:
    """Return the kernel of the active variant. No tier has one of its own."""
    variant = variant_for("bfloat16")
    return _load(variant) if variant else None


def by_group(weight: Array, groups: int) -> Array:
    """Return PyTorch's weight, of a convolution or a linear layer, as (groups, filters, [tap][channel])."""
    return np.moveaxis(weight, 1, -1).reshape(groups, len(weight) // groups, -1)


def row_shape(rows: int, inputs: int, outputs: int, groups: int = 1) -> ConvShape:
    """Describe a linear layer to the drivers, as a convolution of one row of pixels."""
    axes = ConvAxis(1, 1, 1, 1, 1, 0, 0), ConvAxis(rows, rows, 1, 1, 1, 0, 0)
    return 1, inputs, outputs, groups, axes, True


def conv_shape(
    x: Array, weight: tuple[int, ...], groups: int, axes: tuple[ConvAxis, ...] | None
) -> ConvShape:
    """Describe a convolution to the drivers. Without `axes` it is a linear layer."""
    if x.ndim != (4 if axes else 2) or x.shape[-1] != weight[1] * groups:
        raise ValueError(f"x has shape {x.shape}, but the weight has shape {weight} in {groups} group(s)")
    if axes:
        return len(x), x.shape[3], weight[0], groups, axes, True
    return row_shape(len(x), x.shape[1], weight[0], groups)


def _panels(packed: Array, shape: tuple[int, ...], nr: int) -> list[tuple[slice, Array]]:
    """Return the columns of the whole panels and of the last, each with (groups, panels, columns, steps)."""
    _, columns, steps = shape
    whole = columns // nr * nr
    parts = (0, whole, nr), (whole, columns, columns - whole)
    return [
        (
            slice(start, end),
            packed[:, start * steps : end * steps].reshape(len(packed), -1, steps, width).swapaxes(2, 3),
        )
        for start, end, width in parts
        if start < end
    ]


class DotPanels:
    """Holds matrices of (groups, columns, depth), and packs them once for each kernel that is asked for.

    The first packed copy replaces the plain one. Several threads may use one object at once.
    """

    def __init__(self, matrices: Array) -> None:
        self._plain: Array | None = matrices
        self._shape, self._dtype = matrices.shape, matrices.dtype
        self._packs: dict[ProductKernel, Array] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return DotPanels, (self.plain(),)

    def _padded(self, kernel: ProductKernel) -> tuple[Array, Array]:
        """Return zeros in the padded shape, and a view of them in which each step is one value."""
        groups, columns, depth = self._shape
        shape = groups, columns + -columns % kernel.lanes, depth + -depth % kernel.kr
        padded = np.zeros(shape, self._dtype)
        return padded, padded.view(f"u{kernel.kr * padded.itemsize}")

    def plain(self) -> Array:
        if (matrices := self._plain) is not None:
            return matrices
        kernel, packed = next(iter(self._packs.copy().items()))
        padded, steps = self._padded(kernel)
        for columns, panels in _panels(packed.view(steps.dtype), steps.shape, kernel.nr):
            steps[:, columns].reshape(panels.shape)[...] = panels
        return padded[:, : self._shape[1], : self._shape[2]]

    def packed(self, kernel: ProductKernel) -> Array:
        """Return the bytes that `simd/dot_kernel.pxd` describes, in a row for each group."""
        if kernel not in self._packs:
            padded, steps = self._padded(kernel)
            padded[:, : self._shape[1], : self._shape[2]] = self.plain()
            packed = aligned_empty((len(steps), steps[0].size), steps.dtype)
            for columns, panels in _panels(packed, steps.shape, kernel.nr):
                panels[...] = steps[:, columns].reshape(panels.shape)
            self._packs.setdefault(kernel, packed.view(np.uint8))
            self._plain = None
        return self._packs[kernel]
