# Every comparison with a NaN is false.

from fastops._kernels.simd.vector cimport Vec


cdef extern from "compare.hpp" namespace "simd" nogil:
    cdef cppclass Mask[T]:
        Mask()

    Mask[T] vbelow[T](Vec[T] a, Vec[T] b)  # a < b
    Mask[T] vwithin[T](Vec[T] value, Vec[T] low, Vec[T] high)  # low <= value <= high
    Mask[T] vboth[T](Mask[T] a, Mask[T] b)
    Vec[T] vchoose[T](Mask[T] mask, Vec[T] yes, Vec[T] no)
    bint vany_within[T](Vec[T] value, Vec[T] limit)  # whether value <= limit in any lane
