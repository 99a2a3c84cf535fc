"""Works out what is known before the run: constants at load, and shapes once the inputs' are given."""

from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastops._arrays import Array, in_a_row
from fastops.onnx._graph import Graph, Node, Tensor, checked_shape
from fastops.onnx._operators import OPERATORS, Kernel
from fastops.onnx._operators.registry import bind_node

_SMALL = 2**18  # values; a larger result that outgrows its inputs is left to the run, and takes a buffer
# Bytes that one pass may compute, so that a small file cannot fill the memory. The rest is left to the run.
_ALLOWANCE = 2**26
_PER_WEIGHT_BYTE = 16  # more at load: enough to widen, scale and transpose 8-bit weights
_OVERDRAFT = 2**30  # for what cannot be left, because shapes depend on it
_FAULTS = (ValueError, IndexError, OverflowError)


def _naming(node: Node, tensors: Mapping[str, Tensor], error: Exception) -> ValueError:
    shapes = ", ".join(str(tensors[name].shape) for name in node.inputs if name in tensors)
    return ValueError(f"{node}, with inputs of shape {shapes}: {error}")


@contextmanager
def node_errors(node: Node, tensors: Mapping[str, Tensor]) -> Iterator[None]:
    try:
        yield
    except _FAULTS as error:
        raise _naming(node, tensors, error) from None


def build(node: Node, tensors: Mapping[str, Tensor]) -> Kernel | Array:
    built = OPERATORS[node.op].build(node, *[tensors[name] if name else None for name in node.inputs])
    checked_shape(built.shape)
    for shape in built.others if isinstance(built, Kernel) else ():
        checked_shape(shape)
    return built


def kernel_of(node: Node, tensors: Mapping[str, Tensor]) -> Kernel:
    """Build the kernel of a node that `fold_shapes` left in the graph."""
    try:  # every new shape comes this way, and `node_errors` would take as long as many a `build`
        kernel = build(node, tensors)
    except _FAULTS as error:
        raise _naming(node, tensors, error) from None
    assert isinstance(kernel, Kernel)
    return kernel


def shape_inputs(graph: Graph) -> set[str]:
    """Return the names of the values on whose contents some shape or kernel depends."""
    names: set[str] = set()
    for node in reversed(graph.nodes):
        operator = OPERATORS[node.op]
        if not operator.shapes_only and any(one.name in names for one in node.results):
            names.update(node.inputs)
        names.update(name for place, name in enumerate(node.inputs) if place in operator.reads)
    return names - {""}


@dataclass
class Budget:
    left: int = _ALLOWANCE  # bytes

    def grants(self, result: Tensor, given: list[Tensor], needed: bool) -> bool:
        if not needed and (result.nbytes > self.left or result.size > _SMALL + sum(t.size for t in given)):
            return False
        self.left -= result.nbytes
        if self.left < -_OVERDRAFT:
            raise ValueError(f"the model's shapes depend on over {_OVERDRAFT >> 30} GiB of computed values")
        return True


def _result(node: Node, tensors: Mapping[str, Tensor], needed: bool, budget: Budget) -> tuple[Tensor, bool]:
    """Return what is known of a node's result, and whether it is the first input unchanged."""
    built, given = build(node, tensors), [tensors[name] for name in node.inputs if name]
    if not isinstance(built, Kernel):
        return Tensor.of(in_a_row(np.asarray(built, node.dtype))), False
    result = Tensor(checked_shape(built.shape), node.dtype)
    if built.bind is None:
        if given[0].value is not None:
            result = Tensor.of(given[0].value.reshape(result.shape))
        return result, result.shape == given[0].shape
    known = all([one.value is not None for one in given]) and not OPERATORS[node.op].random
    if result.size == 0 or (known and budget.grants(result, given, needed)):
        result = Tensor.of(np.empty(result.shape, node.dtype))
        if result.size:
            arrays = {name: tensors[name].known for name in node.inputs if name}
            bind_node(node, built, arrays | {node.output: result.known}, False)()
    return result, False


def _joint_results(node: Node, tensors: Mapping[str, Tensor], needed: bool) -> list[Tensor]:
    """Return what is known of a `joint` operator's results. They are computed only for a shape's sake."""
    kernel = build(node, tensors)
    assert isinstance(kernel, Kernel)
    results = [Tensor(checked_shape(kernel.shape_at(place)), dtype) for _, dtype, place in node.results]
    if not needed or any(tensors[name].value is None for name in node.inputs if name):
        return results
    arrays = {
        own.name: np.empty(one.shape, one.dtype) for own, one in zip(node.results, results, strict=True)
    }
    bind_node(node, kernel, arrays | {name: tensors[name].known for name in node.inputs if name}, False)()
    return list(map(Tensor.of, arrays.values()))


def evaluate(
    node: Node, tensors: Mapping[str, Tensor], needed: bool, budget: Budget
) -> tuple[Sequence[Tensor], bool]:
    """Return what is known of a node's results, and whether the only one is the first input unchanged.

    They are `needed` if some shape depends on their values. The caller silences NumPy's warnings.
    """
    try:
        if OPERATORS[node.op].joint:
            return _joint_results(node, tensors, needed), False
        result, unchanged = _result(node, tensors, needed, budget)
    except _FAULTS as error:
        raise _naming(node, tensors, error) from None
    return [result], unchanged


class Folding(NamedTuple):
    """A folded graph, and how it came about."""

    graph: Graph
    tensors: Mapping[str, Tensor]  # also of the values that are gone
    visits: Sequence[tuple[Node, bool, bool]]  # the nodes that were evaluated: each, `needed` and `unchanged`


@np.errstate(all="ignore")
def _fold(
    graph: Graph, inputs: Mapping[str, Tensor], budget: Budget, sparing: Container[str] = ()
) -> Folding:
    tensors = {name: Tensor.of(value) for name, value in graph.constants.items()} | dict(inputs)
    deciding, nodes, same, visits = shape_inputs(graph), [], dict[str, str](), []
    for node in graph.nodes:
        node = node.reading(same)
        unchanged = node.op == "Identity"
        if not unchanged and node.op not in sparing and all(name in tensors for name in node.inputs if name):
            names = [one.name for one in node.results]
            needed = not deciding.isdisjoint(names)
            results, unchanged = evaluate(node, tensors, needed, budget)
            tensors.update(zip(names, results, strict=True))
            visits.append((node, needed, unchanged))
        if unchanged:
            same[node.output] = node.inputs[0]
        elif node.output not in tensors or tensors[node.output].value is None:
            nodes.append(node)
    constants = {name: one.value for name, one in tensors.items() if one.value is not None}
    outputs = {label: same.get(name, name) for label, name in graph.outputs.items()}
    return Folding(graph.with_nodes(nodes, constants=constants, outputs=outputs), tensors, visits)


def fold_constants(graph: Graph, sparing: Container[str] = ()) -> Graph:
    """Evaluate the nodes that depend on no input, except the operators in `sparing`, and drop Identity."""
    weights = sum(value.nbytes for value in graph.constants.values())
    return _fold(graph, {}, Budget(_ALLOWANCE + _PER_WEIGHT_BYTE * weights), sparing).graph


def follow_shapes(graph: Graph, inputs: Mapping[str, Tensor]) -> Folding:
    """Fill in `tensors`, and evaluate what depends only on shapes. The `shape_inputs` come with values."""
    graph, tensors, visits = _fold(graph, inputs, Budget())
    kept = {*graph.constants, *inputs, *(one.name for node in graph.nodes for one in node.results)}
    return Folding(replace(graph, tensors={name: tensors[name] for name in kept}), tensors, visits)
