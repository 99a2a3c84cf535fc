"""New arrays that start on a cache line. In NumPy's, most 64-byte accesses span two."""

cimport numpy as cnp
from cpython.ref cimport PyTypeObject, Py_INCREF
from numpy cimport dtype, ndarray, npy_intp

from fastops._kernels.core.context cimport LINE, MOST_AXES


cdef extern from "numpy/arrayobject.h":
    ndarray PyArray_NewFromDescr(
        PyTypeObject* subtype, dtype kind, int ndim, npy_intp* shape, npy_intp* strides, void* data,
        int flags, void* parent,
    )


cdef double LEAST_BYTES = 4096  # below this, a second object costs more than it saves


cdef ndarray new_array(int ndim, npy_intp* shape, dtype kind):
    cdef double size = kind.itemsize
    cdef ndarray block = None
    cdef char* data = NULL
    cdef npy_intp padded
    cdef int axis
    for axis in range(ndim):
        size *= shape[axis]
    if LEAST_BYTES <= size < 2.0 ** 52:
        padded = <npy_intp> size + LINE
        block = cnp.PyArray_EMPTY(1, &padded, cnp.NPY_UINT8, 0)
        data = <char*> cnp.PyArray_DATA(block)
        data += -<size_t> data % LINE
    Py_INCREF(kind)  # NumPy steals it
    cdef ndarray array = PyArray_NewFromDescr(
        <PyTypeObject*> ndarray, kind, ndim, shape, NULL, data, cnp.NPY_ARRAY_CARRAY if data else 0, NULL
    )
    if block is not None:
        cnp.set_array_base(array, block)
    return array


def aligned_empty(tuple shape not None, dtype kind not None):
    """Return a new array as np.empty does, for a dtype that holds no objects."""
    cdef npy_intp lengths[MOST_AXES]
    cdef Py_ssize_t axis
    if len(shape) > MOST_AXES:
        raise ValueError(f"an array has at most {MOST_AXES} axes")
    for axis in range(len(shape)):
        lengths[axis] = shape[axis]
    return new_array(len(shape), lengths, kind)
