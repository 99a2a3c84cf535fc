"""Unweighted sums and means of rows. Floats are only ever added, so nothing outlives its window.

Unless stated, a count is at least one vector and no output overlaps an input.
"""

from cpython.pycapsule cimport PyCapsule_New
from cython cimport floating
from libc.stdint cimport int32_t, uint8_t, uint16_t

from simd cimport (
    HAS_FMA, Vec, lanes, splat, vfloat, vfma, vload, vload_as, vmulhi, vround, vstore, vstore_as,
    vstore_levels,
)
from fastops._kernels.micro.ahead cimport fetch_both
from fastops._kernels.micro.convert cimport F32, F64, I32, U16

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
    VECTORS = 8


cdef inline void sum_block(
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


cdef void add_four(lane** rows, lane* out, Py_ssize_t count) noexcept nogil:
    """out[x] = sum of four rows[k][x]."""
    cdef Py_ssize_t width = lanes(<lane> 0), x = 0, j
    cdef lane* four[4]
    cdef Vec[lane] total[4]
    four[:] = [rows[0], rows[1], rows[2], rows[3]]
    while x + 4 * width <= count:
        sum_block(total, &four[0], 4, x, 4)
        for j in range(4):
            vstore(out + x + j * width, total[j])
        x += 4 * width
    while x < count:
        x = min(x, count - width)
        sum_block(total, &four[0], 4, x, 1)
        vstore(out + x, total[0])
        x += width


cdef inline void store_mean(pixel* out, Vec[lane] total, Divisor* by, lane* _) noexcept nogil:
    if lane is uint16_t and pixel is uint8_t:
        total = total + splat(<lane> (<int> by.value >> 1))
        total = vmulhi(total, splat(<lane> by.multiplier))
        vstore_as(out, total >> by.shift)
    elif lane is int32_t and (pixel is uint8_t or pixel is uint16_t):
        vstore_as(out, vround(vfloat(total) * splat(<float> by.high)))
    elif (lane is float and pixel is float) or (lane is double and pixel is double):
        # Two parts of the reciprocal give exact quotients exactly: the mean of 49 ones is 1.
        if HAS_FMA and by.high != 0:
            vstore(out, vfma(total, splat(<lane> by.high), total * splat(<lane> by.low)))
        else:
            vstore(out, total / splat(<lane> by.value))


cdef void mean(
    lane** rows, Py_ssize_t n, Divisor* divisor, pixel* out, Py_ssize_t count, Ahead ahead
) noexcept nogil:
    """out[x] = sum of rows[k][x] / divisor, integers rounded to nearest."""
    cdef Py_ssize_t width = lanes(<lane> 0), x = 0, j
    cdef Divisor by = divisor[0]  # a copy that no store can alias stays in registers
    cdef Vec[lane] total[VECTORS]
    while x + VECTORS * width <= count:
        fetch_both(&ahead, x, VECTORS * width * sizeof(pixel))
        sum_block(total, rows, n, x, VECTORS)
        if lane is int32_t and (pixel is uint8_t or pixel is uint16_t):
            for j in range(VECTORS):
                total[j] = vround(vfloat(total[j]) * splat(<float> by.high))
            for j in range(0, VECTORS, 4):
                vstore_levels(out + x + j * width, &total[j])
        else:
            for j in range(VECTORS):
                store_mean(out + x + j * width, total[j], &by, <lane*> NULL)
        x += VECTORS * width
    while x < count:
        x = min(x, count - width)
        sum_block(total, rows, n, x, 1)
        store_mean(out + x, total[0], &by, <lane*> NULL)
        x += width


cdef inline void column_block(
    floating** rows, Py_ssize_t n, Divisor* by, floating** out, Py_ssize_t x, int vectors
) noexcept nogil:
    cdef Py_ssize_t width = lanes(<floating> 0), j, at
    cdef Vec[floating] shared[VECTORS]
    cdef Vec[floating] two, one, below
    if n:
        sum_block(shared, rows + 3, n, x, vectors)
    for j in range(vectors):
        at = x + j * width
        two = shared[j] + vload(rows[2] + at) if n else vload(rows[2] + at)
        one = two + vload(rows[1] + at)
        store_mean(out[0] + at, one + vload(rows[0] + at), by, <floating*> NULL)
        below = vload(rows[n + 3] + at)
        store_mean(out[1] + at, one + below, by, <floating*> NULL)
        below = below + vload(rows[n + 4] + at)
        store_mean(out[2] + at, two + below, by, <floating*> NULL)
        below = below + vload(rows[n + 5] + at)
        store_mean(out[3] + at, shared[j] + below if n else below, by, <floating*> NULL)


cdef void mean_columns(
    floating** rows, Py_ssize_t n, Divisor* divisor, floating** out, Py_ssize_t count
) noexcept nogil:
    """out[i][x] = sum of rows[i + k][x] for k < n + 3, / divisor, for four rows i.

    The n rows from rows[3] on are in all four windows, and are added up once.
    """
    cdef Py_ssize_t width = lanes(<floating> 0), x = 0
    cdef Divisor by = divisor[0]
    cdef floating* targets[4]
    cdef floating* six[6]
    targets[:] = [out[0], out[1], out[2], out[3]]
    if n == 0:
        six[:] = [rows[0], rows[1], rows[2], rows[3], rows[4], rows[5]]
        while x < count:
            column_block(&six[0], 0, &by, &targets[0], min(x, count - width), 1)
            x += width
    while x + VECTORS * width <= count:
        column_block(rows, n, &by, &targets[0], x, VECTORS)
        x += VECTORS * width
    while x < count:
        column_block(rows, n, &by, &targets[0], min(x, count - width), 1)
        x += width


cdef void slide(
    lane* before, pixel** entering, pixel** leaving, lane** sums, Py_ssize_t count
) noexcept nogil:
    """sums[i][x] = before[x] + sum of entering[k][x] - leaving[k][x] for k <= i, in four integer rows."""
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


cdef BoxKernels table
table.add_four[<int> U16] = <AddFour> add_four[uint16_t]
table.add_four[<int> I32] = <AddFour> add_four[int32_t]
table.add_four[<int> F32] = <AddFour> add_four[float]
table.add_four[<int> F64] = <AddFour> add_four[double]
table.mean[:] = [<MeanRows> mean[float, float], <MeanRows> mean[double, double]]
table.mean_columns[:] = [<MeanColumns> mean_columns[float], <MeanColumns> mean_columns[double]]
table.mean_levels[:] = [
    <MeanRows> mean[uint16_t, uint8_t], <MeanRows> mean[int32_t, uint8_t], <MeanRows> mean[int32_t, uint16_t]
]
table.slide[:] = [
    <Slide> slide[uint16_t, uint8_t], <Slide> slide[int32_t, uint8_t], <Slide> slide[int32_t, uint16_t]
]
KERNELS = PyCapsule_New(&table, "box", NULL)
