from libc.stdint cimport int32_t

from fastops._kernels.simd.vector cimport Vec


cdef extern from "widening_gather.hpp" namespace "simd" nogil:
    # Sets out[i] to source[places[lane] + i * step] for i of 0 and 1, from uint8, uint16, float32 or float64.
    void vgather_two[S](S* source, Py_ssize_t step, int32_t* places, Vec[double]* out)
