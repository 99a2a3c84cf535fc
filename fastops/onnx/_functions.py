"""Finds the body of a function: one of the model's own, or ONNX's definition of an operator by others."""

from collections.abc import Mapping, Sequence
from typing import Any

from fastops.onnx._file import onnx_module


def opset_of(owner: Any, default: int) -> int:
    """Return the version of ONNX's own domain that a ModelProto or a FunctionProto imports."""
    return max((one.version for one in owner.opset_import if one.domain in ("", "ai.onnx")), default=default)


def local_functions(model: Any) -> dict[tuple[str, str, str], Any]:
    return {(one.domain, one.name, one.overload): one for one in model.functions}


def standard_function(schema: Any, node: Any, opset: int, types: Sequence[Any]) -> Any:
    """Return the FunctionProto that defines an operator, or None. `types` has a TypeProto for each input."""
    fixed = schema.function_opset_versions
    if not (versions := fixed or schema.context_dependent_function_opset_versions):
        return None
    version = max((one for one in versions if one <= opset), default=min(versions))
    try:
        if fixed:
            text = schema.get_function_with_opset_version(version)
        else:
            serialized = [one.SerializeToString() for one in types]
            text = schema.get_context_dependent_function_with_opset_version(
                version, node.SerializeToString(), serialized
            )
    except (ValueError, RuntimeError, IndexError):  # it has no body for these types or attributes
        return None
    function = onnx_module().FunctionProto.FromString(text)
    return function if function.node else None


def bound_attributes(node: Any, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return a node's AttributeProtos by name. Those that refer to the function's become its `arguments`."""
    return {
        one.name: arguments[one.ref_attr_name] if one.ref_attr_name else one
        for one in node.attribute
        if not one.ref_attr_name or one.ref_attr_name in arguments
    }
