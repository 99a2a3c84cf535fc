"""The cheapest layouts for a chain, as a shortest path, and the plan that tells of it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from fastops.formats import DataLayout
from fastops.layout._operations import Operation
from fastops.runtime.table import format_table

Costs = Mapping[DataLayout, float]


@dataclass(frozen=True)
class Conversion:
    """A change of layout before step `index`; for the chain's output, `index` is the number of steps."""

    index: int
    source: DataLayout
    target: DataLayout
    cost: float


@dataclass(frozen=True)
class LayoutPlan:
    """All costs are in seconds.

    Attributes
    ----------
    operations, layouts, costs
        One of each for a step.
    conversions
        In order.
    total_cost
        Of the steps and the conversions.
    margins
        Before each step, and after the last: how much slower the best plan is that decides the other way
        about converting there. Infinite where there is no choice.
    """

    operations: tuple[Operation, ...]
    layouts: tuple[DataLayout, ...]
    costs: tuple[float, ...]
    conversions: tuple[Conversion, ...]
    total_cost: float
    margins: tuple[float, ...]

    def explain(self) -> str:
        """Print each step with its layout and cost, and why it converts or not. Also returns the text."""
        rows = [("step", "layout", "ms", "conversion before it")]
        made = {conversion.index: conversion for conversion in self.conversions}
        for i, (operation, layout, cost) in enumerate(
            zip(self.operations, self.layouts, self.costs, strict=True)
        ):
            rows.append(
                (f"{i} {operation}", layout, f"{cost * 1e3:.3f}", _reason(made.get(i), self.margins[i]))
            )
        last = made.get(len(self.operations))
        final = last.target if last else "".join(self.layouts[-1:])
        rows.append(("output", final, "", _reason(last, self.margins[-1])))
        rows.append(("total", "", f"{self.total_cost * 1e3:.3f}", ""))
        text = format_table(rows, "<<><")
        print(text)
        return text


def _reason(conversion: Conversion | None, margin: float) -> str:
    if conversion is None:
        if math.isinf(margin):
            return "none is needed"
        return f"none: the best plan with one is {margin * 1e3:.3f} ms slower"
    made = f"from {conversion.source}, {conversion.cost * 1e3:.3f} ms"
    if math.isinf(margin):
        return f"{made}: the output needs it"
    return f"{made}: the best plan without it is {margin * 1e3:.3f} ms slower"


def cheapest_plan(
    operations: Sequence[Operation],
    running: Sequence[Costs],
    leaving: Sequence[Costs],
    start: DataLayout,
    end: DataLayout | None,
) -> LayoutPlan:
    """`running[i]` is step i's cost in each layout, and `leaving[i]` that of converting from each before it.

    The output counts as one more step, which is free in the layouts that are allowed and impossible in the
    rest.
    """
    layouts = list(leaving[0])
    running = [*running, {layout: 0 if end in (None, layout) else math.inf for layout in layouts}]

    def move(i: int, source: DataLayout, target: DataLayout) -> float:
        return running[i][target] + (0 if source is target else leaving[i][source])

    behind: list[Costs] = [{layout: 0 if layout is start else math.inf for layout in layouts}]
    ahead: list[Costs] = [dict.fromkeys(layouts, 0.0)]
    for i, j in enumerate(reversed(range(len(running)))):
        behind.append({b: min(behind[-1][a] + move(i, a, b) for a in layouts) for b in layouts})
        ahead.append({a: min(move(j, a, b) + ahead[-1][b] for b in layouts) for a in layouts})
    ahead.reverse()

    total, here, chosen, conversions, margins = ahead[0][start], start, [], [], []
    for i in range(len(running)):
        there = min((move(i, here, b) + ahead[i + 1][b], b is not here, b) for b in layouts)[2]
        if there is not here:
            conversions.append(Conversion(i, here, there, leaving[i][here]))
        others = [(a, b) for a, b in product(layouts, layouts) if (a is b) != (there is here)]
        margins.append(max(min(behind[i][a] + move(i, a, b) + ahead[i + 1][b] for a, b in others) - total, 0))
        chosen.append(here := there)
    costs = tuple(running[i][layout] for i, layout in enumerate(chosen[:-1]))
    return LayoutPlan(tuple(operations), tuple(chosen[:-1]), costs, tuple(conversions), total, tuple(margins))
