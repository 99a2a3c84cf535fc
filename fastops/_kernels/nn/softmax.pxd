from fastops._kernels.core.schedule cimport Schedule


cdef struct SoftmaxPlan:  # along the middle axis of (outer, length, inner)
    Py_ssize_t length, inner
    bint log
    bint along_rows  # the method; otherwise down columns, with a lane for each
    Schedule schedule
    double workspace  # always 0
