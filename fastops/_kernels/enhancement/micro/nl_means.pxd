cdef enum:
    SHIFTS = 4  # that are blended at once
    OVERRUN = 32  # the kernels may do so many values more than their count

cdef struct Patches:
    Py_ssize_t* terms  # the offsets of a pixel's channels, in each plane of its patch
    Py_ssize_t term_count, side
    double cap  # a squared difference that gives its patches the weight 0 by itself
    double noise  # what is taken off a patch's sum of squares
    double scale  # turns the rest into the exponent

cdef struct Blend:
    double* weights[<int> SHIFTS]
    double* values[<int> SHIFTS]  # of the first channel
    double* totals  # a row of the sums of the weights, then one of the weighted values for each channel
    Py_ssize_t channels, channel_pitch, totals_pitch

ctypedef void (*SlideRow)(
    Patches* patches, double* row, Py_ssize_t shift, double* oldest, double* columns, Py_ssize_t count
) noexcept nogil
ctypedef void (*WeighRow)(Patches* patches, double* columns, double* out, Py_ssize_t count) noexcept nogil
ctypedef void (*BlendRow)(Blend* blend, Py_ssize_t count) noexcept nogil

cdef struct NonLocalKernels:
    SlideRow slide
    WeighRow weigh
    BlendRow blend


cdef inline double rough_one() noexcept nogil:
    """Return the weight of equal patches: Schraudolph's exponential of 0."""
    return 1 - 60801.0 / (1 << 21)
