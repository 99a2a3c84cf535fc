from fastops._kernels.filters.micro.box cimport BoxKernels
from fastops._kernels.filters.micro.correlate1d cimport Correlate1DKernels
from fastops._kernels.filters.micro.correlate_nd cimport CorrelateNDKernels
from fastops._kernels.filters.micro.sobel cimport SobelKernels
from fastops._kernels.filters.micro.two_terms cimport TwoTermsKernels


cdef struct FilterKernels:
    Correlate1DKernels* correlate1d
    CorrelateNDKernels* correlate_nd
    TwoTermsKernels* two_terms
    SobelKernels* sobel
    BoxKernels* box
