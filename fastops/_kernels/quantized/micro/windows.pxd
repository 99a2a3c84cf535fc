from libc.stdint cimport int16_t, int32_t, uint8_t

from fastops._kernels.nn.conv_geometry cimport ConvShape
from fastops._kernels.quantized.micro.requantize cimport Recipe


cdef enum:
    FEWEST_SLIDING_CHANNELS = 16  # a vector of floats on the widest tier,
    FEWEST_PICKED_CHANNELS = 64  # and one of bytes

cdef struct TapArgs:  # depthwise sums of unsigned bytes, as [pixel][channel]
    uint8_t** taps  # two for each pair, at the first pixel
    int16_t* weights  # [pair][channel][2]
    int32_t* sums
    Py_ssize_t pairs, pixels, pixel_step, channels

cdef struct SlideArgs:  # some output rows of a depthwise 3x3 layer, from unsigned bytes to unsigned bytes
    ConvShape* shape  # along x, the stride is 1 or 2 and the dilation is 1
    Recipe* recipe  # which `makes_plain_levels`, and neither rounds first nor has a residual
    uint8_t* image
    uint8_t* padding  # a row of the source's zero point
    int16_t* weights  # as in TapArgs
    uint8_t* out  # the first of the rows
    Py_ssize_t y, rows

cdef struct PoolArgs:  # the greatest level of each window, or its sum, less the zero points
    char* source  # the first tap of the first pixel
    float* out  # [pixel][channel]
    Py_ssize_t height, width, y_step, x_step  # of the window, which holds no padding
    Py_ssize_t pixels, pixel_step, channels
    int flip, zero
    bint maximum

cdef struct WindowKernels:
    void (*sum_taps)(TapArgs* args) noexcept nogil
    void (*slide_3x3)(SlideArgs* args) noexcept nogil
    void (*pool)(PoolArgs* args) noexcept nogil
    void (*pick_greatest)(PoolArgs* args, uint8_t* out) noexcept nogil  # of unsigned bytes, as they are
