"""Weighted sums of pixels or single values that a table picks from a row, in float32."""

from fastops._kernels.nn.micro.upsample cimport BlendKernels, Lanes, Table
from fastops._kernels.simd.gather cimport vgather, vshuffle
from fastops._kernels.simd.masked cimport load, splatf, store
from fastops._kernels.simd.vector cimport FLOATS, Vec, vfma, vload, vstore


cdef inline Vec[float] blend(
    float* source, Py_ssize_t* indices, float* weights, Py_ssize_t taps, Py_ssize_t channels, Py_ssize_t count
) noexcept nogil:
    cdef Vec[float] total = splatf(weights[0]) * load(source + indices[0] * channels, count)
    cdef Py_ssize_t t
    for t in range(1, taps):
        total = vfma(splatf(weights[t]), load(source + indices[t] * channels, count), total)
    return total


cdef inline void pixels_with(
    float* source, Table upsample_table, Py_ssize_t channels, float* out, Py_ssize_t taps, bint few
) noexcept nogil:
    """A few taps are copied, or they would be read again after every store."""
    cdef Py_ssize_t near_indices[4]
    cdef float near_weights[4]
    cdef Py_ssize_t* indices = &near_indices[0]
    cdef float* weights = &near_weights[0]
    cdef Py_ssize_t last = channels - <int> FLOATS, i, t, x
    for i in range(upsample_table.count):
        if few:
            for t in range(taps):
                indices[t], weights[t] = upsample_table.indices[i * taps + t], upsample_table.weights[i * taps + t]
        else:
            indices, weights = upsample_table.indices + i * taps, upsample_table.weights + i * taps
        x = 0
        while x < last:
            vstore(out + x, blend(source + x, indices, weights, taps, channels, FLOATS))
            x += FLOATS
        if last >= 0:
            vstore(out + last, blend(source + last, indices, weights, taps, channels, FLOATS))
        else:
            store(out, blend(source, indices, weights, taps, channels, channels), channels)
        out += channels


cdef void pixels(float* source, Table* upsample_table, Py_ssize_t channels, float* out) noexcept nogil:
    """Each source and output is `channels` values, and may be a whole row. `out` overlaps no source."""
    if upsample_table.taps == 1:
        pixels_with(source, upsample_table[0], channels, out, 1, True)
    elif upsample_table.taps == 2:
        pixels_with(source, upsample_table[0], channels, out, 2, True)
    elif upsample_table.taps == 4:
        pixels_with(source, upsample_table[0], channels, out, 4, True)
    else:
        pixels_with(source, upsample_table[0], channels, out, upsample_table.taps, False)


cdef inline Vec[float] picked(float* source, Lanes* lanes, Py_ssize_t at, Py_ssize_t readable) noexcept nogil:
    if readable == 0:
        return vgather(source + lanes.starts[at], lanes.places + at * FLOATS)
    return vshuffle(source + lanes.starts[at], lanes.places + at * FLOATS, readable)


cdef inline void values_with(
    float* source, Lanes lanes, float* out, Py_ssize_t taps, Py_ssize_t readable
) noexcept nogil:
    cdef Vec[float] total
    cdef Py_ssize_t x = 0, at = 0, t
    while x < lanes.count:
        total = vload(lanes.weights + at * FLOATS) * picked(source, &lanes, at, readable)
        for t in range(at + 1, at + taps):
            total = vfma(vload(lanes.weights + t * FLOATS), picked(source, &lanes, t, readable), total)
        store(out + x, total, min(lanes.count - x, <int> FLOATS))
        x, at = x + FLOATS, at + taps


cdef void values(float* source, Lanes* lanes, float* out) noexcept nogil:
    """For pixels that are shorter than a vector. `out` overlaps no source."""
    if lanes.readable == <int> FLOATS and lanes.taps == 1:
        values_with(source, lanes[0], out, 1, FLOATS)
    elif lanes.readable == <int> FLOATS and lanes.taps == 2:
        values_with(source, lanes[0], out, 2, FLOATS)
    else:
        values_with(source, lanes[0], out, lanes.taps, lanes.readable)


cdef BlendKernels upsample_table = BlendKernels(FLOATS, pixels, values)
