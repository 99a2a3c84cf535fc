"""Runs models with subgraphs, sequences or shapes that depend on data, as routes of planned segments.

An `If` whose condition follows from shapes and tiny inputs does not cut a graph. It is a fork: the branch
that a run takes replaces it, and the graph that results is planned and kept. So such a model runs as one
segment for each set of branches, and a condition is only worked out for inputs of new shapes.
"""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from math import prod
from typing import Any

from fastops._arrays import Array
from fastops.onnx._executor import Executor
from fastops.onnx._graph import DTYPES, OBJECT, Graph, Node, NodeArg, Subgraph
from fastops.onnx._operators.control_flow import is_true
from fastops.onnx._passes.packing import pack_weights
from fastops.onnx._plan import AT_LOAD
from fastops.onnx._reading import Model
from fastops.onnx._reports import Profile
from fastops.onnx._routes import Route, cut, free_names
from fastops.onnx._stages import find_stages, values_read
from fastops.onnx._workspace import Workspace

_TINY = 16  # values in an input of integers or booleans, such as a shape, a rate or a switch
MOST_ROUTES = 16  # with their branches inlined; in further ones an If is a dynamic node
_MOST_REMEMBERED = 256  # shapes of inputs, with their routes


@dataclass(frozen=True)
class _Compiler:
    """What the parts of one model share. It lives as long as some part is still to be made."""

    bfloat16: bool = False
    packed: dict[object, Any] = field(default_factory=dict)  # so that two branches hold one copy of a weight
    idle: list[Workspace] = field(default_factory=list)  # so that a segment reuses the memory of the last

    def prepare(self, graph: Graph) -> Graph:
        for rewrite in AT_LOAD:
            graph = (
                pack_weights(graph, self.packed, self.bfloat16) if rewrite is pack_weights else rewrite(graph)
            )
        return graph

    def body(self, subgraph: Subgraph, constants: Mapping[str, Array], tiny: Container[str]) -> "_Body":
        outer = {name: constants[name] for name in subgraph.captured if name in constants}
        graph = replace(subgraph.graph, constants={**subgraph.graph.constants, **outer})
        small = frozenset(name for name in subgraph.captured if name in tiny and name not in outer)
        return _Body(subgraph, lambda: Flow(graph, small, self))

    def route(self, graph: Graph, tiny: frozenset[str]) -> Route:
        read = values_read(graph).intersection(free_names(graph))
        return cut(graph, find_stages(graph, tiny | read), self.prepare, self.body, self.idle)


class _Body:
    """A subgraph as a function. It is prepared when it first runs, as a branch never taken may be invalid."""

    def __init__(self, subgraph: Subgraph, make: Callable[[], "Flow"]) -> None:
        self._inputs, self._outputs = subgraph.inputs, subgraph.outputs
        self.input_shapes = [subgraph.shapes[name] for name in subgraph.inputs]
        self.output_shapes = [subgraph.shapes[name] for name in subgraph.outputs]
        self._flow: Flow | Callable[[], Flow] = make

    def __call__(self, inputs: Sequence[Any], captured: Mapping[str, Any]) -> list[Any]:
        if not isinstance(flow := self._flow, Flow):
            self._flow = flow = flow()
        feed = {**captured, **dict(zip(self._inputs, inputs, strict=True))}
        values = flow.route_for(feed).run(feed)
        return [values[name] for name in self._outputs]


def _inlined(graph: Graph, node: Node, taken: bool) -> Graph:
    """Return the graph with one branch of an If in that node's place."""
    branch: Subgraph = node.attributes["then_branch" if taken else "else_branch"]
    links = [
        Node("Optional" if dtype == OBJECT else "Identity", (branch.outputs[place],), name, dtype)
        for name, dtype, place in node.results
    ]
    at = next(i for i, one in enumerate(graph.nodes) if one is node)
    nodes = (*graph.nodes[:at], *branch.graph.nodes, *links, *graph.nodes[at + 1 :])
    return graph.with_nodes(nodes, constants={**graph.constants, **branch.graph.constants})


def _early_branching(graph: Graph, tiny: frozenset[str]) -> tuple[Node, Graph] | None:
    """Return the first If that can be decided before anything runs, and the graph of its condition."""
    if not (choices := [node for node in graph.nodes if node.op == "If"]):
        return None
    known = find_stages(graph, tiny).known
    for node in choices:
        if known.get(node.inputs[0]) == 0:
            return node, graph.with_nodes(graph.nodes, outputs={"condition": node.inputs[0]})
    return None


@dataclass
class _Fork:
    """An early If. Each side is at first the function that makes it, which holds the plain weights."""

    node: Node
    condition: Executor  # the layers before a `Shape` are planned for their shapes, but never run
    sides: dict[bool, "Route | _Fork | Callable[[], Route | _Fork]"]


