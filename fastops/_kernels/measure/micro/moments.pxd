from libc.stdint cimport uint64_t

from fastops._kernels.core.micro.convert cimport TYPES


cdef enum:
    MOST_LEVELS = 16384  # per call of level_sums: 16384 * 255**2 still fits one int32 lane

cdef struct StridedBlock:  # `rows` rows of `count` elements, `stride` elements apart; any sizes
    Py_ssize_t rows, count, stride

ctypedef void (*Extremes)(void* first, StridedBlock* block, void* lowest, void* highest) noexcept nogil
ctypedef void (*Moments)(
    void* first, StridedBlock* block, double* shift, double* sums, double* squares
) noexcept nogil
ctypedef void (*LevelSums)(void* source, Py_ssize_t count, uint64_t* totals) noexcept nogil

cdef struct MomentKernels:  # for U8, U16, F32 and F64
    Extremes extremes[<int> TYPES]
    Moments moments[<int> TYPES]
    LevelSums level_sums[<int> TYPES]  # U8 and U16 only
    Py_ssize_t column_bytes  # contiguous rows of this length are read in the order of the memory
