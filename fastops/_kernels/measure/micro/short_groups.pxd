from fastops._kernels.core.micro.convert cimport TYPES


cdef enum:
    SHORT_COLUMNS = 256  # the most groups in one call

# Rescales `count` columns of `rows` values, `stride` elements apart in both arrays, which do not overlap.
ctypedef void (*RescaleColumns)(
    void* source, void* out, Py_ssize_t rows, Py_ssize_t stride, Py_ssize_t count, bint to_range
) noexcept nogil

cdef struct ShortGroupKernels:
    RescaleColumns rescale[<int> TYPES]  # U8, U16 and F32 give float32; F64 gives float64
