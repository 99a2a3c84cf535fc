from fastops._kernels.vision.micro.bilateral cimport BilateralKernels
from fastops._kernels.vision.micro.canny cimport CannyKernels
from fastops._kernels.vision.micro.clahe cimport ClaheKernels
from fastops._kernels.vision.micro.correlation cimport CorrelationKernels
from fastops._kernels.vision.micro.fft cimport FFTKernels


cdef struct VisionKernels:
    FFTKernels* fft
    CorrelationKernels* correlation
    ClaheKernels* clahe
    CannyKernels* canny
    BilateralKernels* bilateral
