"""How the passes that know the shapes read constants. Each that they accept is noted in `Graph.taken`."""

from collections.abc import Callable

from fastops._arrays import Array
from fastops.nn._activations import ActivationSpec
from fastops.onnx._graph import Graph, Node
from fastops.onnx._operators.activations import activation_for


def take(graph: Graph, name: str, accepts: Callable[[Array], object]) -> Array | None:
    """Return the value of `name`, if it is a constant that suits."""
    value = graph.constants.get(name)
    if value is None or not accepts(value):
        return None
    graph.taken.add(name)
    return value


def take_number(graph: Graph, name: str, accepts: Callable[[float], bool]) -> float | None:
    value = take(graph, name, lambda value: value.size == 1 and accepts(float(value.item())))
    return None if value is None else float(value.item())


def is_number(graph: Graph, name: str, wanted: float) -> bool:
    return take_number(graph, name, lambda number: number == wanted) is not None


def take_activation(graph: Graph, node: Node) -> ActivationSpec | None:
    """Return the node as an activation that a layer can apply, with its bounds taken in; or None."""
    activation = activation_for(node, [graph.tensors.get(name) for name in node.inputs[1:]])
    if activation:
        graph.taken.update(node.inputs[1:])
    return activation
