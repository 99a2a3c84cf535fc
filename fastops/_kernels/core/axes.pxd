from fastops._kernels.core.context cimport MOST_AXES


cdef enum Mode:  # in the order of fastops._filtering.borders
    REFLECT, MIRROR, NEAREST, WRAP, CONSTANT

cdef struct Window:  # the pixels that an output reads on either side of its own
    Py_ssize_t before, after
    Mode mode
    bint filtered  # also true for a single weight

cdef struct Axis:
    Py_ssize_t length, source, target  # the strides are in bytes
    Window window
    int index  # in the array; -1 for an axis that stands for none or several

cdef struct Roles:  # planes of rows of pixels of channels
    Axis outer[<int> MOST_AXES]
    int outer_count
    Axis y, x, channel


cdef inline Py_ssize_t size_of_window(Window* window) noexcept nogil:
    return window.before + window.after + 1


cdef inline Py_ssize_t resolve(Axis* axis, Py_ssize_t i) noexcept nogil:
    """The index inside the axis that stands for `i`, however far outside; -1 for the constant."""
    cdef Py_ssize_t n = axis.length, period
    cdef Mode mode = axis.window.mode
    if 0 <= i < n:
        return i
    if mode == CONSTANT:
        return -1
    if mode == NEAREST or n == 1:
        return 0 if i < 0 else n - 1
    period = n if mode == WRAP else 2 * n if mode == REFLECT else 2 * n - 2
    i %= period
    i += period if i < 0 else 0
    return i if i < n else period - i - (mode == REFLECT)
