"""Places all values in one block of memory, where each reuses the room of those that are no longer read."""

import sys
from bisect import bisect
from collections import Counter
from collections.abc import Collection, Container, Iterable, Mapping
from dataclasses import dataclass

from fastops.onnx._graph import Graph, Tensor

_LINE = 64  # bytes
_LARGE = 1 << 18  # bytes; an input or output of this size takes longer to copy than its nodes take to bind
_HEADROOM = 1.25  # for a value that has outgrown its room, so that a growing cache seldom moves
_LEAST_GROWTH = 1 << 13  # bytes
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


def _owners(graph: Graph, views: Container[str]) -> dict[str, str]:
    """Return for each view the value on whose memory it lies: that of its node's first input."""
    owners: dict[str, str] = {}
    for node in graph.nodes:
        if node.output in views:
            owners[node.output] = owners.get(node.inputs[0], node.inputs[0])
    return owners


def assign_buffers(
    graph: Graph, sizes: Mapping[str, int], views: Container[str] = (), in_place: Container[str] = ()
) -> tuple[dict[str, int], int]:
    """Return the offset in bytes of each value that `sizes` names and of its views, and the block's size.

    A value takes the lowest gap that fits, which keeps the work in the part that is in cache. One of
    `in_place` takes the room of its node's last input, if nothing else still reads that.
    """
    owners, readers = _owners(graph, views), Counter[str]()
    for name, count in graph.uses().items():
        readers[owners.get(name, name)] += count
    spans, gaps = dict[str, Span](), _Gaps()

    def place(names: Iterable[str]) -> None:
        for name in filter(sizes.__contains__, names):
            spans[name] = gaps.take(-(-sizes[name] // _LINE) * _LINE)

    made = {one.name for node in graph.nodes for one in node.results}
    place(name for name in sizes if name not in made)
    for node in graph.nodes:
        read = [owners.get(name, name) for name in node.inputs]
        is_spent = node.output in in_place and readers[read[-1]] == 1 and read[-1] in spans
        if is_spent and 0 <= sizes.get(node.output, -1) <= sizes[read[-1]]:
            spans[node.output] = spans[read.pop()]
        else:
            place(one.name for one in node.results)
        for name in read:
            readers[name] -= 1
            if not readers[name] and name in spans:
                gaps.give_back(*spans[name])
    placed = [*spans, *(name for name, owner in owners.items() if owner in spans)]
    offsets = {name: spans[owners.get(name, name)][0] for name in placed}
    return offsets, max((end for _, end in spans.values()), default=0)


@dataclass(frozen=True, eq=False)
class Buffers:
    """Where a graph's values lie, for any shapes that fit.

    Large inputs and outputs lie `outside` the block: the first are read where they are, and the second get
    memory of their own on every run.
    """

    offsets: Mapping[str, int]
    size: int  # of the block
    room: Mapping[str, int]  # the bytes of each value in the block that is no view
    needed: Mapping[str, int]  # what those had to hold when they were placed
    channels_last: Container[str]
    copied_inputs: Collection[str]
    borrowed_inputs: Container[str]
    outside: Mapping[
        str, Collection[str]
    ]  # those inputs and outputs, each with all the values that lie on it
    nodes_outside: frozenset[int]  # the nodes that touch any of these
    handed_over: Mapping[str, str]  # the values that lie on an output outside, and that output

    def suit(self, changed: Iterable[tuple[Tensor, Iterable[str]]]) -> bool:
        """Whether these tensors fit the room of each value that is named with them."""
        room = self.room
        return all(
            tensor.nbytes <= min([room.get(name, sys.maxsize) for name in names]) for tensor, names in changed
        )


def _room(name: str, size: int, before: Buffers | None) -> int:
    """Return a value's room. All that have grown to nearly fill theirs get more, so they move together."""
    if not before or name not in before.room:
        return size
    had = before.room[name]
    if size <= before.needed[name] or max(_HEADROOM * size, size + _LEAST_GROWTH) <= had:
        return had
    return max(size, int(_HEADROOM * had), had + _LEAST_GROWTH)


def plan_buffers(
    graph: Graph,
    inputs: Iterable[str],
    views: Container[str],
    in_place: Container[str],
    before: Buffers | None,
) -> Buffers:
    """Place a graph's values. None gets less room than it had `before`."""
    tensors, uses, owners = graph.tensors, graph.uses(), _owners(graph, views)
    given = [name for name in inputs if uses[name] and tensors[name].value is None]
    made = [one.name for node in graph.nodes for one in node.results if one.name not in owners]
    ends = {*given, *(owners.get(name, name) for name in graph.outputs.values())}
    outside = {name: [name] for name in (*given, *made) if name in ends and tensors[name].nbytes >= _LARGE}
    for name, owner in owners.items():
        outside.get(owner, []).append(name)
    needed = {name: tensors[name].nbytes for name in (*given, *made) if name not in outside}
    room = {name: _room(name, size, before) for name, size in needed.items()}
    apart = {name: owner for owner, names in outside.items() for name in names}
    return Buffers(
        *assign_buffers(graph, room, views, in_place),
        room,
        needed,
        {node.output for node in graph.nodes if node.channels_last},
        [name for name in given if name not in outside],
        frozenset(given).intersection(outside),
        outside,
        frozenset(
            number
            for number, node in enumerate(graph.nodes)
            if any(name in apart for name in (*node.inputs, *(one.name for one in node.results)))
        ),
        {name: owner for name, owner in apart.items() if owner not in given},
    )
