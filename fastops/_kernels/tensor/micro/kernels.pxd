from fastops._kernels.tensor.micro.elementwise cimport ArithmeticKernels
from fastops._kernels.tensor.micro.transpose cimport TransposeKernels


cdef struct TensorKernels:
    ArithmeticKernels* elementwise
    TransposeKernels* transpose
