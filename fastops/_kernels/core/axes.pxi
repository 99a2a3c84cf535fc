"""Sees an array of any rank and strides as planes of rows, with the rows along its memory."""

from libc.stdlib cimport llabs
from libc.string cimport memset

from fastops._kernels.core.axes cimport Axis, Roles, Window, resolve, size_of_window
from fastops._kernels.core.context cimport MOST_AXES, View

cdef enum:
    MOST_CHANNELS = 31  # a longer unfiltered last axis makes a row by itself
    WIDEST_WINDOW = 1 << 14  # elements; beyond it channels go one by one, as every scratch row holds a window
    SHORT_ROW = 16  # below this, gathering a long strided axis beats the cost of starting each row


cdef Axis take(Roles* roles, int i) noexcept nogil:
    """Remove outer axis `i` and return it. A negative `i` gives an axis of length 1."""
    cdef Axis axis
    if i < 0:
        memset(&axis, 0, sizeof(Axis))
        axis.length, axis.index = 1, -1
        return axis
    axis = roles.outer[i]
    roles.outer_count -= 1
    for i in range(i, roles.outer_count):
        roles.outer[i] = roles.outer[i + 1]
    return axis


cdef void sort_axes(View* source, View* target, Window* windows, Roles* roles) noexcept nogil:
    """List the axes that matter by falling target stride, with unfiltered neighbours merged."""
    cdef Axis* axes = roles.outer
    cdef Axis inner
    cdef int i, j
    roles.outer_count = 0
    for i in range(source.ndim):
        if source.shape[i] > 1 or windows[i].filtered:
            j = roles.outer_count
            while j and (source.shape[i] == 1 or 1 < axes[j - 1].length and (
                llabs(axes[j - 1].target) < llabs(target.strides[i])
            )):
                axes[j] = axes[j - 1]
                j -= 1
            axes[j].length, axes[j].window, axes[j].index = source.shape[i], windows[i], i
            axes[j].source, axes[j].target = source.strides[i], target.strides[i]
            roles.outer_count += 1
    for i in range(roles.outer_count - 1, 0, -1):
        inner = axes[i]
        if not (inner.window.filtered or axes[i - 1].window.filtered) and (
            axes[i - 1].source == inner.length * inner.source
            and axes[i - 1].target == inner.length * inner.target
        ):
            inner.length *= axes[i - 1].length
            inner.index = -1
            axes[i - 1] = inner
            take(roles, i)


cdef void assign_roles(View* source, View* target, Window* windows, int along, Roles* roles) noexcept nogil:
    """Choose the axes' roles. Rows run along the filtered axis `along`, unless that is negative."""
    cdef Axis* axes = roles.outer
    cdef int i, last, x, y
    cdef bint channels
    sort_axes(source, target, windows, roles)
    last = roles.outer_count - 1
    channels = last > 0 and not axes[last].window.filtered and (
        axes[last].length <= MOST_CHANNELS or 0 <= along == axes[last - 1].index
    )
    x = last - channels
    channels = channels and <double> size_of_window(&axes[x].window) * axes[last].length <= WIDEST_WINDOW
    if along >= 0:
        for i in range(roles.outer_count):
            if axes[i].index == along and i != x:
                x, channels = i, False
    elif x > 0 and axes[x].length * (axes[last].length if channels else 1) < SHORT_ROW:
        for i in range(x - 1, -1, -1):
            if axes[i].length >= 4 * SHORT_ROW:
                x, channels = i, False
                break
    roles.channel = take(roles, last if channels else -1)
    roles.x = take(roles, x)
    y = roles.outer_count - 1
    for i in range(y - 1, -1, -1):
        if axes[i].window.filtered and (
            not axes[y].window.filtered or size_of_window(&axes[i].window) > size_of_window(&axes[y].window)
        ):
            y = i
    roles.y = take(roles, y)


cdef bint assign_pair(View* source, View* target, Window* windows, int fallback, Roles* roles) noexcept nogil:
    """Make the two filtered axes x and y, if that suits the memory. Returns whether they are.

    Where it does not suit, rows run along `fallback` all the same, unless that is negative.
    """
    assign_roles(source, target, windows, -1, roles)
    if not roles.x.window.filtered and fallback >= 0:
        assign_roles(source, target, windows, fallback, roles)
    return roles.x.window.filtered


cdef Py_ssize_t locate_plane(
    Roles* roles, Py_ssize_t plane, char* source, Py_ssize_t slabs, char** planes
) noexcept nogil:
    """List the source planes, or slabs, in a target plane's window, with NULL for a plane of constants.

    Returns the target plane's offset.
    """
    cdef Py_ssize_t offset = 0, slab, rest, size, at
    cdef Py_ssize_t index[<int> MOST_AXES]
    cdef Axis* axis
    cdef int i
    for i in range(roles.outer_count - 1, -1, -1):
        index[i] = plane % roles.outer[i].length
        plane //= roles.outer[i].length
        offset += index[i] * roles.outer[i].target
    for slab in range(slabs):
        planes[slab], rest = source, slab
        for i in range(roles.outer_count - 1, -1, -1):
            axis = &roles.outer[i]
            size = size_of_window(&axis.window)
            at = resolve(axis, index[i] + rest % size - axis.window.before)
            rest //= size
            if at < 0:
                planes[slab] = NULL
                break
            planes[slab] += at * axis.source
    return offset
