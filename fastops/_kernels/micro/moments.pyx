"""Running minima, maxima and sums, one per column of a block of rows.

The running values stay in memory and take ROWS rows per visit, so the input is read almost in order.
"""

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport isnan
from libc.stdint cimport int32_t, uint8_t, uint16_t
from simd cimport Vec, lanes, splat, vand, vdot, vfma, vkeep_nan, vload, vload_as, vmax, vmin, vstore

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
    MOST_LANES = 16  # of int32


cdef inline void extreme_rows(
    pixel* first, int rows, Py_ssize_t count, Py_ssize_t stride, pixel* lowest, pixel* highest
) noexcept nogil:
    cdef Py_ssize_t width = lanes(<pixel> 0), x = 0, y
    cdef Vec[pixel] low, high, nans, value
    cdef pixel one
    while x + width <= count:
        low, high = vload(lowest + x), vload(highest + x)
        nans = low
        for y in range(rows):
            value = vload(first + y * stride + x)
            low, high = vmin(low, value), vmax(high, value)
            if pixel is float or pixel is double:
                nans = vkeep_nan(value, nans)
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

    A uint16 is taken as 256 * high + low, as vdot multiplies only small numbers.
    """
    cdef uint16_t zero = 0
    cdef Py_ssize_t width = lanes(zero), x = 0, i, j
    cdef Vec[uint16_t] low, high, ones = splat(<uint16_t> 1)
    cdef Vec[int32_t] parts[5]
    cdef int32_t spilled[MOST_LANES]
    cdef uint64_t[5] factors = [1, 1, 256, 2 * 256, 256 * 256]
    for i in range(5):
        parts[i] = splat(<int32_t> 0)
    while x + width <= count:
        low = vload_as(source + x, zero)
        if level is uint16_t:
            high = low >> 8
            low = vand(low, splat(<uint16_t> 255))
            parts[2] = parts[2] + vdot(high, ones)
            parts[3] = parts[3] + vdot(high, low)
            parts[4] = parts[4] + vdot(high, high)
        parts[0] = parts[0] + vdot(low, ones)
        parts[1] = parts[1] + vdot(low, low)
        x += width
    for i in range(5 if level is uint16_t else 2):
        vstore(&spilled[0], parts[i])
        for j in range(lanes(<int32_t> 0)):
            totals[i != 0 and i != 2] += factors[i] * spilled[j]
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
