from fastops._kernels.core.borders cimport CONSTANT, NEAREST
from fastops._kernels.core.context cimport Context, View
from fastops._kernels.core.micro.convert cimport Convert
from fastops._kernels.interpolation.micro.bspline cimport MOST_TAPS, SplineKernels, Take


cdef enum:  # the modes of interpolation are those of axes.pxd and these two, whose taps are mirrored
    CUT_OFF = 5  # "constant": every coordinate beyond the outermost samples gives the constant
    ENDS_SHARED = 6  # "wrap": the first and the last sample lie on one another

cdef enum:
    MOST_CHANNELS = 64

cdef struct Sampler:  # what the two interpolating drivers know of their arrays
    Context context
    SplineKernels* kernels
    View source, target
    int mode
    double cval
    bint copies  # order 0 between arrays of one dtype: nothing passes through float64
    Py_ssize_t size, work_size  # of an element in the source and in a scratch row
    char constant[8]  # cval, as it stands in a scratch row
    Take take
    Convert load, finish  # to and from scratch rows; NULL if the types are the same


cdef inline double edge_slack(double magnitude, int mode) noexcept nogil:
    """How far rounding may push a coordinate past an edge, if it is a sum of terms of this magnitude in all.

    That is four units in the last place, up to a millionth of a sample. It is 0 in the modes whose values
    do not jump at the outermost samples.
    """
    return min(magnitude * 2.0 ** -50, 2.0 ** -20) if mode == CUT_OFF or mode == ENDS_SHARED else 0


cdef inline bint is_constant(double folded, int mode) noexcept nogil:
    """Whether a folded coordinate gives the constant, whatever its taps."""
    return not folded > -1 and mode != NEAREST and mode != CONSTANT


cdef inline Py_ssize_t first_tap(double folded, Py_ssize_t length, int order) noexcept nogil:
    """Far outside, where all taps are alike, and for NaN, this is a nearby index that serves as well."""
    cdef double at = folded if order & 1 else folded + 0.5
    at = at if at > -<double> MOST_TAPS else -<double> MOST_TAPS
    at = at if at < length + MOST_TAPS else length + MOST_TAPS
    return <Py_ssize_t> at - (at < <Py_ssize_t> at) - (order >> 1)


cdef inline char* carve(char** memory, Py_ssize_t size) noexcept nogil:
    """The next `size` bytes of scratch memory, in whole cache lines."""
    cdef char* start = memory[0]
    memory[0] = <char*> (<size_t> start + (size + 63) // 64 * 64)
    return start
