from fastops._kernels.drivers.strips cimport Strip
from fastops._kernels.micro.ahead cimport Ahead
from fastops._kernels.micro.box cimport AddFour, Divisor
from fastops._kernels.micro.linear cimport Taps


cdef enum:
    DIRECT_BOX = 7  # up to this size a box along a row simply adds its pixels
    SUM_POINTERS = 64  # that sum_windows can return: three per level, and the last level's

cdef struct Filter:  # a filter along one axis, in one arithmetic
    Taps taps  # a box has a count, but no weights
    Divisor divisor
    bint wide  # float64

cdef struct Prepared:  # a line in both arithmetics
    Filter filters[2]
    double gain
    bint fits_float32

cdef class Line:
    cdef readonly Py_ssize_t size
    cdef object memory
    cdef Prepared prepared

cdef void prepare_box(Prepared* line, Py_ssize_t size) noexcept nogil
cdef void prepare_weights(
    Prepared* line, const double* weights, Py_ssize_t size, int symmetry, char* memory
) noexcept nogil
cdef double tolerance_of(const double* weights, Py_ssize_t size, bint to_integers) noexcept nogil
cdef int symmetry_of(const double* weights, Py_ssize_t size, bint to_integers) noexcept nogil
cdef Filter filter_of(Prepared* line, bint wide, bint exact) noexcept nogil
cdef double cost_of(Filter* filter) noexcept nogil
cdef Py_ssize_t levels_of(Py_ssize_t size) noexcept nogil
cdef Py_ssize_t sum_windows(
    Strip* strip, AddFour add, char* first, Py_ssize_t element, Py_ssize_t size, char* levels
) noexcept nogil
cdef void along_row(
    Strip* strip, Filter* filter, char* first, void* out, char* levels, Ahead ahead
) noexcept nogil
cdef void down_columns(
    Strip* strip, Filter* filter, void** rows, void** out, Py_ssize_t count, char* groups
) noexcept nogil


cdef inline bint is_box(Filter* filter) noexcept nogil:
    return filter.taps.weights == NULL


cdef inline Py_ssize_t groups_of(Py_ssize_t size) noexcept nogil:
    """The scratch rows that down_columns keeps for a box. It needs six pointers more than that."""
    return (size - 3) // 4 if size >= 11 else 0
