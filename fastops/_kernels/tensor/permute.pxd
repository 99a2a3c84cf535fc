from fastops._kernels.core.context cimport MOST_AXES
from fastops._kernels.tensor.transpose cimport TransposePlan


cdef struct PermutePlan:
    bint transposes  # the method; otherwise a strided copy
    TransposePlan transpose
    Py_ssize_t strides[<int> MOST_AXES]  # for the copy: the source's, in the order of the target's axes
    double workspace
