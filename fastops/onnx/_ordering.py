"""Puts a file's nodes in running order, and finds the values that its subgraphs take from outside."""

import heapq
from collections.abc import Container, Iterable, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

from fastops.onnx._graph import ModelError


def names_read(node: Any) -> list[str]:
    """Return the names that a NodeProto reads: its inputs, and what its subgraphs capture."""
    names = [name for name in node.input if name]
    for graph in (one.g for one in node.attribute if one.type == one.GRAPH):
        own = {one.name for one in (*graph.input, *graph.initializer)}
        own.update(name for inner in graph.node for name in inner.output)
        names += [name for name in names_used(graph) if name not in own]
    return names


def names_used(graph: Any) -> list[str]:
    """Return the names that a GraphProto's nodes and outputs read."""
    return [*(name for node in graph.node for name in names_read(node)), *(one.name for one in graph.output)]


def in_order(
    nodes: Sequence[Any], given: Container[str], outer: Container[str], outputs: Iterable[str]
) -> Iterator[Any]:
    """Yield the nodes in a running order, which is the file's as far as possible.

    `given` has the graph's own inputs and weights, and `outer` the values of the graphs around it.
    """
    makers: dict[str, int] = {}
    for i, node in enumerate(nodes):
        for name in filter(None, node.output):
            if name in makers or name in given:
                raise ModelError(f"the value {name!r} is defined twice")
            makers[name] = i
    reads = [names_read(node) for node in nodes]
    for name in [*(name for names in reads for name in names), *outputs]:
        if name not in makers and name not in given and name not in outer:
            raise ModelError(f"the value {name!r} is used, but nothing defines it")
    sorter = TopologicalSorter(
        {i: [makers[name] for name in names if name in makers] for i, names in enumerate(reads)}
    )
    try:
        sorter.prepare()
    except CycleError as error:
        names = [repr(nodes[i].output[0]) for i in error.args[1][:8]]
        raise ModelError(f"the graph has a cycle, through {' and '.join(names[1:])}") from None
    ready: list[int] = []
    while sorter.is_active():
        for i in sorter.get_ready():
            heapq.heappush(ready, i)
        sorter.done(i := heapq.heappop(ready))
        yield nodes[i]
