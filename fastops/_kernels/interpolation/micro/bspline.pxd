from libc.stdint cimport int32_t

from fastops._kernels.core.micro.convert cimport TYPES, Convert


cdef enum:
    MOST_TAPS = 6  # of order 5
    GROUP = 8  # float64 in the widest vector; scratch rows are padded to a multiple of it
    NEAR = 16  # see `Taps`
    SCATTERED = -1
    CONSECUTIVE = -2

cdef enum Symmetry:  # how a line continues for the prefilter
    ABOUT_SAMPLE, ABOUT_EDGE, PERIODIC

cdef struct Taps:  # out[x] is the sum of weights[t * pitch + x] * line[places[x] + t * step]
    int32_t* places
    int32_t* lows  # per GROUP: the least place if all are within NEAR of it, or SCATTERED or CONSECUTIVE
    double* weights
    Py_ssize_t pitch, step
    double damping  # see plateaus.pxd; with 0 the sums stay as they are

# The last argument of these two only selects the order, and is NULL.
ctypedef void (*Locate)(
    double* coordinates, Py_ssize_t count, double length, double stride, double* offsets, double* weights,
    Py_ssize_t pitch, void* _,
) noexcept nogil
ctypedef void (*Resample)(double* line, Taps* taps, double* out, Py_ssize_t count, void* _) noexcept nogil
ctypedef void (*Blend)(
    void** rows, double* weights, Py_ssize_t terms, bint adds, double* out, Py_ssize_t count, void* first,
    double damping,
) noexcept nogil
ctypedef void (*Take)(char* source, Py_ssize_t* offsets, void* out, Py_ssize_t count) noexcept nogil

cdef struct SplineKernels:
    Locate locate[<int> MOST_TAPS]  # by order
    Resample resample[<int> MOST_TAPS]
    Blend blend[<int> TYPES]
    Take take[9]  # by the size of an element
    Convert finish[<int> TYPES]
    Convert finish_boolean
    void (*recurse)(
        double* lines, Py_ssize_t length, Py_ssize_t step, Py_ssize_t count, double pole, Symmetry symmetry,
        Py_ssize_t start, Py_ssize_t end,
    ) noexcept nogil


cdef inline double damping_for(double terms) noexcept nogil:
    """See plateaus.pxd. Each term may cost half a unit in the last place, and a spline's weights 16 in all.

    In long sums the errors largely cancel, so no result is moved by much more than 1e-13 of itself.
    """
    return 1 / min(terms + 32, 1024.0)
