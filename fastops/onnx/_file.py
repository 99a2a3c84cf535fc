"""Gets a model's protobuf and its tensors out of files that may be damaged."""

import os
from pathlib import Path
from typing import Any

from fastops._arrays import Array, in_a_row
from fastops._support.extras import require
from fastops.onnx._graph import ModelError, checked_shape

Source = str | bytes | bytearray | memoryview | os.PathLike[str]
_LARGEST_FILE = 2**31  # protobuf's limit


def onnx_module(name: str = "onnx") -> Any:
    return require(name, "fastops.onnx", "onnx")


def open_model(source: Source) -> tuple[Any, str | None]:
    """Return the ModelProto, and the folder of its external weights."""
    onnx, folder, label = onnx_module(), None, "the model"
    if isinstance(source, str | os.PathLike):
        path, label = Path(source), repr(os.fspath(source))
        if not path.is_file():
            raise FileNotFoundError(f"path_or_bytes is {label}, which is not a file")
        if path.stat().st_size > _LARGEST_FILE:
            raise ModelError(f"{label} is over 2 GiB, which an ONNX file cannot be")
        source, folder = path.read_bytes(), str(path.absolute().parent)
    elif not isinstance(source, bytes | bytearray | memoryview):
        raise TypeError(f"path_or_bytes must be a path or a serialized model, not {type(source).__name__}")
    try:
        model = onnx.ModelProto.FromString(bytes(source))
    except onnx_module("google.protobuf.message").DecodeError as error:
        raise ModelError(f"{label} is truncated, or is not an ONNX file: {error}") from None
    if not (model.graph.output and model.opset_import):
        raise ModelError(f"{label} is truncated, or is not an ONNX file: it has no outputs or no opset")
    return model, folder


def type_name(element: int) -> str:
    names = {number: name for name, number in onnx_module().TensorProto.DataType.items()}
    return f"tensor({str(names.get(element, element)).lower()})"


def array_of(tensor: Any, folder: str | None) -> Array:
    """Return a TensorProto's values as a contiguous array, or raise a ModelError.

    The onnx package confines an external file to the folder, and checks its length before reading.
    """
    onnx = onnx_module()
    try:
        checked_shape(tensor.dims)
        if folder is None and tensor.data_location == tensor.EXTERNAL:
            raise ValueError("it is in an external file, so the model must be given by its path")
        return in_a_row(onnx.numpy_helper.to_array(tensor, folder))
    except (ValueError, TypeError, OSError, onnx.checker.ValidationError) as error:
        raise ModelError(f"the tensor {tensor.name!r} cannot be read: {error}") from None
