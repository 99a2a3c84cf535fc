"""Weighted sums of rows, for filters along one axis.

Each kernel has an inline `*_block` that fills `vectors` vectors, with every choice passed as a constant.
Wide blocks cover the row, then single vectors, the last of which overlaps its neighbour: no scalar tail.
"""

from cython cimport floating

from fastops._kernels.core.micro.convert cimport BLOCK, UNROUNDED, Store
from fastops._kernels.filters.micro.correlate1d cimport (
    PART, Correlate1DKernels, FoldColumns, FoldRow, Taps, WeightedSum,
)
from fastops._kernels.filters.micro.rounding cimport accumulate, store_sum
from fastops._kernels.simd.prefetch cimport Ahead, fetch_both
from fastops._kernels.simd.vector cimport REGISTERS, Vec, lanes, splat, vload


cdef enum:
    ROW_VECTORS = 8  # two multiply-add units with four cycles of latency
    COLUMN_VECTORS = REGISTERS // 16  # each takes 3 * BLOCK registers
    SHORT_RADIUS = 4


cdef inline void sum_block(
    floating** rows, Taps* taps, floating* out, Py_ssize_t x, int vectors, bint exact
) noexcept nogil:
    cdef floating* weights = <floating*> taps.weights
    cdef floating zero = taps.start
    cdef Py_ssize_t width = lanes(zero), start = 0, stop, j, k
    cdef Vec[floating] total[ROW_VECTORS]
    while True:
        stop = taps.count if exact else min(taps.count, start + PART)
        for j in range(vectors):
            total[j] = splat(zero)
        for k in range(start, stop):
            for j in range(vectors):
                accumulate[floating](&total[j], splat(weights[k]), vload(rows[k] + x + j * width), exact)
        if start:
            for j in range(vectors):
                total[j] = total[j] + vload(out + x + j * width)
        for j in range(vectors):
            store_sum(out, x + j * width, total[j], taps.store if exact else UNROUNDED)
        if stop == taps.count:
            return
        start = stop


cdef inline void sum_all(
    floating** rows, Taps taps, floating* out, Py_ssize_t count, Ahead* ahead, bint exact
) noexcept nogil:
    cdef Py_ssize_t width = lanes(<floating> 0), x = 0
    while x + ROW_VECTORS * width <= count:
        fetch_both(ahead, x, ROW_VECTORS * width * sizeof(floating))
        sum_block(rows, &taps, out, x, ROW_VECTORS, exact)
        x += ROW_VECTORS * width
    while x < count:
        sum_block(rows, &taps, out, min(x, count - width), 1, exact)
        x += width


cdef void weighted_sum(
    floating** rows, Taps* taps, floating* out, Py_ssize_t count, Ahead ahead
) noexcept nogil:
    """Set out[x] to the sum of weights[k] * rows[k][x], in the order of k; zero if there are no taps."""
    if floating is double and taps.exact:
        sum_all(rows, taps[0], out, count, &ahead, True)
    else:
        sum_all(rows, taps[0], out, count, &ahead, False)


cdef inline void row_block(
    floating* first, Py_ssize_t step, floating* weights, Py_ssize_t radius, floating* out, Py_ssize_t x,
    int vectors, bint odd, bint exact, Store store,
) noexcept nogil:
    cdef Py_ssize_t width = lanes(<floating> 0), j, k
    cdef floating* last = first + 2 * radius * step
    cdef Vec[floating] total[ROW_VECTORS]
    cdef Vec[floating] left, right
    for j in range(vectors):
        total[j] = splat(weights[radius]) * vload(first + radius * step + j * width)
    for k in range(radius):
        for j in range(vectors):
            left, right = vload(first + j * width), vload(last + j * width)
            accumulate[floating](&total[j], splat(weights[k]), left - right if odd else left + right, exact)
        first += step
        last -= step
    for j in range(vectors):
        store_sum(out, x + j * width, total[j], store)


cdef inline void row_all(
    floating* first, Py_ssize_t step, Taps* taps, floating* out, Py_ssize_t count, Ahead* ahead,
    bint odd, bint exact,
) noexcept nogil:
    cdef floating* weights = <floating*> taps.weights
    cdef Py_ssize_t width = lanes(<floating> 0), radius = taps.count >> 1, x = 0
    cdef Store store = taps.store if exact else UNROUNDED
    while x + ROW_VECTORS * width <= count:
        fetch_both(ahead, x, ROW_VECTORS * width * sizeof(floating))
        row_block(first + x, step, weights, radius, out, x, ROW_VECTORS, odd, exact, store)
        x += ROW_VECTORS * width
    while x < count:
        x = min(x, count - width)
        row_block(first + x, step, weights, radius, out, x, 1, odd, exact, store)
        x += width


cdef void fold_row(
    floating* first, Py_ssize_t step, Taps* taps, floating* out, Py_ssize_t count, Ahead ahead
) noexcept nogil:
    """Set out[x] to the sum of weights[k] * first[x + k * step]: the centre, then pairs from the outside in.

    It reads only the first half of the weights.
    """
    if floating is double and taps.exact:
        if taps.symmetry < 0:
            row_all(first, step, taps, out, count, &ahead, True, True)
        else:
            row_all(first, step, taps, out, count, &ahead, False, True)
    elif taps.symmetry < 0:
        row_all(first, step, taps, out, count, &ahead, True, False)
    else:
        row_all(first, step, taps, out, count, &ahead, False, False)


