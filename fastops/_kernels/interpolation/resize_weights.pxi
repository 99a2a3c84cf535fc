"""The source pixels and weights of each output along one axis of a resized image."""

from libc.math cimport ceil, fabs, sin

from fastops._kernels.core.context cimport Context
from fastops._kernels.core.drivers cimport keep_going, reserve
from fastops._kernels.core.parallel cimport Pieces, another, pieces_of
from fastops._kernels.interpolation.micro.resize cimport ResizeWindow
from fastops._kernels.interpolation.resize_weights cimport CUBIC, LINEAR, NEAREST_PIXEL, OVERLAP, Curve, Scale


cdef double THIRD_OF_PI = 1.0471975511965976
cdef Py_ssize_t WEIGHTS_PER_POLL = 1 << 16


cdef inline double stretch_of(Scale* scale) noexcept nogil:
    cdef double ratio = <double> scale.sources / scale.outputs
    return ratio if scale.curve == OVERLAP or (scale.antialias and ratio > 1) else 1


cdef inline double reach_of(Scale* scale) noexcept nogil:
    """How far from an output's centre a source pixel's centre may lie and still count."""
    if scale.curve >= LINEAR:
        return (1 + scale.curve - LINEAR) * stretch_of(scale)
    return 0.5 * stretch_of(scale) + (0.5 if scale.curve == OVERLAP else 0)


cdef Py_ssize_t most_weights(Scale* scale) noexcept nogil:
    return <Py_ssize_t> min(ceil(2 * reach_of(scale)) + 1, <double> scale.sources)


cdef inline double weight_at(Curve curve, double x, double shrink) noexcept nogil:
    """Up to a factor. `x` is in units of the stretch, and `shrink` is a source pixel's width in them."""
    cdef double sine
    x = fabs(x)
    if curve == OVERLAP:
        x = min(x + shrink / 2, 0.5) - max(x - shrink / 2, -0.5)
        return x if x > 1e-9 * min(shrink, 1.0) else 0
    if fabs(x - <int> (x + 0.5)) < 1e-14:  # all three curves cross zero here, which rounding would blur
        return x < 0.5
    if curve == LINEAR:
        return max(1 - x, 0.0)
    if curve == CUBIC:  # Keys's, with a = -0.5
        return 1 + x * x * (1.5 * x - 2.5) if x < 1 else 0.5 * (1 - x) * (2 - x) * (2 - x) if x < 2 else 0
    x *= THIRD_OF_PI
    sine = sin(x)  # sin(3x) = sin(x) * (3 - 4 sin(x)**2)
    return sine * sine * (3 - 4 * sine * sine) / (3 * x * x) if x < 3 * THIRD_OF_PI else 0


cdef Py_ssize_t common_divisor(Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    while b:
        a, b = b, a % b
    return a


cdef bint weigh(Context* context, Scale* scale, bint wide) noexcept nogil:
    """Make the windows, with float64 weights if `wide` and else float32. False if that did not finish.

    No window starts or ends with a zero, which would let a NaN in. Where the centre of a NEAREST_PIXEL output
    falls exactly between two pixels, the rounding of these very expressions decides as Pillow's does.
    """
    cdef Py_ssize_t room = most_weights(scale), size = 8 if wide else 4, i, k, first, count, skipped
    cdef double ratio = <double> scale.sources / scale.outputs, shrink = 1 / stretch_of(scale)
    cdef double reach = reach_of(scale), centre = -0.5 * ratio, total
    # Away from the edges the weights repeat, but how a tie is rounded does not.
    cdef Py_ssize_t repeats = common_divisor(scale.sources, scale.outputs) if scale.curve != NEAREST_PIXEL else 1
    cdef Py_ssize_t period = scale.outputs // repeats, shift = scale.sources // repeats
    scale.widest = 1
    scale.windows = <ResizeWindow*> reserve(
        context, scale.outputs * (sizeof(ResizeWindow) + 1.0 * room * size) + 8.0 * room
    )
    if scale.windows == NULL:
        return False
    cdef double* exact = <double*> (scale.windows + scale.outputs)
    cdef char* weights = <char*> (exact + room)
    cdef Pieces window = pieces_of(context, 0, 0, 1)
    cdef Py_ssize_t unpolled = 0
    for i in range(scale.outputs):
        unpolled += room
        if unpolled > WEIGHTS_PER_POLL:
            unpolled = 0
            if not keep_going(context, 0):
                return False
        if period <= i and reach <= (i - period + 0.5) * ratio and (i + 0.5) * ratio + reach <= scale.sources:
            scale.windows[i] = scale.windows[i - period]
            scale.windows[i].first += shift
            continue
        first, count, skipped, total = 0, 0, 0, 0
        if scale.curve == NEAREST_PIXEL:
            centre += ratio
        else:
            centre = (i + 0.5) * ratio
            first = max(<Py_ssize_t> (centre - reach + 0.5), 0)
            count = min(min(<Py_ssize_t> (centre + reach + 0.5), scale.sources) - first, room)
        window.count = count
        while another(&window):
            for k in range(window.start, window.end):
                exact[k] = weight_at(scale.curve, (first + k - centre + 0.5) * shrink, shrink)
                total += exact[k]
        if context.cancelled:
            return False
        if total == 0:
            first, count, exact[0], total = min(<Py_ssize_t> centre, scale.sources - 1), 1, 1, 1
        while exact[count - 1] == 0:
            count -= 1
        while exact[skipped] == 0:
            skipped += 1
        count, total = count - skipped, 1 / total
        window.count = count
        while another(&window):
            for k in range(window.start, window.end):
                if wide:
                    (<double*> weights)[k] = exact[skipped + k] * total
                else:
                    (<float*> weights)[k] = <float> (exact[skipped + k] * total)
        scale.windows[i], scale.widest = ResizeWindow(first + skipped, count, weights), max(
            scale.widest, count
        )
        weights += count * size
    return not context.cancelled
