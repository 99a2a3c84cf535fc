"""The source pixels and weights of each output along one axis of a resized image."""

cimport numpy as cnp
from libc.math cimport ceil, fabs, sin

from fastops._kernels.core.context cimport Context
from fastops._kernels.core.drivers cimport keep_going, reserve
from fastops._kernels.core.parallel cimport Pieces, another, pieces_of
from fastops._kernels.interpolation.micro.resize cimport ResizeWindow
from fastops._kernels.interpolation.resize_weights cimport (
    AREA, CUBIC, LANCZOS, LINEAR, NEAREST_PIXEL, ResampleFilter, ResizeAxis,
)

RESAMPLE_FILTERS = {
    "nearest": <int> NEAREST_PIXEL,
    "area": <int> AREA,
    "linear": <int> LINEAR,
    "cubic": <int> CUBIC,
    "lanczos": <int> LANCZOS,
}

cdef double THIRD_OF_PI = 1.0471975511965976
cdef double CATMULL_ROM = -0.5  # the cubic kernel's parameter
cdef Py_ssize_t WEIGHTS_PER_POLL = 1 << 16


cdef inline double cubic_kernel(double x, double a, bint inner_squared, bint outer_squared) noexcept nogil:
    """Return Keys's cubic convolution kernel with parameter `a`, at a distance x of at least 0.

    Each lobe is a linear factor times a square. Its flag says whether the square is formed first, which
    decides only the last bit.
    """
    cdef double factor
    if x <= 1:
        factor = (a + 2) * x - (a + 3)
        return 1 + (factor * (x * x) if inner_squared else factor * x * x)
    factor, x = a * (x - 1), min(x - 2, 0.0)
    return factor * (x * x) if outer_squared else factor * x * x


def cubic_weights(distances, double a, bint squares_first=True):
    """Return the cubic kernel at each distance, in float64. `squares_first` applies to the inner lobe."""
    cdef cnp.ndarray weights = cnp.PyArray_FROM_OTF(
        distances, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_CARRAY | cnp.NPY_ARRAY_ENSURECOPY
    )
    cdef double* values = <double*> cnp.PyArray_DATA(weights)
    cdef Py_ssize_t i
    for i in range(cnp.PyArray_SIZE(weights)):
        values[i] = cubic_kernel(values[i], a, squares_first, True)
    return weights


cdef inline double stretch_of(ResizeAxis* axis) noexcept nogil:
    """Return the factor by which the filter is widened."""
    cdef double ratio = <double> axis.sources / axis.outputs
    return ratio if axis.filter == AREA or (axis.antialias and ratio > 1) else 1


cdef inline double support_of(ResizeAxis* axis) noexcept nogil:
    """Return how far from an output's centre a source pixel's centre may lie and still count."""
    if axis.filter >= LINEAR:
        return (1 + axis.filter - LINEAR) * stretch_of(axis)
    return 0.5 * stretch_of(axis) + (0.5 if axis.filter == AREA else 0)


cdef Py_ssize_t most_weights(ResizeAxis* axis) noexcept nogil:
    """Return a bound on the pixels in any one window."""
    return <Py_ssize_t> min(ceil(2 * support_of(axis)) + 1, <double> axis.sources)


cdef inline double weight_at(ResampleFilter filter, double x, double shrink) noexcept nogil:
    """Return the filter at x, up to a factor. A source pixel is `shrink` wide, in the units of x."""
    cdef double sine
    x = fabs(x)
    if filter == AREA:
        x = min(x + shrink / 2, 0.5) - max(x - shrink / 2, -0.5)
        return x if x > 1e-9 * min(shrink, 1.0) else 0
    if fabs(x - <int> (x + 0.5)) < 1e-14:  # all three filters cross zero here, which rounding would blur
        return x < 0.5
    if filter == LINEAR:
        return max(1 - x, 0.0)
    if filter == CUBIC:
        return cubic_kernel(x, CATMULL_ROM, True, False)
    x *= THIRD_OF_PI
    sine = sin(x)  # sin(3x) = sin(x) * (3 - 4 sin(x)**2)
    return sine * sine * (3 - 4 * sine * sine) / (3 * x * x) if x < 3 * THIRD_OF_PI else 0


