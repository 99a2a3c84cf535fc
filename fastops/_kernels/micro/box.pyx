"""Unweighted sums and means of rows. Floats are only ever added, so nothing outlives its window.

Kernels that update a row in place round their count up to whole vectors, and are for scratch rows only.
"""

from cpython.pycapsule cimport PyCapsule_New
from cython cimport floating
from libc.stdint cimport int32_t, uint8_t, uint16_t

from simd cimport (
    HAS_FMA, Vec, lanes, splat, vfloat, vfma, vload, vload_as, vmulhi, vround, vstore, vstore_as,
)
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
    VECTORS = 4


cdef inline void sum_block(Vec[lane]* total, lane** rows, Py_ssize_t n, Py_ssize_t x, int vectors) noexcept nogil:
    cdef Py_ssize_t width = lanes(<lane> 0), j, k
    for j in range(vectors):
        total[j] = vload(rows[0] + x + j * width)
    for k in range(1, n):
        for j in range(vectors):
            total[j] = total[j] + vload(rows[k] + x + j * width)


cdef void add(lane** rows, Py_ssize_t n, lane* out, Py_ssize_t count) noexcept nogil:
    """out[x] = sum of rows[k][x], for count rounded up. A row may overlap `out` if it starts at or after it."""
    cdef Py_ssize_t width = lanes(<lane> 0), x = 0, j
    cdef Vec[lane] total[VECTORS]
    while x + VECTORS * width <= count:
        sum_block(total, rows, n, x, VECTORS)
        for j in range(VECTORS):
            vstore(out + x + j * width, total[j])
        x += VECTORS * width
    while x < count:
        sum_block(total, rows, n, x, 1)
        vstore(out + x, total[0])
        x += width


cdef inline void store_mean(pixel* out, Vec[lane] total, Divisor* by, lane* _) noexcept nogil:
    if lane is uint16_t and pixel is uint8_t:
        total = total + splat(<lane> (<int> by.value >> 1))
        total = vmulhi(total, splat(<lane> by.multiplier))
        vstore_as(out, total >> by.shift)
    elif lane is int32_t and (pixel is uint8_t or pixel is uint16_t):
        vstore_as(out, vround(vfloat(total) * splat(<float> (1 / by.value))))
    elif (lane is float and pixel is float) or (lane is double and pixel is double):
        # Two parts of the reciprocal give exact quotients exactly: the mean of 49 ones is 1.
        if HAS_FMA and by.high != 0:
            vstore(out, vfma(total, splat(<lane> by.high), total * splat(<lane> by.low)))
        else:
            vstore(out, total / splat(<lane> by.value))


cdef void mean(lane** rows, Py_ssize_t n, Divisor* divisor, pixel* out, Py_ssize_t count) noexcept nogil:
    """out[x] = sum of rows[k][x] / divisor, integers rounded to nearest. At least a vector; no overlap."""
    cdef Py_ssize_t width = lanes(<lane> 0), x = 0, j
    cdef Divisor by = divisor[0]  # a copy that no store can alias stays in registers
    cdef Vec[lane] total[VECTORS]
    while x + VECTORS * width <= count:
        sum_block(total, rows, n, x, VECTORS)
        for j in range(VECTORS):
            store_mean(out + x + j * width, total[j], &by, <lane*> NULL)
        x += VECTORS * width
    while x < count:
        x = min(x, count - width)
        sum_block(total, rows, n, x, 1)
        store_mean(out + x, total[0], &by, <lane*> NULL)
        x += width


cdef void extend(
    floating* prefix, floating* row, floating* suffix, Divisor* divisor, floating* out, Py_ssize_t count
) noexcept nogil:
    """prefix[x] += row[x], then out[x] = (suffix[x] + prefix[x]) / divisor, for count rounded up."""
    cdef Py_ssize_t width = lanes(<floating> 0), x = 0
    cdef Divisor by = divisor[0]
    cdef Vec[floating] total
    while x < count:
        total = vload(prefix + x) + vload(row + x)
        vstore(prefix + x, total)
        store_mean(out + x, vload(suffix + x) + total, &by, prefix)
        x += width


cdef void slide(lane* sums, pixel* entering, pixel* leaving, Py_ssize_t count) noexcept nogil:
    """sums[x] += entering[x] - leaving[x], for count rounded up. Integers only, where it is exact."""
    cdef lane zero = 0
    cdef Py_ssize_t width = lanes(zero), x = 0
    if (pixel is uint8_t or pixel is uint16_t) and (lane is uint16_t or lane is int32_t):
        while x < count:
            vstore(sums + x, vload(sums + x) + vload_as(entering + x, zero) - vload_as(leaving + x, zero))
            x += width


cdef BoxKernels table
table.add[<int> U16] = <AddRows> add[uint16_t]
table.add[<int> I32] = <AddRows> add[int32_t]
table.add[<int> F32] = <AddRows> add[float]
table.add[<int> F64] = <AddRows> add[double]
table.mean[:] = [<MeanRows> mean[float, float], <MeanRows> mean[double, double]]
table.extend[:] = [<Extend> extend[float], <Extend> extend[double]]
table.mean_levels[:] = [
    <MeanRows> mean[uint16_t, uint8_t], <MeanRows> mean[int32_t, uint8_t], <MeanRows> mean[int32_t, uint16_t]
]
table.slide[:] = [
    <Slide> slide[uint16_t, uint8_t], <Slide> slide[int32_t, uint8_t], <Slide> slide[int32_t, uint16_t]
]
KERNELS = PyCapsule_New(&table, "box", NULL)
