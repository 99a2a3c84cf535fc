from libc.stdint cimport uint8_t

from fastops._kernels.core.micro.convert cimport TYPES


cdef enum:
    NEAR = 2  # the radius that `maxima` examines at most

ctypedef void (*Maxima)(
    void* row, Py_ssize_t* offsets, Py_ssize_t neighbours, void* threshold, void* out, Py_ssize_t count
) noexcept nogil

cdef struct PixelKernels:
    void (*look_up)(uint8_t* source, uint8_t* entries, uint8_t* out, Py_ssize_t count) noexcept nogil
    Maxima maxima[<int> TYPES]  # U8, U16, F32 and F64