def _decided(node: Node, condition: Executor, feed: Mapping[str, Any]) -> bool:
    (value,) = condition.run(feed, ["condition"])
    try:
        return is_true(value)
    except ValueError as error:
        raise ValueError(f"{node}: {error}") from None


def _copied(value: Any) -> Any:
    return (
        [one.copy() for one in value] if isinstance(value, list) else None if value is None else value.copy()
    )


class Flow:
    """A graph as it was read, which runs as an `Executor` does. Any number of threads may use it at once."""

    def __init__(self, graph: Graph, tiny: frozenset[str], compiler: _Compiler) -> None:
        self._outputs, self._tiny, self._routes = graph.outputs, tiny, count(1)
        self._names = free_names(graph)
        self._remembered: dict[object, Route] = {}
        self._is_full = False
        self._root = self._grown(graph, compiler)

    def _grown(self, graph: Graph, compiler: _Compiler) -> Route | _Fork:
        """Inline the early Ifs on constants, and return the fork of the first other, or else the route."""
        while not self._is_full and (found := _early_branching(graph, self._tiny)):
            node, probe = found[0], compiler.prepare(found[1])
            condition = Executor(probe, names := free_names(probe))
            if names:
                sides = {taken: partial(self._side, graph, node, taken, compiler) for taken in (False, True)}
                return _Fork(replace(node, attributes={}), condition, dict(sides))
            graph = _inlined(graph, node, _decided(node, condition, {}))
        self._is_full = next(self._routes) >= MOST_ROUTES
        return compiler.route(graph, self._tiny)

    def _side(self, graph: Graph, node: Node, taken: bool, compiler: _Compiler) -> Route | _Fork:
        return self._grown(_inlined(graph, node, taken), compiler)

    def route_for(self, feed: Mapping[str, Any]) -> Route:
        if isinstance(way := self._root, Route):
            return way
        key = (
            tuple([getattr(feed[name], "shape", None) for name in self._names]),
            *[feed[name].tobytes() for name in self._tiny],
        )
        if (route := self._remembered.get(key)) is not None:
            return route
        while isinstance(way, _Fork):
            taken = _decided(way.node, way.condition, feed)
            if callable(side := way.sides[taken]):
                way.sides[taken] = side = side()
            way = side
        if len(self._remembered) >= _MOST_REMEMBERED:
            self._remembered.clear()
        self._remembered[key] = way
        return way

    def run(self, feed: Mapping[str, Any], output_names: Iterable[str]) -> list[Any]:
        """Return new arrays for the named outputs: a list of them for a sequence, or None for no value."""
        route = self.route_for(feed)
        names = [self._outputs[label] for label in output_names]
        if route.whole:
            return route.whole.run(feed, names)
        values, results, fresh = route.run(feed), [], set(route.fresh)
        for name in names:
            results.append(values[name] if name in fresh else _copied(values[name]))
            fresh.discard(name)
        return results

    def explain(self, feed: Mapping[str, Any]) -> str:
        """Run the model, and describe the steps that it takes."""
        parts: list[str] = []
        self.route_for(feed).run(feed, lambda step, values: parts.append(step.describe(values)))
        return "\n\n".join(parts)

    def profile(self, feed: Mapping[str, Any], runs: int) -> Profile:
        parts: list[Profile] = []
        self.route_for(feed).run(feed, lambda step, values: parts.append(step.profile(values, runs)))
        return Profile(
            tuple(node for part in parts for node in part.nodes),
            sum(part.copying_seconds for part in parts),
            sum(part.planning_seconds for part in parts),
        )


def _is_tiny(argument: NodeArg, any_rank: Container[str]) -> bool:
    lengths = [one if isinstance(one, int) else _TINY + 1 for one in argument.shape]
    whole = argument.type in DTYPES and DTYPES[argument.type].kind != "f"
    return whole and argument.name not in any_rank and prod(lengths) <= _TINY


def executor_for(model: Model, bfloat16: bool = False) -> Executor | Flow:
    """Run the passes of loading. A model that needs no cut and has no sequence gets a plain `Executor`."""
    graph, compiler, names = model.graph, _Compiler(bfloat16), [one.name for one in model.inputs]
    tiny = frozenset(one.name for one in model.inputs if _is_tiny(one, model.any_rank))
    stages = find_stages(graph, tiny | values_read(graph).intersection(names))
    if any(stages.of_nodes) or any(one.type not in DTYPES for one in model.inputs):
        return Flow(graph, tiny, compiler)
    return Executor(compiler.prepare(graph), names)
