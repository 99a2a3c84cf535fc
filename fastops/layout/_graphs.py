"""The cheapest layouts for a graph with branches, and the plan that tells of them.

Each step is a node of a flow network, whose source stands for channels first and whose sink for channels
last. The edges are laid so that a cut costs what its layouts do.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fastops._support.tables import format_table
from fastops.formats import DataLayout, layouts_of_rank
from fastops.layout._min_cut import SINK, SOURCE, Edge, sink_side
from fastops.layout._operations import Operation, tensor_shape

Shape = tuple[int, ...]
Costs = tuple[float, float]  # in, or from, channels first and channels last

_TICKS = 2**40  # in a second
_LAYOUTS = {ndim: layouts_of_rank(ndim) for ndim in (3, 4, 5)}


@dataclass(frozen=True)
class GraphConversion:
    """A copy of the input or result named `value` in the other layout, for all who want it so."""

    value: str
    source: DataLayout
    target: DataLayout
    cost: float


@dataclass(frozen=True)
class GraphPlan:
    """The layout of each step of a graph, and the conversions between them. All costs are in seconds.

    Attributes
    ----------
    operations, layouts, costs
        One of each for a step, by its name.
    conversions
        At most one for a value: those of the inputs, and then those of the steps in order.
    total_cost
        Of the steps and the conversions.
    """

    operations: Mapping[str, Operation]
    layouts: Mapping[str, DataLayout]
    costs: Mapping[str, float]
    conversions: tuple[GraphConversion, ...]
    total_cost: float

    def explain(self) -> str:
        """Print each step with its layout and cost, and the conversions. Also returns the text."""
        made = {one.value: f"to {one.target}, {one.cost * 1e3:.3f} ms" for one in self.conversions}
        rows = [("value", "step", "layout", "ms", "conversion after it")]
        rows += [
            (one.value, "input", one.source, "", made[one.value])
            for one in self.conversions
            if one.value not in self.operations
        ]
        rows += [
            (name, str(operation), self.layouts[name], f"{self.costs[name] * 1e3:.3f}", made.get(name, ""))
            for name, operation in self.operations.items()
        ]
        rows.append(("total", "", "", f"{self.total_cost * 1e3:.3f}", ""))
        text = format_table(rows, "<<<><")
        print(text)
        return text


@dataclass(frozen=True)
class Value:
    """Who makes and reads a tensor, as nodes: SOURCE and SINK for a layout that the caller has fixed."""

    shape: Shape
    maker: int
    readers: set[int]


@dataclass(frozen=True)
class Graph:
    operations: dict[str, Operation]
    values: dict[str, Value]


def _pair(entry: Any, argument: str, parts: str) -> tuple[Any, Any]:
    if not isinstance(entry, tuple | list) or len(entry) != 2:
        raise TypeError(f"{argument} must be a pair of {parts}, not {entry!r:.80}")
    return entry[0], entry[1]


def _fixed(layout: DataLayout | str, shape: Shape, argument: str) -> int:
    layout = DataLayout.parse(layout, f"the layout of {argument}")
    if layout.ndim != len(shape):
        raise ValueError(f"{argument} has shape {shape}, but {layout} has {layout.ndim} axes")
    return SOURCE if layout.is_channels_first else SINK


def checked_graph(
    steps: Mapping[str, tuple[Operation, Sequence[str]]],
    inputs: Mapping[str, tuple[Sequence[int], DataLayout | str]],
    outputs: Iterable[tuple[str, DataLayout | str]],
) -> Graph:
    """Check the arguments of `plan_graph`, and return them as a `Graph`."""
    for argument, given in (("steps", steps), ("inputs", inputs)):
        if not isinstance(given, Mapping):
            raise TypeError(f"{argument} must be a mapping from names, not {given!r:.80}")
    if not isinstance(outputs, Iterable):
        raise TypeError(f"outputs must be pairs of a name and a layout, not {outputs!r:.80}")
    operations, values = {}, {}
    for name, given_input in inputs.items():
        lengths, layout = _pair(given_input, f"inputs[{name!r}]", "a shape and a layout")
        shape = tensor_shape(lengths)
        values[name] = Value(shape, _fixed(layout, shape, f"inputs[{name!r}]"), set())
    for node, (name, step) in enumerate(steps.items(), SINK + 1):
        argument = f"steps[{name!r}]"
        operation, reads = _pair(step, argument, "an Operation and the names that it reads")
        if not isinstance(operation, Operation) or isinstance(reads, str) or not isinstance(reads, Iterable):
            raise TypeError(f"{argument} must be an Operation and a sequence of names, not {step!r}")
        if name in values:
            raise ValueError(f"{argument} has the name of an input")
        for read in reads:
            if read not in values:
                raise ValueError(f"{argument} reads {read!r}, which is neither an input nor an earlier step")
            if len(values[read].shape) != len(operation.shape):
                raise ValueError(
                    f"{argument} has {len(operation.shape)} axes, but {read!r} has shape {values[read].shape}"
                )
            values[read].readers.add(node)
        operations[name], values[name] = operation, Value(operation.output_shape, node, set())
    for output in outputs:
        name, layout = _pair(output, "each of outputs", "a name and a layout")
        if name not in values:
            raise ValueError(f"outputs has {name!r}, which is neither an input nor a step")
        values[name].readers.add(_fixed(layout, values[name].shape, f"the output {name!r}"))
    return Graph(operations, values)


def _network(graph: Graph, running: Iterable[Costs], leaving: Mapping[str, Costs]) -> tuple[int, list[Edge]]:
    """Return the flow network's number of nodes, and its edges.

    A cut pays for those that lead from channels first to last.
    """
    count, edges = SINK + 1, []
    for first_seconds, last_seconds in running:
        gain = round((first_seconds - last_seconds) * _TICKS)
        edges.append((count, SINK, gain) if gain > 0 else (SOURCE, count, -gain))
        count += 1
    for name, costs in leaving.items():
        maker, readers = graph.values[name].maker, graph.values[name].readers
        there, back = round(costs[0] * _TICKS), round(costs[1] * _TICKS)
        if len(readers) == 1:
            (any_last,) = (any_first,) = readers
        else:
            # Parting one of these two nodes from a reader costs a conversion. So the cheapest cut has it
            # follow any reader to the other side, and pays once, between it and the maker.
            any_last, any_first, count = count, count + 1, count + 2
            for reader in readers:
                edges += [(any_last, reader, there), (reader, any_first, back)]
        edges += [(maker, any_last, there), (any_first, maker, back)]
    return count, edges


def cheapest_graph_plan(
    graph: Graph, running_costs: Callable[[Operation], Costs], leaving_costs: Callable[[Shape], Costs]
) -> GraphPlan:
    """Return the plan of least cost, from a minimum cut.

    Where plans tie, every step that any of them has channels first is so.
    """
    running = {name: running_costs(operation) for name, operation in graph.operations.items()}
    leaving = {name: leaving_costs(value.shape) for name, value in graph.values.items() if value.readers}
    last_nodes = sink_side(*_network(graph, running.values(), leaving))
    layouts, costs, conversions = {}, {}, []
    for name, value in graph.values.items():
        channels_last, both = value.maker in last_nodes, _LAYOUTS[len(value.shape)]
        if name in running:
            layouts[name], costs[name] = both[channels_last], running[name][channels_last]
        if any((reader in last_nodes) != channels_last for reader in value.readers):
            conversions.append(
                GraphConversion(
                    name, both[channels_last], both[not channels_last], leaving[name][channels_last]
                )
            )
    total = sum(costs.values()) + sum(conversion.cost for conversion in conversions)
    return GraphPlan(graph.operations, layouts, costs, tuple(conversions), float(total))
