from fastops._kernels.morphology.micro.binary_morphology cimport BitKernels
from fastops._kernels.morphology.micro.edt cimport EdtKernels
from fastops._kernels.morphology.micro.minmax_filter cimport MinMaxKernels
from fastops._kernels.morphology.micro.rank_network cimport NetworkKernels
from fastops._kernels.morphology.micro.rank_sliding cimport SlidingKernels
from fastops._kernels.morphology.micro.window_statistics cimport WindowKernels


cdef struct MorphologyKernels:
    MinMaxKernels* minmax_filter
    NetworkKernels* rank_network
    SlidingKernels* rank_sliding
    BitKernels* binary_morphology
    EdtKernels* edt
    WindowKernels* window_statistics
