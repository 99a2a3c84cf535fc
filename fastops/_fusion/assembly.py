"""Lays out a stage's values in a worker's memory, and describes its operations to `_kernels/fusion`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastops._arrays import Array
from fastops._filtering.borders import CONSTANT
from fastops._fusion.lowering import NO_BORDER, Border, Memory, Ref, Value
from fastops._fusion.registers import Program, Slot, Step
from fastops._fusion.scheduling import Demands, assign_prefetches, period, region, ring_length
from fastops._fusion.stencils import Kernel
from fastops._fusion.tiling import Tiles
from fastops._fusion.views import Shape
from fastops._kernels.fusion.drivers import PIECE_LENGTH, SCALAR_BYTES, SCALARS, SCRATCH, WIDEST_LANES

_LINE = 64
_REGISTER_BYTES = 8 * (PIECE_LENGTH + WIDEST_LANES)


class Operand(NamedTuple):
    """This and the next two are the structs of `_kernels/fusion/stage.pxd`."""

    array: int
    offset: int
    step: int
    strides: Sequence[int] = ()
    tile_strides: Sequence[int] = ()
    ring: int = 0
    phase: int = 0


class Operation(NamedTuple):
    kind: str
    region: tuple[Shape, ...]
    lead: int
    period: int
    operands: Sequence[Operand]
    steps: Sequence[Step] = ()
    borders: Sequence[Border] = ()
    constant: Array | None = None
    kernel: Kernel | None = None
    grid: tuple[int, int] = (-1, 0)


class Description(NamedTuple):
    shape: Shape
    tile: Shape
    tiles: Shape
    operations: Sequence[Operation]
    scalars: Sequence[tuple[int, int, int]]
    scratch_bytes: int
    longest_side: int


def _pitch(size: int) -> int:
    """Return the bytes in an odd number of cache lines, so that rows do not crowd into a few cache sets."""
    return (-(-size // _LINE) | 1) * _LINE


class _Assembly:
    def __init__(self, shape: Shape, tiles: Tiles, demands: Demands, in_rings: Sequence[Value]) -> None:
        self.shape, self.tiles, self.demands, self.in_rings = shape, tiles, demands, set(in_rings)
        self.still = (0,) * len(shape)
        self.prefetches = assign_prefetches(demands)
        self.size = 0
        self.rings: dict[Value, Operand] = {}
        self.blocks: dict[Value, tuple[int, int]] = {}  # the start and size of each ring of one slice
        self.free: list[tuple[int, int]] = []
        self.slots: dict[tuple[bool, int], int] = {}
        self.scalars: dict[tuple[int, int, int], int] = {}

    def span(self, value: Value, axis: int) -> tuple[int, int]:
        """Return the coordinates along an axis that any tile may store the value at."""
        low, high, first, end = region(value, self.demands[value], self.shape)[axis]
        length, count = self.tiles.lengths[axis], self.tiles.counts[axis]
        if count > 1:
            return low, max(length, self.shape[axis] - (count - 1) * length) + high
        margin = value.padding[0].halo if value.padding and axis == len(self.shape) - 1 else 0
        return first - margin, end + margin

    def reserve(self, size: int) -> int:
        start, self.size = self.size, self.size + size
        return start

    def place_ring(self, value: Value) -> None:
        """Give a value its ring. One of a single slice takes over the memory of any that is done with."""
        demand, itemsize = self.demands[value], value.dtype.itemsize
        spans = [self.span(value, axis) for axis in range(len(self.shape))]
        first_stored = spans[-1][0] if self.tiles.counts[-1] > 1 else region(value, demand, self.shape)[-1][2]
        indent = (spans[-1][0] - first_stored) * itemsize % _LINE  # so that the stores start on a cache line
        strides = [itemsize]
        for low, high in reversed(spans[1:]):
            strides.insert(0, _pitch((high - low) * strides[0] + indent * (len(strides) == 1)))
        needed = ring_length(value, demand)
        length = min(needed, spans[0][1] - spans[0][0])
        if needed == 1:
            block = min(
                (one for one in self.free if one[1] >= strides[0]), key=lambda one: one[1], default=None
            )
            if block:
                self.free.remove(block)
            self.blocks[value] = block or (self.reserve(strides[0]), strides[0])
        start = self.blocks[value][0] if needed == 1 else self.reserve(length * strides[0])
        offset = (
            start
            + indent
            - sum(low * stride for (low, _), stride in zip(spans[1:], strides[1:], strict=True))
        )
        self.rings[value] = Operand(SCRATCH, offset, itemsize, strides, (), length, -spans[0][0])

    def in_array(self, memory: Memory, shift: Shape) -> Operand:
        offset = memory.offset + sum(by * stride for by, stride in zip(shift, memory.strides, strict=True))
        by_tile = [length * stride for length, stride in zip(self.tiles.lengths, memory.strides, strict=True)]
        return Operand(
            memory.array, offset, memory.strides[-1], memory.strides, memory.tile_strides or by_tile
        )

    def operand(self, what: Ref | Slot) -> Operand:
        if isinstance(what, Slot):
            if what[:2] not in self.slots:
                self.slots[what[:2]] = self.reserve(SCALAR_BYTES if what.temporary else _REGISTER_BYTES)
            return Operand(SCRATCH, self.slots[what[:2]], 0 if what.temporary else what.itemsize)
        value, shift = what
        if value.memory and value.kind == "scalar":
            key = value.memory.array, value.memory.offset, value.dtype.itemsize
            return Operand(SCALARS, self.scalars.setdefault(key, len(self.scalars)) * SCALAR_BYTES, 0)
        if value.memory:
            return self.in_array(value.memory, shift)
        ring = self.rings[value]
        offset = ring.offset + sum(
            by * stride for by, stride in zip(shift[1:], ring.strides[1:], strict=True)
        )
        return ring._replace(offset=offset, phase=ring.phase + shift[0])

    def operations(self, group: Sequence[Value], longest_side: int) -> list[Operation]:
        """Return a group's operation, followed by those that pad its results."""
        first = group[0]
        own = Operation(
            first.kind,
            region(first, self.demands[first], self.shape),
            self.demands[first].lead,
            period(first),
            (),
        )
        if first.kernel and first.kernel.needs_grid:
            own = own._replace(grid=(first.kernel.block_axis, first.borders[first.kernel.block_axis].first))
        for value in group:
            if value in self.in_rings:
                self.place_ring(value)
        if first.kind == "pointwise":
            program = Program(
                group, {value for value in group if value.memory or value in self.in_rings}, self.still
            )
            main = own._replace(operands=list(map(self.operand, program.operands)), steps=program.steps)
        else:
            operands = [self.operand(first.inputs[0]), self.operand(Ref(first, self.still))]
            operands += map(self.operand, self.prefetches.get(first, ()))
            main = own._replace(operands=operands, borders=first.borders, kernel=first.kernel)
            if first.kernel and any(border.mode == CONSTANT for border in first.borders[:-1]):
                constant = first.kernel.stencil.constant  # Sobel's kernel starts one element early
                main = main._replace(constant=_row_of(constant, longest_side + 1)[len(constant) :])
        pads = [
            own._replace(
                kind="pad",
                grid=own.grid if own.grid[0] == 0 else (-1, 0),
                operands=[self.rings[value]],
                borders=[NO_BORDER] * (len(self.shape) - 1) + [value.padding[0]],
                constant=_row_of(value.padding[1], 1),
            )
            for value in group
            if value.padding
        ]
        return [main, *pads]

    def release(self, done: set[Value]) -> None:
        """Free the single slices whose readers are all done."""
        for value in [value for value in self.blocks if done.issuperset(self.demands[value].readers)]:
            self.free.append(self.blocks.pop(value))


def _row_of(element: bytes, length: int) -> Array:
    return np.frombuffer(element * length, np.uint8).copy()


def assemble(
    groups: Sequence[Sequence[Value]], demands: Demands, in_rings: Sequence[Value], shape: Shape, tiles: Tiles
) -> Description:
    assembly = _Assembly(shape, tiles, demands, in_rings)
    longest_side = 0
    for value in (group[0] for group in groups if group[0].kernel):
        for axis, border in enumerate(value.borders):
            low, high = assembly.span(value, axis) if axis else (0, period(value))
            longest_side = max(longest_side, high - low + 2 * border.halo)
    operations: list[Operation] = []
    done: set[Value] = set()
    for group in groups:
        operations += assembly.operations(group, longest_side)
        done.update(group)
        assembly.release(done)
    return Description(
        shape, tiles.lengths, tiles.counts, operations, list(assembly.scalars), assembly.size, longest_side
    )
