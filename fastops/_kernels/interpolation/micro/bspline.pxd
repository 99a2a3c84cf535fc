from libc.stdint cimport int32_t

from fastops._kernels.core.borders cimport Mode
from fastops._kernels.core.micro.convert cimport TYPES, Convert


cdef enum:
    MOST_TAPS = 6  # of order 5
    GROUP = 8  # float64 in the widest vector; scratch rows are padded to a multiple of it
    NEAR = 16  # see `TapTable`
    SCATTERED = -1
    CONSECUTIVE = -2
    MOST_START_TERMS = 66  # the largest pole, 0.43, falls below NEGLIGIBLE at this power

cdef struct Continuation:  # how a line goes on before its start, for the prefilter
    Mode mode  # MIRROR, REFLECT or WRAP
    Py_ssize_t count  # the period, or MOST_START_TERMS if that is less
    Py_ssize_t rows[<int> MOST_START_TERMS]  # the row that is repeated at each distance, from 1 on

cdef struct TapTable:  # out[x] is the sum of weights[t * pitch + x] * line[places[x] + t * step]
    int32_t* places
    int32_t* lows  # per GROUP: the least place if all are within NEAR of it, or SCATTERED or CONSECUTIVE
    double* weights
    Py_ssize_t pitch, step
    double damping  # see plateaus.pxd; with 0 the sums stay as they are

# The last argument of these two only selects the order, and is NULL.
ctypedef void (*LocateTaps)(
    double* coordinates, Py_ssize_t count, double length, double stride, double* offsets, double* weights,
    Py_ssize_t pitch, void* _,
) noexcept nogil
ctypedef void (*ResampleRow)(
    double* line, TapTable* taps, double* out, Py_ssize_t count, void* _
) noexcept nogil
ctypedef void (*BlendRows)(
    void** rows, double* weights, Py_ssize_t terms, bint adds, double* out, Py_ssize_t count, void* first,
    double damping,
) noexcept nogil
ctypedef void (*GatherElements)(char* source, Py_ssize_t* offsets, void* out, Py_ssize_t count) noexcept nogil

cdef struct SplineKernels:
    LocateTaps locate[<int> MOST_TAPS]  # by order
    ResampleRow resample[<int> MOST_TAPS]
    BlendRows blend[<int> TYPES]
    GatherElements gather[9]  # by the size of an element
    Convert finish[<int> TYPES]
    Convert finish_boolean
    void (*recurse)(
        double* lines, Py_ssize_t length, Py_ssize_t step, Py_ssize_t count, double pole,
        Continuation* continuation, Py_ssize_t start, Py_ssize_t end,
    ) noexcept nogil


cdef inline double damping_for(double terms) noexcept nogil:
    """Return the damping (see plateaus.pxd) for a spline's sum of so many terms.

    Each term may cost half a unit in the last place, and the weights 16 in all. In long sums the errors
    largely cancel, so no result is moved by much more than 1e-13 of itself.
    """
    return 1 / min(terms + 32, 1024.0)
