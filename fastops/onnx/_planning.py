"""Finds the plan for some inputs: from the symbolic plans so far, and ahead of inputs that grow steadily."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from fastops.onnx._graph import Graph, Shape, Tensor
from fastops.onnx._plan import Plan, SymbolicPlan
from fastops.onnx._symbolic import Misfit

MOST_SYMBOLIC_PLANS = 8
# A run leaves the interpreter's code and data out of the caches, so that a plan made after it takes over
# twice as long as one made after another plan. Eight at a time have most of that gain.
MOST_AHEAD = 8

Form = tuple[Shape, np.dtype[Any], bytes | None]  # of an input; with its contents if they decide shapes
Forms = tuple[Form, ...]


class _Trend(NamedTuple):
    """The latest inputs that needed a plan, and how they came about."""

    setting: Hashable
    forms: Forms
    growth: tuple[Shape, ...] | None  # of each input, since the inputs before
    repeats: int  # how often that growth has come again


def _growth(before: Forms, after: Forms) -> tuple[Shape, ...] | None:
    """Return what each length has gained, or None if one has shrunk or anything else has changed."""
    growth = []
    for (old, *old_rest), (new, *new_rest) in zip(before, after, strict=True):
        if old_rest != new_rest or len(old) != len(new):
            return None
        growth.append(gains := tuple(map(int.__sub__, new, old)))
        if min(gains, default=0) < 0:
            return None
    return tuple(growth)


def _grown(forms: Forms, growth: Sequence[Shape]) -> Forms:
    pairs = zip(forms, growth, strict=True)
    return tuple([(tuple(map(int.__add__, form[0], gains)), form[1], form[2]) for form, gains in pairs])


class Planner:
    """Makes the plans of one graph. Threads that use it at once may repeat each other's work."""

    def __init__(self, graph: Graph, names: Sequence[str]) -> None:
        self._graph, self._names = graph, names
        self._symbolic: dict[Hashable, tuple[SymbolicPlan, ...]] = {}  # the last to be used comes first
        self._trend = _Trend(None, (), None, 0)
        self._ahead: dict[tuple[Hashable, Forms], Plan] = {}
        self.is_due = False  # whether `plan_ahead` has anything to do

    def _tensors(self, forms: Forms) -> dict[str, Tensor]:
        tensors = {}
        for name, (shape, dtype, contents) in zip(self._names, forms, strict=True):
            value = None if contents is None else np.frombuffer(contents, dtype).reshape(shape)
            tensors[name] = Tensor(shape, dtype, value)
        return tensors

    def __call__(self, setting: Hashable, forms: Forms) -> Plan:
        """Return the plan for these inputs. `setting` is the tier and the threads."""
        before = self._trend
        if plan := self._ahead.pop((setting, forms), None):
            self._trend = _Trend(setting, forms, before.growth, before.repeats + 1)
            return plan
        plan = self._plan(setting, self._tensors(forms))
        growth = _growth(before.forms, forms) if setting == before.setting else None
        repeats = before.repeats + 1 if growth and growth == before.growth else 0
        self._trend, self._ahead, self.is_due = _Trend(setting, forms, growth, repeats), {}, repeats > 1
        return plan

    def _plan(self, setting: Hashable, tensors: dict[str, Tensor]) -> Plan:
        known = self._symbolic.get(setting, ())
        for symbolic in known:
            with suppress(Misfit):
                plan = symbolic.plan_for(tensors)
                break
        else:
            symbolic = SymbolicPlan(self._graph, tensors)
            plan = symbolic.latest
        others = [one for one in known if one is not symbolic]
        self._symbolic[setting] = (symbolic, *others[: MOST_SYMBOLIC_PLANS - 1])
        return plan

    def plan_ahead(self, setting: Hashable) -> Iterator[Plan]:
        """Yield the plans that the next runs need if the inputs go on growing as they have, as a cache does.

        They are no more than the runs that have followed this trend, which bounds the work that is wasted.
        """
        (trend_setting, forms, growth, repeats), self.is_due = self._trend, False
        if growth is None or trend_setting != setting:
            return
        with suppress(Misfit):
            for _ in range(min(repeats, MOST_AHEAD)):
                forms = _grown(forms, growth)
                self._ahead[setting, forms] = plan = self._symbolic[setting][0].plan_for(self._tensors(forms))
                yield plan
