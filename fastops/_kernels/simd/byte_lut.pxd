from libc.stdint cimport int32_t, uint8_t
from fastops._kernels.simd.vector cimport Vec


cdef extern from "byte_lut.hpp" namespace "simd" nogil:
    enum:
        LOOKED_UP  # how many bytes `look_up` translates

    cdef cppclass ByteTable:
        ByteTable()
        void load(uint8_t* entries)  # 256, which must outlive the table
        void look_up(uint8_t* source, uint8_t* out)  # `out` may be `source`

    # In each byte, the number of bits that differ. The sum of 15 such vectors keeps every byte below 128.
    Vec[int32_t] vdiffering_bits(Vec[int32_t] a, Vec[int32_t] b)
    Vec[int32_t] vsum_bytes(Vec[int32_t] value)  # of each lane
