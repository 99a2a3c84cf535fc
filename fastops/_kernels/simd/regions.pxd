from libc.stdint cimport uint64_t
from fastops._kernels.simd.vector cimport Vec


cdef extern from "regions.hpp" namespace "simd" nogil:
    uint64_t which_less(Vec[double] a, Vec[double] b)  # a bit for each lane in which a < b
    int lowest_one(uint64_t bits)  # the place of the lowest set bit, which must exist
    # For x below 64, target[x] = labels[the number of `starts` up to bit x] if bit x of `bits` else 0.
    # Reads up to seven labels past the last that it needs.
    void spread_runs[T](T* target, T* labels, uint64_t bits, uint64_t starts)
