"""What a model's file says about itself."""

from dataclasses import dataclass
from typing import Any

from fastops.onnx._file import type_name
from fastops.onnx._graph import NodeArg

_NO_VERSION = 2**63 - 1  # as ONNX Runtime gives it
_FIRST_OVERRIDABLE_IR = 4  # before it, every initializer had to be listed among the inputs


@dataclass(frozen=True)
class ModelMetadata:
    """A model's own description, under ONNX Runtime's names."""

    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def metadata_of(model: Any) -> ModelMetadata:
    """Return a ModelProto's metadata."""
    return ModelMetadata(
        model.producer_name,
        model.graph.name,
        model.domain,
        model.doc_string,
        model.graph.doc_string,
        model.model_version if model.HasField("model_version") else _NO_VERSION,
        {one.key: one.value for one in model.metadata_props},
    )


def overridable_initializers(model: Any) -> dict[str, NodeArg]:
    """Return the inputs of a ModelProto that have an initializer as their default, by name."""
    if model.ir_version < _FIRST_OVERRIDABLE_IR:
        return {}
    weights, found = {one.name: one for one in model.graph.initializer}, {}
    for one in model.graph.input:
        if weight := weights.get(one.name):
            shape = [
                length.dim_value if length.HasField("dim_value") else length.dim_param or None
                for length in one.type.tensor_type.shape.dim
            ]
            found[one.name] = NodeArg(one.name, type_name(weight.data_type), shape)
    return found
