"""Keeps running minima, maxima and sums, one per column of a block of rows.

A few vectors of columns at a time run down the whole block, which should fit the first-level cache.
"""

from libc.math cimport isnan
from libc.stdint cimport int32_t, uint16_t, uint64_t, uint8_t

from fastops._kernels.core.micro.convert cimport F32, F64, U16, U8
from fastops._kernels.measure.micro.moments cimport Extremes, LevelSums, MomentKernels, Moments, StridedBlock
from fastops._kernels.simd.prefetch cimport fetch
from fastops._kernels.simd.vector cimport (
    FLOATS, HAS_FMA, Vec, lanes, splat, vand, vdot, vfma, vkeep_nan, vload, vload_as, vload_pairs, vmax, vmin,
    vstore,
)


ctypedef fused pixel:
    uint8_t
    uint16_t
    float
    double

ctypedef fused level:
    uint8_t
    uint16_t

cdef enum:
    VECTORS = 4 >> FLOATS // 16  # two cache lines at most: longer bursts of prefetches slow the stream down
    AHEAD = 8192  # bytes
    MOST_LANES = 16  # of int32


cdef inline char* ahead_of(pixel* first, StridedBlock* block, Py_ssize_t x) noexcept nogil:
    """Return where to prefetch: the hardware misses that a contiguous block, by columns, is one stream."""
    return <char*> (first + x * block.rows) + AHEAD if block.count == block.stride else <char*> first


cdef inline void extreme_columns(
    pixel* first, StridedBlock* block, Py_ssize_t x, int vectors, pixel* lowest, pixel* highest
) noexcept nogil:
    cdef Py_ssize_t width = lanes(<pixel> 0), stride = block.stride, y, j
    cdef char* later = ahead_of(first, block, x)
    cdef Vec[pixel] low[VECTORS]
    cdef Vec[pixel] high[VECTORS]
    cdef Vec[pixel] nans[VECTORS]
    cdef Vec[pixel] value
    for j in range(vectors):
        low[j], high[j] = vload(lowest + x + j * width), vload(highest + x + j * width)
        if pixel is float or pixel is double:
            nans[j] = low[j] * low[j]
    for y in range(block.rows):
        for j in range(vectors):
            if j * width * sizeof(pixel) % 64 == 0:
                fetch(later, y * vectors + j, width * sizeof(pixel), 1)
            value = vload(first + y * stride + x + j * width)
            low[j], high[j] = vmin(low[j], value), vmax(high[j], value)
            if pixel is float or pixel is double:
                nans[j] = vfma(value, value, nans[j])  # squares cannot cancel, so only a NaN makes a NaN
    for j in range(vectors):
        if pixel is float or pixel is double:
            low[j] = vkeep_nan(nans[j], low[j])
        vstore(lowest + x + j * width, low[j])
        vstore(highest + x + j * width, high[j])


cdef void extremes(pixel* first, StridedBlock* block, pixel* lowest, pixel* highest) noexcept nogil:
    """Widen lowest[x] and highest[x] to take in column x. A NaN sticks in lowest[x]."""
    cdef Py_ssize_t width = lanes(<pixel> 0), x = 0, y
    cdef pixel one
    while x + VECTORS * width <= block.count:
        extreme_columns(first, block, x, VECTORS, lowest, highest)
        x += VECTORS * width
    while x + width <= block.count:
        extreme_columns(first, block, x, 1, lowest, highest)
        x += width
    while x < block.count:
        for y in range(block.rows):
            one = first[y * block.stride + x]
            lowest[x] = one if one < lowest[x] or isnan(<double> one) else lowest[x]
            highest[x] = one if one > highest[x] else highest[x]
        x += 1


