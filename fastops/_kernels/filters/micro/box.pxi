"""Unweighted sums and means of rows. Floats are only ever added, so nothing outlives its window.

Unless stated, a count is at least one vector and no output overlaps an input.
"""

from cython cimport floating
from libc.stdint cimport int32_t, uint16_t, uint8_t

from fastops._kernels.core.micro.convert cimport BLOCK, F32, F64, I32, U16
from fastops._kernels.filters.micro.box cimport (
    DIRECT_BOX, AddFour, BoxKernels, Divisor, MeanColumns, MeanRows, MeanTall, Slide, TallBox,
)
from fastops._kernels.filters.micro.rounding cimport store_sum
from fastops._kernels.simd.prefetch cimport Ahead, fetch_both
from fastops._kernels.simd.vector cimport (
    HAS_FMA, REGISTERS, Vec, lanes, splat, vfloat, vfma, vload, vload_as, vmulhi, vround, vstore, vstore_as,
    vstore_levels,
)


ctypedef fused lane:
    uint16_t
    int32_t
    float
    double

ctypedef fused pixel:
    uint8_t
    uint16_t
    float
    double

cdef enum:
    BOX_VECTORS = 8
    TALL_VECTORS = REGISTERS // 16  # each takes BLOCK sums and as many pairs of rows


cdef inline void add_rows(
    Vec[lane]* total, lane** rows, Py_ssize_t n, Py_ssize_t x, int vectors
) noexcept nogil:
    cdef Py_ssize_t width = lanes(<lane> 0), j, k
    cdef lane* row = rows[0] + x
    for j in range(vectors):
        total[j] = vload(row + j * width)
    for k in range(1, n):
        row = rows[k] + x
        for j in range(vectors):
            total[j] = total[j] + vload(row + j * width)


cdef inline void four_block(lane** rows, lane* out, Py_ssize_t x, int vectors) noexcept nogil:
    cdef Py_ssize_t width = lanes(<lane> 0), j
    cdef Vec[lane] first[4]
    cdef Vec[lane] second[4]
    add_rows(first, rows, 2, x, vectors)
    add_rows(second, rows + 2, 2, x, vectors)
    for j in range(vectors):
        vstore(out + x + j * width, first[j] + second[j])


cdef void add_four(lane** rows, lane* out, Py_ssize_t count) noexcept nogil:
    """Set out[x] to the sum of four rows[k][x], as two pairs, which neighbouring sums can share."""
    cdef Py_ssize_t width = lanes(<lane> 0), x = 0
    cdef lane* four[4]
    four[:] = [rows[0], rows[1], rows[2], rows[3]]
    while x + 4 * width <= count:
        four_block(&four[0], out, x, 4)
        x += 4 * width
    while x < count:
        four_block(&four[0], out, min(x, count - width), 1)
        x += width


cdef inline void store_mean(pixel* row, Py_ssize_t x, Vec[lane] total, Divisor* by, lane* _) noexcept nogil:
    if lane is uint16_t and pixel is uint8_t:
        total = total + splat(<lane> (<int> by.value >> 1))
        total = vmulhi(total, splat(<lane> by.multiplier))
        vstore_as(row + x, total >> by.shift)
    elif lane is int32_t and (pixel is uint8_t or pixel is uint16_t):
        vstore_as(row + x, vround(vfloat(total) * splat(<float> by.high)))
    elif (lane is float and pixel is float) or (lane is double and pixel is double):
        # Two parts of the reciprocal give exact quotients exactly: the mean of 49 ones is 1.
        if HAS_FMA and by.high != 0:
            total = vfma(total, splat(<lane> by.high), total * splat(<lane> by.low))
        else:
            total = total / splat(<lane> by.value)
        store_sum(row, x, total, by.store)


cdef void mean(
    lane** rows, Py_ssize_t n, Divisor* divisor, pixel* out, Py_ssize_t count, Ahead ahead
) noexcept nogil:
    """Set out[x] to the sum of `n` rows[k][x], divided by the divisor. Integers are rounded to nearest."""
    cdef Py_ssize_t width = lanes(<lane> 0), x = 0, j
    cdef Divisor by = divisor[0]  # a copy that no store can alias stays in registers
    cdef Vec[lane] total[BOX_VECTORS]
    while x + BOX_VECTORS * width <= count:
        fetch_both(&ahead, x, BOX_VECTORS * width * sizeof(pixel))
        add_rows(total, rows, n, x, BOX_VECTORS)
        if lane is int32_t and (pixel is uint8_t or pixel is uint16_t):
            for j in range(BOX_VECTORS):
                total[j] = vround(vfloat(total[j]) * splat(<float> by.high))
            for j in range(0, BOX_VECTORS, 4):
                vstore_levels(out + x + j * width, &total[j])
        else:
            for j in range(BOX_VECTORS):
                store_mean(out, x + j * width, total[j], &by, <lane*> NULL)
        x += BOX_VECTORS * width
    while x < count:
        x = min(x, count - width)
        add_rows(total, rows, n, x, 1)
        store_mean(out, x, total[0], &by, <lane*> NULL)
        x += width


