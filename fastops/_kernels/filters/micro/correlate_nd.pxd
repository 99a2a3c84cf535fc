from fastops._kernels.core.micro.convert cimport Store
from fastops._kernels.simd.prefetch cimport Ahead


# As in linear.pxd: a count of at least one vector, no overlap, and `exact` for SciPy's rounding.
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
ctypedef void (*Sobel)(
    void** rows, Py_ssize_t step, void** out, Py_ssize_t count, Ahead* ahead
) noexcept nogil
ctypedef void (*Cross)(
    void** rows, Py_ssize_t step, void* down, void* along, void** out, Py_ssize_t count, Ahead* ahead,
    Store store,
) noexcept nogil

# `ahead` has an entry for each output row. The tables are indexed by the arithmetic, as in linear.pxd.
cdef struct StencilKernels:
    Dense dense[2]
    Sobel sobel[2]
    Cross cross[2]
