from fastops._kernels.core.schedule cimport Schedule
from fastops._kernels.interpolation.micro.bspline cimport Continuation


cdef struct PrefilterPlan:
    Py_ssize_t outer, length, inner  # the shape, with the axes on either side of the filtered one merged
    Py_ssize_t stack  # so many of `outer` are transposed to lie side by side; 0 to filter in place
    double poles[2]
    int pole_count
    Continuation continuation
    Schedule schedule
    double workspace
