"""Weighted sums of rows.

Each kernel has an inline `*_block` that fills `vectors` vectors, with every choice passed as a constant.
Wide blocks cover the row, then single vectors, the last of which overlaps its neighbour: no scalar tail.
"""

from cpython.pycapsule cimport PyCapsule_New
from cython cimport floating

from simd cimport REGISTERS, Vec, lanes, splat, vfma, vload, vsqrt, vstore

cdef enum:
    ROW_VECTORS = 8  # two multiply-add units with four cycles of latency
    COLUMN_VECTORS = REGISTERS // 16  # each takes 3 * BLOCK registers
    DENSE_VECTORS = 2 + REGISTERS // 16  # each takes BLOCK + 1 registers
    # A float32 sum of n equal terms can drift by n * 2**-25, so long sums are added up in parts.
    PART = 96


cdef inline void accumulate(
    Vec[floating]* total, floating weight, Vec[floating] value, bint exact
) noexcept nogil:
    if exact:
        total[0] = total[0] + splat(weight) * value
    else:
        total[0] = vfma(splat(weight), value, total[0])


cdef inline void sum_block(
    floating** rows, floating* weights, Py_ssize_t taps, floating* out, Py_ssize_t x, int vectors, bint exact
) noexcept nogil:
    cdef floating zero = 0
    cdef Py_ssize_t width = lanes(zero), start = 0, stop, j, k
    cdef Vec[floating] total[ROW_VECTORS]
    while True:
        stop = taps if exact else min(taps, start + PART)
        for j in range(vectors):
            total[j] = splat(zero)
        for k in range(start, stop):
            for j in range(vectors):
                accumulate(&total[j], weights[k], vload(rows[k] + x + j * width), exact)
        if start:
            for j in range(vectors):
                total[j] = total[j] + vload(out + x + j * width)
        for j in range(vectors):
            vstore(out + x + j * width, total[j])
        if stop == taps:
            return
        start = stop


cdef inline void sum_all(floating** rows, Taps* taps, floating* out, Py_ssize_t count, bint exact) noexcept nogil:
    cdef floating* weights = <floating*> taps.weights
    cdef Py_ssize_t width = lanes(<floating> 0), n = taps.count, x = 0
    while x + ROW_VECTORS * width <= count:
        sum_block(rows, weights, n, out, x, ROW_VECTORS, exact)
        x += ROW_VECTORS * width
    while x < count:
        sum_block(rows, weights, n, out, min(x, count - width), 1, exact)
        x += width


cdef void weighted_sum(floating** rows, Taps* taps, floating* out, Py_ssize_t count) noexcept nogil:
    """out[x] = sum of weights[k] * rows[k][x], in the order of k; zero if there are no taps."""
    if floating is double and taps.exact:
        sum_all(rows, taps, out, count, True)
    else:
        sum_all(rows, taps, out, count, False)


