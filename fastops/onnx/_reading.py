"""Makes a `Graph` of a ModelProto.

Functions are expanded where they are called. Every value gets a name that is its own in the whole model,
subgraphs included, so that a branch can later take the place of its `If`.
"""

from collections import ChainMap
from collections.abc import Callable, Container, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fastops._arrays import FLOAT32, Array
from fastops.onnx._file import Folders, Source, array_of, onnx_module, open_model, type_name
from fastops.onnx._functions import bound_attributes, local_functions, opset_of, standard_function
from fastops.onnx._graph import DTYPES, OBJECT, Graph, ModelError, Node, NodeArg, Result, Subgraph
from fastops.onnx._operators import OPERATORS
from fastops.onnx._opsets import UPGRADED_TO, UPGRADES
from fastops.onnx._ordering import in_order, names_read, names_used
from fastops.onnx._support import Support
from fastops.onnx._types import FLOAT16, dtype_of, element_type, tensor_proto, type_of

_PLAIN_CONSTANTS = {"value_float": "f4", "value_floats": "f4", "value_int": "i8", "value_ints": "i8"}
_NUMBERS = (1, 2, 6, 7)  # the types of attribute that hold one or a list
_MOST_DEPTH = 40  # of functions and subgraphs in one another
_MOST_EXPANDED = 2**18  # nodes that come of functions, which can double at each level


@dataclass(frozen=True)
class Model:
    graph: Graph
    inputs: tuple[NodeArg, ...]
    outputs: tuple[NodeArg, ...]
    any_rank: frozenset[str]  # the inputs for which the file gives no shape


@dataclass(frozen=True)
class _Scope:
    """A graph or a function's body that is being read."""

    names: MutableMapping[str, str]  # ours, for each of the file's
    used: Container[str]  # of the file's names
    opset: int
    nodes: list[Node]
    arguments: Mapping[str, Any] = field(default_factory=dict)  # the attributes of the function's call
    depth: int = 0


def _shape(info: Any) -> list[int | str | None] | None:
    if not info.type.tensor_type.HasField("shape"):
        return None
    return [
        one.dim_value if one.HasField("dim_value") and one.dim_value >= 0 else one.dim_param or None
        for one in info.type.tensor_type.shape.dim
    ]


def _argument(info: Any, found: str | None = None) -> NodeArg:
    return NodeArg(info.name, type_of(info.type) or found or "undefined", _shape(info) or [])


