from libc.string cimport memcpy

from fastops._kernels.core.borders cimport Mode, border_index
from fastops._kernels.core.context cimport MOST_AXES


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
    """Return the index inside the axis that stands for `i` in its window's mode; -1 for the constant."""
    return border_index(i, axis.length, axis.window.mode)


cdef inline void copy_roles(Roles* source, Roles* target) noexcept nogil:
    """Copy the axes in use, which are a small part of the 4 KB that `Roles` has room for."""
    memcpy(target.outer, source.outer, source.outer_count * sizeof(Axis))
    target.outer_count, target.y, target.x = source.outer_count, source.y, source.x
    target.channel = source.channel
