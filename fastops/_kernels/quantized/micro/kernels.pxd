from fastops._kernels.quantized.micro.block_matmul cimport BlockMatmulKernels
from fastops._kernels.quantized.micro.requantize cimport RequantizeKernels
from fastops._kernels.quantized.micro.windows cimport WindowKernels


cdef struct QuantizedKernels:
    RequantizeKernels* requantize
    WindowKernels* windows
    BlockMatmulKernels* block_matmul
