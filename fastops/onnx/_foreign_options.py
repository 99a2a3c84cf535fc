"""Honours or refuses what ONNX Runtime's own option objects hold that would change a model's results.

Those objects have no getters for most of it. So ONNX Runtime is given them with a model that has no nodes and
no weights, and what it makes of that shows what they hold.
"""

import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from fastops.onnx._file import onnx_module, type_name
from fastops.onnx._graph import DTYPES
from fastops.onnx._overrides import Overrides, weights_in

# Set to these for a moment, so that ONNX Runtime writes none of the user's files and prints nothing.
_QUIET = {"optimized_model_filepath": "", "enable_profiling": False, "log_severity_level": 4}
_PROBED = {*DTYPES, "tensor(float16)"}
_borrowing = threading.Lock()


def _runtime_of(options: object, kind: str) -> Any:
    """Return the onnxruntime module if `options` is of its class `kind`, and otherwise None."""
    runtime = sys.modules.get("onnxruntime")
    if type(options).__module__.startswith("fastops."):  # a program may have put us under that name
        return None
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


def _free_lengths(graph: Any) -> dict[str, Any]:
    """Return an input with that one length for each name and each denotation of the inputs' lengths."""
    onnx, found = onnx_module(), {}
    for one in graph.input:
        for length in one.type.tensor_type.shape.dim:
            for kind in ("dim_param", "denotation"):
                if key := getattr(length, kind):
                    name = f"{kind} {key}"
                    found[name] = onnx.helper.make_tensor_value_info(name, onnx.TensorProto.UINT8, [None])
                    setattr(found[name].type.tensor_type.shape.dim[0], kind, key)
    return found


def foreign_overrides(options: object, model: Any) -> Overrides:
    """Return what `options` override in a ModelProto, which is nothing unless they are ONNX Runtime's."""
    found = Overrides()
    if (runtime := _runtime_of(options, "SessionOptions")) is None:
        return found
    free = _free_lengths(model.graph)
    weights = {name: one for name, one in weights_in(model.graph) if type_name(one.data_type) in _PROBED}
    weights.pop("", None)
    if not (weights or free):
        return found
    try:
        shapes, values = _ask(runtime, options, list(free.values()), weights)
    except Exception as error:  # onnxruntime's errors share no narrower class
        raise ValueError(
            "sess_options holds what fastops cannot honour, such as external initializers, which "
            f"add_initializer can replace; ONNX Runtime says: {error}"
        ) from None
    for name, (length,) in shapes.items():
        kind, _, key = name.partition(" ")
        if isinstance(length, int) and kind == "dim_param":
            found.named_lengths[key] = length
        elif isinstance(length, int):
            found.denoted_lengths[key.lower()] = length
    found.weights = {name: value.copy() for name, value in values.items() if value.shape != (0,)}
    return found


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
