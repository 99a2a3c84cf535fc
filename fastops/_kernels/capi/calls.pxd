# What every function of the C interface starts and ends with.

from libc.math cimport fabs

from fastops._kernels.core.context cimport MOST_AXES, Context, View
from fastops._kernels.core.micro.convert cimport TYPES, Type, size_of
from fastops._kernels.core.strided_copy cimport Held

cimport fastops.capi as c


cdef inline bint is_empty(View* view) noexcept nogil:
    cdef int i
    for i in range(view.ndim):
        if view.shape[i] == 0:
            return True
    return False


cdef inline int accept(const c.fastops_array* array, Held* held, bint written) noexcept nogil:
    """Check the caller's array and hold it. Returns a status."""
    if array == NULL or array.shape == NULL:
        return c.FASTOPS_NULL_POINTER
    if not 0 <= array.type < <int> TYPES:
        return c.FASTOPS_BAD_TYPE
    if not 1 <= array.ndim <= MOST_AXES:
        return c.FASTOPS_BAD_SHAPE
    cdef Py_ssize_t element = size_of(<Type> array.type), length
    cdef double size = element, extent = 0  # doubles do not wrap around
    cdef size_t low_bits = <size_t> array.data
    cdef bint repeats = False
    cdef int i
    for i in range(array.ndim - 1, -1, -1):
        length = held.shape[i] = array.shape[i]
        held.strides[i] = <Py_ssize_t> size if array.strides == NULL or length == 1 else array.strides[i]
        size *= max(length, 1)
        if length < 0 or size > 2.0 ** 52:
            return c.FASTOPS_BAD_SHAPE
        extent += fabs(<double> held.strides[i]) * (length - 1)
        low_bits |= <size_t> held.strides[i]
        repeats |= length > 1 and -element < held.strides[i] < element
    held.memory = NULL
    held.view = View(
        <char*> array.data, array.ndim, &held.shape[0], &held.strides[0], <Type> array.type, False,
        low_bits % element == 0,
    )
    if is_empty(&held.view):
        return c.FASTOPS_OK
    if array.data == NULL:
        return c.FASTOPS_NULL_POINTER
    repeats |= size > extent + element  # more elements than its span has room for
    return c.FASTOPS_BAD_STRIDES if extent > 2.0 ** 52 or written and repeats else c.FASTOPS_OK


cdef inline int outcome(Context* context) noexcept nogil:
    """Return the status of a call that has run in `context`."""
    if context.out_of_memory:
        return c.FASTOPS_NO_MEMORY
    return c.FASTOPS_INTERRUPTED if context.cancelled else c.FASTOPS_OK
