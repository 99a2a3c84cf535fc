from libc.stdint cimport int32_t

from fastops._kernels.simd.vector cimport Vec


cdef extern from "widening_gather.hpp" namespace "simd" nogil:
    Vec[double] vgather_as_double[S](S* source, int32_t* places)  # of uint8, uint16, float32 or float64
