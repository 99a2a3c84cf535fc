from fastops._kernels.filters.micro.box cimport Divisor, IntegerSum
from fastops._kernels.filters.stage cimport FilterStage


cdef struct IntegerBoxJob:  # what the step needs; it does not change it
    IntegerSum method
    Divisor divisor
    Py_ssize_t height, width  # along the pipeline's y and x

cdef struct IntegerBoxPlan:
    double workspace  # bytes
    Py_ssize_t halo[2]  # along the image's first two axes
    int threads
    FilterStage stage
    IntegerBoxJob job
