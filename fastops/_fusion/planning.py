"""Makes the schedule of one stage: chooses its axes, lowers its graph, and prepares its operations."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastops._fusion.assembly import assemble
from fastops._fusion.explanation import StageReport
from fastops._fusion.graph import Graph, memory_order, packed_strides
from fastops._fusion.lowering import Break, Lowering, Memory, Unroll, Value
from fastops._fusion.scheduling import (
    Demands,
    find_demands,
    group_values,
    kept_in_rings,
    merge_axes,
    write_in_place,
)
from fastops._fusion.stencils import SHORTEST_ROW
from fastops._fusion.tiling import Tiles, choose_tiles
from fastops._fusion.views import FIXED, AxisMap, Shape, strides_through
from fastops._kernels.fusion.drivers import MOST_STAGE_AXES, PreparedStage

MOST_UNROLLED = 16  # copies of a stage's operations, one for each channel or member of a stack
_THREADS_OF_REDUCTIONS = 8  # their tiles must not depend on the true number, or their rounding would
_NANOSECONDS_PER_THREAD = 20e3
# A new array costs about 0.25 ns a byte. A reduced stage may have to run again, and if it takes twice as
# long as its arrays would have, that makes the program a third slower than without fusion.
_DEAREST_RECOMPUTED_NS = 0.5


class Reduction(NamedTuple):
    """What a stage does with its only root in place of storing it."""

    ufunc: np.ufunc
    axes: Shape


class Schedule(NamedTuple):
    """A prepared stage. It takes the arrays of the nodes in `sources`, and then its outputs."""

    stage: PreparedStage
    sources: list[int]
    threads: int  # the most that are worth using
    partials: int  # how many results a reduction leaves for each of its outputs
    report: StageReport


class Interruption(NamedTuple):
    """The node to compute before a stage can be planned, and why."""

    node: int
    reason: str


def reduced_layout(shape: Shape, strides: Shape, axes: Shape) -> tuple[Shape, Shape]:
    """Return the shape of a reduction's result, with the reduced axes kept, and the order of its axes."""
    return tuple(1 if axis in axes else length for axis, length in enumerate(shape)), memory_order(strides)


def _lower(
    graph: Graph, outputs: Sequence[Shape], reduction: Reduction | None, unrolled: list[int]
) -> Lowering:
    """Lower the roots once for each index along the `unrolled` axes. `outputs` are the targets' strides."""
    root = graph.nodes[graph.roots[0]]
    kept = [axis for axis in memory_order(root.strides) if root.shape[axis] > 1 and axis not in unrolled]
    own = [FIXED] * (2 - len(kept)) + kept
    lowering = Lowering(graph, tuple(1 if axis == FIXED else root.shape[axis] for axis in own))
    lowered = []
    for picks in itertools.product(*(range(root.shape[axis]) for axis in unrolled)):
        index = dict(zip(unrolled, picks, strict=True))
        axes = tuple(
            AxisMap(own.index(axis), 0, 1) if axis in kept else AxisMap(FIXED, index.get(axis, 0), 0)
            for axis in range(len(root.shape))
        )
        try:
            lowered.append((axes, [lowering.lower(one, axes, (None,) * len(own)) for one in graph.roots]))
        except Unroll as unroll:
            raise Unroll(own[unroll.axis], unroll.otherwise) from None
    for axes, refs in lowered:
        for position, (number, ref, strides) in enumerate(zip(graph.roots, refs, outputs, strict=True)):
            offset = sum(one.start * stride for one, stride in zip(axes, strides, strict=True))
            memory = Memory(len(lowering.arrays) + position, offset, strides_through(axes, strides, len(own)))
            if reduction:
                lowering.accumulate(ref, memory, number, reduction.ufunc)
            else:
                lowering.store(ref, memory, number)
    return lowering


def _split_partials(memories: Sequence[Memory], shape: Shape, tiles: Tiles, size: int) -> int:
    """Give each tile its own results along the reduced axes, `size` bytes apart, and return their number.

    Where rows are reduced, so is each slice on its own, which keeps the chain of additions short.
    """
    strides = list(memories[0].strides)
    tile_strides = [length * stride for length, stride in zip(tiles.lengths, strides, strict=True)]
    partials = 1
    for axis in reversed(range(len(shape))):
        if axis == 0 and strides[0] == strides[-1] == 0:
            strides[0], tile_strides[0] = size * partials, size * partials * tiles.lengths[0]
            partials *= shape[0]
        elif strides[axis] == 0:
            tile_strides[axis] = size * partials
            partials *= tiles.counts[axis]
    for memory in memories:
        memory.strides, memory.tile_strides = tuple(strides), tuple(tile_strides)
    return partials


