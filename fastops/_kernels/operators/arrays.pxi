"""Checks of the arrays that Python hands over."""

cimport numpy as cnp


cdef char* data_of(cnp.ndarray array, object dtype, Py_ssize_t count) except? NULL:
    """Return the data of a contiguous array of `count` numbers of this dtype; NULL for None."""
    if array is None:
        return NULL
    if array.dtype != dtype or not cnp.PyArray_ISNUMBER(array) or not cnp.PyArray_ISCARRAY_RO(array):
        raise ValueError(f"the array must be contiguous numbers of {dtype}")
    if cnp.PyArray_SIZE(array) != count:
        raise ValueError(f"the array has {cnp.PyArray_SIZE(array)} elements, not {count}")
    return array.data


cdef float* rows_of(cnp.ndarray array, tuple shape) except? NULL:
    """Return the data of float32 of this shape, whose last axis is contiguous."""
    if array.dtype != "float32" or (<object> array).shape != shape or not cnp.PyArray_ISALIGNED(array):
        raise ValueError(f"the array must be aligned float32 of shape {shape}")
    if cnp.PyArray_SIZE(array) and shape[-1] > 1 and array.strides[array.ndim - 1] != 4:
        raise ValueError("the array's last axis must be contiguous")
    return <float*> array.data


cdef bint is_double(cnp.ndarray array) except -1:
    if cnp.PyArray_TYPE(array) not in (cnp.NPY_FLOAT, cnp.NPY_DOUBLE):
        raise ValueError(f"the array must be float32 or float64, not {array.dtype}")
    return cnp.PyArray_TYPE(array) == cnp.NPY_DOUBLE