class _Reader:
    def __init__(self, model: Any, folders: Folders) -> None:
        self.onnx, self.folders, self.support = onnx_module(), folders, Support()
        self.functions, self.expanded = local_functions(model), 0
        self.constants: dict[str, Array] = {}
        self.shapes: dict[str, Any] = {}  # those that the file declares
        graph = model.graph
        self.taken = {one.name for one in (*graph.input, *graph.initializer)}
        self.taken.update(name for node in graph.node for name in node.output)

    def new_name(self, name: str) -> str:
        while name in self.taken:
            name = f"{name}#{len(self.taken)}"
        self.taken.add(name)
        return name

    def define(self, scope: _Scope, name: str) -> str:
        """Return our name for a value that `scope` defines. The main graph's values keep theirs."""
        scope.names[name] = self.new_name(name) if name and scope.depth else name
        return scope.names[name]

    def array(self, tensor: Any) -> Array:
        value = array_of(tensor, self.folders)
        return value.astype(FLOAT32) if value.dtype == np.float16 else value

    def add_tensor(self, scope: _Scope, name: str, tensor: Any) -> None:
        ours = self.define(scope, name)
        if name in scope.used and self.support.declare(ours, type_name(tensor.data_type)):
            self.constants[ours] = self.array(tensor)
            self.shapes[ours] = self.constants[ours].shape

    def add_constant(self, scope: _Scope, name: str, form: str, attribute: Any) -> None:
        if form == "value":
            self.add_tensor(scope, name, attribute.t)
        elif form in _PLAIN_CONSTANTS and attribute.type in _NUMBERS:
            value = np.array(self.onnx.helper.get_attribute_value(attribute), _PLAIN_CONSTANTS[form])
            self.add_tensor(scope, name, self.onnx.numpy_helper.from_array(value))
        else:
            self.define(scope, name)
            self.support.missing.add(f"Constant with {form}")

    def add_cast(self, scope: _Scope, source: str, target: str, kind: str) -> str:
        """Add a cast that the file does not have. Only these give float16 arrays."""
        scope.nodes.append(Node("Cast", (source,), target, DTYPES[kind]))
        return target

    def attribute(self, attribute: Any) -> Any:
        if attribute.type == attribute.TENSOR:
            supported = self.support.declare("", type_name(attribute.t.data_type))
            return array_of(attribute.t, self.folders) if supported else None
        value = self.onnx.helper.get_attribute_value(attribute)
        if isinstance(value, bytes):
            return value.decode(errors="replace")
        return tuple(value) if isinstance(value, list) else value

    def attributes(self, op: str, schema: Any, given: Mapping[str, Any]) -> dict[str, Any]:
        """Return the values of a node's attributes and of its defaults. Subgraphs are left as they are."""
        signature = OPERATORS[op].signature if op in OPERATORS else None
        stated = signature.attributes.items() if signature else ()
        protos = _defaults(schema) | dict(given)
        return {name: one for name, one in stated if not isinstance(one, type)} | {
            name: self.attribute(one) for name, one in protos.items()
        }

    def add_nodes(self, scope: _Scope, nodes: Sequence[Any], own: set[str], outputs: Sequence[str]) -> None:
        if scope.depth > _MOST_DEPTH:
            raise ModelError(
                f"a function calls itself, or functions and subgraphs lie over {_MOST_DEPTH} deep"
            )
        for proto in list(in_order(nodes, own, scope.names, outputs)):
            self.add_node(scope, proto)

    def add_contents(self, scope: _Scope, graph: Any) -> None:
        """Read the weights and the nodes of a graph whose inputs are in `scope`."""
        if graph.sparse_initializer:
            self.support.missing.add("sparse weights")
        sparse = [self.define(scope, one.values.name) and one.values.name for one in graph.sparse_initializer]
        for tensor in graph.initializer:
            self.add_tensor(scope, tensor.name, tensor)
        own = {*sparse, *(one.name for one in (*graph.input, *graph.initializer))}
        self.add_nodes(scope, graph.node, own, [one.name for one in graph.output])

    def subgraph(self, outer: _Scope, graph: Any, types: Sequence[str | None], label: str) -> Subgraph:
        """Read a graph in an attribute, whose inputs have these types."""
        names, used = ChainMap[str, str]({}, outer.names), set(names_used(graph))
        scope = replace(outer, names=names, used=used, nodes=[], depth=outer.depth + 1)
        weights = {one.name for one in graph.initializer}
        infos = [one for one in graph.input if one.name not in weights]
        if len(infos) != len(types):
            raise ModelError(f"{label} is malformed: its subgraph has {len(infos)} inputs, not {len(types)}")
        inputs = tuple(self.define(scope, one.name) for one in infos)
        for name, kind, info in zip(inputs, types, infos, strict=True):
            if kind is not None:  # a sequence may be handed to a body that takes an optional one
                self.support.declare(
                    name, f"optional({kind})" if type_of(info.type) == f"optional({kind})" else kind
                )
        self.add_contents(scope, graph)
        outputs = tuple(names[one.name] for one in graph.output)
        result = Graph((), self.constants, {name: name for name in outputs}).with_nodes(scope.nodes)
        own = {"", *inputs, *result.constants, *(one.name for node in result.nodes for one in node.results)}
        captured = tuple(name for name in result.uses() if name not in own)
        shapes = dict(zip((*inputs, *outputs), map(_shape, (*infos, *graph.output)), strict=True))
        return Subgraph(result, inputs, outputs, captured, shapes)

    def call(self, outer: _Scope, proto: Any, function: Any, arguments: Mapping[str, Any]) -> None:
        """Read a function's body in place of the node that calls it."""
        if len(proto.input) > len(function.input) or len(proto.output) > len(function.output):
            raise ModelError(
                f"{proto.op_type} node {proto.name!r} has more inputs or outputs than its function"
            )
        self.expanded += len(function.node)
        if self.expanded > _MOST_EXPANDED:
            raise ModelError(f"the model's functions expand to over {_MOST_EXPANDED:,} nodes")
        names = dict.fromkeys(function.input, "")
        names.update(zip(function.input, (name and outer.names[name] for name in proto.input), strict=False))
        results = {name: own for name, own in zip(proto.output, function.output, strict=False) if name}
        used = {name for node in function.node for name in names_read(node)}
        used.update(own for name, own in results.items() if name in outer.used)
        opset = self.support.checked_opset(opset_of(function, outer.opset))
        scope = _Scope(names, used, opset, outer.nodes, arguments, outer.depth + 1)
        self.add_nodes(scope, function.node, set(function.input), list(results.values()))
        outer.names.update({name: names[own] for name, own in results.items()})

    def expand(self, scope: _Scope, proto: Any, node: Any, schema: Any, given: Mapping[str, Any]) -> None:
        """Read ONNX's definition of an operator that is not in the table, or else note it as missing."""
        types = [tensor_proto(self.support.types.get(name), self.shapes.get(name)) for name in node.input]
        before, self.support.missing = self.support.missing, set()
        if function := standard_function(schema, node, scope.opset, types):
            self.call(scope, proto, function, _defaults(schema) | dict(given))
        else:
            self.skip(scope, proto)
        if self.support.missing or not function:
            before.add(node.op_type)
        self.support.missing = before

    def skip(self, scope: _Scope, proto: Any) -> None:
        for name in proto.output:
            self.define(scope, name)

    def add_node(self, scope: _Scope, proto: Any) -> None:
        given = bound_attributes(proto, scope.arguments)
        if proto.op_type == "Constant" and not proto.domain and len(given) == len(proto.output) == 1:
            return self.add_constant(scope, proto.output[0], *given.popitem())
        function = self.functions.get((proto.domain, proto.op_type, proto.overload))
        if function is not None:
            return self.call(
                scope, proto, function, {one.name: one for one in function.attribute_proto} | given
            )
        node = self.support.outline(proto, [name and scope.names[name] for name in proto.input], given)
        if (schema := self.support.schema_of(node, scope.opset)) is None:
            return self.skip(scope, proto)
        old = schema.since_version < UPGRADED_TO and node.op_type in UPGRADES
        if node.op_type not in OPERATORS and not old:
            return self.expand(scope, proto, node, schema, given)
        attributes = self.attributes(node.op_type, schema, given)
        if (
            schema.since_version < UPGRADED_TO
            and not OPERATORS.get(node.op_type, OPERATORS["Identity"]).signature
        ):
            schema, attributes = self.upgrade(node, schema, attributes, scope.opset)
        return (
            self.skip(scope, proto)
            if schema is None
            else self.add_results(scope, proto, node, schema, attributes)
        )

    def upgrade(
        self, node: Any, schema: Any, attributes: dict[str, Any], opset: int
    ) -> tuple[Any, dict[str, Any]]:
        """Rewrite an outline of an opset before 11, and return its new schema and attributes."""
        op = node.op_type
        if (opset >= UPGRADED_TO and op != "Upsample") or (op, schema.since_version) == ("Scan", 8):
            return schema, attributes
        if op == "BatchNormalization" and not attributes.get("spatial", 1):
            self.support.missing.add(f"{op} with spatial=0")
        if op in UPGRADES and (op, schema.since_version) != ("Slice", 10):
            kind = self.support.types.get(node.input[0], "")
            with np.errstate(all="ignore"):
                new = UPGRADES[op](
                    list(node.input), attributes, np.float64 if kind == "tensor(double)" else FLOAT32
                )
            node.op_type, attributes = new.op, dict(new.attributes)
            node.input[:] = [one if isinstance(one, str) else self.add_array(one) for one in new.inputs]
        if node.op_type not in OPERATORS:
            self.support.missing.add(op)
            return None, {}
        schema = self.onnx.defs.get_schema(node.op_type, UPGRADED_TO)
        return schema, self.attributes(node.op_type, schema, {}) | attributes

    def add_array(self, value: Array) -> str:
        name = self.new_name("constant")
        self.add_tensor(_Scope({}, {name}, 0, []), name, self.onnx.numpy_helper.from_array(value))
        return name

    def add_results(
        self, scope: _Scope, proto: Any, node: Any, schema: Any, attributes: dict[str, Any]
    ) -> None:
        """Add a `Node` for each output that is used, or one for all if the operator is dynamic."""
        op, inputs, support = node.op_type, list(node.input), self.support
        if graphs := [name for name, one in attributes.items() if isinstance(one, self.onnx.GraphProto)]:
            for name in graphs:
                label = f"{op} node {node.name!r}"
                attributes[name] = self.subgraph(scope, attributes[name], support.body_types(node), label)
            attributes["captured"] = tuple({one: 0 for name in graphs for one in attributes[name].captured})
        types = support.result_types(node, schema, attributes)
        while inputs and not inputs[-1] and not graphs:
            inputs.pop()
        if op == "CastLike":  # the second gave the dtype, and its values do not matter
            del inputs[1:]
        if op == "Identity" and dtype_of(types[0]) == OBJECT:
            scope.names[proto.output[0]] = inputs[0]
            return
        if op in ("Cast", "CastLike") and types[0] == FLOAT16 and support.types.get(inputs[0]) != FLOAT16:
            inputs = [self.add_cast(scope, inputs[0], self.new_name(f"{inputs[0]} as float16"), FLOAT16)]
        sources, results = (*inputs, *attributes.get("captured", ())), []
        for place, (output, kind) in enumerate(zip(proto.output, types, strict=True)):
            name = self.define(scope, output)
            if output in scope.used:
                results.append(Result(name, dtype_of(kind), place))
                if kind is not None:
                    support.declare(name, kind)
        for name, dtype, place in results:
            made = Node(
                op, sources, name, dtype, attributes, node.name, schema.since_version, place, len(types)
            )
            if OPERATORS[op].dynamic:
                made = replace(made, siblings=tuple(results[1:]))
            support.check_node(made, self.constants)
            scope.nodes.append(made)
            if made.siblings:
                break


