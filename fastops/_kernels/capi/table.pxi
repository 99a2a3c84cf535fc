"""Fills the table of fastops/capi/fastops.h, and holds its functions that are not operators."""

from cpython.exc cimport PyErr_Occurred
from cpython.pycapsule cimport PyCapsule_New
from libc.string cimport strchr

from fastops.runtime._fastops_threads cimport process_threads

cimport fastops.capi as c


cdef extern from *:
    """
    // Through the compiler, which refuses a function whose type is not its entry's.
    #define fill_table(...) fastops_table{FASTOPS_API_VERSION, __VA_ARGS__}
    """
    ctypedef struct fastops_table:
        pass
    fastops_table fill_table(...)
    bint PY_LITTLE_ENDIAN


cdef const char* describe(int status) noexcept nogil:
    """Return the text of a status."""
    if status == c.FASTOPS_OK:
        return b"no error"
    if status == c.FASTOPS_NOT_IMPORTED:
        return b"this file has not called fastops_import()"
    if status == c.FASTOPS_NO_MEMORY:
        return b"not enough memory for the operator's scratch rows"
    if status == c.FASTOPS_INTERRUPTED:
        return b"the call was interrupted"
    if status == c.FASTOPS_NULL_POINTER:
        return b"an array, its data or shape, or the sigma, size or weights is NULL"
    if status == c.FASTOPS_BAD_TYPE:
        return b"an array's type is not one that the operator takes, in native byte order"
    if status == c.FASTOPS_BAD_SHAPE:
        return (
            b"the arrays' shapes do not match, or one has a negative length, "
            b"2**52 bytes or not 1 to 64 axes"
        )
    if status == c.FASTOPS_BAD_STRIDES:
        return b"an array's strides span 2**52 bytes, or the target's put elements on each other"
    if status == c.FASTOPS_BAD_AXIS:
        return b"axis is out of range"
    if status == c.FASTOPS_BAD_MODE:
        return b"mode is not one of FASTOPS_REFLECT to FASTOPS_CONSTANT"
    if status == c.FASTOPS_BAD_WINDOW:
        return (
            b"sigma, truncate or size is negative or not finite, "
            b"or makes a window that is empty or too long"
        )
    if status == c.FASTOPS_BAD_ORIGIN:
        return b"origin lies outside the window"
    if status == c.FASTOPS_BAD_LAYOUT:
        return (
            b"a layout is not FASTOPS_CHANNELS_FIRST or FASTOPS_CHANNELS_LAST, "
            b"or the source has not 3 to 5 axes"
        )
    if status == c.FASTOPS_BAD_OPTIONS:
        return b"options has a tier that is not from fastops_python_options, or threads outside 0 to 1024"
    return b"not a status of fastops"


cdef int raise_for(int status) except -1:
    """Raise the exception that suits a status, unless it is FASTOPS_OK."""
    if status == c.FASTOPS_OK:
        return 0
    if status == c.FASTOPS_INTERRUPTED and PyErr_Occurred():  # a signal handler's exception
        return -1
    kinds = {
        c.FASTOPS_NOT_IMPORTED: RuntimeError,
        c.FASTOPS_NO_MEMORY: MemoryError,
        c.FASTOPS_INTERRUPTED: InterruptedError,
        c.FASTOPS_BAD_TYPE: TypeError,
    }
    raise kinds.get(status, ValueError)(describe(status).decode())


cdef int from_buffer(const Py_buffer* buffer, c.fastops_array* array) noexcept nogil:
    """Describe a buffer of Python's as an array. Returns a status."""
    if buffer == NULL or array == NULL:
        return c.FASTOPS_NULL_POINTER
    if buffer.suboffsets != NULL or buffer.shape == NULL:
        return c.FASTOPS_BAD_STRIDES if buffer.suboffsets != NULL else c.FASTOPS_BAD_SHAPE
    cdef const char* code = b"B"
    if buffer.format != NULL:
        code = buffer.format
    if code[0] == c'@' or code[0] == c'=' or code[0] == (c'<' if PY_LITTLE_ENDIAN else c'>'):
        code += 1
    cdef int bits = (buffer.itemsize > 1) + (buffer.itemsize > 2) + (buffer.itemsize > 4)
    if code[0] == 0 or code[1] != 0 or not strchr(b"BHILQNbhilqnfd", code[0]) or buffer.itemsize != 1 << bits:
        return c.FASTOPS_BAD_TYPE
    cdef int[4] unsigned_types = [c.FASTOPS_UINT8, c.FASTOPS_UINT16, c.FASTOPS_UINT32, c.FASTOPS_UINT64]
    cdef int[4] signed_types = [c.FASTOPS_INT8, c.FASTOPS_INT16, c.FASTOPS_INT32, c.FASTOPS_INT64]
    if code[0] == c'f' or code[0] == c'd':
        array.type = c.FASTOPS_FLOAT32 if code[0] == c'f' else c.FASTOPS_FLOAT64
    else:
        array.type = signed_types[bits] if code[0] >= c'a' else unsigned_types[bits]
    array.data, array.ndim, array.shape, array.strides = buffer.buf, buffer.ndim, buffer.shape, buffer.strides
    return c.FASTOPS_OK


cdef fastops_table table = fill_table(
    describe, raise_for, python_options, process_threads, from_buffer, gaussian, box, correlate1d,
    correlate, sobel, matmul, convert_layout,
)
TABLE = PyCapsule_New(&table, "fastops.capi._TABLE", NULL)
VERSION = c.FASTOPS_API_VERSION
