from fastops._kernels.core.context cimport MOST_AXES
from fastops._kernels.filters.arithmetic cimport Arithmetic
from fastops._kernels.filters.stage cimport FilterStage


cdef struct CorrelatePlan:
    double workspace  # bytes
    Py_ssize_t halo[<int> MOST_AXES]  # by axis
    int threads
    Arithmetic arithmetic
    bint dense  # the method: a block of sums in registers, or else a list of the weights that count
    FilterStage stage
    const double* weights  # the caller's, in C order
    Py_ssize_t shape[<int> MOST_AXES]
    Py_ssize_t size, taps  # how many weights there are, and how many of them count
    double negligible  # weights up to this magnitude do not
