"""Along one axis: which parts of which chunks make up a block, that is, a chunk with its halo.

A block is never padded. Where the array ends, so does the block, and the operator applies its own mode
there, in every one of its passes. For "wrap" the array's far end is joined on *in the array's order*, so
that the block still begins and ends as the array does. The seam in between lies beyond the halo.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

HEAD, TAIL = 0, 1


class Piece(NamedTuple):
    """A part of a block: `take` from the source's `chunk`, or from its `face`, goes to `put` in the block."""

    chunk: int
    chunk_length: int
    take: slice
    put: slice
    face: int | None


class Span(NamedTuple):
    """The pieces of one block along an axis, its length, and in `keep` the results that are wanted."""

    pieces: tuple[Piece, ...]
    length: int
    keep: slice


def merged(chunks: Sequence[int], least: int) -> tuple[int, ...]:
    """Join neighbouring chunks until all but the last have `least` elements, lest halos dwarf them."""
    lengths = [0]
    for length in chunks:
        if length and lengths[-1] >= max(least, 1):
            lengths.append(0)
        lengths[-1] += length
    return tuple(lengths)


def _ranges(start: int, stop: int, total: int, wraps: bool) -> list[tuple[int, int]]:
    inside = max(start, 0), min(stop, total)
    if not wraps or inside == (start, stop):
        return [inside]
    if stop - start >= total:
        return [(0, total)]
    return [inside, (start + total, total)] if start < 0 else [(0, stop - total), inside]


def _pieces(
    ranges: list[tuple[int, int]], edges: list[int], depths: Sequence[int] | Mapping[int, int]
) -> Iterator[Piece]:
    filled = 0
    for start, stop in ranges:
        while start < stop:
            chunk = bisect_right(edges, start) - 1
            first, last = edges[chunk : chunk + 2]
            count = min(stop, last) - start
            put = slice(filled, filled + count)
            if last - start <= depths[chunk]:  # counted from the end, it fits the chunk and its face alike
                take = slice(start - last, start + count - last or None)
                yield Piece(chunk, last - first, take, put, TAIL)
            else:
                take = slice(start - first, start - first + count)
                yield Piece(chunk, last - first, take, put, HEAD if take.stop <= depths[chunk] else None)
            start, filled = start + count, filled + count


def span_of(ranges: list[tuple[int, int]], edges: list[int]) -> Span:
    """Return the span that joins some ranges of an axis, whose chunks have these edges and no faces."""
    length = sum(last - first for first, last in ranges)
    return Span(tuple(_pieces(ranges, edges, defaultdict(int))), length, slice(length))


def spans(
    source: Sequence[int], depths: Sequence[int], target: Sequence[int], halo: int, wraps: bool
) -> list[Span]:
    """Return a `Span` for each chunk of `target`.

    Each chunk of `source` has faces of its depth, which may be 0.
    """
    edges, found = [0, *accumulate(source)], []
    for start, stop in pairwise([0, *accumulate(target)]):
        ranges = _ranges(start - halo, stop + halo, edges[-1], wraps)
        before = sum(min(last, start) - first for first, last in ranges if first < start)
        length = sum(last - first for first, last in ranges)
        found.append(
            Span(tuple(_pieces(ranges, edges, depths)), length, slice(before, before + stop - start))
        )
    return found
