from fastops._kernels.micro.activation cimport Clamp


cdef enum:
    SIDE = 4  # of a tile of outputs
    SPAN = 6  # of the pixels that it sees, and of its points
    POINTS = 36

cdef struct Tile:  # where the pixels of an output tile go
    float* pixels[SIDE * SIDE]
    float* addends[SIDE * SIDE]  # the first is NULL if there are none
    float* bias  # may be NULL
    Clamp clamp

cdef struct WinogradKernels:  # a tile's points lie `step` apart
    void (*pixels_to_points)(
        float** pixels, Py_ssize_t first, Py_ssize_t channels, float* points, Py_ssize_t step
    ) noexcept nogil
    void (*taps_to_points)(
        float* taps, Py_ssize_t channels, Py_ssize_t filters, float* points, Py_ssize_t step
    ) noexcept nogil
    float (*from_points)(float* points, Py_ssize_t step, Py_ssize_t channels, Tile* tile) noexcept nogil
