from fastops._kernels.simd.prefetch cimport Ahead


# As in correlate1d.pxd, a count is at least one vector, no output overlaps an input, and the table is
# indexed by the arithmetic.
ctypedef void (*SobelRow)(
    void** rows, Py_ssize_t step, void** out, Py_ssize_t count, Ahead* ahead
) noexcept nogil

cdef struct SobelKernels:
    SobelRow gradients[2]
