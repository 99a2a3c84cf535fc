from fastops._kernels.filters.micro.box cimport BoxKernels
from fastops._kernels.filters.micro.correlate1d cimport LinearKernels
from fastops._kernels.filters.micro.correlate_nd cimport StencilKernels


cdef struct FilterKernels:
    LinearKernels* correlate1d
    StencilKernels* correlate_nd
    BoxKernels* box
