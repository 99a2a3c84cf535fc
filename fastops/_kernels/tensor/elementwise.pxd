from numpy cimport npy_intp

from fastops._kernels.core.schedule cimport Schedule
from fastops._kernels.core.ufunc_loops cimport UfuncLoop
from fastops._kernels.tensor.micro.elementwise cimport BinaryKernel, BinaryOperator


cdef struct ElementwisePlan:
    BinaryOperator how
    BinaryKernel kernel
    UfuncLoop numpy  # for the rows that the kernel does not take
    npy_intp count
    npy_intp size  # of an operand's element, in bytes
    npy_intp steps[3]  # of a, b and out, in bytes; 0 for a scalar
    Schedule schedule
    double workspace  # always 0
