from fastops._kernels.core.schedule cimport Schedule


cdef struct Copy4dPlan:
    Py_ssize_t shape[4]
    Py_ssize_t source_strides[4]
    Py_ssize_t target_strides[4]
    Schedule schedule
    double workspace  # always 0
