cdef enum:
    BALL_VECTORS = 4  # a count is rounded up to a multiple of so many

# The table is indexed by whether the values are float64.
ctypedef void (*LowerRow)(
    void* row, void* rises, Py_ssize_t radius, void* lowest, Py_ssize_t count
) noexcept nogil

cdef struct BallKernels:
    LowerRow lower[2]
