from fastops._kernels.core.micro.convert cimport Store
from fastops._kernels.simd.prefetch cimport Ahead


# As in correlate1d.pxd, a count is at least one vector, no output overlaps an input, and the table is
# indexed by the arithmetic. `ahead` has an entry for each output row.
ctypedef void (*Cross)(
    void** rows, Py_ssize_t step, void* down, void* along, void** out, Py_ssize_t count, Ahead* ahead,
    Store store,
) noexcept nogil

cdef struct TwoTermsKernels:
    Cross cross[2]
