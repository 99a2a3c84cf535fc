from libc.stdint cimport int32_t

from simd cimport Vec


cdef extern from "shuffles.hpp" namespace "simd" nogil:
    Vec[float] vgather(float* source, int32_t* places)  # source[places[lane]]
    # The same for places below `readable`, which is at most FLOATS. So many values may be read.
    Vec[float] vshuffle(float* source, int32_t* places, Py_ssize_t readable)