def _defaults(schema: Any) -> dict[str, Any]:
    return {name: one.default_value for name, one in schema.attributes.items() if one.default_value.type}


def read(source: Source, adjust: Callable[[Any], None] | None = None) -> Model:
    """Read a model into a graph, and raise a ModelError unless every node can run."""
    model, folders = open_model(source)
    if adjust:  # the caller's look at the ModelProto, which it may change
        adjust(model)
    reader, graph = _Reader(model, folders), model.graph
    support, weights = reader.support, {one.name for one in graph.initializer}
    scope = _Scope({}, set(names_used(graph)), support.checked_opset(opset_of(model, UPGRADED_TO)), [])
    inputs = tuple(_argument(one) for one in graph.input if one.name not in weights)
    if len({one.name for one in inputs} - {""}) < len(inputs):
        raise ModelError("the model's inputs do not each have a name of their own")
    reader.shapes = {one.name: _shape(one) for one in (*graph.value_info, *graph.input)}
    for one in inputs:
        name = one.name
        if one.type == FLOAT16:
            name = reader.add_cast(scope, name, reader.new_name(f"{name} as float32"), "tensor(float)")
            reader.shapes[name] = reader.shapes[one.name]
        scope.names[one.name] = name
        support.declare(name, one.type)
    reader.add_contents(scope, graph)
    values = {one.name: scope.names[one.name] for one in graph.output}
    outputs = tuple(_argument(one, support.types.get(values[one.name])) for one in graph.output)
    halves = {node.output for node in scope.nodes if node.dtype == np.float16}
    widened = {
        node.output: node.inputs[0]
        for node in scope.nodes
        if node.op in ("Cast", "CastLike") and node.inputs[0] in halves and node.dtype == FLOAT32
    }
    for one in outputs:
        if one.type == FLOAT16 and values[one.name] in widened:
            values[one.name] = widened[values[one.name]]
        elif one.type == FLOAT16 and support.types.get(values[one.name]) in DTYPES:
            name = reader.new_name(f"{one.name} as float16")
            values[one.name] = reader.add_cast(scope, values[one.name], name, FLOAT16)
    support.missing.update(
        one.type for one in (*inputs, *outputs) if element_type(one.type) == FLOAT16 != one.type
    )
    support.refuse_if_lacking()
    result = Graph((), reader.constants, values).with_nodes(scope.nodes)
    any_rank = frozenset(one.name for one in graph.input if _shape(one) is None)
    return Model(result, inputs, outputs, any_rank)
