"""Minimum cuts, by Goldberg and Tarjan's push-relabel method.

Augmenting paths would walk a long chain once for each of its steps; a preflow passes along it once.
"""

from collections import deque
from collections.abc import Iterable

SOURCE, SINK = 0, 1

Edge = tuple[int, int, int]  # from, to and capacity; whole numbers, so that ties are exact
Residual = list[dict[int, int]]  # for each node, what can still be sent to each neighbour


def sink_side(count: int, edges: Iterable[Edge]) -> set[int]:
    """Return the nodes, of `count`, that are on the sink's side of every minimum cut.

    Examples
    --------
    >>> sorted(sink_side(4, [(SOURCE, 2, 5), (2, 3, 1), (3, SINK, 5)]))
    [1, 3]
    """
    room: Residual = [{} for _ in range(count)]
    excess = [0] * count
    for tail, head, capacity in edges:
        if tail == SOURCE:
            excess[head] += capacity
        elif tail != SINK and head != SOURCE:
            room[tail][head] = room[tail].get(head, 0) + capacity
            room[head].setdefault(tail, 0)
    while True:
        heights = _distances_to_sink(room)
        reaching = [node for node in range(count) if heights[node] < count]
        active = deque(node for node in reaching if excess[node] and node != SINK)
        if not active:
            return set(reaching)
        _push(room, excess, heights, active)


def _distances_to_sink(room: Residual) -> list[int]:
    """Return each node's distance to the sink along edges with room; the node count if there is no way."""
    heights = [len(room)] * len(room)
    heights[SINK], found = 0, [SINK]
    for node in found:
        for other in room[node]:
            if heights[other] == len(room) and room[other][node]:
                heights[other] = heights[node] + 1
                found.append(other)
    return heights


def _push(room: Residual, excess: list[int], heights: list[int], active: deque[int]) -> None:
    """Move excess downhill for a while. What is trapped climbs only slowly, so the caller then looks anew."""
    for _ in range(len(room)):
        if not active:
            return
        node = active.popleft()
        lowest = len(room)
        for other, free in room[node].items():
            if free and heights[other] >= heights[node]:
                lowest = min(lowest, heights[other])
            elif free:
                if not excess[other] and other != SINK:
                    active.append(other)
                amount = min(free, excess[node])
                room[node][other] -= amount
                room[other][node] += amount
                excess[node] -= amount
                excess[other] += amount
                if not excess[node]:
                    break
        else:
            heights[node] = lowest + 1
            if heights[node] < len(room):
                active.append(node)
