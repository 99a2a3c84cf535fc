"""Checks nodes against ONNX's schemas, follows their dtypes, and collects all that fastops lacks."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from fastops._arrays import Array
from fastops.onnx._file import onnx_module, type_name
from fastops.onnx._graph import DTYPES, ModelError, Node
from fastops.onnx._operators import OPERATORS
from fastops.onnx._operators.registry import Signature

OLDEST_OPSET, NEWEST_OPSET = 11, 29
_NAMES = {dtype: name for name, dtype in DTYPES.items()}
_ATTRIBUTE_TYPES = {float: (1,), int: (2,), str: (3,), tuple: (6, 7, 8)}  # as AttributeProto numbers them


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


class Support:
    def __init__(self, model: Any) -> None:
        self.onnx = onnx_module()
        self.missing: set[str] = set()
        self.types: dict[str, str] = {}  # none for what comes of a missing operator
        versions = [one.version for one in model.opset_import if one.domain in ("", "ai.onnx")]
        self.opset = max(versions, default=OLDEST_OPSET)
        newest = min(NEWEST_OPSET, self.onnx.defs.onnx_opset_version())
        if not 1 <= self.opset <= newest:
            raise ModelError(f"the model has opset {self.opset}, not one from {OLDEST_OPSET} to {newest}")
        self.context = self.onnx.checker.C.CheckerContext()
        self.context.ir_version, self.context.opset_imports = self.onnx.IR_VERSION, {"": self.opset}

    def declare(self, name: str, kind: str) -> bool:
        """Record the type of the value `name`, and return whether it is supported."""
        self.types[name] = kind
        if kind not in DTYPES:
            self.missing.add(kind)
        return kind in DTYPES

    def schema_of(self, proto: Any) -> Any:
        """Check a node, and return its schema, or None if fastops lacks the operator.

        An opset before the oldest will do where it means the same.
        """
        defs = self.onnx.defs
        op = str(proto.op_type) if proto.domain in ("", "ai.onnx") else f"{proto.domain}.{proto.op_type}"
        if op not in OPERATORS or OPERATORS[op].internal:
            return self.missing.add(op)
        proto.domain, proto.op_type = "", op
        if (signature := OPERATORS[op].signature) is not None:
            return self.checked_against(signature, proto)
        schema = defs.get_schema(op, self.opset) if defs.has(op, self.opset) else None
        oldest = schema and defs.get_schema(op, max(self.opset, OLDEST_OPSET)).since_version
        if schema is None or schema.deprecated or schema.since_version < oldest:
            return self.missing.add(f"{op} of opset {self.opset}")
        try:
            self.onnx.checker.check_node(proto, self.context)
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

    def result_types(self, proto: Any, schema: Any, attributes: Mapping[str, Any]) -> list[str | None]:
        op, bound, formals = proto.op_type, dict[str, str](), schema.inputs
        for place, name in enumerate(proto.input):
            formal = _formal(formals, place)
            if not name and formal.option != formal.option.Optional:
                raise ModelError(f"{op} node {proto.name!r} lacks its input {formal.name}")
            if (kind := self.types.get(name) if name else None) is None:
                continue
            if kind in DTYPES and (kind not in formal.types or bound.get(formal.type_str, kind) != kind):
                wanted = bound.get(formal.type_str) or f"any that {op} takes"
                raise ModelError(f"{op} node {proto.name!r} gets {name!r} as a {kind}, not {wanted}")
            bound[formal.type_str] = kind
            if place == 0 and OPERATORS[op].float32_only and kind in DTYPES and kind != "tensor(float)":
                self.missing.add(f"{op} on {kind}")
        if op == "Cast":
            return [type_name(attributes["to"])]
        if op == "ConstantOfShape":
            value = attributes.get("value")
            return ["tensor(float)" if value is None else _NAMES[value.dtype]]
        if op == "LayerNormalization":
            bound["U"] = type_name(attributes["stash_type"])
        results = [_formal(schema.outputs, place) for place in range(len(proto.output))]
        types = [min(one.types) if len(one.types) == 1 else bound.get(one.type_str) for one in results]
        dtypes = [DTYPES.get(self.types.get(name, "")) for name in proto.input]
        for place, kind in enumerate(OPERATORS[op].result_types(attributes, dtypes)[: len(types)]):
            if kind is not None:
                types[place] = type_name(kind) if isinstance(kind, int) else _NAMES[np.dtype(kind)]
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
