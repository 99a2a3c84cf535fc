"""Minima and maxima over rows. Each is taken in the rows' order, which settles the sign of a zero."""

from libc.stdint cimport int16_t, int32_t, int64_t, int8_t, uint16_t, uint32_t, uint64_t, uint8_t

from fastops._kernels.core.micro.convert cimport F32, F64, I16, I32, I64, I8, U16, U32, U64, U8
from fastops._kernels.core.micro.dtypes cimport number
from fastops._kernels.morphology.micro.minmax_filter cimport Across, Down, ExtremeKernels, Operands
from fastops._kernels.simd.order cimport vadd_wrapping, vextreme, vload_once
from fastops._kernels.simd.prefetch cimport Ahead, fetch_both
from fastops._kernels.simd.vector cimport Vec, lanes, splat, vload, vstore


cdef enum:
    UNROLL = 4


cdef inline void across_block(
    number** rows, Py_ssize_t n, number* heights, bint largest, number* out, Py_ssize_t x, int vectors
) noexcept nogil:
    cdef Py_ssize_t width = lanes(<number> 0), j, k
    cdef Vec[number] best[UNROLL]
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
    cdef Py_ssize_t width = lanes(<number> 0), x = -(<size_t> out // sizeof(number)) % <size_t> width
    cdef bint fetching = ahead.source_size + ahead.target_size != 0
    if x != 0:  # the others are then stored aligned
        across_block(rows, n, heights, largest, out, 0, 1)
    while x + UNROLL * width <= count:
        if fetching:
            fetch_both(ahead, x, UNROLL * width * sizeof(number))
        across_block(rows, n, heights, largest, out, x, UNROLL)
        x += UNROLL * width
    while x < count:
        fetch_both(ahead, x, 1)
        across_block(rows, n, heights, largest, out, min(x, count - width), 1)
        x += width


cdef void across(Operands* operands, number* out, Py_ssize_t count, Ahead ahead) noexcept nogil:
    """out[x] = the extreme of rows[k][x] + heights[k]. Without heights, `out` may be one of the rows."""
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
    cdef Py_ssize_t width = lanes(<number> 0), j, k, at
    cdef Vec[number] shared[UNROLL]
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
    cdef Py_ssize_t width = lanes(<number> 0), x = -(<size_t> rows[3] // sizeof(number)) % <size_t> width
    if x != 0:  # the others are then loaded aligned, if the rows lie a multiple of a vector apart
        down_block(rows, n, largest, out, 0, 1)
    while x + UNROLL * width <= count:
        down_block(rows, n, largest, out, x, UNROLL)
        x += UNROLL * width
    while x < count:
        down_block(rows, n, largest, out, min(x, count - width), 1)
        x += width


cdef void down(Operands* operands, number** out, Py_ssize_t count) noexcept nogil:
    """out[i][x] = the extreme of rows[i + k][x], for four i and operands.count, at least four, k."""
    if operands.largest:
        down_rows(<number**> operands.rows, operands.count, True, out, count)
    else:
        down_rows(<number**> operands.rows, operands.count, False, out, count)


cdef ExtremeKernels minmax_filter_table
minmax_filter_table.across[<int> U8], minmax_filter_table.down[<int> U8] = <Across> across[uint8_t], <Down> down[uint8_t]
minmax_filter_table.across[<int> I8], minmax_filter_table.down[<int> I8] = <Across> across[int8_t], <Down> down[int8_t]
minmax_filter_table.across[<int> U16], minmax_filter_table.down[<int> U16] = <Across> across[uint16_t], <Down> down[uint16_t]
minmax_filter_table.across[<int> I16], minmax_filter_table.down[<int> I16] = <Across> across[int16_t], <Down> down[int16_t]
minmax_filter_table.across[<int> U32], minmax_filter_table.down[<int> U32] = <Across> across[uint32_t], <Down> down[uint32_t]
minmax_filter_table.across[<int> I32], minmax_filter_table.down[<int> I32] = <Across> across[int32_t], <Down> down[int32_t]
minmax_filter_table.across[<int> U64], minmax_filter_table.down[<int> U64] = <Across> across[uint64_t], <Down> down[uint64_t]
minmax_filter_table.across[<int> I64], minmax_filter_table.down[<int> I64] = <Across> across[int64_t], <Down> down[int64_t]
minmax_filter_table.across[<int> F32], minmax_filter_table.down[<int> F32] = <Across> across[float], <Down> down[float]
minmax_filter_table.across[<int> F64], minmax_filter_table.down[<int> F64] = <Across> across[double], <Down> down[double]