cdef inline void short_box_columns(
    floating** rows, int size, Divisor by, floating** out, Py_ssize_t count
) noexcept nogil:
    """Do mean_columns' work for a constant size up to DIRECT_BOX.

    The sums then unroll, and each row is loaded once for all the windows that hold it.
    """
    cdef Py_ssize_t width = lanes(<floating> 0), x = 0
    cdef floating* sources[<int> DIRECT_BOX + <int> BLOCK - 1]
    cdef floating* targets[<int> BLOCK]
    cdef Vec[floating] values[<int> DIRECT_BOX + <int> BLOCK - 1]
    cdef Vec[floating] total
    cdef int i, k
    for k in range(size + BLOCK - 1):
        sources[k] = rows[k]
    for i in range(BLOCK):
        targets[i] = out[i]
    while x < count:
        x = min(x, count - width)
        for k in range(size + BLOCK - 1):
            values[k] = vload(sources[k] + x)
        for i in range(BLOCK):
            total = values[i]
            for k in range(1, size):
                total = total + values[i + k]
            store_mean(targets[i], x, total, &by, <floating*> NULL)
        x += width


cdef inline void grouped_block(
    floating** rows, Py_ssize_t groups, int leftover, Divisor* by, floating** out, Py_ssize_t x, int vectors
) noexcept nogil:
    # pairs[i] is the sum of rows i and i + 1 of a group, so a group costs 12 additions for BLOCK outputs.
    cdef Py_ssize_t width = lanes(<floating> 0), i, j, k
    cdef Vec[floating] total[TALL_VECTORS][BLOCK]
    cdef Vec[floating] pairs[TALL_VECTORS][<int> BLOCK + 2]
    cdef Vec[floating] last[TALL_VECTORS]
    cdef Vec[floating] value
    for j in range(vectors):
        for i in range(BLOCK):
            total[j][i] = vload(rows[4 * groups + i] + x + j * width) if leftover else splat(<floating> -0.0)
            for k in range(1, leftover):
                total[j][i] = total[j][i] + vload(rows[4 * groups + i + k] + x + j * width)
        value, last[j] = vload(rows[1] + x + j * width), vload(rows[2] + x + j * width)
        pairs[j][4], pairs[j][5] = vload(rows[0] + x + j * width) + value, value + last[j]
    for k in range(groups):
        for j in range(vectors):
            pairs[j][0], pairs[j][1] = pairs[j][4], pairs[j][5]
            for i in range(BLOCK):
                value = vload(rows[4 * k + 3 + i] + x + j * width)
                pairs[j][i + 2], last[j] = last[j] + value, value
                total[j][i] = total[j][i] + (pairs[j][i] + pairs[j][i + 2])
    for i in range(BLOCK):
        for j in range(vectors):
            store_mean(out[i], x + j * width, total[j][i], by, <floating*> NULL)


