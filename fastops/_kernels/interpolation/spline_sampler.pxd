from fastops._kernels.core.axes cimport Axis
from fastops._kernels.core.borders cimport CONSTANT, NEAREST
from fastops._kernels.core.context cimport MOST_AXES
from fastops._kernels.core.micro.convert cimport Convert, Type
from fastops._kernels.interpolation.micro.bspline cimport MOST_TAPS, GatherElements, SplineKernels


cdef enum:  # the modes of interpolation are those of borders.pxd and these two, whose taps are mirrored
    CUT_OFF = CONSTANT + 1  # "constant": every coordinate beyond the outermost samples gives the constant
    ENDS_SHARED = CONSTANT + 2  # "wrap": the first and the last sample lie on one another

cdef enum:
    MOST_CHANNELS = 64

# The arrays may be blocks of larger ones. Coordinates are then computed and folded as for those, to the same
# bits, and only then moved into the source's block, by a subtraction that is exact.
cdef struct SourceCut:  # along one axis; the block may consist of two ranges, in the array's order
    Py_ssize_t missing  # how many samples the block lacks
    double split, near, far  # a coordinate below `split` moves down by `near`, and any other by `far`

cdef struct TargetCut:
    Py_ssize_t start, missing

cdef struct Cuts:
    SourceCut source[<int> MOST_AXES]
    TargetCut target[<int> MOST_AXES]

cdef struct SplineOptions:
    int mode
    double cval
    bint snaps  # whether plateaus are kept level to the last bit of float64
    bint boolean_source, boolean_target  # which a view cannot tell from uint8
    Cuts* cuts  # NULL if both arrays are whole

cdef struct Sampler:  # what the plans of the two interpolating drivers know of their arrays
    SplineKernels* kernels
    Type source_kind
    Axis axes[<int> MOST_AXES]  # of the source, for `resolve`; the last holds the channels
    Py_ssize_t target_shape[<int> MOST_AXES]
    Py_ssize_t target_strides[<int> MOST_AXES]
    Py_ssize_t channels
    Cuts cuts
    bint foreign, swapped  # whether the source is swapped or not aligned, so that `copy_native` must read it
    int mode
    double cval
    bint copies  # order 0 between arrays of one dtype: nothing passes through float64
    Py_ssize_t size, work_size  # of an element in the source and in a scratch row
    char constant[8]  # cval, as it stands in a scratch row
    GatherElements gather
    Convert load, finish  # to and from scratch rows; NULL if the types are the same


cdef inline double edge_slack(double magnitude, int mode) noexcept nogil:
    """Return how far rounding may push a coordinate past an edge, if its terms have this magnitude in all.

    That is four units in the last place, up to a millionth of a sample. It is 0 in the modes whose values
    do not jump at the outermost samples.
    """
    return min(magnitude * 2.0 ** -50, 2.0 ** -20) if mode == CUT_OFF or mode == ENDS_SHARED else 0


cdef inline double within_block(double folded, SourceCut* cut) noexcept nogil:
    """Return where a folded coordinate of the whole source lies in its block."""
    return folded - (cut.near if folded < cut.split else cut.far)


cdef inline bint is_constant(double folded, int mode) noexcept nogil:
    """Whether a folded coordinate gives the constant, whatever its taps."""
    return not folded > -1 and mode != NEAREST and mode != CONSTANT


cdef inline Py_ssize_t first_tap(double folded, Py_ssize_t length, int order) noexcept nogil:
    """Return the index of a folded coordinate's first tap.

    Far outside, where all taps are alike, and for NaN, it is a nearby index that serves as well.
    """
    cdef double at = folded if order & 1 else folded + 0.5
    at = at if at > -<double> MOST_TAPS else -<double> MOST_TAPS
    at = at if at < length + MOST_TAPS else length + MOST_TAPS
    return <Py_ssize_t> at - (at < <Py_ssize_t> at) - (order >> 1)
