"""`OrtValue`: an array under ONNX Runtime's names."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from fastops._arrays import Array, unmasked, whole_number, whole_numbers
from fastops.onnx._file import onnx_module, type_name
from fastops.onnx._graph import checked_shape


def check_device(device_type: object) -> None:
    if not isinstance(device_type, str) or device_type.lower() != "cpu":
        raise ValueError(f"device_type is {device_type!r}, but fastops keeps tensors on 'cpu' alone")


def _dtype(element_type: Any) -> np.dtype[Any]:
    """Return the dtype for a NumPy type or for one of ONNX's numbers of types."""
    try:
        if isinstance(element_type, int):
            element_type = onnx_module().helper.tensor_dtype_to_np_dtype(element_type)
        if element_type is not None and (dtype := np.dtype(element_type)).kind in "biuf" and dtype.isnative:
            return dtype  # type: ignore[no-any-return]
    except (KeyError, TypeError):
        pass
    raise TypeError(f"element_type must be a NumPy or ONNX type of real numbers, not {element_type!r}")


def array_at(buffer_ptr: int, element_type: Any, shape: Sequence[int]) -> Array:
    """Return a view of the caller's memory, which must be that large and must outlive the view."""
    dtype, lengths = _dtype(element_type), checked_shape(whole_numbers(shape, "shape", 0))
    if not (size := math.prod(lengths) * dtype.itemsize):
        return np.empty(lengths, dtype)
    memory = (ctypes.c_char * size).from_address(whole_number(buffer_ptr, "buffer_ptr", 1))
    return np.frombuffer(memoryview(memory), dtype).reshape(lengths)


class OrtValue:
    """A tensor on the CPU. Any feed takes one in the place of an array.

    Examples
    --------
    >>> OrtValue.ortvalue_from_shape_and_type([2, 3], np.float32).shape()
    [2, 3]
    """

    def __init__(self, array: Array) -> None:
        self._array = array

    @classmethod
    def ortvalue_from_numpy(cls, numpy_obj: Array, device_type: str = "cpu", device_id: int = 0) -> Self:
        """Wrap an array. Its memory is shared if it is contiguous in C's order."""
        check_device(device_type)
        array = unmasked(numpy_obj, "numpy_obj")
        if array.dtype.kind not in "biuf":
            raise TypeError(f"numpy_obj has dtype {array.dtype}, but a tensor holds real numbers")
        return cls(np.asarray(array, array.dtype.newbyteorder("="), "C"))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> Self:
        """Make a tensor of zeros. `element_type` is a NumPy type or one of `onnx.TensorProto`'s."""
        check_device(device_type)
        return cls(np.zeros(checked_shape(whole_numbers(shape, "shape", 0)), _dtype(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any) -> Self:
        """Wrap another library's tensor on the CPU."""
        return cls.ortvalue_from_numpy(np.from_dlpack(data))

    def numpy(self) -> Array:
        """Return the array, which shares this tensor's memory."""
        return self._array

    def update_inplace(self, data: Any) -> None:
        """Overwrite the values with an array or a tensor of the same dtype and size."""
        array = unmasked(data, "data")
        if (array.dtype, array.size) != (self._array.dtype, self._array.size):
            raise ValueError(
                f"data has {array.size} values of {array.dtype}, "
                f"but the tensor has {self._array.size} of {self._array.dtype}"
            )
        self._array[...] = array.reshape(self._array.shape)

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def element_type(self) -> int:
        """Return ONNX's number for the dtype."""
        return int(onnx_module().helper.np_dtype_to_tensor_dtype(self._array.dtype))

    def data_type(self) -> str:
        """Return the type's name, such as "tensor(float)"."""
        return type_name(self.element_type())

    def data_ptr(self) -> int:
        return self._array.ctypes.data

    def tensor_size_in_bytes(self) -> int:
        return self._array.nbytes

    def device_name(self) -> str:
        return "cpu"

    def has_value(self) -> bool:
        return True

    def is_tensor(self) -> bool:
        return True

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return False

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._array, dtype) if copy else np.asarray(self._array, dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._array.__dlpack_device__()


def as_value(name: str, result: object) -> OrtValue:
    """Wrap a run's output, which must be a tensor."""
    if not isinstance(result, np.ndarray):
        raise TypeError(f"the output {name!r} is no tensor, so only `run` can return it")
    return OrtValue(result)
