from fastops._kernels.core.micro.convert cimport TYPES, Store
from fastops._kernels.simd.prefetch cimport Ahead


cdef enum:
    DIRECT_BOX = 7  # up to this size a box simply adds its pixels

cdef enum IntegerSum:  # the pixel type and the lanes that sum it
    U8_IN_U16, U8_IN_I32, U16_IN_I32, INTEGER_SUMS

cdef struct Divisor:
    double value
    # 1 / value = high + low, both positive and representable in the arithmetic; 0 asks for real divisions.
    double high, low
    int multiplier, shift  # uint16 lanes: x / value = x * multiplier >> (16 + shift) for x below 2**15
    Store store  # of a float64 mean

# One step of a box down the columns, for BLOCK output rows, if it is too tall to add its rows directly.
cdef struct TallBox:
    void** newest  # the last 4 + leftover rows of the first window, and the BLOCK - 1 after them
    int leftover  # the size modulo 4
    void** fours  # BLOCK rows to fill: fours[i] is the sum of newest[i] to newest[i + 3]
    void** higher  # then `sums` times, four rows to add up and the row for their sum
    void** terms  # terms[k * BLOCK + i] for k < `term_count` complete output i, after its leftover rows
    Py_ssize_t sums, term_count

ctypedef void (*AddFour)(void** rows, void* out, Py_ssize_t count) noexcept nogil
ctypedef void (*MeanRows)(
    void** rows, Py_ssize_t n, Divisor* by, void* out, Py_ssize_t count, Ahead ahead
) noexcept nogil
ctypedef void (*MeanColumns)(
    void** rows, Py_ssize_t n, Divisor* by, void** out, Py_ssize_t count
) noexcept nogil
ctypedef void (*MeanTall)(TallBox* box, Divisor* by, void** out, Py_ssize_t count) noexcept nogil
ctypedef void (*Slide)(
    void* before, void** entering, void** leaving, void** sums, Py_ssize_t count
) noexcept nogil

cdef struct BoxKernels:
    AddFour add_four[<int> TYPES]  # U16, I32, F32 and F64
    MeanRows mean[2]  # float32 and float64
    MeanColumns mean_columns[2]
    MeanTall mean_tall[2]
    MeanRows mean_integers[<int> INTEGER_SUMS]
    Slide slide[<int> INTEGER_SUMS]
