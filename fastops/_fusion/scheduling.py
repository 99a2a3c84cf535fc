"""Works out how far around and ahead of a tile each value is needed, and the order in which they are made."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from fastops._fusion.lowering import UNBOUNDED, Ref, Value
from fastops._fusion.views import Shape
from fastops._kernels.fusion.drivers import BLOCK_ROWS

_LONGEST_FETCHED_STEP = 8  # bytes; a kernel fetches no more than it reads itself


@dataclass(eq=False)
class Demand:
    """What a value's readers ask of it, in relation to the tile and to the sweep along its first axis."""

    low: Shape  # added to the tile's start
    high: Shape  # added to its end
    lead: int = 0  # how far ahead of the sweep its newest slice must be
    oldest: int = 0  # how far ahead of the sweep the oldest slice is that may still be read
    readers: list[Value] = field(default_factory=list)


Demands = dict[Value, Demand]


def period(value: Value) -> int:
    """Return how many slices the value is made in at a time."""
    return BLOCK_ROWS if value.kernel and value.kernel.block_axis == 0 else 1


def ring_length(value: Value, demand: Demand) -> int:
    return demand.lead + period(value) - demand.oldest


def find_demands(values: Sequence[Value], ndim: int) -> Demands:
    demands: Demands = {}
    for reader in reversed(values):
        own = demands.setdefault(reader, Demand((0,) * ndim, (0,) * ndim))
        halos = [border.halo for border in reader.borders] or [0] * ndim
        for value, shift in reader.inputs:
            low = tuple(a + by - halo for a, by, halo in zip(own.low, shift, halos, strict=True))
            high = tuple(a + by + halo for a, by, halo in zip(own.high, shift, halos, strict=True))
            lead, oldest = own.lead + shift[0] + halos[0] + period(reader) - 1, own.lead + shift[0] - halos[0]
            demand = demands.setdefault(value, Demand(low, high, lead, oldest))
            demand.low, demand.high = tuple(map(min, demand.low, low)), tuple(map(max, demand.high, high))
            demand.lead, demand.oldest = max(demand.lead, lead), min(demand.oldest, oldest)
            demand.readers.append(reader)
    return demands


def _has_no_halo(demand: Demand) -> bool:
    return not any(demand.low) and not any(demand.high)


def write_in_place(values: list[Value], demands: Demands) -> None:
    """Drop each copy to an output whose source can be computed there instead."""
    for store in [value for value in values if value.memory and value.step[0] == "copy"]:
        source = store.inputs[0].value
        contiguous = store.memory is not None and store.memory.strides[-1] == store.dtype.itemsize
        homeless = source.is_computed and not source.memory and not source.padding
        if contiguous and homeless and _has_no_halo(demands[source]):
            source.memory = store.memory
            demands[source].readers.remove(store)
            values.remove(store)
            del demands[store]


def merge_axes(values: Sequence[Value], demands: Demands, shape: Shape) -> Shape:
    """Join the axes that every array runs through as one, if no value has a halo. Return the new shape."""
    if any(value.borders or not _has_no_halo(demands[value]) for value in values):
        return shape
    memories = list(dict.fromkeys(value.memory for value in values if value.memory))
    lengths, kept = [shape[0]], [0]
    for axis in range(1, len(shape)):
        if all(memory.strides[axis - 1] == memory.strides[axis] * shape[axis] for memory in memories):
            lengths[-1], kept[-1] = lengths[-1] * shape[axis], axis
        else:
            lengths.append(shape[axis])
            kept.append(axis)
    added = int(len(kept) == 1)  # a stage has at least two axes
    still = (0,) * (added + len(kept))
    for memory in memories:
        memory.strides = (0,) * added + tuple(memory.strides[axis] for axis in kept)
    for value in values:
        value.extent, value.inputs = (
            (UNBOUNDED,) * len(still),
            [Ref(ref.value, still) for ref in value.inputs],
        )
        demands[value].low = demands[value].high = still
    return (1,) * added + tuple(lengths)


def region(value: Value, demand: Demand, shape: Shape) -> tuple[Shape, ...]:
    """Return for each axis the value's halo before and after a tile, and the bounds of all tiles' regions."""
    return tuple(
        (low, high, max(first, low), min(end, length + high))
        for low, high, (first, end), length in zip(demand.low, demand.high, value.extent, shape, strict=True)
    )


def _in_order(values: Sequence[Value]) -> list[Value]:
    """Return the computed values, with each pointwise one put off until another kind needs it."""
    ordered: list[Value] = []
    waiting: dict[Value, None] = {}

    def release(reader: Value) -> None:
        for value, _ in reader.inputs:
            if value in waiting:
                del waiting[value]
                release(value)
        ordered.append(reader)

    for value in values:
        if value.kind == "pointwise":
            waiting[value] = None
        elif value.is_computed:
            release(value)
    return ordered + list(waiting)


def group_values(values: Sequence[Value], demands: Demands, shape: Shape) -> list[list[Value]]:
    """Return the values of each operation. Pointwise ones that follow each other over one region share it."""
    groups: list[list[Value]] = []
    previous = None
    for value in _in_order(values):
        where = (
            (region(value, demands[value], shape), demands[value].lead) if value.kind == "pointwise" else None
        )
        if where is None or where != previous:
            groups.append([])
        groups[-1].append(value)
        previous = where
    return groups


def kept_in_rings(groups: Sequence[Sequence[Value]], demands: Demands) -> list[Value]:
    """Return the values that another operation reads from the worker's memory."""
    group_of = {value: number for number, group in enumerate(groups) for value in group}
    return [
        value
        for value, number in group_of.items()
        if not value.memory and any(group_of[reader] != number for reader in demands[value].readers)
    ]


def assign_prefetches(demands: Demands) -> dict[Value, list[Ref]]:
    """Return for some passes the rows of arrays that they fetch for the sweep's next step, at most two each.

    The operations that touch the arrays have too little arithmetic to hide the wait for memory.
    """
    carriers = [value for value in demands if value.kernel and value.kernel.block_axis < 0]
    streams: dict[Hashable, Value] = {}
    for value in demands:  # the channels of an array share their cache lines
        if value.memory and value.memory.strides[0] and 0 < value.memory.strides[-1] <= _LONGEST_FETCHED_STEP:
            streams.setdefault((value.memory.array, value.memory.strides, value.memory.offset // 4096), value)
    found: dict[Value, list[Ref]] = {}
    for carrier, stream in zip(2 * carriers, reversed(streams.values()), strict=False):
        ahead = demands[stream].lead + 1 - demands[carrier].lead
        found.setdefault(carrier, []).append(Ref(stream, (ahead, *[0] * (len(demands[stream].low) - 1))))
    return found
