"""Checks nodes against ONNX's schemas, follows their dtypes, and collects all that fastops lacks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from fastops._arrays import Array
from fastops.onnx._file import onnx_module, type_name
from fastops.onnx._graph import DTYPES, OBJECT, ModelError, Node
from fastops.onnx._operators import OPERATORS
from fastops.onnx._operators.registry import Signature
from fastops.onnx._opsets import NEWEST_OPSET, OLDEST_OPSET
from fastops.onnx._types import FLOAT, FLOAT16, dtype_of, element_type, type_of, unwrapped, widened

_LAYER_NORM_OPSET = 17
_NAMES = {dtype: name for name, dtype in DTYPES.items()}
_ATTRIBUTE_TYPES = {float: (1,), int: (2,), str: (3,), tuple: (6, 7, 8)}  # as AttributeProto numbers them
# The result's type, given the first input's, for the operators that fill or open sequences and optionals.
_CONTAINERS: dict[str, Callable[[str], str]] = {
    "SequenceConstruct": "seq({})".format,
    "SplitToSequence": "seq({})".format,
    "SequenceAt": element_type,
    "ConcatFromSequence": element_type,
    "Optional": "optional({})".format,
    "OptionalGetElement": lambda kind: unwrapped(kind, "optional"),
}


def _formal(parameters: Sequence[Any], place: int) -> Any:
    """Return the schema's parameter for the input or output at `place`. The last may stand for several."""
    return parameters[min(place, len(parameters) - 1)]


@cache
def _schema_for(op: str) -> Any:
    """Return an ONNX schema made from the operator's `signature`."""
    onnx, signature = onnx_module(), OPERATORS[op].signature
    schema, constraints = onnx.defs.OpSchema, []
    assert signature is not None

    def parameters(kind: str, words: str, optional_from: int) -> Iterator[Any]:
        for place, word in enumerate(words.split()):
            name, options = f"{kind}{place}", schema.FormalParameterOption
            constraints.append((name, [f"tensor({one})" for one in word.rstrip("?").split("|")], ""))
            option = options.Optional if word.endswith("?") or place >= optional_from else options.Single
            yield schema.FormalParameter(name, name, param_option=option)

    inputs = list(parameters("input", signature.inputs, len(signature.inputs)))
    outputs = list(parameters("output", signature.outputs, 1))
    return schema(op, "", 1, inputs=inputs, outputs=outputs, type_constraints=constraints)


@cache
def _context(opset: int) -> Any:
    onnx = onnx_module()
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = onnx.IR_VERSION, {"": opset}
    return context


def _alike(first: str | None, second: str | None) -> bool:
    """Whether two values are held in the same way, as far as their types are known."""
    return not (first and second) or widened(unwrapped(first, "optional")) == widened(
        unwrapped(second, "optional")
    )


