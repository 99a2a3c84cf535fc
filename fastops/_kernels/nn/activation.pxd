from fastops._kernels.core.schedule cimport Schedule
from fastops._kernels.nn.micro.activation cimport ActivationSpec


cdef struct ActivationPlan:
    ActivationSpec activation
    Py_ssize_t count
    Schedule schedule
    double workspace  # always 0
