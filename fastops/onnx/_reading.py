"""Makes a `Graph` of a ModelProto."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from fastops._arrays import Array
from fastops.onnx._file import Source, array_of, onnx_module, open_model, type_name
from fastops.onnx._graph import DTYPES, Graph, ModelError, Node, NodeArg
from fastops.onnx._operators import OPERATORS
from fastops.onnx._options import apply_session_options
from fastops.onnx._support import Support

_PLAIN_CONSTANTS = {"value_float": "f4", "value_floats": "f4", "value_int": "i8", "value_ints": "i8"}
_NUMBERS = (1, 2, 6, 7)  # the types of attribute that hold one or a list


@dataclass(frozen=True)
class Model:
    graph: Graph
    inputs: tuple[NodeArg, ...]
    outputs: tuple[NodeArg, ...]
    any_rank: frozenset[str]  # the inputs for which the file gives no shape


def _argument(info: Any) -> NodeArg:
    tensor, kind = info.type.tensor_type, info.type.WhichOneof("value")
    shape = [
        one.dim_value if one.HasField("dim_value") and one.dim_value >= 0 else one.dim_param or None
        for one in tensor.shape.dim
    ]
    return NodeArg(info.name, type_name(tensor.elem_type) if kind == "tensor_type" else str(kind), shape)


def _in_order(nodes: Sequence[Any], given: set[str], outputs: Sequence[NodeArg]) -> Iterator[Any]:
    """Yield the nodes in a running order, which is the file's as far as possible."""
    makers: dict[str, int] = {}
    for i, node in enumerate(nodes):
        for name in filter(None, node.output):
            if name in makers or name in given:
                raise ModelError(f"the value {name!r} is defined twice")
            makers[name] = i
    for name in [*(name for node in nodes for name in node.input if name), *(one.name for one in outputs)]:
        if name not in makers and name not in given:
            raise ModelError(f"the value {name!r} is used, but nothing defines it")
    sorter = TopologicalSorter(
        {i: [makers[name] for name in node.input if name in makers] for i, node in enumerate(nodes)}
    )
    try:
        sorter.prepare()
    except CycleError as error:
        names = [repr(nodes[i].output[0]) for i in error.args[1][:8]]
        raise ModelError(f"the graph has a cycle, through {' and '.join(names[1:])}") from None
    ready: list[int] = []
    while sorter.is_active():
        for i in sorter.get_ready():
            heapq.heappush(ready, i)
        sorter.done(i := heapq.heappop(ready))
        yield nodes[i]


class _Reader:
    def __init__(self, model: Any, folder: str | None) -> None:
        self.folder, self.support = folder, Support(model)
        self.constants: dict[str, Array] = {}
        self.nodes: list[Node] = []
        self.used = {name for node in model.graph.node for name in node.input if name}
        self.used.update(one.name for one in model.graph.output)

    def add_tensor(self, name: str, tensor: Any) -> None:
        if name in self.used and self.support.declare(name, type_name(tensor.data_type)):
            self.constants[name] = array_of(tensor, self.folder)

    def add_constant(self, name: str, attribute: Any) -> None:
        onnx = onnx_module()
        if attribute.name == "value":
            self.add_tensor(name, attribute.t)
        elif attribute.name in _PLAIN_CONSTANTS and attribute.type in _NUMBERS:
            value = np.array(onnx.helper.get_attribute_value(attribute), _PLAIN_CONSTANTS[attribute.name])
            self.add_tensor(name, onnx.numpy_helper.from_array(value))
        else:
            self.support.missing.add(f"Constant with {attribute.name}")

    def attribute(self, attribute: Any) -> Any:
        if attribute.type == attribute.TENSOR:
            supported = self.support.declare("", type_name(attribute.t.data_type))
            return array_of(attribute.t, self.folder) if supported else None
        value = onnx_module().helper.get_attribute_value(attribute)
        if isinstance(value, bytes):
            return value.decode(errors="replace")
        return tuple(value) if isinstance(value, list) else value

    def add_node(self, proto: Any) -> None:
        if (
            proto.op_type == "Constant"
            and not proto.domain
            and len(proto.attribute) == len(proto.output) == 1
        ):
            return self.add_constant(proto.output[0], proto.attribute[0])
        if (schema := self.support.schema_of(proto)) is None:
            return None
        defaults = [one.default_value for one in schema.attributes.values() if one.default_value.type]
        attributes = {one.name: self.attribute(one) for one in (*defaults, *proto.attribute)}
        if signature := OPERATORS[proto.op_type].signature:
            stated = signature.attributes.items()
            attributes = {name: one for name, one in stated if not isinstance(one, type)} | attributes
        inputs, types = list(proto.input), self.support.result_types(proto, schema, attributes)
        while inputs and not inputs[-1]:
            inputs.pop()
        if proto.op_type == "CastLike":  # the second gave the dtype, and its values do not matter
            del inputs[1:]
        for place, (output, kind) in enumerate(zip(proto.output, types, strict=True)):
            if output in self.used and kind is not None:
                self.support.declare(output, kind)
            if output in self.used:
                node = Node(
                    proto.op_type,
                    tuple(inputs),
                    output,
                    DTYPES.get(kind or "", np.dtype("V")),  # without one, the model will be refused
                    attributes,
                    proto.name,
                    schema.since_version,
                    place,
                    len(types),
                )
                self.support.check_node(node, self.constants)
                self.nodes.append(node)
        return None


def read(source: Source, sess_options: object = None) -> Model:
    """Read a model into a graph, and raise a ModelError unless every node can run."""
    model, folder = open_model(source)
    apply_session_options(sess_options, model)
    reader, graph = _Reader(model, folder), model.graph
    weights = {one.name: one for one in graph.initializer}
    sparse = {one.values.name for one in graph.sparse_initializer}
    inputs = tuple(_argument(one) for one in graph.input if one.name not in weights)
    outputs = tuple(map(_argument, graph.output))
    if len({one.name for one in inputs} - {""}) < len(inputs):
        raise ModelError("the model's inputs do not each have a name of their own")
    nodes = list(_in_order(graph.node, {*weights, *sparse, *(one.name for one in inputs)}, outputs))
    if sparse:
        reader.support.missing.add("sparse weights")
    for one in inputs:
        reader.support.declare(one.name, one.type)
    for name, tensor in weights.items():
        reader.add_tensor(name, tensor)
    for node in nodes:
        reader.add_node(node)
    reader.support.refuse_if_lacking()
    result = Graph((), reader.constants, {one.name: one.name for one in outputs}).with_nodes(reader.nodes)
    any_rank = frozenset(one.name for one in graph.input if not one.type.tensor_type.HasField("shape"))
    return Model(result, inputs, outputs, any_rank)
