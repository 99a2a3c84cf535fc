from fastops._kernels.enhancement.micro.bilateral cimport BilateralKernels
from fastops._kernels.enhancement.micro.canny cimport CannyKernels
from fastops._kernels.enhancement.micro.eigenvalues cimport Eigenvalues
from fastops._kernels.enhancement.micro.homography cimport HomographyKernels
from fastops._kernels.enhancement.micro.nl_means cimport NonLocalKernels
from fastops._kernels.enhancement.micro.rolling_ball cimport BallKernels
from fastops._kernels.enhancement.micro.total_variation cimport VariationKernels


cdef struct EnhancementKernels:
    Eigenvalues eigenvalues
    CannyKernels* canny
    VariationKernels* total_variation
    NonLocalKernels* nl_means
    BilateralKernels* bilateral
    HomographyKernels* homography
    BallKernels* rolling_ball
