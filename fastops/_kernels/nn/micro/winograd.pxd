from fastops._kernels.nn.micro.activation cimport Clamp


cdef enum:
    SIDE = 4  # of a tile of outputs
    SPAN = 6  # of the pixels that it sees, and of its points
    POINTS = 36
    CHANNELS = 32  # in a block of transformed inputs
    GROUP = 4  # tiles of a `Group`

cdef struct Tile:  # where the pixels of an output tile go
    float* pixels[SIDE * SIDE]
    float* addends[SIDE * SIDE]  # the first is NULL if there are none
    float* bias  # may be NULL
    Clamp clamp

cdef struct Group:  # a few tiles, one vector of filters and up to CHANNELS channels
    float* taps  # [channel][tap][filter]
    float* inputs  # [POINTS][GROUP][CHANNELS]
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
    float (*from_points)(float* points, Py_ssize_t step, Py_ssize_t channels, Tile* tile) noexcept nogil
    void (*multiply_group)(Group* group) noexcept nogil  # NULL on a tier with too few registers
