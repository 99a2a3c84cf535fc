from fastops._kernels.nn.conv_geometry cimport ConvAxis, Interval
from fastops._kernels.nn.epilogue cimport Epilogue
from fastops._kernels.nn.micro.depthwise cimport Reduction


cdef struct DepthwisePlan:  # of a depthwise convolution or a pooling
    Reduction reduction
    Py_ssize_t images, channels
    ConvAxis y, x
    bint channels_last
    Epilogue epilogue
    bint count_padding  # MEAN
    double divisor  # MEAN: 0 for the number of taps
    Interval unpadded  # the output columns whose windows are all inside
    bint slides, streams  # whether `slide` can take the rows, and whether they come from far away
    Py_ssize_t band, bands, input_size, output_size, scratch_step  # channels first
    Py_ssize_t items  # rows of outputs if channels last, and otherwise bands
    double nanoseconds  # for each
    int threads
    double workspace
