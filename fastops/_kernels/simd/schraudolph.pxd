from fastops._kernels.simd.vector cimport Vec


cdef extern from "schraudolph.hpp" namespace "simd" nogil:
    # The float64 whose upper 32 bits are the whole number `word`, and whose lower ones are 0.
    Vec[double] vfrom_upper_word(Vec[double] word)
