"""Linear interpolation of bytes in float32, wherever that is sure to round as float64 does.

The fractions are off by at most 2**-25, and each of at most seven roundings by 2**-17, so a sum is within
7e-5 of the exact one. That is less than half of the 2**-12 to which it is then rounded.
"""

from libc.stdint cimport int32_t, uint32_t, uint64_t, uint8_t
from libc.string cimport memcpy

from fastops._kernels.interpolation.micro.byte_pixels cimport ByteBatch
from fastops._kernels.interpolation.micro.map_coordinates cimport POINTS
from fastops._kernels.simd.casts cimport vload_whole, vstore_floats
from fastops._kernels.simd.compare cimport vchoose, vwithin
from fastops._kernels.simd.gather cimport DOUBLES, vfloor
from fastops._kernels.simd.prefetch cimport prefetch
from fastops._kernels.simd.vector cimport FLOATS, Vec, splat, vand, vfloat, vfma, vload, vmax, vmin, vstore
from fastops._kernels.simd.word_pairs cimport vload_word_pairs

cdef enum:
    FRACTION_BITS = 12  # of a float32 from 2048 to 4096

cdef struct ByteScratch:
    double places[POINTS]  # of the first taps; -1 for a point outside
    int32_t offsets[POINTS]  # the same, but 0 there
    float down[POINTS]
    float across[POINTS]
    float sums[4][POINTS]  # of each channel, plus 2048.5
    int32_t doubts[POINTS]


cdef inline void locate_bytes(
    ByteBatch* batch, ByteScratch* scratch, Py_ssize_t count, bint clamps
) noexcept nogil:
    """Find the first taps and the fractions of `count` points, in whole vectors of float32."""
    cdef Vec[double] bottom = splat(batch.height - 1.0), right = splat(batch.width - 1.0), zero = splat(0.0)
    cdef Vec[double] row_stride = splat(<double> batch.row_stride), channels = splat(<double> batch.channels)
    cdef Vec[double] one = splat(1.0), outside = splat(-1.0), far = splat(1e9), y, x, row, column, place
    cdef double* at = batch.at
    cdef Py_ssize_t i = 0
    while i < count:
        y, x = vload(at + i), vload(at + POINTS + i)
        if clamps:  # a NaN is left out
            y = vchoose(vwithin(y, zero - far, far), vmin(vmax(y, zero), bottom), outside)
            x = vchoose(vwithin(x, zero - far, far), vmin(vmax(x, zero), right), outside)
        row, column = vmin(vfloor(y), bottom - one), vmin(vfloor(x), right - one)
        vstore_floats(&scratch.down[i], y - row)
        vstore_floats(&scratch.across[i], x - column)
        place = vchoose(vwithin(y, zero, bottom), vfma(row, row_stride, column * channels), outside)
        vstore(&scratch.places[i], vchoose(vwithin(x, zero, right), place, outside))
        i += DOUBLES
    i = 0
    while i < count:
        vstore(&scratch.doubts[i], vload_whole(&scratch.places[i]))
        vstore(&scratch.offsets[i], vmax(vload(&scratch.doubts[i]), splat(<int32_t> 0)))
        i += FLOATS


cdef inline void locate_inside(ByteBatch* batch, ByteScratch* scratch, Py_ssize_t count) noexcept nogil:
    """Do as `locate_bytes` does for whole vectors of points whose taps all lie inside."""
    cdef Vec[double] row_stride = splat(<double> batch.row_stride), channels = splat(<double> batch.channels)
    cdef Vec[double] y, x, row, column
    cdef double* at = batch.at
    cdef Py_ssize_t i = 0
    while i < count:
        y, x = vload(at + i), vload(at + POINTS + i)
        row, column = vfloor(y), vfloor(x)
        vstore_floats(&scratch.down[i], y - row)
        vstore_floats(&scratch.across[i], x - column)
        vstore(&scratch.places[i], vfma(row, row_stride, column * channels))
        i += DOUBLES
    i = 0
    while i < count:
        vstore(&scratch.offsets[i], vload_whole(&scratch.places[i]))
        vstore(&scratch.doubts[i], splat(<int32_t> 0))
        i += FLOATS


cdef inline Vec[float] byte_of(Vec[int32_t]* words, int which) noexcept nogil:
    return vfloat(vand(words[which >> 2] >> 8 * (which & 3), splat(<int32_t> 255)))


