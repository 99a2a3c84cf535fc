"""The types of values, written as ONNX Runtime does: "tensor(float)", "optional(seq(tensor(int64)))"."""

from typing import Any

import numpy as np

from fastops.onnx._file import onnx_module, type_name
from fastops.onnx._graph import DTYPES, OBJECT

FLOAT, FLOAT16 = "tensor(float)", "tensor(float16)"


def type_of(proto: Any) -> str | None:
    """Return the name of a TypeProto, or None if it is left open."""
    kind = proto.WhichOneof("value")
    if kind == "tensor_type":
        return type_name(proto.tensor_type.elem_type) if proto.tensor_type.elem_type else None
    if wrapper := {"sequence_type": "seq", "optional_type": "optional"}.get(kind):
        inner = type_of(getattr(proto, kind).elem_type)
        return inner and f"{wrapper}({inner})"
    return kind and str(kind)


def unwrapped(kind: str, wrapper: str) -> str:
    """Return the type inside a "seq" or an "optional", and any other type as it is."""
    return kind[len(wrapper) + 1 : -1] if kind.startswith(f"{wrapper}(") else kind


def element_type(kind: str) -> str:
    """Return the type of the tensors in a value."""
    return unwrapped(unwrapped(kind, "optional"), "seq")


def widened(kind: str) -> str:
    """Return the type in which a value is computed: float16 is held as float32."""
    return kind.replace(FLOAT16, FLOAT)


def dtype_of(kind: str | None) -> np.dtype[Any]:
    """Return the dtype of a node with this result. Without a type, the model will be refused."""
    return np.dtype("V") if kind is None else DTYPES.get(widened(kind), OBJECT)


def tensor_proto(kind: str | None, shape: Any) -> Any:
    """Return the TypeProto of a tensor, which is empty for any other value. `shape` may be None."""
    onnx = onnx_module()
    if kind not in DTYPES:
        return onnx.TypeProto()
    return onnx.helper.make_tensor_type_proto(onnx.helper.np_dtype_to_tensor_dtype(DTYPES[kind]), shape)
