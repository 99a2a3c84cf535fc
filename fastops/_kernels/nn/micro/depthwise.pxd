from fastops._kernels.nn.micro.activation cimport Clamp


cdef enum Reduction:  # of a window: a depthwise convolution, or max or average pooling
    WEIGHTED, LARGEST, MEAN

cdef struct FetchCursor:  # memory to fetch in order, as the outputs are made
    float* source  # NULL for none
    float* out
    Py_ssize_t share  # floats of the source for each output

cdef struct DepthwiseArgs:  # pixels in one row, each a reduction of rows x columns taps, channel by channel
    Py_ssize_t pixels, channels, rows, columns
    float* source  # the first tap of the first pixel
    Py_ssize_t pixel_step, row_step, column_step
    float* out  # its pixels follow each other
    float* weights  # WEIGHTED: of the first tap; laid out as [row][column][channel]
    Py_ssize_t weight_row_step
    float* bias  # WEIGHTED: may be NULL
    Clamp clamp  # WEIGHTED
    float scale  # MEAN
    FetchCursor fetch

cdef struct DepthwiseRows:  # whole rows of outputs, whose windows may hang over the image's edges
    Py_ssize_t lines, line_stride, top, height  # the first window starts at row `top` of `height`
    Py_ssize_t stride, left, width

cdef struct DepthwiseKernels:
    void (*reduce[3])(DepthwiseArgs* args) noexcept nogil
    void (*slide)(DepthwiseArgs* args, DepthwiseRows* band) noexcept nogil