cdef inline void blend_bytes(
    ByteBatch* batch, ByteScratch* scratch, Py_ssize_t count, int channels
) noexcept nogil:
    """Sum the taps. Eight bytes start with the upper two pixels, and eight end with the lower two."""
    cdef int spare = 8 - 2 * channels, c, r
    cdef uint8_t* upper = batch.source
    cdef uint8_t* lower = upper + batch.row_stride - spare
    cdef size_t ahead = <size_t> upper + batch.ahead
    cdef Py_ssize_t i = 0, j
    cdef Vec[float] down, across, left
    cdef Vec[float] rows[2]
    cdef Vec[int32_t] words[4]
    while i < count:
        for j in range((FLOATS + 1) // 2):
            prefetch(<void*> (ahead + scratch.offsets[i + 2 * j]))
        vload_word_pairs(upper, &scratch.offsets[i], &words[0])
        vload_word_pairs(lower, &scratch.offsets[i], &words[2])
        down, across = vload(&scratch.down[i]), vload(&scratch.across[i])
        for c in range(channels):
            for r in range(2):
                left = byte_of(&words[2 * r], r * spare + c)
                rows[r] = vfma(byte_of(&words[2 * r], r * spare + channels + c) - left, across, left)
            vstore(&scratch.sums[c][i], vfma(rows[1] - rows[0], down, rows[0]) + splat(<float> 2048.5))
        i += FLOATS


cdef inline bint store_bytes(
    ByteScratch* scratch, uint8_t* out, Py_ssize_t count, int channels
) noexcept nogil:
    """Store the rounded sums, and make the doubts negative at ties too. Returns whether any is."""
    cdef uint32_t words[POINTS]
    cdef uint32_t bits, word
    cdef uint64_t pairs[POINTS]
    cdef uint64_t pair
    cdef int32_t doubt, doubts = 0
    cdef Py_ssize_t done = 0, i
    cdef int c
    for i in range(count):
        word, doubt = 0, scratch.doubts[i]
        for c in range(channels):
            memcpy(&bits, &scratch.sums[c][i], 4)
            word |= (bits >> FRACTION_BITS & 255) << 8 * c
            doubt |= <int32_t> (bits & (1 << FRACTION_BITS) - 1) - 1
        words[i], scratch.doubts[i] = word, doubt
        doubts |= doubt
    if channels == 3:  # two pixels at a time, of which the next overwrite the two spare bytes
        for i in range(count >> 1):
            memcpy(&pair, &words[2 * i], 8)
            pairs[i] = pair & 0xFFFFFF | pair >> 32 << 24
        done = (count - 1) & -2
        for i in range(done >> 1):
            memcpy(out + 6 * i, &pairs[i], 8)
    for i in range(done, count):
        if channels == 1:
            out[i] = <uint8_t> words[i]
        else:
            memcpy(out + i * channels, &words[i], channels)
    return doubts < 0


cdef inline bint interpolate_bytes(
    ByteBatch* batch, ByteScratch* scratch, Py_ssize_t count, Py_ssize_t whole, int channels
) noexcept nogil:
    blend_bytes(batch, scratch, whole, channels)
    return store_bytes(scratch, batch.out, count, channels)


cdef Py_ssize_t sample_bytes(ByteBatch* batch, Py_ssize_t count) noexcept nogil:
    """Serve as `SampleBytes`. All POINTS coordinates may be read."""
    cdef ByteScratch scratch
    cdef Py_ssize_t whole = (count + 15) & -16, missed = 0, i
    cdef int32_t* left_out = batch.left_out
    cdef bint doubtful
    if batch.inside and whole == count:
        locate_inside(batch, &scratch, whole)
    elif batch.clamps:
        locate_bytes(batch, &scratch, whole, True)
    else:
        locate_bytes(batch, &scratch, whole, False)
    if batch.channels == 1:
        doubtful = interpolate_bytes(batch, &scratch, count, whole, 1)
    elif batch.channels == 2:
        doubtful = interpolate_bytes(batch, &scratch, count, whole, 2)
    elif batch.channels == 3:
        doubtful = interpolate_bytes(batch, &scratch, count, whole, 3)
    else:
        doubtful = interpolate_bytes(batch, &scratch, count, whole, 4)
    for i in range(count if doubtful else 0):
        left_out[missed] = <int32_t> i
        missed += scratch.doubts[i] < 0
    return missed
