from fastops._kernels.micro.ahead cimport Ahead
from fastops._kernels.micro.convert cimport TYPES


cdef enum Levels:  # the pixel type and the lanes that sum it
    U8_IN_U16, U8_IN_I32, U16_IN_I32, LEVELS

cdef struct Divisor:
    double value
    # 1 / value = high + low, both positive and representable in the arithmetic; 0 asks for real divisions.
    double high, low
    int multiplier, shift  # uint16 lanes: x / value = x * multiplier >> (16 + shift) for x below 2**15

ctypedef void (*AddFour)(void** rows, void* out, Py_ssize_t count) noexcept nogil
ctypedef void (*MeanRows)(
    void** rows, Py_ssize_t n, Divisor* by, void* out, Py_ssize_t count, Ahead ahead
) noexcept nogil
ctypedef void (*MeanColumns)(
    void** rows, Py_ssize_t n, Divisor* by, void** out, Py_ssize_t count
) noexcept nogil
ctypedef void (*Slide)(
    void* before, void** entering, void** leaving, void** sums, Py_ssize_t count
) noexcept nogil

cdef struct BoxKernels:
    AddFour add_four[<int> TYPES]  # U16, I32, F32 and F64
    MeanRows mean[2]  # float32 and float64
    MeanColumns mean_columns[2]
    MeanRows mean_levels[<int> LEVELS]
    Slide slide[<int> LEVELS]
