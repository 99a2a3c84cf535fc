from numpy cimport npy_intp

from fastops._kernels.core.schedule cimport Schedule
from fastops._kernels.core.ufunc_loops cimport UfuncLoop
from fastops._kernels.tensor.micro.elementwise cimport BinaryKernel, BinaryOperator
from fastops._kernels.tensor.micro.math cimport BinaryRow, UnaryRow


cdef struct Operation:  # what computes a row: `unary` or `binary` if one is set, and otherwise `how`
    UnaryRow unary  # which ignores the second operand
    BinaryRow binary
    BinaryOperator how
    BinaryKernel kernel
    UfuncLoop numpy  # for the rows that `kernel` does not take
    npy_intp size, out_size  # of an operand's and a result's element, in bytes
    double nanoseconds  # for one element; an estimate, which only decides the number of threads

cdef struct ElementwisePlan:
    Operation operation
    npy_intp count
    npy_intp steps[3]  # of a, b and out, in bytes; 0 for a scalar
    Schedule schedule
    double workspace  # always 0
