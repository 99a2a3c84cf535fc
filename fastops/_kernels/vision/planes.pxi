"""A batch of images, (N, H, W, C), read and written one channel's row at a time."""

cimport numpy as cnp

from fastops._kernels.core.axes cimport Roles, Window
from fastops._kernels.core.borders cimport MIRROR, Mode, border_index
from fastops._kernels.core.context cimport Context, View
from fastops._kernels.core.drivers cimport fill, read_row, reader, view_of, writer
from fastops._kernels.core.micro.convert cimport Type
from fastops._kernels.core.row_io cimport RowCodec, Tile


cdef struct Planes:
    View view
    Py_ssize_t images, height, width, channels
    Roles roles  # only x and its window, for `place_tile`
    RowCodec codec
    double cval


cdef int view_planes(cnp.ndarray array, Planes* planes, bint written) except -1:
    """Describe an array, with no window as yet."""
    if array.ndim != 4 or cnp.PyArray_SIZE(array) == 0 or written and not cnp.PyArray_ISWRITEABLE(array):
        raise ValueError("an array must be (N, H, W, C) and not empty, and a target must be writable")
    view_of(array, &planes.view)
    planes.images, planes.height = planes.view.shape[0], planes.view.shape[1]
    planes.width, planes.channels = planes.view.shape[2], planes.view.shape[3]
    planes.roles.x.length, planes.roles.x.window = planes.width, Window(0, 0, MIRROR, False)
    planes.roles.x.source = planes.roles.x.target = planes.view.strides[2]
    planes.roles.channel.length, planes.roles.channel.source, planes.roles.channel.target = 1, 0, 0
    planes.cval = 0
    return 0


cdef void read_as(Planes* planes, Context* context, Type work) noexcept nogil:
    planes.codec = reader(context, &planes.view, &planes.roles, work)


cdef void write_from(Planes* planes, Context* context, Type work) noexcept nogil:
    planes.codec = writer(context, &planes.view, &planes.roles, work, True)


cdef inline char* plane_of(Planes* planes, Py_ssize_t image, Py_ssize_t channel) noexcept nogil:
    return planes.view.data + image * planes.view.strides[0] + channel * planes.view.strides[3]


cdef inline char* row_of(Planes* planes, char* plane, Py_ssize_t y) noexcept nogil:
    return plane + y * planes.view.strides[1]


cdef void load_row(
    Planes* planes, Tile* tile, char* plane, Py_ssize_t y, char* raw, char* row
) noexcept nogil:
    """Load the tile's part of a row with its borders. The row may lie beyond the image."""
    y = border_index(y, planes.height, <Mode> planes.roles.x.window.mode)
    if y < 0:
        fill(row, tile.left + tile.inside + tile.right, planes.codec.work, planes.cval)
    else:
        read_row(&planes.codec, tile, row_of(planes, plane, y), planes.cval, raw, row)
