cdef enum:
    CLASH = 2048  # rows that are a multiple of this many bytes apart compete for the same few places in cache

ctypedef void (*Transpose)(
    void* source, Py_ssize_t source_step, void* target, Py_ssize_t target_step, Py_ssize_t rows,
    Py_ssize_t columns,
) noexcept nogil

cdef struct TransposeKernels:
    Transpose by_size[9]  # for elements of 1, 2, 4 and 8 bytes
