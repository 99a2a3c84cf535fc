from libc.stdint cimport uint8_t, uint64_t
from fastops._kernels.simd.vector cimport Vec


cdef extern from "bitmaps.hpp" namespace "simd" nogil:
    Vec[uint64_t] veither(Vec[uint64_t] a, Vec[uint64_t] b)  # a | b
    Vec[uint64_t] vdiffer(Vec[uint64_t] a, Vec[uint64_t] b)  # a ^ b
    # The bits from number `first`, which is 1 to 63. Reads one word more than a vector holds.
    Vec[uint64_t] vload_bits(uint64_t* source, int first)
    uint64_t pack_word(uint8_t* source)  # which of 64 bytes are not 0
    void unpack_word(uint8_t* target, uint64_t bits)  # as 64 bytes of 0 or 1