cdef Py_ssize_t common_divisor(Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    while b:
        a, b = b, a % b
    return a


cdef inline double evaluate_filter(
    Pieces* taps, ResampleFilter filter, ResizeWindow* window, double centre, double shrink, double* exact
) noexcept nogil:
    """Store the filter's value at each pixel of the window in `exact`, and return their sum."""
    cdef double total = 0
    cdef Py_ssize_t k
    taps.count = window.count
    while another(taps):
        for k in range(taps.start, taps.end):
            exact[k] = weight_at(filter, (window.first + k - centre + 0.5) * shrink, shrink)
            total += exact[k]
    return total


cdef inline double* trim_zeros(ResizeWindow* window, double* exact) noexcept nogil:
    """Drop the zeros at both ends of a window that has some other weight. Returns where the rest start."""
    while exact[window.count - 1] == 0:
        window.count -= 1
    while exact[0] == 0:
        window.first, window.count, exact = window.first + 1, window.count - 1, exact + 1
    return exact


cdef inline void store_weights(
    Pieces* taps, ResizeWindow* window, double* exact, double factor, bint in_float64
) noexcept nogil:
    """Set the window's weights to the exact ones times `factor`."""
    cdef Py_ssize_t k
    taps.count = window.count
    while another(taps):
        for k in range(taps.start, taps.end):
            if in_float64:
                (<double*> window.weights)[k] = exact[k] * factor
            else:
                (<float*> window.weights)[k] = <float> (exact[k] * factor)


cdef bint make_windows(Context* context, ResizeAxis* axis, bint in_float64) noexcept nogil:
    """Set `axis.windows` and `axis.widest`. Returns False if memory ran out or the call was cancelled.

    Each window lies inside the source, and its weights, float64 or float32, add up to 1. None starts or ends
    with a zero, which would let a NaN in. The caller releases `axis.windows`, even after a failure.

    Where the centre of a NEAREST_PIXEL output falls exactly between two pixels, the rounding of these very
    expressions decides as Pillow's does.
    """
    cdef Py_ssize_t room = most_weights(axis), size = 8 if in_float64 else 4, unpolled = 0, i
    cdef double ratio = <double> axis.sources / axis.outputs, shrink = 1 / stretch_of(axis)
    cdef double support = support_of(axis), centre = -0.5 * ratio, total
    # Away from the edges the weights repeat, but how a tie is rounded does not.
    cdef bint nearest = axis.filter == NEAREST_PIXEL
    cdef Py_ssize_t repeats = 1 if nearest else common_divisor(axis.sources, axis.outputs)
    cdef Py_ssize_t period = axis.outputs // repeats, shift = axis.sources // repeats
    axis.widest = 1
    axis.windows = <ResizeWindow*> reserve(
        context, axis.outputs * (sizeof(ResizeWindow) + 1.0 * room * size) + 8.0 * room
    )
    if axis.windows == NULL:
        return False
    cdef double* exact = <double*> (axis.windows + axis.outputs)
    cdef double* kept
    cdef ResizeWindow window = ResizeWindow(0, 0, exact + room)
    cdef Pieces taps = pieces_of(context, 0, 0, 1)  # a single window can be long enough to need Ctrl-C
    for i in range(axis.outputs):
        unpolled += room
        if unpolled > WEIGHTS_PER_POLL:
            unpolled = 0
            if not keep_going(context, 0):
                return False
        if period <= i and support <= (i - period + 0.5) * ratio and (
            (i + 0.5) * ratio + support <= axis.sources
        ):
            axis.windows[i] = axis.windows[i - period]
            axis.windows[i].first += shift
            continue
        if nearest:
            centre, total = centre + ratio, 0
        else:
            centre = (i + 0.5) * ratio
            window.first = max(<Py_ssize_t> (centre - support + 0.5), 0)
            window.count = min(min(<Py_ssize_t> (centre + support + 0.5), axis.sources) - window.first, room)
            total = evaluate_filter(&taps, axis.filter, &window, centre, shrink, exact)
        if context.cancelled:
            return False
        if total == 0:  # take the pixel under the centre
            window.first, window.count, exact[0], total = min(<Py_ssize_t> centre, axis.sources - 1), 1, 1, 1
        kept = trim_zeros(&window, exact)
        store_weights(&taps, &window, kept, 1 / total, in_float64)
        axis.windows[i], axis.widest = window, max(axis.widest, window.count)
        window.weights = <char*> window.weights + window.count * size
    return not context.cancelled
