"""Places all values in one block of memory, where each reuses the room of those that are no longer read."""

from bisect import insort
from collections import Counter
from collections.abc import Container, Iterable

from fastops.onnx._graph import Graph

_LINE = 64  # bytes


def assign_buffers(
    graph: Graph, inputs: Iterable[str], views: Container[str] = (), in_place: Container[str] = ()
) -> tuple[dict[str, int], int]:
    """Each value's offset in bytes, and the block's size. A view lies on its node's first input.

    A value takes the lowest gap that fits, which keeps the work in the part that is in cache. One of
    `in_place` takes the room of its node's last input, if nothing else still reads that.
    """
    owners, readers = dict[str, str](), Counter[str]()
    for node in graph.nodes:
        if node.output in views:
            owners[node.output] = owners.get(node.inputs[0], node.inputs[0])
    for name, count in graph.uses().items():
        readers[owners.get(name, name)] += count
    spans: dict[str, tuple[int, int]] = {}
    live: list[tuple[int, int]] = []

    def place(name: str) -> None:
        tensor, start = graph.tensors[name], 0
        size = -(-tensor.size * tensor.dtype.itemsize // _LINE) * _LINE
        for begin, end in live:
            if begin - start >= size:
                break
            start = end
        spans[name] = start, start + size
        insort(live, spans[name])

    for name in inputs:
        place(name)
    for node in graph.nodes:
        read = [owners.get(name, name) for name in node.inputs]
        if node.output in in_place and readers[read[-1]] == 1 and read[-1] in spans:
            spans[node.output] = spans[read.pop()]
        elif node.output not in views:
            place(node.output)
        for name in read:
            readers[name] -= 1
            if not readers[name] and name in spans:
                live.remove(spans[name])
    offsets = {name: spans[owners.get(name, name)][0] for name in (*spans, *owners)}
    return offsets, max((end for _, end in spans.values()), default=0)
