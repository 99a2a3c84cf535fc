"""Finds the tiles in which Winograd's method would let a large value spoil the outputs beyond its windows.

Each output of a tile gets a rounding error in proportion to the largest term of the whole tile, where direct
convolution's is in proportion to the largest of its own window. A value's term is taken to be its magnitude
times the largest weight of its channel, so that channels in different units compare fairly.
"""

from fastops._kernels.nn.micro.winograd cimport POINTS, TILE_SPAN
from fastops._kernels.nn.micro.winograd_outliers cimport OutlierKernels
from fastops._kernels.simd.masked cimport load, splatf
from fastops._kernels.simd.vector cimport FLOATS, Vec, vabs, vlargest, vload, vmax


cdef enum:
    MOST_RATIO = 16  # of a tile's largest term to a window's
    TAPS = 9


cdef void weight_peaks(float* taps, Py_ssize_t channels, Py_ssize_t vectors, float* peaks) noexcept nogil:
    """Set the largest magnitude of each channel's weights, which lie as [vector][channel][tap][filter]."""
    cdef Vec[float] peak
    cdef Py_ssize_t channel, vector, tap
    for channel in range(channels):
        peak = splatf(0)
        for vector in range(vectors):
            for tap in range(TAPS):
                peak = vmax(peak, vabs(vload(taps + ((vector * channels + channel) * TAPS + tap) * FLOATS)))
        peaks[channel] = vlargest(peak)


cdef inline Vec[float] largest_values(
    float** pixels, int count, Py_ssize_t c, Py_ssize_t lanes
) noexcept nogil:
    """Return the largest magnitudes in one vector of channels, over one pixel or whole rows of a tile."""
    cdef Vec[float] peak[TILE_SPAN]
    cdef int row, x
    if count == 1:
        return vabs(load(pixels[0] + c, lanes))
    for x in range(TILE_SPAN):  # a single running maximum would wait for itself
        peak[x] = vabs(load(pixels[x] + c, lanes))
    for row in range(1, count // TILE_SPAN):
        for x in range(TILE_SPAN):
            peak[x] = vmax(peak[x], vabs(load(pixels[row * TILE_SPAN + x] + c, lanes)))
    return vmax(vmax(vmax(peak[0], peak[1]), vmax(peak[2], peak[3])), vmax(peak[4], peak[5]))


cdef inline float largest_term(float** pixels, int count, float* weights, Py_ssize_t channels) noexcept nogil:
    """Return the largest product of a magnitude in `count` pixels with its channel's weight."""
    cdef Vec[float] peak = splatf(0)
    cdef Py_ssize_t c = 0
    while c + <int> FLOATS <= channels:
        peak = vmax(peak, largest_values(pixels, count, c, FLOATS) * vload(weights + c))
        c += FLOATS
    if c < channels:
        peak = vmax(peak, largest_values(pixels, count, c, channels - c) * load(weights + c, channels - c))
    return vlargest(peak)


cdef bint has_outlier(
    float** pixels, float* weights, Py_ssize_t channels, Py_ssize_t rows, Py_ssize_t columns
) noexcept nogil:
    """Return whether the largest term of 6x6 pixels dwarfs the window of one of `rows` x `columns` outputs.

    `weights` come from `weight_peaks`. With a NaN among the values, the answer may be either.
    """
    cdef float least = largest_term(pixels, POINTS, weights, channels) / <int> MOST_RATIO
    cdef unsigned served
    cdef Py_ssize_t y, x
    cdef bint even = True
    # Every window holds one of the four central pixels, which mostly settle it.
    for y in range(2, 3 + (rows > 3)):
        for x in range(2, 3 + (columns > 3)):
            even &= largest_term(pixels + y * TILE_SPAN + x, 1, weights, channels) >= least
    if even:
        return False
    cdef unsigned large[TILE_SPAN]  # for each row of pixels, a bit for each that is large enough
    for y in range(rows + 2):
        large[y] = 0
        for x in range(columns + 2):
            if largest_term(pixels + y * TILE_SPAN + x, 1, weights, channels) >= least:
                large[y] |= 1 << x
    for y in range(rows):
        served = large[y] | large[y + 1] | large[y + 2]
        if ~(served | served >> 1 | served >> 2) & ((1 << columns) - 1):
            return True
    return False


cdef OutlierKernels winograd_outliers_table = OutlierKernels(weight_peaks, has_outlier)
