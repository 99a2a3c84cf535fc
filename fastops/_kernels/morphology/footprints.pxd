# A footprint comes as `cells`: bytes with the windows' shape and any strides, nonzero at its members.
# The pipelines see it as slabs of rows, in the order of the roles.

from fastops._kernels.core.axes cimport Axis, Roles, size_of_window
from fastops._kernels.core.context cimport View
from fastops._kernels.core.micro.convert cimport Type


cdef struct BitwiseViews:  # the arrays of a filter that copies values and never converts them
    View source, target  # with the kind that `fill` needs for the constant's bits
    Type kind  # what the values really are
    double cval  # the constant's bits, as `fill` takes them

cdef struct Footprint:
    Py_ssize_t slabs, height, width, members

cdef struct Slab:  # of a footprint's cells, or of their heights
    char* data
    Py_ssize_t row_stride, cell_stride


cdef inline Py_ssize_t stride_along(View* cells, Axis* axis) noexcept nogil:
    """Return the bytes between two cells along `axis`, or 0 if the footprint has only one there."""
    return cells.strides[axis.index] if axis.window.filtered else 0


cdef inline Slab slab_of(View* cells, Roles* roles, Py_ssize_t slab) noexcept nogil:
    """Return one slab of the cells. Slabs are numbered as in `locate_plane`."""
    cdef char* data = cells.data
    cdef Py_ssize_t size
    cdef int i
    for i in range(roles.outer_count - 1, -1, -1):
        size = size_of_window(&roles.outer[i].window)
        data += slab % size * stride_along(cells, &roles.outer[i])
        slab //= size
    return Slab(data, stride_along(cells, &roles.y), stride_along(cells, &roles.x))


cdef inline char* cell_at(Slab* slab, Py_ssize_t y, Py_ssize_t x) noexcept nogil:
    """Return the address of the cell in row `y` and column `x`."""
    return slab.data + y * slab.row_stride + x * slab.cell_stride


cdef inline bint is_box(Footprint* footprint) noexcept nogil:
    """Return whether every cell of the footprint is a member."""
    return footprint.members == footprint.slabs * footprint.height * footprint.width
