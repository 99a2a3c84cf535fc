cdef enum:
    VARIATION_AXES = 8

cdef struct VariationRow:
    int axes
    void* image
    void* denoised
    void* field[<int> VARIATION_AXES]  # the dual variable's component along each axis
    void* neighbours[<int> VARIATION_AXES]  # one pixel away along each axis
    void* terms  # of the energy, which the kernel stores and returns the sum of
    Py_ssize_t ahead  # bytes from this row to the one that is denoised next, which `project` prefetches
    double step, damping

# The kernels do the pixels from `start` to `end`. The table is indexed by whether they are float64.
ctypedef double (*VariationStep)(VariationRow* row, Py_ssize_t start, Py_ssize_t end) noexcept nogil

cdef struct VariationKernels:
    VariationStep denoise[2]
    VariationStep project[2]
