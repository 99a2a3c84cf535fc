from fastops._kernels.core.micro.convert cimport TYPES


cdef enum:
    NEAR = 2  # the radius that `maxima` examines at most
    LEAST_COUNT = 128  # of the values that it takes: two of the widest vectors of bytes

ctypedef void (*Maxima)(
    void* row, Py_ssize_t* offsets, Py_ssize_t neighbours, void* threshold, void* out, Py_ssize_t count
) noexcept nogil

cdef struct NmsKernels:
    Maxima maxima[<int> TYPES]  # U8, U16, F32 and F64
