from libc.stdint cimport int32_t, uint8_t

from fastops._kernels.simd.vector cimport Vec


cdef extern from "word_pairs.hpp" namespace "simd" nogil:
    # Each lane of words[0] gets the four bytes at source + places[lane], and that of words[1] the next four.
    void vload_word_pairs(uint8_t* source, int32_t* places, Vec[int32_t]* words)
