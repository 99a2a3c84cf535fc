"""Turns a graph's nodes into the values of one stage, which all have the stage's axes.

Views are pushed down to the arrays, so a node that is seen through two views becomes two values, unless the
views differ only by a short shift. A filter that wraps around makes all that it reads periodic: the arrays
are loaded as if they repeated, and the values between them have no edge.
"""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from fastops._filtering.borders import WRAP
from fastops._fusion.graph import Dtype, Graph, Node
from fastops._fusion.pointwise import step_for
from fastops._fusion.stencils import Conversion, Kernel, Stencil, place
from fastops._fusion.views import FIXED, Axes, AxisMap, Shape, compose, strides_through
from fastops._kernels.fusion.drivers import OPEN_BORDER, type_of

Bounds = tuple[int, int]  # the first coordinate, and the one after the last
Periods = tuple[Bounds | None, ...]

UNBOUNDED: Bounds = (-(2**60), 2**60)
_LONGEST_SHARED_SHIFT = 16  # views of a node that lie further apart each compute it for themselves
_CACHE_WAYS, _CACHE_WAY_BYTES = 8, 4096  # the least that a first-level cache has
_MOST_REPEATS = 1.5  # of the elements of a costly node, before it is cheaper to store
_MOST_VALUES = 2048  # views of views can double the values at each node


class Break(Exception):
    """A node must be computed before the stage can run."""

    def __init__(self, node: int, reason: str) -> None:
        super().__init__(reason)
        self.node, self.reason = node, reason


class Unroll(Exception):
    """The stage must be lowered once for each index along one of its axes, or else break as given."""

    def __init__(self, axis: int, otherwise: Break) -> None:
        super().__init__(axis)
        self.axis, self.otherwise = axis, otherwise


class Border(NamedTuple):
    """How an operation sees its source along one axis."""

    mode: int
    halo: int
    first: int
    end: int


NO_BORDER = Border(OPEN_BORDER, 0, 0, 0)


@dataclass(eq=False)
class Memory:
    """Where a value lies in one of the stage's arrays."""

    array: int
    offset: int
    strides: Shape
    tile_strides: Shape | None = None  # unless they follow from the strides


class Ref(NamedTuple):
    """A value as its reader sees it: the reader's coordinates plus `shift` are the value's own."""

    value: "Value"
    shift: Shape


@dataclass(eq=False)
class Value:
    """What a stage reads or computes for each of its coordinates."""

    kind: Literal["array", "scalar", "pointwise", "stencil", "wrap"]
    dtype: Dtype
    node: int
    extent: tuple[Bounds, ...] = ()
    inputs: list[Ref] = field(default_factory=list)
    step: tuple[str, Any, Any] = ("", 0, 0)  # a pointwise value's kind of kernel, and its place in the table
    kernel: Kernel | None = None
    borders: tuple[Border, ...] = ()
    memory: Memory | None = None
    padding: tuple[Border, bytes] | None = None  # the border that its rows get, and the constant

    @property
    def is_computed(self) -> bool:
        return self.kind not in ("array", "scalar")


def copy_step(dtype: Dtype) -> tuple[str, int, int]:
    return "copy", dtype.itemsize.bit_length() - 1, 0