cdef inline void grouped_columns(
    floating** rows, Py_ssize_t groups, int leftover, Divisor by, floating** out, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t width = lanes(<floating> 0), x = 0
    while x + TALL_VECTORS * width <= count:
        grouped_block(rows, groups, leftover, &by, out, x, TALL_VECTORS)
        x += TALL_VECTORS * width
    while x < count:
        grouped_block(rows, groups, leftover, &by, out, min(x, count - width), 1)
        x += width


cdef void mean_columns(
    floating** rows, Py_ssize_t size, Divisor* by, floating** out, Py_ssize_t count
) noexcept nogil:
    """Set out[i][x] to the sum of rows[i + k][x] for k < size, divided by `by`, for BLOCK rows i.

    The size is from 3 to 31. Above DIRECT_BOX, the last size % 4 rows come first, and then the others in
    groups of four, each added up as by `add_four`.
    """
    if size == 3:
        short_box_columns(rows, 3, by[0], out, count)
    elif size == 4:
        short_box_columns(rows, 4, by[0], out, count)
    elif size == 5:
        short_box_columns(rows, 5, by[0], out, count)
    elif size == 6:
        short_box_columns(rows, 6, by[0], out, count)
    elif size == DIRECT_BOX:
        short_box_columns(rows, DIRECT_BOX, by[0], out, count)
    elif size % 4 == 0:
        grouped_columns(rows, size // 4, 0, by[0], out, count)
    elif size % 4 == 1:
        grouped_columns(rows, size // 4, 1, by[0], out, count)
    elif size % 4 == 2:
        grouped_columns(rows, size // 4, 2, by[0], out, count)
    else:
        grouped_columns(rows, size // 4, 3, by[0], out, count)


cdef inline void tall_block(
    TallBox* box, int leftover, Divisor* by, floating** out, Py_ssize_t x, int vectors
) noexcept nogil:
    cdef Py_ssize_t width = lanes(<floating> 0), i, j, k
    cdef floating** rows
    cdef Vec[floating] values[<int> BLOCK + 6]
    cdef Vec[floating] total[TALL_VECTORS][BLOCK]
    for j in range(vectors):
        for k in range(BLOCK + 3 + leftover):
            values[k] = vload(<floating*> box.newest[k] + x + j * width)
        for i in range(BLOCK):
            vstore(
                <floating*> box.fours[i] + x + j * width,
                (values[i] + values[i + 1]) + (values[i + 2] + values[i + 3]),
            )
            total[j][i] = values[i + 4] if leftover else splat(<floating> -0.0)
            for k in range(1, leftover):
                total[j][i] = total[j][i] + values[i + 4 + k]
    for k in range(box.sums):
        rows = <floating**> box.higher + 5 * k
        four_block(rows, rows[4], x, vectors)
    for k in range(box.term_count):
        rows = <floating**> box.terms + k * BLOCK
        for i in range(BLOCK):
            for j in range(vectors):
                total[j][i] = total[j][i] + vload(rows[i] + x + j * width)
    for i in range(BLOCK):
        for j in range(vectors):
            store_mean(out[i], x + j * width, total[j][i], by, <floating*> NULL)


cdef inline void tall_columns(
    TallBox box, int leftover, Divisor by, floating** out, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t width = lanes(<floating> 0), x = 0
    while x + TALL_VECTORS * width <= count:
        tall_block(&box, leftover, &by, out, x, TALL_VECTORS)
        x += TALL_VECTORS * width
    while x < count:
        tall_block(&box, leftover, &by, out, min(x, count - width), 1)
        x += width


cdef void mean_tall(TallBox* box, Divisor* by, floating** out, Py_ssize_t count) noexcept nogil:
    """Carry out the step that `box` describes, and put its sums / divisor into BLOCK rows."""
    if box.leftover == 0:
        tall_columns(box[0], 0, by[0], out, count)
    elif box.leftover == 1:
        tall_columns(box[0], 1, by[0], out, count)
    elif box.leftover == 2:
        tall_columns(box[0], 2, by[0], out, count)
    else:
        tall_columns(box[0], 3, by[0], out, count)


cdef void slide(
    lane* before, pixel** entering, pixel** leaving, lane** sums, Py_ssize_t count
) noexcept nogil:
    """Set sums[i][x] to before[x] plus entering[k][x] - leaving[k][x] for each k <= i, in four rows i."""
    cdef lane zero = 0
    cdef Py_ssize_t width = lanes(zero), x = 0, i
    cdef pixel* come[4]
    cdef pixel* go[4]
    cdef lane* targets[4]
    cdef Vec[lane] total
    for i in range(4):
        come[i], go[i], targets[i] = entering[i], leaving[i], sums[i]
    if (pixel is uint8_t or pixel is uint16_t) and (lane is uint16_t or lane is int32_t):
        while x < count:
            x = min(x, count - width)
            total = vload(before + x)
            for i in range(4):
                total = total + (vload_as(come[i] + x, zero) - vload_as(go[i] + x, zero))
                vstore(targets[i] + x, total)
            x += width


cdef BoxKernels box_table
box_table.add_four[<int> U16] = <AddFour> add_four[uint16_t]
box_table.add_four[<int> I32] = <AddFour> add_four[int32_t]
box_table.add_four[<int> F32] = <AddFour> add_four[float]
box_table.add_four[<int> F64] = <AddFour> add_four[double]
box_table.mean[:] = [<MeanRows> mean[float, float], <MeanRows> mean[double, double]]
box_table.mean_columns[:] = [<MeanColumns> mean_columns[float], <MeanColumns> mean_columns[double]]
box_table.mean_tall[:] = [<MeanTall> mean_tall[float], <MeanTall> mean_tall[double]]
box_table.mean_integers[:] = [
    <MeanRows> mean[uint16_t, uint8_t], <MeanRows> mean[int32_t, uint8_t], <MeanRows> mean[int32_t, uint16_t]
]
box_table.slide[:] = [
    <Slide> slide[uint16_t, uint8_t], <Slide> slide[int32_t, uint8_t], <Slide> slide[int32_t, uint16_t]
]