class Support:
    def __init__(self) -> None:
        self.onnx = onnx_module()
        self.missing: set[str] = set()
        self.types: dict[str, str] = {}  # none for what comes of a missing operator

    def checked_opset(self, opset: int) -> int:
        newest = min(NEWEST_OPSET, self.onnx.defs.onnx_opset_version())
        if not 1 <= opset <= newest:
            raise ModelError(f"the model has opset {opset}, not one from {OLDEST_OPSET} to {newest}")
        return opset

    def declare(self, name: str, kind: str) -> bool:
        """Record the type of the value `name`, and return whether it is supported."""
        self.types[name] = kind
        if not (supported := element_type(kind) in DTYPES):
            self.missing.add(kind)
        return supported

    def outline(self, proto: Any, inputs: Sequence[str], attributes: Mapping[str, Any]) -> Any:
        """Return a copy of a node with these inputs and attributes, named as in the table of operators.

        Its subgraphs and external tensors are emptied, as ONNX's checker would look for what they refer to.
        """
        op = str(proto.op_type) if proto.domain in ("", "ai.onnx") else f"{proto.domain}.{proto.op_type}"
        try:
            node = self.onnx.NodeProto(op_type=op, name=proto.name, input=inputs, output=proto.output)
            for name, one in attributes.items():
                if one.type == one.GRAPH:
                    node.attribute.add(type=one.type).g.name = name
                elif one.t.data_location == one.t.EXTERNAL:
                    node.attribute.add(type=one.type, t={"data_type": one.t.data_type, "dims": [0]})
                else:
                    node.attribute.append(one)
                node.attribute[-1].name = name
        except ValueError as error:
            raise ModelError(f"{op} node {proto.name!r} is malformed: {error}") from None
        return node

    def schema_of(self, proto: Any, opset: int) -> Any:
        """Check an outline, and return its schema, or None if fastops can do nothing with the operator.

        An opset before the oldest will do where it means the same.
        """
        op, defs = proto.op_type, self.onnx.defs
        operator = OPERATORS.get(op)
        if operator and operator.signature:
            return self.checked_against(operator.signature, proto)
        if not defs.has(op) or (operator and operator.internal):
            return self.missing.add(op)
        if op == "LayerNormalization":  # which ONNX Runtime's optimizers write into files of any opset
            opset = max(opset, _LAYER_NORM_OPSET)
        schema = defs.get_schema(op, opset) if defs.has(op, opset) else None
        oldest = schema and defs.get_schema(op, max(opset, OLDEST_OPSET)).since_version
        if schema is None or schema.deprecated or schema.since_version < oldest:
            return self.missing.add(f"{op} of opset {opset}")
        try:
            self.onnx.checker.check_node(proto, _context(opset))
        except (self.onnx.checker.ValidationError, ValueError) as error:
            raise ModelError(f"{op} node {proto.name!r} is malformed: {error}") from None
        return schema

    def checked_against(self, signature: Signature, proto: Any) -> Any:
        """Check a node whose operator ONNX does not define, and return a schema for it."""
        schema, label = _schema_for(proto.op_type), f"{proto.op_type} node {proto.name!r}"
        if len(proto.input) > len(schema.inputs) or len(proto.output) > len(schema.outputs):
            return self.missing.add(
                f"{proto.op_type} with {len(proto.input)} inputs and {len(proto.output)} outputs"
            )
        if any(one.option != one.option.Optional for one in schema.inputs[len(proto.input) :]):
            raise ModelError(f"{label} is malformed: it has only {len(proto.input)} inputs")
        if absent := set(signature.required) - {one.name for one in proto.attribute}:
            raise ModelError(f"{label} is malformed: it lacks the attribute {min(absent)}")
        for one in proto.attribute:
            if (default := signature.attributes.get(one.name)) is None:
                return self.missing.add(f"{proto.op_type} with {one.name}")
            kind = default if isinstance(default, type) else type(default)
            if one.type not in _ATTRIBUTE_TYPES[kind]:
                raise ModelError(f"{label} is malformed: its {one.name} is no {kind.__name__}")
        return schema

    def bound_types(self, proto: Any, schema: Any) -> dict[str, str]:
        """Check the types of a node's inputs, and return what they make of the schema's type variables."""
        op, bound = proto.op_type, dict[str, str]()
        for place, name in enumerate(proto.input):
            formal = _formal(schema.inputs, place)
            if not name and formal.option != formal.option.Optional:
                raise ModelError(f"{op} node {proto.name!r} lacks its input {formal.name}")
            if (kind := self.types.get(name) if name else None) is None:
                continue
            same = bound.get(formal.type_str, kind) if formal.is_homogeneous else kind
            allowed = kind in formal.types or widened(kind) in formal.types
            if element_type(kind) in DTYPES and (not allowed or widened(same) != widened(kind)):
                wanted = same if allowed else f"any that {op} takes"
                raise ModelError(f"{op} node {proto.name!r} gets {name!r} as a {kind}, not {wanted}")
            bound[formal.type_str] = kind
            if place == 0 and OPERATORS[op].float32_only and kind in DTYPES and widened(kind) != FLOAT:
                self.missing.add(f"{op} on {kind}")
        return bound

    def body_types(self, proto: Any) -> list[str | None]:
        """Return the types of the inputs of a node's subgraphs."""
        types = [self.types.get(name) for name in proto.input]
        if proto.op_type == "Loop":
            return ["tensor(int64)", "tensor(bool)", *types[2:]]
        if proto.op_type == "SequenceMap":
            return [kind and unwrapped(kind, "seq") for kind in types]
        if proto.op_type == "Scan":  # the first input is optional only in opset 8, where it has the lengths
            return types if proto.input[0] else types[1:]
        return []

    def subgraph_types(self, proto: Any, attributes: Mapping[str, Any]) -> list[str | None]:
        """Check the outputs of a node's subgraphs, and return the types of the node's own."""
        op, body = proto.op_type, attributes.get("body") or attributes["then_branch"]
        types, before = [self.types.get(name) for name in body.outputs], self.body_types(proto)
        if op == "If":
            before = [self.types.get(name) for name in attributes["else_branch"].outputs]
        elif op == "Loop":
            del before[0]
        else:
            scanned = attributes.get("num_scan_inputs", len(before))
            if not 0 < scanned <= len(before):
                raise ModelError(f"{op} node {proto.name!r} is malformed: num_scan_inputs is {scanned}")
            del before[len(before) - scanned :]
        stacked = types[len(before) :]  # the others go round the loop, or come from either branch
        if (
            len(types) != len(proto.output) + (op == "Loop")
            or len(types) < len(before)
            or (op == "If" and stacked)
            or not all(map(_alike, types, before))
            or any(dtype_of(kind) == OBJECT for kind in stacked if kind and element_type(kind) in DTYPES)
        ):
            raise ModelError(f"{op} node {proto.name!r} is malformed: its subgraph's outputs do not fit it")
        if op == "If":
            return [b if b and b.startswith("optional") else a for a, b in zip(types, before, strict=True)]
        return [kind and f"seq({kind})" for kind in types] if op == "SequenceMap" else types[op == "Loop" :]

    def result_types(self, proto: Any, schema: Any, attributes: Mapping[str, Any]) -> list[str | None]:
        op, bound = proto.op_type, self.bound_types(proto, schema)
        given = [self.types.get(name) if name else None for name in proto.input]
        if "captured" in attributes:
            return self.subgraph_types(proto, attributes)
        if op == "SequenceInsert" and not _alike(given[0], given[1] and f"seq({given[1]})"):
            raise ModelError(f"{op} node {proto.name!r} puts a {given[1]} into a {given[0]}")
        if op == "BitCast" and FLOAT16 in (given[0], type_name(attributes["to"])):
            self.missing.add(f"{op} on {FLOAT16}")
        if op == "SequenceEmpty":
            return [f"seq({type_name(attributes.get('dtype', 1))})"]
        if op == "Optional" and not any(proto.input):
            return [f"optional({type_of(attributes['type']) if 'type' in attributes else None})"]
        if op in _CONTAINERS:
            return [given[0] and _CONTAINERS[op](given[0])]
        if op == "Cast":
            return [type_name(attributes["to"])]
        if op == "ConstantOfShape":
            value = attributes.get("value")
            return [FLOAT if value is None else _NAMES[value.dtype]]
        if op == "LayerNormalization":
            bound["U"] = type_name(attributes["stash_type"])
        results = [_formal(schema.outputs, place) for place in range(len(proto.output))]
        types = [min(one.types) if len(one.types) == 1 else bound.get(one.type_str) for one in results]
        dtypes = [DTYPES.get(kind or "") for kind in given]
        for place, kind in enumerate(OPERATORS[op].result_types(attributes, dtypes)[: len(types)]):
            if kind is not None:
                types[place] = type_name(kind) if isinstance(kind, int) else _NAMES[np.dtype(kind)]
        if OPERATORS[op].signature and FLOAT16 in given:
            return [FLOAT16 if kind == FLOAT else kind for kind in types]
        return types

    def check_node(self, node: Node, constants: Mapping[str, Array]) -> None:
        operator = OPERATORS[node.op]
        if operator.outputs is not None and node.place >= operator.outputs:
            self.missing.add(f"{node.op} with {node.place + 1} outputs")
        elif lacking := operator.lacks(node, constants):
            self.missing.add(f"{node.op} with {lacking}")

    def refuse_if_lacking(self) -> None:
        if self.missing:
            raise ModelError(f"the model needs what fastops.onnx lacks: {', '.join(sorted(self.missing))}")
