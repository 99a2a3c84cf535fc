from libc.stdint cimport int32_t


cdef enum:
    WARP_POINTS = 256  # the most in one call
    WARP_MULTIPLE = 16  # of a count

cdef enum SampleType:
    BYTES, WORDS, SINGLES, DOUBLE_FLOATS, SAMPLE_TYPES

cdef struct Homography:
    double matrix[9]
    double least, end_x, end_y  # a point from `least` to before the ends has all its taps inside the image
    double scale, low, high  # what integers are multiplied by, and what results are clipped to
    Py_ssize_t pitch, channels
    Py_ssize_t ahead  # from a point to the one whose pixel is to be prefetched
    bint projective, single  # single: coordinates and linear weights are rounded to float32

cdef struct Points:
    double columns[<int> WARP_POINTS]  # in the target
    double x[<int> WARP_POINTS]  # in the source
    double y[<int> WARP_POINTS]
    int32_t places[<int> WARP_POINTS]  # of the pixel above and left; of some inner one, for points outside

ctypedef Py_ssize_t (*Locate)(Homography* warp, double row, Points* points, Py_ssize_t count) noexcept nogil
ctypedef void (*Interpolate)(
    Homography* warp, void* source, Points* points, double* out, Py_ssize_t count
) noexcept nogil

cdef struct HomographyKernels:
    Locate locate
    Interpolate linear[<int> SAMPLE_TYPES]
    Interpolate cubic[<int> SAMPLE_TYPES]  # only for floats