cdef inline void column_block(
    floating** rows, floating* weights, Py_ssize_t radius, floating** out, Py_ssize_t x,
    int vectors, bint odd, bint exact, Store store,
) noexcept nogil:
    # Two windows of BLOCK rows slide towards the centre, so a tap costs two loads for BLOCK outputs.
    cdef Py_ssize_t width = lanes(<floating> 0), i, j, k
    cdef Vec[floating] total[COLUMN_VECTORS][BLOCK]
    cdef Vec[floating] upper[COLUMN_VECTORS][BLOCK]
    cdef Vec[floating] lower[COLUMN_VECTORS][BLOCK]
    for j in range(vectors):
        for i in range(BLOCK):
            total[j][i] = splat(weights[radius]) * vload(rows[radius + i] + x + j * width)
        for i in range(BLOCK - 1):
            upper[j][i + 1] = vload(rows[i] + x + j * width)
            lower[j][i] = vload(rows[2 * radius + i + 1] + x + j * width)
    for k in range(radius):
        for j in range(vectors):
            for i in range(BLOCK - 1):
                upper[j][i] = upper[j][i + 1]
                lower[j][BLOCK - 1 - i] = lower[j][BLOCK - 2 - i]
            upper[j][BLOCK - 1] = vload(rows[k + BLOCK - 1] + x + j * width)
            lower[j][0] = vload(rows[2 * radius - k] + x + j * width)
            for i in range(BLOCK):
                accumulate[floating](
                    &total[j][i],
                    splat(weights[k]),
                    upper[j][i] - lower[j][i] if odd else upper[j][i] + lower[j][i],
                    exact,
                )
    for i in range(BLOCK):
        for j in range(vectors):
            store_sum(out[i], x + j * width, total[j][i], store)


cdef inline void column_all(
    floating** rows, floating* weights, Py_ssize_t radius, floating** out, Py_ssize_t count,
    bint odd, bint exact, Store store,
) noexcept nogil:
    cdef Py_ssize_t width = lanes(<floating> 0), x = 0
    while x + COLUMN_VECTORS * width <= count:
        column_block(rows, weights, radius, out, x, COLUMN_VECTORS, odd, exact, store)
        x += COLUMN_VECTORS * width
    while x < count:
        column_block(rows, weights, radius, out, min(x, count - width), 1, odd, exact, store)
        x += width


cdef inline void short_columns(
    floating** rows, floating* weights, int radius, floating** out, Py_ssize_t count, bint odd, bint exact,
    Store store,
) noexcept nogil:
    """Do fold_columns' work for a constant radius up to SHORT_RADIUS.

    The taps then unroll, and local copies, safe from aliasing, stay in registers.
    """
    cdef floating* sources[2 * SHORT_RADIUS + BLOCK]
    cdef floating* targets[<int> BLOCK]
    cdef floating near[SHORT_RADIUS + 1]
    cdef int k
    for k in range(2 * radius + BLOCK):
        sources[k] = rows[k]
    for k in range(BLOCK):
        targets[k] = out[k]
    for k in range(radius + 1):
        near[k] = weights[k]
    column_all(&sources[0], &near[0], radius, &targets[0], count, odd, exact, store)


cdef inline void columns_by_radius(
    floating** rows, Taps* taps, floating** out, Py_ssize_t count, bint exact, Store store
) noexcept nogil:
    cdef floating* weights = <floating*> taps.weights
    cdef Py_ssize_t radius = taps.count >> 1
    if taps.symmetry < 0:
        if radius == 1:
            short_columns(rows, weights, 1, out, count, True, exact, store)
        else:
            column_all(rows, weights, radius, out, count, True, exact, store)
    elif radius == 1:
        short_columns(rows, weights, 1, out, count, False, exact, store)
    elif radius == 2:
        short_columns(rows, weights, 2, out, count, False, exact, store)
    elif radius == 3:
        short_columns(rows, weights, 3, out, count, False, exact, store)
    elif radius == SHORT_RADIUS:
        short_columns(rows, weights, SHORT_RADIUS, out, count, False, exact, store)
    else:
        column_all(rows, weights, radius, out, count, False, exact, store)


cdef void fold_columns(floating** rows, Taps* taps, floating** out, Py_ssize_t count) noexcept nogil:
    """Set out[i][x] to the sum of weights[k] * rows[i + k][x] for BLOCK rows i, in fold_row's order."""
    if floating is double and taps.exact:
        columns_by_radius(rows, taps, out, count, True, taps.store)
    else:
        columns_by_radius(rows, taps, out, count, False, UNROUNDED)


cdef Correlate1DKernels correlate1d_table
correlate1d_table.weighted_sum[:] = [<WeightedSum> weighted_sum[float], <WeightedSum> weighted_sum[double]]
correlate1d_table.fold_row[:] = [<FoldRow> fold_row[float], <FoldRow> fold_row[double]]
correlate1d_table.fold_columns[:] = [<FoldColumns> fold_columns[float], <FoldColumns> fold_columns[double]]
