# The shape of a convolution or pooling, and where its windows lie.

from fastops._kernels.core.context cimport divide_up


cdef struct ConvAxis:  # how the window slides along one axis; the padding `before` and `after` is the halo
    Py_ssize_t size, out, window, stride, dilation, before, after

cdef struct ConvShape:
    Py_ssize_t images, channels, filters, groups
    ConvAxis y, x
    bint channels_last

cdef struct Interval:
    Py_ssize_t start, end


cdef inline ConvAxis conv_axis_of(axis) except *:
    """Convert a `fastops.nn._geometry.ConvAxis`."""
    size, out, window, stride, dilation, before, after = axis
    return ConvAxis(size, out, window, stride, dilation, before, after)


cdef inline ConvShape conv_shape_of(tuple shape) except *:
    """Convert a `fastops.nn._geometry.ConvShape`."""
    images, channels, filters, groups, (y, x), channels_last = shape
    return ConvShape(images, channels, filters, groups, conv_axis_of(y), conv_axis_of(x), channels_last)


cdef inline Interval inside(
    Py_ssize_t first, Py_ssize_t step, Py_ssize_t count, Py_ssize_t size
) noexcept nogil:
    """Return the i below `count` for which first + i * step lies in range(size)."""
    cdef Interval found = Interval(0, count)
    if first < 0:
        found.start = min(count, divide_up(-first, step))
    if first + (count - 1) * step >= size:
        found.end = max(found.start, divide_up(max(size - first, 0), step))
    return found


cdef inline Py_ssize_t window_start(ConvAxis* axis, Py_ssize_t position) noexcept nogil:
    """Return the input position at which the window of an output position starts."""
    return position * axis.stride - axis.before


cdef inline Py_ssize_t dilated_size(ConvAxis* axis) noexcept nogil:
    """Return how many input positions a window spans, with the gaps between its taps."""
    return (axis.window - 1) * axis.dilation + 1


cdef inline Interval unpadded_windows(ConvAxis* axis) noexcept nogil:
    """Return the output positions whose windows hold no padding."""
    return inside(-axis.before, axis.stride, axis.out, axis.size - dilated_size(axis) + 1)
