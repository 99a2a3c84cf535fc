# What native code outside `tensor` may call.

from fastops._kernels.core.context cimport Context


# transpose.pxi
cdef void run_transposes(
    Context* context, char* source, char* target, Py_ssize_t size, Py_ssize_t count, Py_ssize_t rows,
    Py_ssize_t columns,
) noexcept nogil
