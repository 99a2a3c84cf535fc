"""What a session's options change in a model: weights, and the lengths of inputs."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from fastops._arrays import Array
from fastops.onnx._file import onnx_module, type_name

# The config entries that change an answer: their harmless values, and why no other is taken.
_ENTRIES = {
    "session.set_denormal_as_zero": (("0",), "fastops keeps denormal numbers"),
    "session.gqa_value_layout": (("BNSH",), "fastops keeps the cache in the file's own layout"),
    "session.model_external_initializers_file_folder_path": (
        ("",),
        "fastops reads weights from the model's own folder",
    ),
}


def check_entries(options: Any) -> None:
    """Refuse session options, ours or ONNX Runtime's, with a config entry that would change an answer."""
    for key, (harmless, why) in _ENTRIES.items():
        with suppress(RuntimeError, AttributeError):  # there is no such entry
            if options.get_session_config_entry(key) not in harmless:
                raise ValueError(f"sess_options has the entry {key}, but {why}")


def weights_in(graph: Any) -> Iterator[tuple[str, Any]]:
    """Yield the name and TensorProto of each initializer and constant in a graph and its subgraphs."""
    yield from ((one.name, one) for one in graph.initializer)
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.type == attribute.GRAPH:
                yield from weights_in(attribute.g)
            elif attribute.type == attribute.TENSOR and node.op_type == "Constant" and node.output:
                yield node.output[0], attribute.t


def _replace_weight(weight: Any, name: str, value: Array) -> None:
    try:
        tensor = onnx_module().numpy_helper.from_array(value, weight.name)
    except (ValueError, TypeError, NotImplementedError):
        raise ValueError(f"sess_options has the initializer {name!r} with dtype {value.dtype}") from None
    if (tensor.data_type, tensor.dims) != (weight.data_type, weight.dims):
        raise ValueError(
            f"sess_options has the initializer {name!r} as a {type_name(tensor.data_type)} of shape "
            f"{value.shape}, but the model's is a {type_name(weight.data_type)} of shape {tuple(weight.dims)}"
        )
    weight.CopyFrom(tensor)


@dataclass
class Overrides:
    weights: dict[str, Array] = field(default_factory=dict)
    named_lengths: dict[str, int] = field(default_factory=dict)
    denoted_lengths: dict[str, int] = field(default_factory=dict)  # by the denotation in lower case
    fed: frozenset[str] = frozenset()  # the inputs whose initializers are dropped, since a run gives them

    def apply(self, model: Any) -> None:
        """Make these changes in a ModelProto. Names that it does not have are passed over."""
        graph = model.graph
        for name, weight in weights_in(graph) if self.weights else ():
            if name in self.weights:
                _replace_weight(weight, name, self.weights[name])
        for one in graph.input:
            for axis, length in enumerate(one.type.tensor_type.shape.dim):
                self._fix(length, f"axis {axis} of the input {one.name!r}")
        for place in reversed(range(len(graph.initializer))) if self.fed else ():
            if graph.initializer[place].name in self.fed:
                del graph.initializer[place]

    def _fix(self, length: Any, label: str) -> None:
        named = self.named_lengths.get(length.dim_param) if length.dim_param else None
        denoted = self.denoted_lengths.get(length.denotation.lower()) if length.denotation else None
        for value in {named, denoted} - {None}:
            if length.HasField("dim_value") and 0 <= length.dim_value != value:
                raise ValueError(f"sess_options fixes {label} at {value}, but it is {length.dim_value}")
            length.dim_value = value
