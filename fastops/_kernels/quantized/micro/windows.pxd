from libc.stdint cimport int16_t, int32_t, uint8_t


cdef struct TapArgs:  # depthwise sums of unsigned bytes, as [pixel][channel]
    uint8_t** taps  # two for each pair, at the first pixel
    int16_t* weights  # [pair][channel][2]
    int32_t* sums
    Py_ssize_t pairs, pixels, pixel_step, channels

cdef struct PoolArgs:  # the greatest level of each window, or its sum, less the zero points
    char* source  # the first tap of the first pixel
    float* out  # [pixel][channel]
    Py_ssize_t height, width, y_step, x_step  # of the window, which holds no padding
    Py_ssize_t pixels, pixel_step, channels
    int flip, zero
    bint maximum

cdef struct WindowKernels:
    void (*sum_taps)(TapArgs* args) noexcept nogil
    void (*pool)(PoolArgs* args) noexcept nogil
