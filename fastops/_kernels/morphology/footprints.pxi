"""The arguments that minimum, maximum and rank filters share."""

cimport numpy as cnp
from libc.stdint cimport uint16_t, uint32_t, uint8_t
from libc.string cimport memcpy
from numpy cimport ndarray

from fastops._kernels.core.axes cimport Roles, Window, size_of_window
from fastops._kernels.core.borders cimport Mode
from fastops._kernels.core.context cimport View
from fastops._kernels.core.drivers cimport view_of, view_pair
from fastops._kernels.core.micro.convert cimport F64, U16, U32, U8, size_of
from fastops._kernels.morphology.footprints cimport BitwiseViews, Footprint, Slab, cell_at, slab_of


cdef extern from "Python.h":
    Py_ssize_t saturated_index "PyNumber_AsSsize_t"(object number, void* no_error) except? -1


cdef BitwiseViews bitwise_views(View* source, View* target, void* constant) noexcept nogil:
    """See two arrays of one type as plain bits. `constant` is one native element of that type."""
    cdef BitwiseViews views = BitwiseViews(source[0], target[0], source.kind, 0)
    cdef Py_ssize_t size = size_of(source.kind)
    if size == 1:
        views.source.kind, views.cval = U8, (<uint8_t*> constant)[0]
    elif size == 2:
        views.source.kind, views.cval = U16, (<uint16_t*> constant)[0]
    elif size == 4:
        views.source.kind, views.cval = U32, (<uint32_t*> constant)[0]
    else:
        views.source.kind = F64
        memcpy(&views.cval, constant, 8)
    views.target.kind = views.source.kind
    return views


cdef inline Py_ssize_t count_members(char* row, Py_ssize_t stride, Py_ssize_t width) noexcept nogil:
    """Return the number of nonzero cells in a row. A box comes as one cell with strides of 0."""
    cdef Py_ssize_t members = 0, x
    if stride == 0:
        return width if row[0] else 0
    if stride == 1:  # apart, so that the compiler uses vectors
        for x in range(width):
            members += row[x] != 0
    else:
        for x in range(width):
            members += row[x * stride] != 0
    return members


cdef Footprint measure_footprint(View* cells, Roles* roles) noexcept nogil:
    """Return the footprint's extents in the order of the roles, and the number of its members."""
    cdef Py_ssize_t height = size_of_window(&roles.y.window), width = size_of_window(&roles.x.window)
    cdef Py_ssize_t slabs = 1, members = 0, i, y
    cdef Slab slab
    for i in range(roles.outer_count):
        slabs *= size_of_window(&roles.outer[i].window)
    for i in range(slabs):
        slab = slab_of(cells, roles, i)
        for y in range(height):
            members += count_members(cell_at(&slab, y, 0), slab.cell_stride, width)
    return Footprint(slabs, height, width, members)


cdef int view_alike(ndarray source, ndarray target, ndarray constant, View* reading, View* writing) except -1:
    """View a filter's arrays, which must have the constant's type. Return whether they have any pixel."""
    cdef bint filled = view_pair(source, target, reading, writing)
    if reading.kind != writing.kind or cnp.PyArray_NBYTES(constant) != size_of(reading.kind):
        raise ValueError("the source, the target and the constant must have one type")
    return filled


cdef int unpack_windows(list given, int ndim, Window* windows) except -1:
    """Fill `windows` from one (before, after, mode) for each axis. A side beyond Py_ssize_t saturates."""
    cdef Py_ssize_t before, after
    cdef int axis, mode
    if len(given) != ndim:
        raise ValueError("each axis needs a window")
    for axis, (left, right, mode) in enumerate(given):
        before, after = saturated_index(left, NULL), saturated_index(right, NULL)
        if before < 0 or after < 0:
            raise ValueError("an origin is out of range")
        windows[axis] = Window(before, after, <Mode> mode, before > 0 or after > 0)
    return 0


cdef int view_cells(ndarray array, int ndim, Window* windows, Py_ssize_t itemsize, View* view) except -1:
    """View an array that must have one native element of `itemsize` bytes for each cell of the windows."""
    view_of(array, view)
    cdef bint fits = view.ndim == ndim and size_of(view.kind) == itemsize and not view.swapped
    cdef int i
    for i in range(ndim if fits else 0):
        fits &= view.shape[i] - 1 - windows[i].before == windows[i].after
    if not fits:
        raise ValueError("the footprint and its heights must have the windows' shape and their own types")
    return 0
