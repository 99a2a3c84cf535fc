from libc.stdint cimport int32_t

from fastops._kernels.core.micro.convert cimport TYPES
from fastops._kernels.interpolation.micro.byte_pixels cimport SampleBytes


cdef enum:
    POINTS = 128  # in a batch
    MOST_FAST_AXES = 3

cdef struct PointBatch:
    char* source
    Py_ssize_t strides[<int> MOST_FAST_AXES]  # in bytes
    Py_ssize_t ahead  # from a point's first tap to what a later batch is likely to want
    Py_ssize_t channels  # fewer than eight, side by side
    double* offsets  # of each point's first tap, in bytes; a point with no finite one is left out
    double* weights  # by axis, tap and point, with POINTS points
    double* out
    int32_t* left_out
    bint cuts_off  # whether an infinite offset gives the constant instead
    double constant
    double damping  # see plateaus.pxd; with 0 the sums stay as they are

# Returns how many points were left out. The last argument only selects the kernel, and is NULL.
ctypedef Py_ssize_t (*SamplePoints)(PointBatch* batch, int axes, Py_ssize_t count, void* _) noexcept nogil

cdef struct MapKernels:
    SamplePoints sample[<int> TYPES][6]  # by order: 1 for every type, 2 to 5 for float64; otherwise NULL
    SampleBytes sample_bytes
    void (*ramp)(double start, double first, double slope, double* out, Py_ssize_t count) noexcept nogil
