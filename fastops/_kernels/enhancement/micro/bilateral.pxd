cdef enum:
    BILATERAL_PIECE = 128  # pixels; a multiple of every vector

cdef struct BilateralWindow:
    Py_ssize_t side, channels, pitch, channel_pitch
    void* by_place  # side * side weights
    void* by_color  # one weight for each bin of the distance between two colours
    double bins_per_unit, last_bin

# The table is indexed by whether the pixels and weights are float64.
ctypedef void (*BilateralRow)(
    BilateralWindow* window, void* corner, void* totals, Py_ssize_t count
) noexcept nogil

cdef struct BilateralKernels:
    BilateralRow sums[2]
