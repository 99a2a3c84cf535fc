# The kernels round a count up to whole vectors, and read one value beyond either end of their rows.
# With `single`, every step is rounded as for a float32 image.

cdef struct Gradients:  # of one row
    double* down
    double* across
    double* magnitude

ctypedef void (*GradientRow)(double** rows, Gradients out, Py_ssize_t count, bint single) noexcept nogil
ctypedef void (*ThinRow)(
    Gradients* rows, double low, double* out, Py_ssize_t count, bint single
) noexcept nogil

cdef struct CannyKernels:
    GradientRow gradients
    ThinRow thin
