from fastops._kernels.core.micro.convert cimport Convert, Type


cdef struct RowCodec:  # how the rows of one array become contiguous native rows, or the reverse
    Py_ssize_t pixel_stride, channel_stride, channels
    Py_ssize_t size, work_size  # of an element in the array and in a scratch row
    bint swapped, packed  # packed: contiguous, aligned and in native byte order
    Convert convert  # NULL if both have the same type
    Type work

cdef struct Tile:  # a range of pixels, widened by the horizontal window
    Py_ssize_t start, pixels  # the outputs
    Py_ssize_t first, inside  # the source pixels that exist
    Py_ssize_t left, right  # how many pixels lie beyond either edge
    # For each element of those, the element of the widened row that it repeats, which need not exist.
    Py_ssize_t* borders
    bint constant, near  # near: the borders can be made from the row itself


cdef inline bint as_it_is(RowCodec* codec) noexcept nogil:
    """Whether a kernel can work on the array's own rows."""
    return codec.packed and codec.convert == NULL
