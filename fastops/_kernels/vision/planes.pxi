"""A batch of images, (N, H, W, C), read and written as rows of one channel."""

cimport numpy as cnp

from fastops._kernels.core.axes cimport Roles, Window
from fastops._kernels.core.borders cimport MIRROR, Mode, border_index
from fastops._kernels.core.context cimport Context, View
from fastops._kernels.core.drivers cimport fill, read_row, reader, view_of, write_row, writer
from fastops._kernels.core.micro.convert cimport Type
from fastops._kernels.core.row_io cimport RowCodec, Tile
from fastops._kernels.tensor.dispatch cimport tensor_kernels
from fastops._kernels.tensor.micro.transpose cimport Transpose


cdef struct Planes:
    View view
    Py_ssize_t images, height, width, channels
    Roles roles  # only x and its window, for `place_tile`
    RowCodec codec
    double cval
    Transpose transpose  # between pixels and planes; NULL unless a row is packed pixels of several channels
    RowCodec planar  # for a row that has been through that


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


cdef void choose_codecs(Planes* planes, Context* context, RowCodec codec) noexcept nogil:
    cdef View* view = &planes.view
    planes.codec = planes.planar = codec
    planes.planar.pixel_stride, planes.planar.packed = codec.size, True
    planes.transpose = NULL
    if planes.channels > 1 and view.aligned and not view.swapped and view.strides[3] == codec.size:
        if view.strides[2] == planes.channels * codec.size:
            planes.transpose = tensor_kernels(context).transpose.by_size[codec.size]


cdef void read_as(Planes* planes, Context* context, Type work) noexcept nogil:
    choose_codecs(planes, context, reader(context, &planes.view, &planes.roles, work))


cdef void write_from(Planes* planes, Context* context, Type work) noexcept nogil:
    choose_codecs(planes, context, writer(context, &planes.view, &planes.roles, work, True))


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


cdef inline double raw_bytes(Planes* planes) noexcept nogil:
    """Return the size of the scratch row that `load_channels` and `store_channels` need."""
    return 8.0 * planes.width * planes.channels


cdef void load_channels(
    Planes* planes, Tile* tile, Py_ssize_t image, Py_ssize_t y, char* raw, char* rows, Py_ssize_t pitch
) noexcept nogil:
    """Load a whole row with its borders, as a row for each channel. Those lie `pitch` bytes apart."""
    cdef Py_ssize_t width = planes.width, channels = planes.channels, c
    cdef Py_ssize_t inside = border_index(y, planes.height, <Mode> planes.roles.x.window.mode)
    if planes.transpose == NULL or inside < 0:
        for c in range(channels):
            load_row(planes, tile, plane_of(planes, image, c), y, raw, rows + c * pitch)
        return
    planes.transpose(
        row_of(planes, plane_of(planes, image, 0), inside), channels, raw, width, width, channels
    )
    for c in range(channels):
        read_row(
            &planes.planar, tile, raw + c * width * planes.codec.size, planes.cval, NULL, rows + c * pitch
        )


cdef void store_channels(
    Planes* planes, Tile* tile, Py_ssize_t image, Py_ssize_t y, char* raw, char* rows, Py_ssize_t pitch
) noexcept nogil:
    """Store a whole row from a row for each channel, which may be changed."""
    cdef Py_ssize_t width = planes.width, channels = planes.channels, c
    cdef char* target = row_of(planes, plane_of(planes, image, 0), y)
    if planes.transpose == NULL:
        for c in range(channels):
            write_row(&planes.codec, tile, rows + c * pitch, raw, target + c * planes.view.strides[3])
        return
    for c in range(channels):
        write_row(&planes.planar, tile, rows + c * pitch, NULL, raw + c * width * planes.codec.size)
    planes.transpose(raw, width, target, channels, channels, width)
