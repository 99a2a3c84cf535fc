from fastops._kernels.nn.micro.activation cimport Clamp


cdef enum Reduction:  # in the order of fastops.nn._geometry
    WEIGHTED, LARGEST, MEAN

cdef struct Fetch:  # memory to fetch in order, as the outputs are made
    float* source  # NULL for none
    float* out
    Py_ssize_t share  # floats of the source for each output

cdef struct Taps:  # a run of pixels in one row, each a reduction of rows x columns taps, channel by channel
    Py_ssize_t pixels, channels, rows, columns
    float* source  # the first tap of the first pixel
    Py_ssize_t pixel_step, row_step, column_step
    float* out  # its pixels follow each other
    float* weights  # WEIGHTED: of the first tap; laid out as [row][column][channel]
    Py_ssize_t weight_row_step
    float* bias  # WEIGHTED: may be NULL
    Clamp clamp  # WEIGHTED
    float scale  # MEAN
    Fetch fetch

cdef struct Band:  # whole rows of outputs, whose windows may hang over the image's edges
    Py_ssize_t lines, line_stride, top, height  # the first window starts at row `top` of `height`
    Py_ssize_t stride, left, width

cdef struct TapKernels:
    void (*reduce[3])(Taps* taps) noexcept nogil
    void (*slide)(Taps* taps, Band* band) noexcept nogil
