"""Gets a model's protobuf and its tensors out of files that may be damaged."""

import math
import os
from functools import cache, partial
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from fastops._arrays import Array, in_a_row
from fastops._support.extras import require
from fastops.onnx._graph import ModelError, bits_of, checked_shape
from fastops.onnx._skimming import skim_model

Source = str | bytes | bytearray | memoryview | os.PathLike[str]
# Where external weights may lie: the folder in which the model was named, and that of the file which its name
# links to, such as the blobs of its entry in Hugging Face's cache. A model that came as bytes has none.
Folders = tuple[Path, ...]
_LARGEST_FILE = 2**31  # protobuf's limit
_VERSION = "fastops version"  # a key of external data, to notice a file that changes during the load


def onnx_module(name: str = "onnx") -> Any:
    return require(name, "fastops.onnx", "onnx")


def _version(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns}"


def _reference(name: str, version: str, offset: int, length: int) -> bytes:
    """Return the serialized fields of a tensor whose data lies in the file `name`."""
    tensor = onnx_module().TensorProto(data_location="EXTERNAL")
    for key, value in (("location", name), ("offset", offset), ("length", length), (_VERSION, version)):
        tensor.external_data.add(key=key, value=str(value))
    return bytes(tensor.SerializeToString())


def open_model(source: Source) -> tuple[Any, Folders]:
    """Return the ModelProto, and the folders of its external weights. Large tensors count as such."""
    onnx, folders, label = onnx_module(), tuple[Path, ...](), "the model"
    if isinstance(source, str | os.PathLike):
        path, label = Path(source), repr(os.fspath(source))
        if not path.is_file():
            raise FileNotFoundError(f"path_or_bytes is {label}, which is not a file")
        if path.stat().st_size > _LARGEST_FILE:
            raise ModelError(f"{label} is over 2 GiB, which an ONNX file cannot be")
        if path.name.isprintable() and path.resolve().is_file():  # so that a location can name it
            source = skim_model(path, partial(_reference, path.name, _version(path)))
        else:
            source = path.read_bytes()
        folders = path.parent.resolve(), path.resolve().parent
    elif not isinstance(source, bytes | bytearray | memoryview):
        raise TypeError(f"path_or_bytes must be a path or a serialized model, not {type(source).__name__}")
    try:
        model = onnx.ModelProto.FromString(bytes(source))
    except onnx_module("google.protobuf.message").DecodeError as error:
        raise ModelError(f"{label} is truncated, or is not an ONNX file: {error}") from None
    if not (model.graph.output and model.opset_import):
        raise ModelError(f"{label} is truncated, or is not an ONNX file: it has no outputs or no opset")
    return model, folders


@cache
def type_name(element: int) -> str:
    names = {number: name for name, number in onnx_module().TensorProto.DataType.items()}
    return f"tensor({str(names.get(element, element)).lower()})"


def _external_file(location: str, folders: Folders) -> Path:
    if not folders:
        raise ValueError("it is in an external file, so the model must be given by its path")
    relative = PurePath(os.path.normpath(location))
    path = (folders[0] / relative).resolve()
    if relative.anchor or os.pardir in relative.parts or not any(map(path.is_relative_to, folders)):
        raise ValueError(f"its location {location!r} leads out of the model's folder")
    if not path.is_file():
        raise ValueError(f"its location {location!r} is not a file in the model's folder")
    return path


def _external_array(tensor: Any, folders: Folders) -> Array:
    entries = {one.key: one.value for one in tensor.external_data}
    path = _external_file(entries.get("location", ""), folders)
    onnx = onnx_module()
    dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type))
    count, offset = math.prod(tensor.dims), int(entries.get("offset", 0))
    size = -(-count * bits_of(dtype) // 8)
    if int(entries.get("length", 0)) not in (0, size):
        raise ValueError(f"its length is {entries['length']}, but its shape takes {size} bytes")
    if not 0 <= offset <= path.stat().st_size - size:
        raise ValueError(f"its {size} bytes at offset {offset} are beyond the file {entries['location']!r}")
    data = np.fromfile(path, np.uint8, size, offset=offset)
    if _VERSION in entries and entries[_VERSION] != _version(path):
        raise ValueError("the file changed while the model was loading")
    if bits_of(dtype) < 8:
        packed = onnx.TensorProto(data_type=tensor.data_type, dims=tensor.dims, raw_data=data.tobytes())
        return np.asarray(onnx.numpy_helper.to_array(packed))
    return np.ndarray(tuple(tensor.dims), dtype.newbyteorder("<"), data)


def array_of(tensor: Any, folders: Folders) -> Array:
    """Return a TensorProto's values as a contiguous array, or raise a ModelError."""
    onnx = onnx_module()
    try:
        checked_shape(tensor.dims)
        if tensor.data_location == tensor.EXTERNAL:
            return in_a_row(_external_array(tensor, folders))
        return in_a_row(onnx.numpy_helper.to_array(tensor))
    except (ValueError, TypeError, OSError, RuntimeError) as error:  # the last for links in a circle
        raise ModelError(f"the tensor {tensor.name!r} cannot be read: {error}") from None
