from libc.stdint cimport int32_t, uint8_t


cdef struct ByteBatch:  # up to POINTS points in an image of bytes, under 2**31, with pixels side by side
    uint8_t* source
    Py_ssize_t height, width, row_stride, channels  # 1 to 4 channels; at least 2x2; a stride from 8 on
    Py_ssize_t ahead  # as in PointBatch
    bint clamps  # whether a point outside stands for the nearest one inside
    bint inside  # whether all taps are known to lie inside
    double* at  # POINTS rows, and then as many columns
    uint8_t* out
    int32_t* left_out

# Interpolates linearly and rounds. Returns how many points it lists as left out, with unspecified outputs:
# those outside, and those so near a tie that float64 might round the other way.
ctypedef Py_ssize_t (*SampleBytes)(ByteBatch* batch, Py_ssize_t count) noexcept nogil
