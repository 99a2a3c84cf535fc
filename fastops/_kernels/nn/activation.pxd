from fastops._kernels.nn.micro.activation cimport ActivationSpec
from fastops._kernels.tensor.schedule cimport Schedule


cdef struct ActivationPlan:
    ActivationSpec activation
    Py_ssize_t count
    Schedule schedule
    double workspace  # always 0
