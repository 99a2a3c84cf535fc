from fastops._kernels.drivers.context cimport Context


cdef void run_transposes(
    Context* context, char* source, char* target, Py_ssize_t size, Py_ssize_t count, Py_ssize_t rows,
    Py_ssize_t columns,
) noexcept nogil
