"""Weighted sums of pixels or single values that a table picks from a row, in float32."""

from fastops._kernels.nn.micro.upsample cimport LaneTable, ResampleTable, UpsampleKernels
from fastops._kernels.simd.gather cimport vgather, vshuffle
from fastops._kernels.simd.masked cimport load, splatf, store
from fastops._kernels.simd.vector cimport FLOATS, Vec, vfma, vload, vstore
from fastops._kernels.simd.wide_shuffle cimport vshuffle_two


cdef inline Vec[float] blend(
    float* source, Py_ssize_t* indices, float* weights, Py_ssize_t taps, Py_ssize_t channels, Py_ssize_t count
) noexcept nogil:
    """Return the weighted sum of `count` channels of the pixels at `indices`."""
    cdef Vec[float] total = splatf(weights[0]) * load(source + indices[0] * channels, count)
    cdef Py_ssize_t t
    for t in range(1, taps):
        total = vfma(splatf(weights[t]), load(source + indices[t] * channels, count), total)
    return total


cdef inline void blend_pixels_with(
    float* source, ResampleTable table, Py_ssize_t channels, float* out, Py_ssize_t taps, bint few
) noexcept nogil:
    """Do `blend_pixels`. With `few`, the taps are copied, or they would be read again after every store."""
    cdef Py_ssize_t near_indices[4]
    cdef float near_weights[4]
    cdef Py_ssize_t* indices = &near_indices[0]
    cdef float* weights = &near_weights[0]
    cdef Py_ssize_t last = channels - <int> FLOATS, i, t, x
    for i in range(table.count):
        if few:
            for t in range(taps):
                indices[t], weights[t] = table.indices[i * taps + t], table.weights[i * taps + t]
        else:
            indices, weights = table.indices + i * taps, table.weights + i * taps
        x = 0
        while x < last:
            vstore(out + x, blend(source + x, indices, weights, taps, channels, FLOATS))
            x += FLOATS
        if last >= 0:
            vstore(out + last, blend(source + last, indices, weights, taps, channels, FLOATS))
        else:
            store(out, blend(source, indices, weights, taps, channels, channels), channels)
        out += channels


cdef void blend_pixels(float* source, ResampleTable* table, Py_ssize_t channels, float* out) noexcept nogil:
    """Write the table's outputs from pixels of `channels` values, which may be whole rows.

    `out` overlaps no source.
    """
    if table.taps == 1:
        blend_pixels_with(source, table[0], channels, out, 1, True)
    elif table.taps == 2:
        blend_pixels_with(source, table[0], channels, out, 2, True)
    elif table.taps == 4:
        blend_pixels_with(source, table[0], channels, out, 4, True)
    else:
        blend_pixels_with(source, table[0], channels, out, table.taps, False)


cdef inline Vec[float] pick_lanes(
    float* source, LaneTable* lanes, Py_ssize_t at, Py_ssize_t readable
) noexcept nogil:
    """Return the sources of the table's entry `at`, by a shuffle if they lie within one vector or two."""
    if readable == 0:
        return vgather(source + lanes.starts[at], lanes.places + at * FLOATS)
    if readable > <int> FLOATS:
        return vshuffle_two(source + lanes.starts[at], lanes.places + at * FLOATS)
    return vshuffle(source + lanes.starts[at], lanes.places + at * FLOATS, readable)


cdef inline void blend_lanes_with(
    float* source, LaneTable lanes, float* out, Py_ssize_t taps, Py_ssize_t readable
) noexcept nogil:
    cdef Vec[float] total
    cdef Py_ssize_t x = 0, at = 0, t
    while x < lanes.count:
        total = vload(lanes.weights + at * FLOATS) * pick_lanes(source, &lanes, at, readable)
        for t in range(at + 1, at + taps):
            total = vfma(vload(lanes.weights + t * FLOATS), pick_lanes(source, &lanes, t, readable), total)
        store(out + x, total, min(lanes.count - x, <int> FLOATS))
        x, at = x + FLOATS, at + taps


cdef void blend_lanes(float* source, LaneTable* lanes, float* out) noexcept nogil:
    """Write the table's outputs, for pixels that are shorter than a vector. `out` overlaps no source."""
    if lanes.readable == <int> FLOATS and lanes.taps == 1:
        blend_lanes_with(source, lanes[0], out, 1, FLOATS)
    elif lanes.readable == <int> FLOATS and lanes.taps == 2:
        blend_lanes_with(source, lanes[0], out, 2, FLOATS)
    elif lanes.readable > <int> FLOATS and lanes.taps == 1:
        blend_lanes_with(source, lanes[0], out, 1, 2 * FLOATS)
    elif lanes.readable > <int> FLOATS and lanes.taps == 2:
        blend_lanes_with(source, lanes[0], out, 2, 2 * FLOATS)
    else:
        blend_lanes_with(source, lanes[0], out, lanes.taps, lanes.readable)


cdef UpsampleKernels upsample_table = UpsampleKernels(FLOATS, blend_pixels, blend_lanes)
