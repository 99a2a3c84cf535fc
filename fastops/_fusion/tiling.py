"""Chooses a stage's tiles: small enough for the cache, but large enough that little is computed twice."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from fastops._fusion.lowering import Value
from fastops._fusion.scheduling import Demands, ring_length
from fastops._fusion.views import Shape
from fastops._kernels.fusion.drivers import BLOCK_ROWS, WIDEST_LANES

MOST_BYTES = 6 << 20  # of one worker's rings
_MOST_REDUNDANCY = 1.6  # beyond this, storing an array in the middle of the stage is cheaper

# Estimates, fitted roughly to corner detectors and local statistics on an AMD Zen 3.
_CACHED_BYTES = 1 << 20  # rings up to this size stay close enough to the core
_COST_PER_DOUBLING = 0.1  # of the rings beyond that
_ROW_OVERHEAD = 96  # what starting a row costs, in elements
_LIVE_SLICES = 3  # of the values that need no ring, which take turns in the same memory
_POINTWISE_NS, _MATH_NS, _STENCIL_NS, _NS_PER_CELL = 0.1, 2.0, 0.15, 0.04

_LONGEST_ROW = 1 << 15  # bounds the spare rows, and the terms that a sum adds one after another
_TASKS_PER_THREAD = 4  # so that a thread that is held up does not hold up the others
_SLOWEST_SPLIT = 1.06  # the most that such further tasks may add to the work


class Tiles(NamedTuple):
    lengths: Shape
    counts: Shape
    nanoseconds: float  # an estimate for the whole stage


def _nanoseconds(value: Value) -> float:
    if value.kernel:
        return _STENCIL_NS + _NS_PER_CELL * max(value.kernel.size, len(value.kernel.cells))
    return _MATH_NS if value.step[0] in ("unary", "binary") else _POINTWISE_NS * value.is_computed


class _Costs:
    """A stage's work and memory for any number of tiles along each axis."""

    def __init__(self, shape: Shape, demands: Demands, in_rings: Sequence[Value]) -> None:
        self.shape = shape
        self.work: dict[Shape, float] = Counter()  # type: ignore[assignment]
        self.bytes: Counter[Shape] = Counter()
        halos = {
            value: tuple(high - low for low, high in zip(demand.low, demand.high, strict=True))
            for value, demand in demands.items()
        }
        for value, halo in halos.items():
            self.work[halo] += _nanoseconds(value)
        self.nanoseconds_each = sum(self.work.values())
        lengths = {value: ring_length(value, demands[value]) for value in in_rings}
        passing = sorted(
            (value for value in in_rings if lengths[value] == 1), key=lambda one: -sum(halos[one])
        )
        for value in [value for value in in_rings if lengths[value] > 1] + passing[:_LIVE_SLICES]:
            self.bytes[halos[value]] += min(lengths[value], shape[0] + halos[value][0]) * value.dtype.itemsize

    def tiles(self, wanted: Shape) -> Tiles:
        """Return about so many tiles along each axis. The last along x is at least a vector long."""
        grains = [BLOCK_ROWS] * (len(wanted) - 1) + [WIDEST_LANES]
        lengths = [
            min(length, -(-length // (count * grain)) * grain)
            for length, count, grain in zip(self.shape, wanted, grains, strict=True)
        ]
        counts = [-(-length // tile) for length, tile in zip(self.shape, lengths, strict=True)]
        counts[-1] = max(1, -(-(self.shape[-1] - WIDEST_LANES + 1) // lengths[-1]))
        return Tiles(tuple(lengths), tuple(counts), self.nanoseconds_each * math.prod(self.shape))

    def memory(self, tiles: Tiles) -> int:
        return sum(
            size * math.prod(tile + one for tile, one in zip(tiles.lengths[1:], halo[1:], strict=True))
            for halo, size in self.bytes.items()
        )

    def redundancy(self, tiles: Tiles) -> float:
        """Return how many times the least possible work is done."""
        done = 0.0
        for halo, work in self.work.items():
            sides = zip(self.shape, tiles.counts, halo, strict=True)
            done += work * math.prod(1 + (count - 1) * one / length for length, count, one in sides)
        return done / self.nanoseconds_each

    def time(self, tiles: Tiles) -> float:
        misses = _COST_PER_DOUBLING * math.log2(max(1, self.memory(tiles) / _CACHED_BYTES))
        return self.redundancy(tiles) * (1 + misses) * (1 + _ROW_OVERHEAD / tiles.lengths[-1])

    def best_split(self, wanted: Shape, first_axis: int) -> Shape | None:
        """Return the counts with the one axis halved that leaves the least time; None if none can be."""
        tasks = math.prod(self.tiles(wanted).counts)
        splits = [
            (*wanted[:axis], 2 * wanted[axis], *wanted[axis + 1 :]) for axis in range(first_axis, len(wanted))
        ]
        possible = [split for split in splits if math.prod(self.tiles(split).counts) > tasks]
        return min(possible, key=lambda split: self.time(self.tiles(split)), default=None)


def choose_tiles(shape: Shape, demands: Demands, in_rings: Sequence[Value], threads: int) -> Tiles | None:
    """Return the tiles for so many threads; None if the halos leave none that both fit and pay."""
    costs = _Costs(shape, demands, in_rings)
    wanted = (1,) * (len(shape) - 1) + (-(-shape[-1] // _LONGEST_ROW),)
    while split := costs.best_split(wanted, 1):
        present = costs.tiles(wanted)
        if costs.memory(present) <= MOST_BYTES and costs.time(costs.tiles(split)) >= costs.time(present):
            break
        wanted = split
    alone = costs.tiles(wanted)
    if costs.memory(alone) > MOST_BYTES or costs.redundancy(alone) > _MOST_REDUNDANCY:
        return None
    while threads > 1 and (split := costs.best_split(wanted, 0)):
        tasks = math.prod(costs.tiles(wanted).counts)
        costly = costs.time(costs.tiles(split)) > _SLOWEST_SPLIT * costs.time(alone)
        if tasks >= threads * (1 if costly else _TASKS_PER_THREAD):
            break
        wanted = split
    return costs.tiles(wanted)
