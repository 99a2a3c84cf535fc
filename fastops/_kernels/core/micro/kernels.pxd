from fastops._kernels.core.micro.convert cimport ConvertKernels
from fastops._kernels.core.micro.roofline cimport PeakKernels


cdef struct CoreKernels:
    ConvertKernels* convert
    PeakKernels* roofline
