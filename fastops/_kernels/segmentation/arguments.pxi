"""The element types of this subject, checks of its flat arrays, and its polls for Ctrl-C."""

cimport numpy as cnp
from libc.stdint cimport int32_t, uint16_t, uint32_t, uint64_t, uint8_t

from fastops._kernels.core.context cimport Context
from fastops._kernels.core.drivers cimport keep_going


ctypedef fused word:  # an integer of which only the bits matter
    uint8_t
    uint16_t
    uint32_t
    uint64_t

ctypedef fused real:
    float
    double

cpdef enum:
    MOST_PIXELS = 0x7FFFFF00  # 2**31 - 256, padding included

cdef enum:
    STEPS_PER_POLL = 1 << 14  # pixels off a queue between two looks at the clock

cdef uint64_t GOLDEN_FRACTION = 0x9E3779B97F4A7C15ULL  # for Fibonacci hashing


cdef inline bint step_wanted(Context* context, Py_ssize_t step) noexcept nogil:
    return step % STEPS_PER_POLL != 0 or keep_going(context, 0) and not context.out_of_memory


cdef char* data_of(cnp.ndarray array, Py_ssize_t count, Py_ssize_t size) except NULL:
    """Return the memory of a contiguous, native array of `count` elements of `size` bytes."""
    if array is None or not cnp.PyArray_ISCARRAY_RO(array):
        raise ValueError("the array must be contiguous and native")
    if cnp.PyArray_SIZE(array) != count or cnp.PyArray_ITEMSIZE(array) != size:
        raise ValueError("the array has the wrong length or dtype")
    return <char*> cnp.PyArray_DATA(array)


cdef char* pixels_of(cnp.ndarray image) except NULL:
    """Return the memory of a contiguous, native image that is neither empty nor too large."""
    cdef Py_ssize_t size = cnp.PyArray_ITEMSIZE(image)
    if not (0 < cnp.PyArray_SIZE(image) <= MOST_PIXELS and cnp.PyArray_NDIM(image) and size in (1, 2, 4, 8)):
        raise ValueError("the image is empty or too large, or has the wrong dtype")
    return data_of(image, cnp.PyArray_SIZE(image), size)


cdef inline Py_ssize_t width_of(cnp.ndarray image) noexcept:
    return cnp.PyArray_DIM(image, cnp.PyArray_NDIM(image) - 1)


cdef inline Py_ssize_t* intp_of(cnp.ndarray array) except NULL:
    return <Py_ssize_t*> data_of(array, cnp.PyArray_SIZE(array), sizeof(Py_ssize_t))


cdef inline int32_t* int32_of(cnp.ndarray array) except NULL:
    return <int32_t*> data_of(array, cnp.PyArray_SIZE(array), 4)
