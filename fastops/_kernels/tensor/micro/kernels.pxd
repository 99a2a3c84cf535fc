from fastops._kernels.tensor.micro.elementwise cimport ElementwiseKernels
from fastops._kernels.tensor.micro.math cimport MathKernels
from fastops._kernels.tensor.micro.pointwise cimport PointwiseKernels
from fastops._kernels.tensor.micro.transpose cimport TransposeKernels


cdef struct TensorKernels:
    ElementwiseKernels* elementwise
    PointwiseKernels* pointwise
    TransposeKernels* transpose
    MathKernels* math