cdef inline void moment_columns(
    pixel* first, StridedBlock* block, Py_ssize_t x, int vectors, double* shift, double* sums, double* squares
) noexcept nogil:
    cdef double zero = 0
    cdef Py_ssize_t width = lanes(zero), stride = block.stride, y, j
    cdef char* later = ahead_of(first, block, x)
    cdef Vec[double] centre[VECTORS]
    cdef Vec[double] total[VECTORS]
    cdef Vec[double] power[VECTORS]
    cdef Vec[double] value, one = splat(zero + 1)
    for j in range(vectors):
        centre[j], total[j], power[j] = vload(shift + x + j * width), splat(zero), splat(zero)
    for y in range(block.rows):
        fetch(later, y, vectors * width * sizeof(pixel), vectors * width * sizeof(pixel))
        for j in range(vectors):
            value = vload_as(first + y * stride + x + j * width, zero) - centre[j]
            total[j] = vfma(value, one, total[j]) if HAS_FMA else total[j] + value  # the adders are busier
            power[j] = vfma(value, value, power[j])
    for j in range(vectors):
        vstore(sums + x + j * width, vload(sums + x + j * width) + total[j])
        vstore(squares + x + j * width, vload(squares + x + j * width) + power[j])


cdef void moments(
    pixel* first, StridedBlock* block, double* shift, double* sums, double* squares
) noexcept nogil:
    """Add column x, less shift[x], to sums[x], and the squares of those differences to squares[x]."""
    cdef Py_ssize_t width = lanes(<double> 0), x = 0, y
    cdef double one
    while x + VECTORS * width <= block.count:
        moment_columns(first, block, x, VECTORS, shift, sums, squares)
        x += VECTORS * width
    while x + width <= block.count:
        moment_columns(first, block, x, 1, shift, sums, squares)
        x += width
    while x < block.count:
        for y in range(block.rows):
            one = first[y * block.stride + x] - shift[x]
            sums[x] += one
            squares[x] += one * one
        x += 1


cdef void level_sums(level* source, Py_ssize_t count, uint64_t* totals) noexcept nogil:
    """Add the sum of the values to totals[0] and that of their squares to totals[1], exactly.

    Each 16 bits are taken apart, as vdot multiplies only small numbers: two uint8, or 256 * high + low.
    """
    cdef Py_ssize_t width = lanes(<uint16_t> 0) * 2 // sizeof(level), x = 0, stop, i, j, _
    cdef Vec[uint16_t] low, high, lows, highs, ones = splat(<uint16_t> 1)
    cdef Vec[int32_t] parts[5]  # the sums of low, high, low * low, high * high and low * high
    cdef int32_t spilled[MOST_LANES]
    cdef uint64_t high_unit = 256 if level is uint16_t else 1
    cdef uint64_t[5] factors = [1, high_unit, 1, high_unit * high_unit, 2 * high_unit]
    for i in range(5):
        parts[i] = splat(<int32_t> 0)
    while x + VECTORS * width <= count:
        lows = highs = splat(<uint16_t> 0)
        stop = min(count, x + 128 * width)  # 128 * 255 < 2**15
        while x + VECTORS * width <= stop:
            fetch(<char*> (source + x), AHEAD, 1, VECTORS * width * sizeof(level))
            for _ in range(VECTORS):
                low = vload_pairs(source + x)
                high, low = low >> 8, vand(low, splat(<uint16_t> 255))
                lows, highs = lows + low, highs + high
                parts[2], parts[3] = parts[2] + vdot(low, low), parts[3] + vdot(high, high)
                if level is uint16_t:
                    parts[4] = parts[4] + vdot(low, high)
                x += width
        parts[0], parts[1] = parts[0] + vdot(lows, ones), parts[1] + vdot(highs, ones)
    for i in range(5 if level is uint16_t else 4):
        vstore(&spilled[0], parts[i])
        for j in range(lanes(<int32_t> 0)):
            totals[i > 1] += factors[i] * spilled[j]
    while x < count:
        totals[0] += source[x]
        totals[1] += <uint64_t> source[x] * source[x]
        x += 1


cdef MomentKernels moments_table


cdef void register_moments(int kind, pixel* _) noexcept:
    moments_table.extremes[kind] = <Extremes> extremes[pixel]
    moments_table.moments[kind] = <Moments> moments[pixel]
    if pixel is uint8_t or pixel is uint16_t:
        moments_table.level_sums[kind] = <LevelSums> level_sums[pixel]


register_moments(U8, <uint8_t*> NULL)
register_moments(U16, <uint16_t*> NULL)
register_moments(F32, <float*> NULL)
register_moments(F64, <double*> NULL)
moments_table.column_bytes = VECTORS * lanes(<double> 0) * sizeof(double)