def _bounds(one: AxisMap, length: int) -> Bounds:
    """Return the coordinates at which the index lies inside an axis of this length."""
    start = one.start if one.step > 0 else length - 1 - one.start
    return -(start // abs(one.step)), -((start - length) // abs(one.step))


def _broadcast(axes: Axes, shape: Shape) -> Axes:
    """Return the map for an operand of this shape, from that for the result."""
    own = axes[len(axes) - len(shape) :]
    return tuple(one if length > 1 else AxisMap(FIXED, 0, 0) for one, length in zip(own, shape, strict=True))


def _crowds_the_cache(source: Value, kernel: Kernel) -> bool:
    """Whether a kernel would read more rows of an array at once than their few cache sets can hold."""
    if source.memory is None:
        return False
    sets = set((kernel.cells[:, :-1] @ source.memory.strides[:-1] % _CACHE_WAY_BYTES // 64).tolist())
    return len(kernel.cells) > _CACHE_WAYS * len(sets)


class Lowering:
    """The values of a stage of one shape. Each comes after those that it reads."""

    def __init__(self, graph: Graph, shape: Shape) -> None:
        self.graph, self.shape = graph, shape
        self.still = (0,) * len(shape)
        self.values: list[Value] = []
        self.arrays: list[int] = []  # the nodes that the stage reads
        self._by_placement: dict[Hashable, list[tuple[Axes, Ref]]] = {}
        self._by_meaning: dict[Hashable, Value] = {}
        self._computed: Counter[int] = Counter()  # the elements of each node, in all its placements

    def add(self, value: Value, meaning: Hashable = None) -> Ref:
        """Add a value, unless the stage has one that reads the same and has the same `meaning`."""
        if meaning is not None:
            key = meaning, value.dtype, value.extent, tuple(value.inputs)
            if (known := self._by_meaning.setdefault(key, value)) is not value:
                return Ref(known, self.still)
        if len(self.values) > _MOST_VALUES and value.is_computed:
            raise Break(value.node, "the stage would have too many operations")
        self.values.append(value)
        return Ref(value, self.still)

    def lower(self, number: int, axes: Axes, periods: Periods) -> Ref:
        """Return a node's value, whose indices follow from the stage's coordinates by `axes`."""
        node = self.graph.nodes[number]
        if node.kind == "view":
            return self.lower(self.graph.inputs[number][0], compose(node.parameters.axes, axes), periods)
        shares = [node.kind != "array" and one.step == 1 and not periods[one.axis] for one in axes]
        key = tuple(one._replace(start=0) if free else one for one, free in zip(axes, shares, strict=True))
        placed = self._by_placement.setdefault((number, key, periods), [])
        for earlier, ref in placed:
            starts = strides_through(
                axes, [a.start - b.start for a, b in zip(axes, earlier, strict=True)], len(self.shape)
            )
            if max(map(abs, starts)) <= _LONGEST_SHARED_SHIFT:
                return Ref(ref.value, tuple(a + b for a, b in zip(ref.shift, starts, strict=True)))
        ref = self._lower_anew(number, node, axes, periods)
        placed.append((axes, ref))
        return ref

    def _extent(self, node: Node, axes: Axes, periods: Periods) -> tuple[Bounds, ...]:
        extent = [UNBOUNDED] * len(self.shape)
        for one, length in zip(axes, node.shape, strict=True):
            if one.axis != FIXED and not periods[one.axis]:
                extent[one.axis] = _bounds(one, length)
        return tuple(extent)

    def _lower_anew(self, number: int, node: Node, axes: Axes, periods: Periods) -> Ref:
        extent, sources = self._extent(node, axes, periods), self.graph.inputs[number]
        if node.kind == "array":
            return self._load(number, node, axes, periods, extent)
        used = {one.axis for one in axes}
        for axis, length in enumerate(self.shape):
            if length > 1 and axis not in used:
                raise Unroll(axis, Break(number, "a smaller array is broadcast"))
        self._computed[number] += math.prod(self.shape)
        if node.costly and self._computed[number] > _MOST_REPEATS * node.size:
            raise Break(
                number, "a costly array is needed in several places, or wrapped around in several ways"
            )
        if node.kind == "filter":
            return self._filter(number, node, axes, periods)
        if node.kind == "stack":
            along = axes[node.parameters]
            if along.axis != FIXED:
                raise Unroll(along.axis, Break(number, "a stack is needed as a whole"))
            return self.lower(
                sources[along.start], axes[: node.parameters] + axes[node.parameters + 1 :], periods
            )
        inputs = [self.lower(one, _broadcast(axes, self.graph.nodes[one].shape), periods) for one in sources]
        step = step_for(node, self.graph.nodes[sources[0]].dtype)
        return self.pointwise(step, inputs, node.dtype, number, extent) if step else inputs[0]

    def _load(self, number: int, node: Node, axes: Axes, periods: Periods, extent: tuple[Bounds, ...]) -> Ref:
        """Return an array's value: in place if its rows are contiguous, and otherwise copied."""
        if number not in self.arrays:
            self.arrays.append(number)
        offset = sum(one.start * stride for one, stride in zip(axes, node.strides, strict=True))
        strides = strides_through(axes, node.strides, len(self.shape))
        memory = Memory(self.arrays.index(number), offset, strides)
        ref = self.add(Value("array" if any(strides) else "scalar", node.dtype, number, memory=memory))
        if any(strides) and any(periods):
            borders = tuple(Border(WRAP, 0, *period) if period else NO_BORDER for period in periods)
            return self.add(Value("wrap", node.dtype, number, extent, [ref], borders=borders))
        return (
            ref if strides[-1] == node.dtype.itemsize or not any(strides) else self._copy(ref, number, extent)
        )

    def _copy(self, ref: Ref, number: int, extent: tuple[Bounds, ...], purpose: Hashable = "rows") -> Ref:
        dtype = ref.value.dtype
        return self.add(Value("pointwise", dtype, number, extent, [ref], copy_step(dtype)), purpose)

    def pointwise(
        self,
        step: tuple[str, Any, Any],
        inputs: Sequence[Ref],
        dtype: Dtype,
        number: int,
        extent: tuple[Bounds, ...],
    ) -> Ref:
        if len(inputs) == 1 and inputs[0].value.kind == "scalar":  # most such kernels need whole rows
            inputs = [self._copy(inputs[0], number, extent)]
        return self.add(Value("pointwise", dtype, number, extent, list(inputs), step), step)

    def _source_periods(self, number: int, stencil: Stencil, axes: Axes, periods: Periods) -> Periods:
        """Check that a stencil's axes run along the stage's, and return the periods of its source."""
        found = list(periods)
        for axis, (_, _, mode) in stencil.windows:
            if axes[axis].step != 1:
                raise Break(number, "a filtered axis is short, picked from, or sliced with a step")
            own = _bounds(axes[axis], self.graph.nodes[number].shape[axis])
            if periods[axes[axis].axis] not in ((None, own) if mode == WRAP else (None,)):
                raise Break(number, "a later filter wraps around this one's border")
            found[axes[axis].axis] = own if mode == WRAP else None
        return tuple(found)

    def _filter(self, number: int, node: Node, axes: Axes, periods: Periods) -> Ref:
        chain = [periods]  # from the result back to the source
        for step in reversed(node.parameters):
            is_stencil = isinstance(step, Stencil)
            chain.append(self._source_periods(number, step, axes, chain[-1]) if is_stencil else chain[-1])
        ref = self.lower(self.graph.inputs[number][0], axes, chain[-1])
        for step in node.parameters:
            source_extent = self._extent(node, axes, chain.pop())
            if isinstance(step, Conversion) and step.table == "truth":
                kernel = "ufunc", np.logical_or, 2 * step.source.char
                ref = self.pointwise(kernel, [ref, ref], step.result, number, source_extent)
            elif isinstance(step, Conversion):
                whole, real = (
                    (step.source, step.result) if step.table == "load" else (step.result, step.source)
                )
                converts = step.table, type_of(whole), int(real.itemsize == 8)
                ref = self.pointwise(converts, [ref], step.result, number, source_extent)
            else:
                ref = self._stencil(
                    number, step, axes, ref, source_extent, self._extent(node, axes, chain[-1])
                )
        return ref

    def _stencil(
        self,
        number: int,
        stencil: Stencil,
        axes: Axes,
        source: Ref,
        source_extent: tuple[Bounds, ...],
        extent: tuple[Bounds, ...],
    ) -> Ref:
        places = {axis: axes[axis].axis for axis, _ in stencil.windows}
        kernel = place(stencil, places, len(self.shape))
        if kernel is None:
            raise Break(number, "the filter's rows lie across those of the result")
        if kernel.needs_grid and extent[kernel.block_axis] == UNBOUNDED:
            raise Break(number, "a later filter wraps around this one's border")
        borders = [NO_BORDER] * len(self.shape)
        for axis, (before, after, mode) in stencil.windows:
            halo = max(before, after)  # on both sides, since a border reflects one side into the other
            borders[places[axis]] = Border(OPEN_BORDER if mode == WRAP else mode, halo, *extent[places[axis]])
        if source.value.kind == "scalar" or _crowds_the_cache(source.value, kernel):
            source = self._copy(source, number, source_extent)
        if borders[-1].mode != OPEN_BORDER:
            source = self._padded(source, number, source_extent, borders[-1], stencil.constant)
        value = Value(
            "stencil", stencil.result, number, extent, [source], kernel=kernel, borders=tuple(borders)
        )
        return self.add(value, (stencil, tuple(places.values())))

    def _padded(
        self, ref: Ref, number: int, extent: tuple[Bounds, ...], border: Border, constant: bytes
    ) -> Ref:
        """Return the value with this border on its rows; a copy if they end elsewhere or have another."""
        value, shift = ref.value, ref.shift[-1]
        fits = value.is_computed and value.extent[-1] == (border.first + shift, border.end + shift)
        if not fits or (
            value.padding and (value.padding[0].mode, value.padding[1]) != (border.mode, constant)
        ):
            ref = self._copy(ref, number, extent, (border.mode, constant))
        halo = max(border.halo, ref.value.padding[0].halo if ref.value.padding else 0)
        ref.value.padding = Border(border.mode, halo, *ref.value.extent[-1]), constant
        return ref

    def store(self, ref: Ref, memory: Memory, number: int) -> None:
        """Have the stage copy a value to an array."""
        dtype, extent = ref.value.dtype, (UNBOUNDED,) * len(self.shape)
        self.add(Value("pointwise", dtype, number, extent, [ref], copy_step(dtype), memory=memory))

    def accumulate(self, ref: Ref, memory: Memory, number: int, ufunc: np.ufunc) -> None:
        """Have the stage combine a value with what an array holds, whose strides are 0 along reduced axes."""
        dtype, extent = self.graph.nodes[number].dtype, (UNBOUNDED,) * len(self.shape)
        so_far = self.add(Value("array", dtype, number, memory=memory))
        step = "ufunc", ufunc, 2 * dtype.char
        self.add(Value("pointwise", dtype, number, extent, [so_far, ref], step, memory=memory))
