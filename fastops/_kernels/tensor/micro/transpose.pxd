cdef enum:
    CRITICAL_STRIDE = 2048  # rows a multiple of this many bytes apart alias: they share a few cache sets

ctypedef void (*Transpose)(
    void* source, Py_ssize_t source_step, void* target, Py_ssize_t target_step, Py_ssize_t rows,
    Py_ssize_t columns,
) noexcept nogil

cdef struct TransposeKernels:
    Transpose by_size[9]  # for elements of 1, 2, 4 and 8 bytes
