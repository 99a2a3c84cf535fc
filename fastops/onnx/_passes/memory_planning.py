"""Places all values in one block of memory, where each reuses the room of those that are no longer read."""

import sys
from bisect import bisect
from collections import Counter
from collections.abc import Container, Iterable

from fastops.onnx._graph import Graph

_LINE = 64  # bytes
Span = tuple[int, int]


class _Gaps:
    """The free parts of the block, in order. The last has no end."""

    def __init__(self) -> None:
        self._spans = [(0, sys.maxsize)]

    def take(self, size: int) -> Span:
        i, (start, end) = next((i, gap) for i, gap in enumerate(self._spans) if gap[1] - gap[0] >= size)
        self._spans[i : i + 1] = [(start + size, end)] if start + size < end else []
        return start, start + size

    def give_back(self, start: int, end: int) -> None:
        if start == end:
            return
        i = bisect(self._spans, (start, end))
        if self._spans[i][0] == end:
            end = self._spans.pop(i)[1]
        if i and self._spans[i - 1][1] == start:
            start = self._spans.pop(i := i - 1)[0]
        self._spans.insert(i, (start, end))


def assign_buffers(
    graph: Graph, inputs: Iterable[str], views: Container[str] = (), in_place: Container[str] = ()
) -> tuple[dict[str, int], int]:
    """Return each value's offset in bytes, and the block's size. A view lies on its node's first input.

    A value takes the lowest gap that fits, which keeps the work in the part that is in cache. One of
    `in_place` takes the room of its node's last input, if nothing else still reads that.
    """
    owners, readers = dict[str, str](), Counter[str]()
    for node in graph.nodes:
        if node.output in views:
            owners[node.output] = owners.get(node.inputs[0], node.inputs[0])
    for name, count in graph.uses().items():
        readers[owners.get(name, name)] += count
    spans, gaps = dict[str, Span](), _Gaps()

    def place(name: str) -> None:
        spans[name] = gaps.take(-(-graph.tensors[name].nbytes // _LINE) * _LINE)

    for name in inputs:
        place(name)
    for node in graph.nodes:
        read = [owners.get(name, name) for name in node.inputs]
        if node.output in in_place and readers[read[-1]] == 1 and read[-1] in spans:
            spans[node.output] = spans[read.pop()]
        elif node.output not in views:
            place(node.output)
        for sibling in node.siblings:
            place(sibling.name)
        for name in read:
            readers[name] -= 1
            if not readers[name] and name in spans:
                gaps.give_back(*spans[name])
    offsets = {name: spans[owners.get(name, name)][0] for name in (*spans, *owners)}
    return offsets, max((end for _, end in spans.values()), default=0)
