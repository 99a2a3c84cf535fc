from fastops._kernels.morphology.micro.binary_morphology cimport BitKernels
from fastops._kernels.morphology.micro.edt cimport DistanceKernels
from fastops._kernels.morphology.micro.minmax_filter cimport ExtremeKernels
from fastops._kernels.morphology.micro.rank_network cimport NetworkKernels
from fastops._kernels.morphology.micro.rank_sliding cimport CountingKernels


cdef struct MorphologyKernels:
    ExtremeKernels* minmax_filter
    NetworkKernels* rank_network
    CountingKernels* rank_sliding
    BitKernels* binary_morphology
    DistanceKernels* edt