cdef inline void row_block(
    floating* first, Py_ssize_t step, floating* weights, Py_ssize_t radius, floating* out,
    int vectors, bint odd, bint exact,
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
            accumulate(&total[j], weights[k], left - right if odd else left + right, exact)
        first += step
        last -= step
    for j in range(vectors):
        vstore(out + j * width, total[j])


cdef inline void row_all(
    floating* first, Py_ssize_t step, Taps* taps, floating* out, Py_ssize_t count, bint odd, bint exact
) noexcept nogil:
    cdef floating* weights = <floating*> taps.weights
    cdef Py_ssize_t width = lanes(<floating> 0), radius = taps.count >> 1, x = 0
    while x + ROW_VECTORS * width <= count:
        row_block(first + x, step, weights, radius, out + x, ROW_VECTORS, odd, exact)
        x += ROW_VECTORS * width
    while x < count:
        x = min(x, count - width)
        row_block(first + x, step, weights, radius, out + x, 1, odd, exact)
        x += width


cdef void fold_row(floating* first, Py_ssize_t step, Taps* taps, floating* out, Py_ssize_t count) noexcept nogil:
    """out[x] = sum of weights[k] * first[x + k * step]: the centre, then pairs from the outside in.

    Reads only the first half of the weights.
    """
    if floating is double and taps.exact:
        if taps.symmetry < 0:
            row_all(first, step, taps, out, count, True, True)
        else:
            row_all(first, step, taps, out, count, False, True)
    elif taps.symmetry < 0:
        row_all(first, step, taps, out, count, True, False)
    else:
        row_all(first, step, taps, out, count, False, False)


cdef inline void column_block(
    floating** rows, floating* weights, Py_ssize_t radius, floating** out, Py_ssize_t x,
    int vectors, bint odd, bint exact,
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
                accumulate(
                    &total[j][i],
                    weights[k],
                    upper[j][i] - lower[j][i] if odd else upper[j][i] + lower[j][i],
                    exact,
                )
    for i in range(BLOCK):
        for j in range(vectors):
            vstore(out[i] + x + j * width, total[j][i])


cdef inline void column_all(
    floating** rows, Taps* taps, floating** out, Py_ssize_t count, bint odd, bint exact
) noexcept nogil:
    cdef floating* weights = <floating*> taps.weights
    cdef Py_ssize_t width = lanes(<floating> 0), radius = taps.count >> 1, x = 0
    while x + COLUMN_VECTORS * width <= count:
        column_block(rows, weights, radius, out, x, COLUMN_VECTORS, odd, exact)
        x += COLUMN_VECTORS * width
    while x < count:
        column_block(rows, weights, radius, out, min(x, count - width), 1, odd, exact)
        x += width


cdef void fold_columns(floating** rows, Taps* taps, floating** out, Py_ssize_t count) noexcept nogil:
    """out[i][x] = sum of weights[k] * rows[i + k][x] for BLOCK rows i, in fold_row's order."""
    if floating is double and taps.exact:
        if taps.symmetry < 0:
            column_all(rows, taps, out, count, True, True)
        else:
            column_all(rows, taps, out, count, False, True)
    elif taps.symmetry < 0:
        column_all(rows, taps, out, count, True, False)
    else:
        column_all(rows, taps, out, count, False, False)


cdef inline void dense_row(
    Vec[floating]* total, floating* row, Py_ssize_t step, floating* weights, Py_ssize_t taps,
    int first, int last, int vectors, bint exact,
) noexcept nogil:
    """Add one input row to output rows first..last. Output i takes the kernel row i above `weights`."""
    cdef Py_ssize_t width = lanes(<floating> 0), i, j, k
    cdef Vec[floating] value[DENSE_VECTORS]
    for k in range(taps):
        for j in range(vectors):
            value[j] = vload(row + j * width)
        for i in range(first, last + 1):
            for j in range(vectors):
                accumulate(&total[i * DENSE_VECTORS + j], weights[k - i * taps], value[j], exact)
        row += step


cdef inline void dense_block(
    floating** rows, Stencil* stencil, floating** out, Py_ssize_t x, int vectors, bint exact
) noexcept nogil:
    cdef floating zero = 0
    cdef floating* weights = <floating*> stencil.weights
    cdef Py_ssize_t height = stencil.height, taps = stencil.width, step = stencil.step
    cdef Py_ssize_t width = lanes(zero), terms = 0, _slab, y, i, j
    cdef bint parts = False
    cdef Vec[floating] total[BLOCK * DENSE_VECTORS]
    for i in range(BLOCK * DENSE_VECTORS):
        total[i] = splat(zero)
    for _slab in range(stencil.slabs):
        # The first and last three rows reach only some outputs. Padding the kernel with zeros
        # instead would let a NaN escape its window.
        dense_row(total, rows[0] + x, step, weights, taps, 0, 0, vectors, exact)
        dense_row(total, rows[1] + x, step, weights + taps, taps, 0, 1, vectors, exact)
        dense_row(total, rows[2] + x, step, weights + 2 * taps, taps, 0, 2, vectors, exact)
        terms += 3 * taps
        for y in range(3, height + 1):
            if floating is float and terms >= PART:
                for i in range(BLOCK):
                    for j in range(vectors):
                        flush(&total[i * DENSE_VECTORS + j], out[i] + x + j * width, parts)
                terms, parts = 0, True
            if y == height:
                break
            dense_row(total, rows[y] + x, step, weights + y * taps, taps, 0, 3, vectors, exact)
            terms += taps
        rows += height
        weights += height * taps
        dense_row(total, rows[0] + x, step, weights, taps, 1, 3, vectors, exact)
        dense_row(total, rows[1] + x, step, weights + taps, taps, 2, 3, vectors, exact)
        dense_row(total, rows[2] + x, step, weights + 2 * taps, taps, 3, 3, vectors, exact)
        rows += stencil.slab_step - height
    for i in range(BLOCK):
        for j in range(vectors):
            flush(&total[i * DENSE_VECTORS + j], out[i] + x + j * width, parts)


cdef inline void flush(Vec[floating]* total, floating* out, bint add) noexcept nogil:
    vstore(out, total[0] + vload(out) if add else total[0])
    total[0] = splat(<floating> 0)


cdef inline void dense_all(
    floating** rows, Stencil* stencil, floating** out, Py_ssize_t count, bint exact
) noexcept nogil:
    cdef Py_ssize_t width = lanes(<floating> 0), x = 0
    while x + DENSE_VECTORS * width <= count:
        dense_block(rows, stencil, out, x, DENSE_VECTORS, exact)
        x += DENSE_VECTORS * width
    while x < count:
        dense_block(rows, stencil, out, min(x, count - width), 1, exact)
        x += width


cdef void dense(floating** rows, Stencil* stencil, floating** out, Py_ssize_t count) noexcept nogil:
    """out[i][x] = sum of weights[s][y][k] * rows[s][i + y][x + k * step] for BLOCK rows i, in raster order.

    Each slab s has height + BLOCK - 1 rows, and height is at least 3. A loaded vector feeds BLOCK outputs.
    """
    if floating is double and stencil.exact:
        dense_all(rows, stencil, out, count, True)
    else:
        dense_all(rows, stencil, out, count, False)


cdef void sobel(floating** rows, Py_ssize_t step, floating** out, Py_ssize_t count) noexcept nogil:
    """out[0], out[1] and out[2] = gx, gy and their magnitude, from three rows with a pixel on either side."""
    cdef Py_ssize_t width = lanes(<floating> 0), x = 0
    cdef floating* above = rows[0]
    cdef floating* middle = rows[1]
    cdef floating* below = rows[2]
    cdef floating* across = out[0]
    cdef floating* down = out[1]
    cdef floating* magnitude = out[2]
    cdef Vec[floating] two = splat(<floating> 2), falling, rising, gx, gy
    while x < count:
        x = min(x, count - width)
        # Differences come first: they are exact for close values, however large.
        falling = vload(below + x + step) - vload(above + x - step)
        rising = vload(above + x + step) - vload(below + x - step)
        gx = vfma(two, vload(middle + x + step) - vload(middle + x - step), falling + rising)
        gy = vfma(two, vload(below + x) - vload(above + x), falling - rising)
        vstore(across + x, gx)
        vstore(down + x, gy)
        vstore(magnitude + x, vsqrt(vfma(gx, gx, gy * gy)))
        x += width


cdef LinearKernels table
table.weighted_sum[:] = [<WeightedSum> weighted_sum[float], <WeightedSum> weighted_sum[double]]
table.fold_row[:] = [<FoldRow> fold_row[float], <FoldRow> fold_row[double]]
table.fold_columns[:] = [<FoldColumns> fold_columns[float], <FoldColumns> fold_columns[double]]
table.dense[:] = [<Dense> dense[float], <Dense> dense[double]]
table.sobel[:] = [<Sobel> sobel[float], <Sobel> sobel[double]]
KERNELS = PyCapsule_New(&table, "linear", NULL)
