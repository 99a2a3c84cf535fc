cdef enum:
    BLOCK = 4  # output rows that fold_columns and dense produce at once

# Every kernel needs a count of at least one vector, and no output may overlap an input.
# `exact` forbids fused multiply-adds and partial sums, so that float64 rounds as SciPy's loops do.
cdef struct Taps:
    void* weights
    Py_ssize_t count  # fold_*: 2 * radius + 1
    int symmetry  # fold_*: 1 if the weights are even, -1 if odd
    bint exact

cdef struct Stencil:
    void* weights  # [slabs][height][width]
    Py_ssize_t slabs, height, width
    Py_ssize_t slab_step  # from one slab's row pointers to the next's
    Py_ssize_t step  # elements from one pixel to the next
    bint exact

ctypedef void (*WeightedSum)(void** rows, Taps* taps, void* out, Py_ssize_t count) noexcept nogil
ctypedef void (*FoldRow)(void* first, Py_ssize_t step, Taps* taps, void* out, Py_ssize_t count) noexcept nogil
ctypedef void (*FoldColumns)(void** rows, Taps* taps, void** out, Py_ssize_t count) noexcept nogil
ctypedef void (*Dense)(void** rows, Stencil* stencil, void** out, Py_ssize_t count) noexcept nogil
ctypedef void (*Sobel)(void** rows, Py_ssize_t step, void** out, Py_ssize_t count) noexcept nogil

# Indexed by the arithmetic: 0 for float32, 1 for float64.
cdef struct LinearKernels:
    WeightedSum weighted_sum[2]
    FoldRow fold_row[2]
    FoldColumns fold_columns[2]
    Dense dense[2]
    Sobel sobel[2]
