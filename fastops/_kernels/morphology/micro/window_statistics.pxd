from libc.stdint cimport int32_t

from fastops._kernels.morphology.micro.rank_network cimport Network


cdef enum WindowMoment:
    WINDOW_SUM, WINDOW_MEAN, WINDOW_VARIANCE, WINDOW_DEVIATION

cdef struct WindowCells:  # the window of output x holds values[x + offsets[k]] for k below `count`
    int32_t* offsets
    Py_ssize_t count

# What to choose from a window in which m values are not NaN: the one with ranks[m] others before it, or NaN
# if that is negative. With `halves` and an even m, it is the mean of that value and the next.
cdef struct RankRule:
    int32_t* ranks
    bint halves

# Both kernels read and write up to WIRE_BYTES past their rows. `room` has WIRE_BYTES for each cell, and for
# one more.
ctypedef void (*SelectPresent)(
    void* values, WindowCells* cells, Network* network, RankRule* rule, void* room, double* out,
    Py_ssize_t count,
) noexcept nogil

cdef struct WindowKernels:
    void (*moments)(
        double* values, WindowCells* cells, WindowMoment moment, bint omits, double* out, Py_ssize_t count
    ) noexcept nogil
    SelectPresent select[2]  # of float32 and of float64


cdef inline double mean_of_two(double low, double high) noexcept nogil:
    return (low + high) / 2
