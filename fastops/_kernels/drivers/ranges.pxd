from fastops._kernels.drivers.context cimport Context

ctypedef void (*Range)(void* job, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil

cdef void for_ranges(
    Context* context, Range work, void* job, Py_ssize_t count, double nanoseconds_each
) noexcept nogil
