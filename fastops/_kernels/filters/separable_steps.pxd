from fastops._kernels.core.micro.convert cimport Combination
from fastops._kernels.filters.correlate1d cimport Filter1D


cdef struct SeparableTerm:  # either filter may be absent
    Filter1D vertical, horizontal

cdef struct SeparableJob:  # what the steps need; they do not change it
    SeparableTerm terms[2]  # a chain has only the first
    Combination combination  # of two terms
    Py_ssize_t vertical_levels, horizontal_levels  # the spare rows at which those of a box start
    bint exact
