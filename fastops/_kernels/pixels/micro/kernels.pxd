from fastops._kernels.pixels.micro.conversion cimport ConversionKernels
from fastops._kernels.pixels.micro.shrink cimport ShrinkKernels
from fastops._kernels.pixels.micro.warp cimport WarpKernels


cdef struct PixelKernels:
    ConversionKernels* conversion
    ShrinkKernels* shrink
    WarpKernels* warp
