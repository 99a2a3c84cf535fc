from fastops._kernels.filters.micro.box cimport Divisor
from fastops._kernels.filters.micro.correlate1d cimport Taps


cdef struct Filter1D:  # a filter along one axis, in one arithmetic; all zeros stand for none
    Taps taps  # a box has a count, but no weights
    Divisor divisor  # of a box
    Py_ssize_t before  # the taps before the output's own
    bint in_float64


cdef inline bint is_present(const Filter1D* filter) noexcept nogil:
    return filter.taps.count != 0


cdef inline bint is_box(const Filter1D* filter) noexcept nogil:
    return filter.taps.weights == NULL
