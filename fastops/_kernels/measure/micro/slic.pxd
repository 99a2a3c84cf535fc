cdef enum:
    TILE_WIDTH = 16  # a multiple of every vector's lanes
    TILE_ROWS = 16
    TILE_PIXELS = 256

cdef struct Contender:  # a centre on a tile; the pointers are to float32 or to float64
    void* colour
    void* rows  # the squared distance to each row and to each column; infinite outside the centre's window
    void* columns
    Py_ssize_t channels
    double weight  # of space
    double colour_scale  # what the colours' distance is divided by
    double number

ctypedef double (*Contend)(Contender* centre, void* planes, void* state) noexcept nogil

cdef struct SlicKernels:
    Contend in_float32, in_float64
