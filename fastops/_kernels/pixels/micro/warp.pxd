from libc.stdint cimport int32_t

from fastops._kernels.core.micro.convert cimport TYPES
from fastops._kernels.simd.prefetch cimport fetch, prefetch


cdef enum:
    GROUP = 8  # neighbouring outputs of one row, on every tier
    GROUPS_AHEAD = 16  # a sampler prefetches for this later group, which must exist but may hold anything
    ROWS_AHEAD = 4  # of the output, for which `locate` and the loop for float64 prefetch
    MOST_TAPS = 4  # along each axis
    NEAR = 1 << 19  # the vector loops know coordinates up to this far from zero
    CHANNEL_CHUNK = 4  # of the sampler that takes any number of channels

cdef enum MapKind:
    AFFINE, PERSPECTIVE, FLOAT32_MAPS, FLOAT64_MAPS

cdef struct Group:
    int32_t x[<int> GROUP]  # of each window's first pixel; or, for a sampler, that pixel's offset in bytes
    int32_t y[<int> GROUP]
    int32_t x_fraction[<int> GROUP]
    int32_t y_fraction[<int> GROUP]
    char* out
    char padding[24]  # keeps the vectors aligned

cdef struct Map:  # from the outputs of one image to its source
    char* source
    double* matrix  # 3x3
    char* x
    char* y
    Py_ssize_t x_step, y_step  # bytes from row to row

cdef struct Block:  # of outputs, at least GROUP wide
    Py_ssize_t top, rows, left, columns
    char* image  # the output's first pixel
    Py_ssize_t step, pixel  # in bytes

cdef struct Source:
    int32_t width, height, taps
    int32_t last_x, last_y  # the last at which a window may start and be sampled where it lies; at least -1
    int32_t step, pixel  # in bytes
    bint constant  # the border mode
    double bias  # a window starts at the floor of a coordinate plus this

cdef struct Groups:  # each list has room for all of a block's groups
    Group* inside  # ready for a sampler
    Group* across
    char** outside  # the outputs of those that see only the constant
    Py_ssize_t insides, acrosses, outsides
    Py_ssize_t copied  # so many of the first inside are already done

cdef struct Border:  # an index i stands for clamp(min(j, fold - j)), where j is i modulo the period
    float period, reciprocal, fold, low, high

cdef struct Taps:  # the indices of a group's windows; -1 or the axis's length for the constant
    int32_t x[<int> MOST_TAPS][<int> GROUP]
    int32_t y[<int> MOST_TAPS][<int> GROUP]

ctypedef void (*Locate)(MapKind kind, Map* map, Block* block, Source* source, Groups* groups) noexcept nogil
ctypedef bint (*FindTaps)(Group* group, Border* borders, int count, Taps* taps) noexcept nogil
ctypedef bint (*Sample)(
    void* source, Py_ssize_t step, Py_ssize_t channels, Group* groups, Py_ssize_t count
) noexcept nogil

cdef struct WarpKernels:
    Locate locate
    FindTaps find_taps
    Sample linear[<int> TYPES]  # U8, U16 and F32
    Sample cubic[<int> TYPES]
    Sample careful_linear, careful_cubic  # for float32 that need not be finite


cdef inline void prefetch_group(char* source, Group* group, Py_ssize_t pixel) noexcept nogil:
    prefetch(source + group.x[0])
    if pixel > 4:
        prefetch(source + group.x[GROUP // 2])
    fetch(group.out, 0, 1, GROUP * pixel)


cdef inline Py_ssize_t bytes_ahead(MapKind kind, Map* map, Py_ssize_t step, Py_ssize_t pixel) noexcept nogil:
    """Estimate how far on in the source the output ROWS_AHEAD below another one lies."""
    if kind != AFFINE:
        return 0
    cdef double x = min(max(map.matrix[1], -64.0), 64.0), y = min(max(map.matrix[4], -64.0), 64.0)
    return <Py_ssize_t> (x * <int> ROWS_AHEAD) * pixel + <Py_ssize_t> (y * <int> ROWS_AHEAD) * step


cdef inline int spare_pixels(Py_ssize_t channels, Py_ssize_t size, int taps) noexcept nogil:
    """Return how many pixels a sampler may read after each row of a window, for values of `size` bytes."""
    if channels == 1:
        return 2 if size == 1 and taps == 2 else 0  # a row of two bytes is read as four
    if channels % CHANNEL_CHUNK == 0:
        return 0
    return 2 if channels == 3 and size == 1 and taps == 4 else 1  # a row of 12 bytes is read as 16
