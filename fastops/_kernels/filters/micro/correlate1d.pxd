from fastops._kernels.core.micro.convert cimport Store
from fastops._kernels.simd.prefetch cimport Ahead


cdef enum:
    PART = 96  # a float32 sum of n equal terms can drift by n * 2**-25, so long sums are added up in parts

# Every kernel needs a count of at least one vector, and no output may overlap an input.
# `exact` forbids fused multiply-adds and partial sums, so that float64 rounds as SciPy's loops do.
cdef struct Taps:
    void* weights
    Py_ssize_t count  # fold_*: 2 * radius + 1
    int symmetry  # fold_*: 1 if the weights are even, -1 if odd
    bint exact
    Store store  # UNROUNDED unless exact
    double start  # weighted_sum: what the terms are added to, 0.0 or -0.0, which shows in a sum of zeros

ctypedef void (*WeightedSum)(void** rows, Taps* taps, void* out, Py_ssize_t count, Ahead ahead) noexcept nogil
ctypedef void (*FoldRow)(
    void* first, Py_ssize_t step, Taps* taps, void* out, Py_ssize_t count, Ahead ahead
) noexcept nogil
ctypedef void (*FoldColumns)(void** rows, Taps* taps, void** out, Py_ssize_t count) noexcept nogil

# Indexed by the arithmetic: 0 for float32, 1 for float64.
cdef struct Correlate1DKernels:
    WeightedSum weighted_sum[2]
    FoldRow fold_row[2]
    FoldColumns fold_columns[2]
