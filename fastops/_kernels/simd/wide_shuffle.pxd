from libc.stdint cimport int32_t

from fastops._kernels.simd.vector cimport Vec


cdef extern from "wide_shuffle.hpp" namespace "simd" nogil:
    # source[places[lane]], for places below 2 * FLOATS. So many values may be read.
    Vec[float] vshuffle_two(float* source, int32_t* places)
