"""Turns a group of pointwise values into steps, and finds room for what lies between those.

Float arithmetic that follows each other becomes one chain, whose running value stays in the CPU's registers.
What a chain needs again later goes to a small temporary. Any other value takes one of the group's registers,
each a piece of a row, until its last reader is done.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from fastops._fusion.lowering import Ref, Value

_REVERSED = {
    "v+w": "v+w", "v*w": "v*w", "v-w": "w-v", "v/w": "w/v", "max(v,w)": "max(w,v)", "min(v,w)": "min(w,v)",
}  # fmt: skip


class Slot(NamedTuple):
    """A register, or a chain's temporary."""

    temporary: bool
    number: int
    itemsize: int


class Step(NamedTuple):
    """A call of one kernel, as `_kernels/fusion/pointwise.pxi` takes it."""

    kind: str
    index: tuple[Any, Any]  # type: ignore[assignment]
    operands: Sequence[int] = ()
    links: Sequence[tuple[Any, ...]] = ()  # those of `_Link`, with the operands' numbers


class _Link(NamedTuple):
    """An operation on a chain's running value, between a load from any `source` and any store."""

    code: str
    source: Ref | None
    operand: Ref | None
    target: Value | None = None


def _runs(group: Sequence[Value]) -> list[list[Value]]:
    """Return the values of each step: a chain of one type, or any other value alone."""
    runs: list[list[Value]] = []
    for value in group:
        previous = runs[-1][-1].step if runs else ("", 0, 0)
        if not (value.step[0] == previous[0] == "chain" and value.step[2] == previous[2]):
            runs.append([])
        runs[-1].append(value)
    return runs


def _chain(run: Sequence[Value], needed: Callable[[Value, int], bool]) -> list[_Link]:
    """Return a chain's links. `needed` says whether a value has more than so many readings."""
    links: list[_Link] = []
    running = None
    for value in run:
        code, (first, *others) = value.step[1], value.inputs
        if others == [first] and code == "v*w":
            code, others = "v*v", []
        if code in _REVERSED and others[0].value is running and first.value is not running:
            code, first, others = _REVERSED[code], others[0], [first]
        taken = (first.value is running) * (len(value.inputs) - len(others))
        if running and needed(running, taken):
            links[-1] = links[-1]._replace(target=running)
        source = None if taken else first
        if code == "clip":
            links += [_Link("at least", source, others[0]), _Link("at most", None, others[1])]
        else:
            links.append(_Link(code, source, others[0] if others else None))
        running = value
    return [*links[:-1], links[-1]._replace(target=running)]


class Program:
    """A group's steps, and the operands that they name by number: slots, and values outside the group."""

    def __init__(self, group: Sequence[Value], stored: Collection[Value], still: tuple[int, ...]) -> None:
        self.steps: list[Step] = []
        self.operands: dict[Ref | Slot, int] = {}
        self._stored, self._still = stored, still
        self._slots: dict[Value, Slot] = {}
        self._readings = dict.fromkeys(group, 0)  # that are still to come
        for value in group:
            for source, _ in value.inputs:
                if source in self._readings:
                    self._readings[source] += 1
        for run in _runs(group):
            self._add(run)

    def _operand(self, what: Value | Ref) -> int:
        ref = what if isinstance(what, Ref) else Ref(what, self._still)
        return self.operands.setdefault(self._slots.get(ref.value, ref), len(self.operands))

    def _allot(self, value: Value, temporary: bool) -> None:
        if value not in self._stored:
            busy = {slot.number for slot in self._slots.values() if slot.temporary == temporary}
            number = min(set(range(len(busy) + 1)) - busy)
            self._slots[value] = Slot(temporary, number, value.dtype.itemsize)

    def _add(self, run: Sequence[Value]) -> None:
        """Add a step. The slots that it reads are free only after it, as its kernel may read them twice."""
        kind, *index = run[0].step
        sources = [ref.value for value in run for ref in value.inputs if ref.value in self._readings]
        if kind == "chain":
            links = _chain(run, lambda value, taken: value in self._stored or self._readings[value] > taken)
            for value in filter(None, (link.target for link in links)):
                self._allot(value, self._readings[value] == sources.count(value))
            numbered = [(link.code, *(one and self._operand(one) for one in link[1:])) for link in links]
            self.steps.append(Step(kind, (index[1], 0), links=numbered))
        else:
            self._allot(run[0], False)
            operands = [*map(self._operand, run[0].inputs), self._operand(run[0])]
            self.steps.append(Step(kind, (index[0], index[1]), operands))
        for source in sources:
            self._readings[source] -= 1
            if not self._readings[source]:
                self._slots.pop(source, None)
