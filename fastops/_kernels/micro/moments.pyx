"""Running minima, maxima and sums, one per column of a block of rows.

The running values stay in memory and take ROWS rows per visit, so the input is read almost in order.
"""

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport isnan
from libc.stdint cimport int32_t, uint8_t, uint16_t
from simd cimport (
    Vec, lanes, splat, vand, vdot, vfma, vkeep_nan, vload, vload_as, vload_pairs, vmax, vmin, vstore,
)

from fastops._kernels.micro.ahead cimport fetch
from fastops._kernels.micro.convert cimport F32, F64, U8, U16

ctypedef fused pixel:
    uint8_t
    uint16_t
    float
    double

ctypedef fused level:
    uint8_t
    uint16_t

cdef enum:
    ROWS = 8
    AHEAD = 8192  # bytes
    MOST_LANES = 16  # of int32


cdef inline void look_ahead(pixel* place, Py_ssize_t width, bint contiguous) noexcept nogil:
    """The hardware does not see that the rows of a contiguous block are one stream."""
    if contiguous:
        fetch(<char*> place, AHEAD, 1, ROWS * width * sizeof(pixel))


cdef inline void extreme_rows(
    pixel* first, int rows, Py_ssize_t count, Py_ssize_t stride, pixel* lowest, pixel* highest
) noexcept nogil:
    cdef Py_ssize_t width = lanes(<pixel> 0), x = 0, y
    cdef Vec[pixel] low, high, nans, value
    cdef pixel one
    while x + width <= count:
        low, high = vload(lowest + x), vload(highest + x)
        nans = low * low
        look_ahead(first + x * ROWS, width, count == stride)
        for y in range(rows):
            value = vload(first + y * stride + x)
            low, high = vmin(low, value), vmax(high, value)
            if pixel is float or pixel is double:
                nans = vfma(value, value, nans)  # squares cannot cancel, so only a NaN makes a NaN
        if pixel is float or pixel is double:
            low = vkeep_nan(nans, low)
        vstore(lowest + x, low)
        vstore(highest + x, high)
        x += width
    while x < count:
        for y in range(rows):
            one = first[y * stride + x]
            lowest[x] = one if one < lowest[x] or isnan(<double> one) else lowest[x]
            highest[x] = one if one > highest[x] else highest[x]
        x += 1


cdef void extremes(pixel* first, Block* block, pixel* lowest, pixel* highest) noexcept nogil:
    """Widen lowest[x] and highest[x] to take in column x. A NaN sticks in lowest[x]."""
    cdef Py_ssize_t y = 0
    while y + ROWS <= block.rows:
        extreme_rows(first + y * block.stride, ROWS, block.count, block.stride, lowest, highest)
        y += ROWS
    extreme_rows(first + y * block.stride, block.rows - y, block.count, block.stride, lowest, highest)


cdef inline void moment_rows(
    pixel* first, int rows, Py_ssize_t count, Py_ssize_t stride, double* shift, double* sums, double* squares
) noexcept nogil:
    cdef double zero = 0, one
    cdef Py_ssize_t width = lanes(zero), x = 0, y
    cdef Vec[double] centre, total, power, value
    while x + width <= count:
        centre, total, power = vload(shift + x), vload(sums + x), vload(squares + x)
        look_ahead(first + x * ROWS, width, count == stride)
        for y in range(rows):
            value = vload_as(first + y * stride + x, zero) - centre
            total, power = total + value, vfma(value, value, power)
        vstore(sums + x, total)
        vstore(squares + x, power)
        x += width
    while x < count:
        for y in range(rows):
            one = first[y * stride + x] - shift[x]
            sums[x] += one
            squares[x] += one * one
        x += 1


cdef void moments(pixel* first, Block* block, double* shift, double* sums, double* squares) noexcept nogil:
    """Add column x, less shift[x], to sums[x], and the squares of those differences to squares[x]."""
    cdef Py_ssize_t y = 0
    while y + ROWS <= block.rows:
        moment_rows(first + y * block.stride, ROWS, block.count, block.stride, shift, sums, squares)
        y += ROWS
    moment_rows(first + y * block.stride, block.rows - y, block.count, block.stride, shift, sums, squares)


cdef void level_sums(level* source, Py_ssize_t count, uint64_t* totals) noexcept nogil:
    """Add the sum of the values to totals[0] and that of their squares to totals[1], exactly.

    Each 16 bits are taken apart, as vdot multiplies only small numbers: two uint8, or 256 * high + low.
    """
    cdef Py_ssize_t width = lanes(<uint16_t> 0) * 2 // sizeof(level), x = 0, stop, i, j
    cdef Vec[uint16_t] low, high, lows, highs, ones = splat(<uint16_t> 1)
    cdef Vec[int32_t] parts[5]  # the sums of low, high, low * low, high * high and low * high
    cdef int32_t spilled[MOST_LANES]
    cdef uint64_t high_unit = 256 if level is uint16_t else 1
    cdef uint64_t[5] factors = [1, high_unit, 1, high_unit * high_unit, 2 * high_unit]
    for i in range(5):
        parts[i] = splat(<int32_t> 0)
    while x + width <= count:
        lows = highs = splat(<uint16_t> 0)
        stop = min(count, x + 128 * width)  # 128 * 255 < 2**15
        while x + width <= stop:
            low = vload_pairs(source + x)
            fetch(<char*> (source + x), AHEAD, 1, 1)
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


cdef MomentKernels table


cdef void register(int kind, pixel* _) noexcept:
    table.extremes[kind] = <Extremes> extremes[pixel]
    table.moments[kind] = <Moments> moments[pixel]
    if pixel is uint8_t or pixel is uint16_t:
        table.level_sums[kind] = <LevelSums> level_sums[pixel]


register(U8, <uint8_t*> NULL)
register(U16, <uint16_t*> NULL)
register(F32, <float*> NULL)
register(F64, <double*> NULL)
KERNELS = PyCapsule_New(&table, "moments", NULL)
