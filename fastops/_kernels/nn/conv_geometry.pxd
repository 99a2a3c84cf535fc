# How a window slides along one axis of an image. The fields are those of fastops.nn._geometry.Axis.

from fastops._kernels.core.context cimport divide_up


cdef struct Axis:
    Py_ssize_t size, out, window, stride, dilation, before, after

cdef struct Span:
    Py_ssize_t start, end


cdef inline Axis axis_of(axis) except *:
    return Axis(axis[0], axis[1], axis[2], axis[3], axis[4], axis[5], axis[6])


cdef inline Span inside(Py_ssize_t first, Py_ssize_t step, Py_ssize_t count, Py_ssize_t size) noexcept nogil:
    """The i below `count` for which first + i * step lies in range(size)."""
    cdef Span span = Span(0, count)
    if first < 0:
        span.start = min(count, divide_up(-first, step))
    if first + (count - 1) * step >= size:
        span.end = max(span.start, divide_up(max(size - first, 0), step))
    return span


cdef inline Py_ssize_t origin(Axis* axis, Py_ssize_t position) noexcept nogil:
    """Where the window of an output position starts."""
    return position * axis.stride - axis.before


cdef inline Py_ssize_t reach(Axis* axis) noexcept nogil:
    return (axis.window - 1) * axis.dilation + 1


cdef inline Span whole_windows(Axis* axis) noexcept nogil:
    """The output positions whose windows hold no padding."""
    return inside(-axis.before, axis.stride, axis.out, axis.size - reach(axis) + 1)
