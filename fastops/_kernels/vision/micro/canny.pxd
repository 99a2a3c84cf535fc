from libc.stdint cimport uint64_t, uint8_t


cdef struct GradientRow:
    void* across
    void* down
    void* energy  # the squared magnitude, with a 0 before the row and zeros after it to a multiple of 64

# A count is rounded up to whole vectors. The tables are indexed by the arithmetic.
ctypedef void (*FindGradients)(void** rows, GradientRow* out, Py_ssize_t count, bint first) noexcept nogil
ctypedef void (*FindRidges)(
    GradientRow** rows, Py_ssize_t count, void* limits, uint64_t* weak, uint64_t* strong
) noexcept nogil

cdef struct CannyKernels:
    FindGradients gradients[2]
    FindRidges ridges[2]
    void (*unpack)(uint64_t* words, uint8_t* out, Py_ssize_t count) noexcept nogil
