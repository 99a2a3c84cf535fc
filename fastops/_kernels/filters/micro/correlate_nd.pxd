from fastops._kernels.core.micro.convert cimport Store
from fastops._kernels.simd.prefetch cimport Ahead


# As in correlate1d.pxd: a count of at least one vector, no overlap, and `exact` for SciPy's rounding.
cdef struct Stencil:
    void* weights  # [slabs][height][width]
    Py_ssize_t slabs, height, width
    Py_ssize_t slab_step  # from one slab's row pointers to the next's
    Py_ssize_t step  # elements from one pixel to the next
    bint exact
    Store store  # UNROUNDED or, if exact, NARROWED

ctypedef void (*Dense)(
    void** rows, Stencil* stencil, void** out, Py_ssize_t count, Ahead* ahead
) noexcept nogil

# `ahead` has an entry for each output row. The table is indexed by the arithmetic, as in correlate1d.pxd.
cdef struct CorrelateNDKernels:
    Dense dense[2]
