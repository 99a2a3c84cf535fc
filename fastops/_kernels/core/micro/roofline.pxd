ctypedef double (*MultiplyAdd)(Py_ssize_t turns, double start) noexcept nogil

cdef struct PeakKernels:  # indexed by the arithmetic: 0 for float32, 1 for float64
    MultiplyAdd multiply_add[2]
    Py_ssize_t flops[2]  # in one turn
