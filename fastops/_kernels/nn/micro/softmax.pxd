cdef struct SoftmaxKernels:
    void (*along_rows)(float* source, Py_ssize_t rows, Py_ssize_t count, bint log, float* out) noexcept nogil
    void (*down_columns)(
        float* source, Py_ssize_t rows, Py_ssize_t step, Py_ssize_t columns, bint log, float* out
    ) noexcept nogil
