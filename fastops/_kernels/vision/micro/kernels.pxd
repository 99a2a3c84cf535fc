from fastops._kernels.vision.micro.correlation cimport CorrelationKernels
from fastops._kernels.vision.micro.fft cimport FFTKernels


cdef struct VisionKernels:
    FFTKernels* fft
    CorrelationKernels* correlation
