from libc.stdint cimport uint64_t

from fastops._kernels.simd.compare cimport Mask
from fastops._kernels.simd.vector cimport Vec


cdef extern from "vision.hpp" namespace "simd" nogil:
    Vec[T] vfnma[T](Vec[T] a, Vec[T] b, Vec[T] c)  # c - a * b
    Vec[T] vmagnitude[T](Vec[T] value)  # the absolute value, in either precision
    uint64_t vbits[T](Mask[T] mask)  # bit i is lane i
    # Replaces up to four vectors of x <= 0 by 2**x, within 3e-6 in float32 and 1e-15 in float64. That is 0
    # below the normal numbers, and may be 0 for a NaN. The count must be a constant.
    void vexp2_negative[V](V* values, int count)
