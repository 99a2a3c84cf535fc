from libc.stdint cimport int32_t

from fastops._kernels.pixels.micro.warp cimport GROUP


cdef struct Columns:  # a group of outputs, and where each lies between two pixels of any row
    int32_t offsets[<int> GROUP]  # of the left one, in bytes
    int32_t fractions[<int> GROUP]
    float weights[2][<int> GROUP]
    Py_ssize_t first  # output
    char padding[24]  # keeps the vectors aligned

cdef struct RowPair:
    char* rows[2]
    Py_ssize_t later  # bytes to the rows that are prefetched
    int32_t fraction
    float weights[2]

ctypedef void (*ShrinkRow)(
    RowPair* pair, Columns* columns, Py_ssize_t count, Py_ssize_t channels, void* out
) noexcept nogil

cdef struct ShrinkKernels:
    ShrinkRow bytes, floats  # for 1, 3 or 4 channels of uint8, and 1 or 3 of float32
