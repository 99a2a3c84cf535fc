"""Minima and maxima over rows. Each is taken in the rows' order, which settles the sign of a zero."""

from libc.stdint cimport int16_t, int32_t, int64_t, int8_t, uint16_t, uint32_t, uint64_t, uint8_t

from fastops._kernels.core.micro.convert cimport F32, F64, I16, I32, I64, I8, U16, U32, U64, U8, Type
from fastops._kernels.core.micro.dtypes cimport number
from fastops._kernels.morphology.micro.minmax_filter cimport Across, Down, MinMaxKernels, Operands
from fastops._kernels.simd.order cimport vadd_wrapping, vextreme, vload_once
from fastops._kernels.simd.prefetch cimport Ahead, fetch_both
from fastops._kernels.simd.vector cimport Vec, lanes, splat, vload, vstore


cdef enum:
    MINMAX_UNROLL = 4


cdef inline void across_block(
    number** rows, Py_ssize_t n, number* heights, bint largest, number* out, Py_ssize_t x, int vectors
) noexcept nogil:
    """Store the extreme of `n` rows, with any heights added, for so many vectors from `x` on."""
    cdef Py_ssize_t width = lanes(<number> 0), j, k
    cdef Vec[number] best[MINMAX_UNROLL]
    cdef Vec[number] value
    for j in range(vectors):
        best[j] = vload_once(rows[0] + x + j * width)
        if heights != NULL:
            best[j] = vadd_wrapping(best[j], splat(heights[0]))
    for k in range(1, n):
        for j in range(vectors):
            value = vload(rows[k] + x + j * width)
            if heights != NULL:
                value = vadd_wrapping(value, splat(heights[k]))
            best[j] = vextreme(best[j], value, largest)
    for j in range(vectors):
        vstore(out + x + j * width, best[j])


cdef inline void across_row(
    number** rows, Py_ssize_t n, number* heights, bint largest, number* out, Py_ssize_t count, Ahead* ahead
) noexcept nogil:
    """Do a whole row: an unaligned first vector, unrolled blocks, and single vectors to the end."""
    cdef Py_ssize_t width = lanes(<number> 0), x = -(<size_t> out // sizeof(number)) % <size_t> width
    cdef bint fetching = ahead.source_size + ahead.target_size != 0
    if x != 0:  # the others are then stored aligned
        across_block(rows, n, heights, largest, out, 0, 1)
    while x + MINMAX_UNROLL * width <= count:
        if fetching:
            fetch_both(ahead, x, MINMAX_UNROLL * width * sizeof(number))
        across_block(rows, n, heights, largest, out, x, MINMAX_UNROLL)
        x += MINMAX_UNROLL * width
    while x < count:
        fetch_both(ahead, x, 1)
        across_block(rows, n, heights, largest, out, min(x, count - width), 1)
        x += width


cdef void across(Operands* operands, number* out, Py_ssize_t count, Ahead ahead) noexcept nogil:
    """Set out[x] to the extreme of rows[k][x] + heights[k]. Without heights, `out` may be one of the rows."""
    cdef number** rows = <number**> operands.rows
    cdef number* heights = <number*> operands.heights
    cdef number* flat = NULL
    if heights != NULL:
        across_row(rows, operands.count, heights, operands.largest, out, count, &ahead)
    elif operands.largest:
        across_row(rows, operands.count, flat, True, out, count, &ahead)
    else:
        across_row(rows, operands.count, flat, False, out, count, &ahead)


cdef inline void down_block(
    number** rows, Py_ssize_t n, bint largest, number** out, Py_ssize_t x, int vectors
) noexcept nogil:
    """Store four windows of `n` rows for so many vectors from `x` on. They share the rows from 3 to n - 1."""
    cdef Py_ssize_t width = lanes(<number> 0), j, k, at
    cdef Vec[number] shared[MINMAX_UNROLL]
    cdef Vec[number] above[3]
    cdef Vec[number] below[3]
    for j in range(vectors):
        shared[j] = vload(rows[3] + x + j * width)
    for k in range(4, n):
        for j in range(vectors):
            shared[j] = vextreme(shared[j], vload(rows[k] + x + j * width), largest)
    for j in range(vectors):
        at = x + j * width
        above[2], below[0] = vload(rows[2] + at), vload(rows[n] + at)
        above[1] = vextreme(vload(rows[1] + at), above[2], largest)
        above[0] = vextreme(vload(rows[0] + at), above[1], largest)
        below[0] = vextreme(shared[j], below[0], largest)
        below[1] = vextreme(below[0], vload(rows[n + 1] + at), largest)
        below[2] = vextreme(below[1], vload(rows[n + 2] + at), largest)
        vstore(out[0] + at, vextreme(above[0], shared[j], largest))
        vstore(out[1] + at, vextreme(above[1], below[0], largest))
        vstore(out[2] + at, vextreme(above[2], below[1], largest))
        vstore(out[3] + at, below[2])


cdef inline void down_rows(
    number** rows, Py_ssize_t n, bint largest, number** out, Py_ssize_t count
) noexcept nogil:
    """Do four whole rows: an unaligned first vector, unrolled blocks, and single vectors to the end."""
    cdef Py_ssize_t width = lanes(<number> 0), x = -(<size_t> rows[3] // sizeof(number)) % <size_t> width
    if x != 0:  # the others are then loaded aligned, if the rows lie a multiple of a vector apart
        down_block(rows, n, largest, out, 0, 1)
    while x + MINMAX_UNROLL * width <= count:
        down_block(rows, n, largest, out, x, MINMAX_UNROLL)
        x += MINMAX_UNROLL * width
    while x < count:
        down_block(rows, n, largest, out, min(x, count - width), 1)
        x += width


cdef void down(Operands* operands, number** out, Py_ssize_t count) noexcept nogil:
    """Set out[i][x], for i below four, to the extreme of the operands.count >= 4 rows from rows[i] on."""
    if operands.largest:
        down_rows(<number**> operands.rows, operands.count, True, out, count)
    else:
        down_rows(<number**> operands.rows, operands.count, False, out, count)


cdef MinMaxKernels minmax_filter_table


cdef void enter_minmax(Type kind, number _zero) noexcept:
    """Enter the kernels for one type in the table."""
    minmax_filter_table.across[<int> kind] = <Across> across[number]
    minmax_filter_table.down[<int> kind] = <Down> down[number]


enter_minmax[uint8_t](U8, 0)
enter_minmax[int8_t](I8, 0)
enter_minmax[uint16_t](U16, 0)
enter_minmax[int16_t](I16, 0)
enter_minmax[uint32_t](U32, 0)
enter_minmax[int32_t](I32, 0)
enter_minmax[uint64_t](U64, 0)
enter_minmax[int64_t](I64, 0)
enter_minmax[float](F32, 0)
enter_minmax[double](F64, 0)
