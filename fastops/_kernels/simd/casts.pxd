# A cast to an integer drops the fraction. Out of range, and for a NaN, x86-64 gives the least integer;
# aarch64 saturates, and gives 0 for a NaN.

from libc.stdint cimport int32_t, int64_t

from fastops._kernels.simd.vector cimport Vec


cdef extern from "casts.hpp" namespace "simd" nogil:
    int32_t to_int32(double value)
    int64_t to_int64(double value)
    Vec[int32_t] vload_whole(float* source)  # as many values as the result has lanes
    Vec[int32_t] vload_whole(double* source)
    Vec[double] vround_to_float(Vec[double] value)  # to the nearest float32, and back
    void vstore_floats(float* target, Vec[double] value)
