"""An ONNX file on OpenVINO's CPU device, behind ONNX Runtime's calling convention."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from fastops._support.extras import require
from fastops.onnx import NodeArg

_CONVERTER = "openvino.tools.ovc"
_TYPES = {"float32": "float", "float64": "double"}


def import_openvino() -> Any:
    """Import OpenVINO without its model converter, whose import sends telemetry."""
    hidden = _CONVERTER not in sys.modules
    if hidden:
        sys.modules[_CONVERTER] = None  # type: ignore[assignment]
    try:
        return require("openvino", "the backend openvino", "openvino")
    finally:
        if hidden:
            del sys.modules[_CONVERTER]


def _arguments(ports: Sequence[Any]) -> list[NodeArg]:
    """Describe inputs or outputs. A port also has the names of the values that were merged into it."""
    found = []
    for port in ports:
        own = port.get_node().get_friendly_name().removesuffix("/sink_port_0")
        dtype, lengths = port.get_element_type().to_dtype().name, port.get_partial_shape()
        shape = (
            [one.get_length() if one.is_static else None for one in lengths] if lengths.rank.is_static else []
        )
        name = own if own in port.get_names() else port.get_any_name()
        found.append(NodeArg(name, f"tensor({_TYPES.get(dtype, dtype)})", shape))
    return found


class OpenVinoSession:
    """A model compiled for latency, by default in float32: some CPUs would otherwise get bfloat16."""

    def __init__(self, openvino: Any, path: str, threads: int, precision: str = "f32") -> None:
        config = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": precision,
            "INFERENCE_NUM_THREADS": threads,
        }
        self._model = openvino.Core().compile_model(path, "CPU", config)
        self._request = self._model.create_infer_request()

    def get_inputs(self) -> list[NodeArg]:
        return _arguments(self._model.inputs)

    def get_outputs(self) -> list[NodeArg]:
        return _arguments(self._model.outputs)

    def run(self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any]) -> list[Any]:
        results = self._request.infer(input_feed, share_inputs=True)
        return [results[name] for name in output_names] if output_names else list(results.to_tuple())
