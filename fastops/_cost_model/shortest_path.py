"""The cheapest way through a chain whose steps can each run in one of a few states, such as layouts."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Generic, TypeVar

State = TypeVar("State", bound=Hashable)


@dataclass(frozen=True)
class Path(Generic[State]):
    """`states` and `margins` have an entry for each step, and one for the output.

    A margin is how much more the best path costs that decides the other way about changing state there.
    """

    states: tuple[State, ...]
    total: float
    margins: tuple[float, ...]


def shortest_path(
    running: Sequence[Mapping[State, float]],
    leaving: Sequence[Mapping[State, float]],
    start: State,
    end: State | None,
) -> Path[State]:
    """Return the cheapest choice of a state for each step.

    `running[i]` is step i's cost in each state, and `leaving[i]` that of changing from each before it.

    The output counts as one more step, which is free in `end` or, without that, in any state. A tie changes
    nothing.
    """
    states = list(leaving[0])
    running = [*running, {state: 0 if end in (None, state) else math.inf for state in states}]

    def move(i: int, source: State, target: State) -> float:
        return running[i][target] + (0 if source == target else leaving[i][source])

    behind = [{state: 0 if state == start else math.inf for state in states}]
    ahead = [dict.fromkeys(states, 0.0)]
    for i, j in enumerate(reversed(range(len(running)))):
        behind.append({b: min(behind[-1][a] + move(i, a, b) for a in states) for b in states})
        ahead.append({a: min(move(j, a, b) + ahead[-1][b] for b in states) for a in states})
    ahead.reverse()

    total, here, chosen, margins = ahead[0][start], start, [], []
    for i in range(len(running)):
        onward = {b: (move(i, here, b) + ahead[i + 1][b], b != here) for b in states}
        there = min(onward, key=onward.__getitem__)
        others = [(a, b) for a, b in product(states, states) if (a == b) != (there == here)]
        margins.append(max(min(behind[i][a] + move(i, a, b) + ahead[i + 1][b] for a, b in others) - total, 0))
        chosen.append(here := there)
    return Path(tuple(chosen), total, tuple(margins))
