"""The cheapest layouts for a chain, and the plan that tells of them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from fastops._cost_model.shortest_path import shortest_path
from fastops._support.tables import format_table
from fastops.formats import DataLayout
from fastops.layout._operations import Operation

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
    """The layout of each step of a chain, and the conversions between them. All costs are in seconds.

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
    """Return the chain's plan of least cost. The arguments after the first are those of `shortest_path`."""
    path = shortest_path(running, leaving, start, end)
    conversions = tuple(
        Conversion(i, here, there, leaving[i][here])
        for i, (here, there) in enumerate(pairwise([start, *path.states]))
        if here is not there
    )
    layouts = path.states[:-1]
    costs = tuple(running[i][layout] for i, layout in enumerate(layouts))
    return LayoutPlan(tuple(operations), layouts, costs, conversions, path.total, path.margins)