def _middle_node(graph: Graph, demands: Demands) -> int:
    """Return the node after which about half of the stage's halo remains."""
    halos = {value: sum(demand.high) - sum(demand.low) for value, demand in demands.items()}
    pending = [value for value in halos if graph.nodes[value.node].array is None]
    half = max(halos.values()) / 2
    return min(pending, key=lambda value: (not value.kernel, abs(halos[value] - half))).node


def _pending_bytes(graph: Graph) -> int:
    """Return the size of all the arrays that the program would make without fusion."""
    return sum(node.size * node.dtype.itemsize for node in graph.nodes if node.kind not in ("array", "view"))


def _report(
    graph: Graph, values: Sequence[Value], shape: Shape, tiles: Tiles, stage: PreparedStage
) -> StageReport:
    kinds = Counter(node.kind for node in graph.nodes)
    passes = sum(value.kind == "stencil" for value in values)
    elementwise = kinds["ufunc"] + kinds["cast"] + kinds["where"]
    return StageReport(
        shape, tiles.lengths, kinds["filter"], passes, elementwise, len(graph.roots), stage.worker_bytes
    )


def _plan(
    graph: Graph, outputs: Sequence[Shape], reduction: Reduction | None, threads: int, unrolled: list[int]
) -> Schedule:
    root = graph.nodes[graph.roots[0]]
    lowering = _lower(graph, outputs, reduction, unrolled)
    values, demands = lowering.values, find_demands(lowering.values, len(lowering.shape))
    write_in_place(values, demands)
    shape = merge_axes(values, demands, lowering.shape)
    shortest = max(
        (value.kernel.stencil.shortest_row for value in values if value.kernel), default=SHORTEST_ROW
    )
    if shape[-1] < shortest:
        otherwise = Break(graph.roots[0], f"its rows have fewer than {shortest} elements")
        inner = [axis for axis in memory_order(root.strides) if root.shape[axis] > 1 and axis not in unrolled]
        raise Unroll(inner[-1], otherwise) if inner else otherwise
    if len(shape) > MOST_STAGE_AXES:
        raise Break(graph.roots[0], f"it has more than {MOST_STAGE_AXES} axes")
    groups = group_values(values, demands, shape)
    in_rings = kept_in_rings(groups, demands)
    tiles = choose_tiles(shape, demands, in_rings, _THREADS_OF_REDUCTIONS if reduction else threads)
    if tiles is None:
        raise Break(_middle_node(graph, demands), "the halo is too wide for tiles that fit the cache")
    partials = 1
    if reduction:
        if root.costly and tiles.nanoseconds > _DEAREST_RECOMPUTED_NS * _pending_bytes(graph):
            raise Break(graph.roots[0], "what is reduced would cost too much to compute again")
        size = math.prod(reduced_layout(root.shape, root.strides, reduction.axes)[0]) * root.dtype.itemsize
        partials = _split_partials(
            [one.memory for one in values if one.memory and one.is_computed], shape, tiles, size
        )
    stage = PreparedStage(assemble(groups, demands, in_rings, shape, tiles))
    worthwhile = max(1, int(tiles.nanoseconds / _NANOSECONDS_PER_THREAD))
    return Schedule(stage, lowering.arrays, worthwhile, partials, _report(graph, values, shape, tiles, stage))


def plan(
    graph: Graph, outputs: Sequence[Shape], reduction: Reduction | None, threads: int
) -> Schedule | Interruption:
    """Return the schedule for roots of one shape, or else the node to compute first and the reason."""
    root = graph.nodes[graph.roots[0]]
    if reduction:
        shape, order = reduced_layout(root.shape, root.strides, reduction.axes)
        strides = packed_strides(shape, root.dtype.itemsize, order)
        outputs = [tuple(0 if axis in reduction.axes else stride for axis, stride in enumerate(strides))]
    unrolled: list[int] = []
    while True:
        try:
            return _plan(graph, outputs, reduction, threads, unrolled)
        except Break as stop:
            return Interruption(stop.node, stop.reason)
        except Unroll as unroll:
            unrolled.append(unroll.axis)
            if math.prod(root.shape[axis] for axis in unrolled) > MOST_UNROLLED:
                return Interruption(unroll.otherwise.node, unroll.otherwise.reason)
