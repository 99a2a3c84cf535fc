from fastops._kernels.drivers.axes cimport Roles
from fastops._kernels.drivers.context cimport Context, View
from fastops._kernels.micro.convert cimport Convert, Type


cdef struct Port:  # how the rows of one array become contiguous native rows, or the reverse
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

cdef Port reader(Context* context, View* source, Roles* roles, Type work) noexcept nogil
cdef Port writer(Context* context, View* target, Roles* roles, Type work, bint rounds) noexcept nogil
cdef void place_tile(Tile* tile, Roles* roles, Py_ssize_t start, Py_ssize_t pixels) noexcept nogil
cdef void read_row(Port* port, Tile* tile, char* source, double cval, char* raw, char* row) noexcept nogil
cdef void write_row(Port* port, Tile* tile, char* row, char* raw, char* target) noexcept nogil
cdef void fill(char* row, Py_ssize_t count, Type kind, double value) noexcept nogil
cdef void fill_borders(Port* port, Tile* tile, double cval, char* row) noexcept nogil


cdef inline bint as_it_is(Port* port) noexcept nogil:
    """Whether a kernel can work on the array's own rows."""
    return port.packed and port.convert == NULL
