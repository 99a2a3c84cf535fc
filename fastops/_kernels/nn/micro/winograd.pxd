from fastops._kernels.nn.micro.activation cimport Clamp


cdef enum:
    TILE_SIDE = 4  # of a tile of outputs
    TILE_SPAN = 6  # of the pixels that it sees, and of its points
    POINTS = 36
    WINOGRAD_KC = 32  # channels in a block of transformed inputs
    GROUP_TILES = 4  # in a `TileGroup`

cdef struct TileOutputs:  # where the pixels of an output tile go
    float* pixels[TILE_SIDE * TILE_SIDE]
    float* addends[TILE_SIDE * TILE_SIDE]  # the first is NULL if there are none
    float* bias  # may be NULL
    Clamp clamp

cdef struct TileGroup:  # a few tiles, one vector of filters and up to WINOGRAD_KC channels
    float* taps  # [channel][tap][filter]
    float* inputs  # [POINTS][GROUP_TILES][WINOGRAD_KC]
    float* sums  # [point][tile][filter]
    Py_ssize_t channels, sum_step, sum_tile_step
    bint first  # the sums start from zero

cdef struct WinogradKernels:  # a tile's points lie `step` apart
    void (*pixels_to_points)(
        float** pixels, Py_ssize_t first, Py_ssize_t channels, float* points, Py_ssize_t step
    ) noexcept nogil
    void (*taps_to_points)(
        float* taps, Py_ssize_t channels, float* points, Py_ssize_t channel_step, Py_ssize_t step
    ) noexcept nogil
    float (*from_points)(
        float* points, Py_ssize_t step, Py_ssize_t channels, TileOutputs* tile
    ) noexcept nogil
    void (*multiply_group)(TileGroup* group) noexcept nogil  # NULL on a tier with too few registers
