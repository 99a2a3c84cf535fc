from fastops._kernels.drivers.strips cimport Strip
from fastops._kernels.micro.box cimport AddRows, Divisor
from fastops._kernels.micro.linear cimport Taps


cdef enum:
    DIRECT_BOX = 7  # up to this size a box simply adds its rows or pixels
    SUM_POINTERS = 64  # that sum_windows can return: three per level, and the last level's

cdef struct Filter:  # a filter along one axis, in one arithmetic
    Taps taps  # a box has a count, but no weights
    Divisor divisor
    bint wide  # float64

cdef class Line:
    cdef readonly Py_ssize_t size
    cdef readonly double gain
    cdef readonly bint fits_float32
    cdef object arrays
    cdef Filter filters[2]

cdef Filter filter_of(Line line, bint wide, bint exact) noexcept
cdef double cost_of(Filter* filter) noexcept nogil
cdef Py_ssize_t levels_of(Py_ssize_t size) noexcept nogil
cdef Py_ssize_t sum_windows(
    Strip* strip, AddRows add, char* first, Py_ssize_t element, Py_ssize_t size, char* levels
) noexcept nogil
cdef void along_row(Strip* strip, Filter* filter, char* first, void* out, char* levels) noexcept nogil
cdef void down_columns(
    Strip* strip, Filter* filter, void** rows, void** out, Py_ssize_t count, char* prefix
) noexcept nogil


cdef inline bint is_box(Filter* filter) noexcept nogil:
    return filter.taps.weights == NULL


cdef inline bint rewrites_rows(Filter* filter) noexcept nogil:
    """Whether down_columns changes its source rows, and writes whole vectors to its outputs."""
    return is_box(filter) and filter.taps.count > DIRECT_BOX
