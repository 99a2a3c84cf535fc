"""Honours or refuses what ONNX Runtime's own option objects hold that would change a model's results.

Those objects have no getters for most of it. So ONNX Runtime is given them with a model that has no nodes and
no weights, and what it makes of that shows what they hold.
"""

import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from fastops.onnx._file import onnx_module, type_name
from fastops.onnx._graph import DTYPES

# Set to these for a moment, so that ONNX Runtime writes none of the user's files and prints nothing.
_QUIET = {"optimized_model_filepath": "", "enable_profiling": False, "log_severity_level": 4}
_FLUSHES = "session.set_denormal_as_zero"
_borrowing = threading.Lock()


def _runtime_of(options: object, kind: str) -> Any:
    """Return the onnxruntime module if `options` is of its class `kind`, and otherwise None."""
    runtime = sys.modules.get("onnxruntime")
    return runtime if runtime and isinstance(options, getattr(runtime, kind)) else None


@contextmanager
def _quiet(options: Any) -> Iterator[None]:
    with _borrowing:
        before = {name: getattr(options, name) for name in _QUIET}
        try:
            for name, value in _QUIET.items():
                setattr(options, name, value)
            yield
        finally:
            for name, value in before.items():
                setattr(options, name, value)


def _without_nodes(inputs: list[Any], weights: list[Any]) -> bytes:
    """Return a model whose outputs are its inputs and its weights."""
    helper = onnx_module().helper
    outputs = [*inputs, *(helper.make_tensor_value_info(one.name, one.data_type, None) for one in weights)]
    graph = helper.make_graph([], "options", inputs, outputs, weights)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    return bytes(model.SerializeToString())


def _stand_ins(weights: Mapping[str, Any], folder: Path) -> list[Any]:
    """Return an empty tensor for each weight, and one in a file of `folder` if any weight is external."""
    proto = onnx_module().TensorProto
    tensors = [proto(name=name, data_type=one.data_type, dims=[0]) for name, one in weights.items()]
    if any(one.data_location == proto.EXTERNAL for one in weights.values()):
        # ONNX Runtime fails on this one if the options hold the contents of the model's files.
        name = folder.name
        (folder / name).write_bytes(bytes(1))
        tensors.append(proto(name=name, data_type=proto.UINT8, dims=[1], data_location=proto.EXTERNAL))
        tensors[-1].external_data.add(key="location", value=name)
    return tensors


def _ask(runtime: Any, options: Any, inputs: list[Any], weights: Mapping[str, Any]) -> tuple[Any, Any]:
    """Return the shapes that ONNX Runtime gives the inputs, and the values that it gives the weights."""
    helper = onnx_module().helper
    with tempfile.TemporaryDirectory(prefix="fastops-") as folder, _quiet(options):
        path = Path(folder, "options.onnx")
        path.write_bytes(_without_nodes(inputs, _stand_ins(weights, path.parent)))
        session = runtime.InferenceSession(path, options, ["CPUExecutionProvider"], enable_fallback=False)
        shapes = {one.name: one.shape for one in session.get_inputs()}
        feed = {
            one.name: np.empty(
                [length if isinstance(length, int) else 0 for length in shapes[one.name]],
                helper.tensor_dtype_to_np_dtype(one.type.tensor_type.elem_type),
            )
            for one in inputs
        }
        values = session.run(list(weights), feed) if weights else []
        del session  # it holds the file open
    return shapes, dict(zip(weights, values, strict=True))


def _free_lengths(graph: Any, weights: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    """Return each free length of an input, with an input of its own that has only this length."""
    onnx, found = onnx_module(), {}
    for one in graph.input:
        for axis, length in enumerate(one.type.tensor_type.shape.dim):
            if one.name not in weights and (length.dim_param or length.denotation):
                name = f"{one.name} (axis {axis})"
                probe = onnx.helper.make_tensor_value_info(name, onnx.TensorProto.UINT8, [None])
                probe.type.tensor_type.shape.dim[0].CopyFrom(length)
                found[name] = length, probe
    return found


def apply_session_options(options: object, model: Any) -> None:
    """Put into a ModelProto the initializers and the lengths that onnxruntime's `options` override."""
    if (runtime := _runtime_of(options, "SessionOptions")) is None:
        return
    with suppress(RuntimeError):  # there is no such entry
        if options.get_session_config_entry(_FLUSHES) == "1":  # type: ignore[attr-defined]
            raise ValueError(f"sess_options has the entry {_FLUSHES}, but fastops keeps denormal numbers")
    used = {name for node in model.graph.node for name in node.input} | {
        one.name for one in model.graph.output
    }
    weights = {one.name: one for one in model.graph.initializer}
    free = _free_lengths(model.graph, weights)
    weights = {
        name: one for name, one in weights.items() if name in used and type_name(one.data_type) in DTYPES
    }
    if not (weights or free):
        return
    try:
        shapes, values = _ask(runtime, options, [probe for _, probe in free.values()], weights)
    except Exception as error:  # onnxruntime's errors share no narrower class
        raise ValueError(
            "sess_options holds what fastops cannot honour, such as external initializers, which "
            f"add_initializer can replace; ONNX Runtime says: {error}"
        ) from None
    for name, (length, _) in free.items():
        if isinstance(shapes[name][0], int):
            length.dim_value = shapes[name][0]
    for name, value in values.items():
        if value.shape != (0,):
            tensor, weight = onnx_module().numpy_helper.from_array(value, name), weights[name]
            if (tensor.data_type, tensor.dims) != (weight.data_type, weight.dims):
                raise ValueError(
                    f"sess_options has the initializer {name!r} as a {type_name(tensor.data_type)} of shape "
                    f"{value.shape}, but the model's is a {type_name(weight.data_type)} of shape "
                    f"{tuple(weight.dims)}"
                )
            weight.CopyFrom(tensor)


@cache
def _idle_session(runtime: Any) -> Any:
    onnx, options = onnx_module(), runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, _QUIET["log_severity_level"]
    model = _without_nodes([], [onnx.numpy_helper.from_array(np.zeros(1, np.uint8), "nothing")])
    return runtime.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=False)


def check_run_options(options: object) -> None:
    """Refuse options that stop the run, or that give it an adapter's weights."""
    if getattr(options, "terminate", False):
        raise RuntimeError("run_options.terminate is set, so the model was not run")
    if runtime := _runtime_of(options, "RunOptions"):
        try:
            _idle_session(runtime).run(None, {}, options)
        except Exception as error:  # onnxruntime's errors share no narrower class
            raise ValueError(
                "run_options holds what fastops cannot honour, such as an adapter; "
                f"ONNX Runtime says: {error}"
            ) from None
