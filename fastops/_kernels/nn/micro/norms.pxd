cdef enum:
    NORM_PREFETCH_FLOATS = 768  # how far ahead of its sums a row is fetched

cdef struct CentredSums:  # of values less some centre, and of their squares
    float plain, squares

cdef struct Affine:  # (x - centre) * scale + bias
    float centre, scale, bias

cdef struct NormKernels:
    CentredSums (*sum_row)(float* source, Py_ssize_t count, float centre) noexcept nogil
    void (*sum_columns)(
        float* source, Py_ssize_t rows, Py_ssize_t step, Py_ssize_t columns, float* centres, float* plain,
        float* squares,
    ) noexcept nogil
    float (*add_row)(float* source, Py_ssize_t count) noexcept nogil
    void (*add_columns)(
        float* source, Py_ssize_t rows, Py_ssize_t step, Py_ssize_t columns, float* sums
    ) noexcept nogil
    void (*scale_row)(
        float* source, Py_ssize_t count, Affine affine, float* weights, float* biases, float* out
    ) noexcept nogil
    void (*scale_columns)(
        float* source, Py_ssize_t rows, Py_ssize_t step, Py_ssize_t columns, float* centres, float* scales,
        float* biases, float* out,
    ) noexcept nogil
