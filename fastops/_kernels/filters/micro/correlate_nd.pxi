"""Weighted sums over a window in two or more dimensions. A loaded vector feeds up to BLOCK output rows."""

from cython cimport floating

from fastops._kernels.core.micro.convert cimport BLOCK, NARROWED, UNROUNDED, Store
from fastops._kernels.filters.micro.correlate1d cimport PART
from fastops._kernels.filters.micro.correlate_nd cimport CorrelateNDKernels, Dense, Stencil
from fastops._kernels.filters.micro.rounding cimport accumulate, store_sum
from fastops._kernels.simd.prefetch cimport Ahead, fetch
from fastops._kernels.simd.vector cimport REGISTERS, Vec, lanes, splat, vfma, vload, vstore


cdef enum:
    VECTORS = 2 + REGISTERS // 16  # each takes BLOCK + 1 registers


cdef inline void add_tap(
    Vec[floating]* total, floating* source, floating* weight, Py_ssize_t taps,
    int first, int last, int vectors, bint exact,
) noexcept nogil:
    """Add one pixel of a row to outputs first..last. Output i takes the weight i rows above `weight`."""
    cdef Py_ssize_t width = lanes(<floating> 0), i, j
    cdef Vec[floating] value[VECTORS]
    cdef Vec[floating] factor
    for j in range(vectors):
        value[j] = vload(source + j * width)
    for i in range(first, last + 1):
        factor = splat(weight[-i * taps])
        for j in range(vectors):
            if exact:  # spelled out: through `accumulate`, GCC keeps the sums in memory
                total[i * VECTORS + j] = total[i * VECTORS + j] + factor * value[j]
            else:
                total[i * VECTORS + j] = vfma(factor, value[j], total[i * VECTORS + j])


cdef inline void add_row(
    Vec[floating]* total, floating* row, floating* weights, Py_ssize_t taps, Py_ssize_t step,
    int first, int last, int vectors, bint exact,
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(taps):
        add_tap(total, row + k * step, weights + k, taps, first, last, vectors, exact)


cdef inline void add_ends(
    Vec[floating]* total, floating** rows, Py_ssize_t x, floating* weights, Py_ssize_t height,
    Py_ssize_t taps, Py_ssize_t step, int y, int vectors, bint exact,
) noexcept nogil:
    """Add row y < BLOCK - 1 to the first outputs and, unless `exact`, row height + y to the others.

    Each lies in the windows of those outputs alone, and together they keep every accumulator busy. Zero
    weights for the other outputs would let a NaN escape its window.
    """
    cdef floating* above = rows[y] + x
    cdef floating* below = rows[height + y] + x
    cdef Py_ssize_t k
    for k in range(taps):
        add_tap(total, above + k * step, weights + y * taps + k, taps, 0, y, vectors, exact)
        if not exact:
            add_tap(
                total, below + k * step, weights + (height + y) * taps + k, taps, y + 1, 3, vectors, exact
            )


cdef inline void flush(
    Vec[floating]* total, floating** out, Py_ssize_t x, int vectors, bint add
) noexcept nogil:
    """Store the sums in the outputs, or `add` them to what is there, and start them again from zero."""
    cdef Py_ssize_t width = lanes(<floating> 0), i, j
    cdef floating* row
    for i in range(BLOCK):
        row = out[i] + x
        for j in range(vectors):
            if add:
                total[i * VECTORS + j] = total[i * VECTORS + j] + vload(row + j * width)
            vstore(row + j * width, total[i * VECTORS + j])
            total[i * VECTORS + j] = splat(<floating> 0)


cdef inline void dense_block(
    floating** rows, Stencil stencil, floating** out, Py_ssize_t x, int vectors
) noexcept nogil:
    """Do dense's work for `vectors` vectors from element `x` on, with all of the sums in registers.

    In each slab, the rows at either end feed some of the outputs, and those between feed all. Float32 sums
    are flushed after about PART terms. Exact ones take the last rows last, to stay in raster order.
    """
    cdef floating* weights = <floating*> stencil.weights
    cdef Py_ssize_t height = stencil.height, taps = stencil.width, step = stencil.step, terms = 0, _slab, y, j
    cdef bint parts = False, exact = stencil.exact
    cdef Vec[floating] total[BLOCK * VECTORS]
    for y in range(BLOCK * VECTORS):
        total[y] = splat(<floating> 0)
    for _slab in range(stencil.slabs):
        add_ends(total, rows, x, weights, height, taps, step, 0, vectors, exact)
        add_ends(total, rows, x, weights, height, taps, step, 1, vectors, exact)
        add_ends(total, rows, x, weights, height, taps, step, 2, vectors, exact)
        terms += 3 * taps
        for y in range(3, height + 1):
            if floating is float and terms >= PART:
                flush(total, out, x, vectors, parts)
                terms, parts = 0, True
            if y < height:
                add_row(total, rows[y] + x, weights + y * taps, taps, step, 0, 3, vectors, exact)
                terms += taps
        weights += height * taps
        if exact:
            add_row(total, rows[height] + x, weights, taps, step, 1, 3, vectors, exact)
            add_row(total, rows[height + 1] + x, weights + taps, taps, step, 2, 3, vectors, exact)
            add_row(total, rows[height + 2] + x, weights + 2 * taps, taps, step, 3, 3, vectors, exact)
        rows += stencil.slab_step
    if exact and stencil.store == NARROWED:
        for y in range(BLOCK):
            for j in range(vectors):
                store_sum(out[y], x + j * lanes(<floating> 0), total[y * VECTORS + j], NARROWED)
    else:
        flush(total, out, x, vectors, parts)


cdef inline void dense_all(
    floating** rows, Stencil stencil, floating** out, Py_ssize_t count, Ahead* ahead, bint exact
) noexcept nogil:
    cdef Py_ssize_t width = lanes(<floating> 0), x = 0, i
    stencil.exact = exact
    while x + VECTORS * width <= count:
        for i in range(BLOCK):
            fetch(ahead[i].source, x, ahead[i].source_size, VECTORS * width * sizeof(floating))
        dense_block(rows, stencil, out, x, VECTORS)
        x += VECTORS * width
    while x < count:
        dense_block(rows, stencil, out, min(x, count - width), 1)
        x += width


cdef inline void three_taps(
    Vec[floating]* total, Vec[floating]* weights, Vec[floating]* values, bint exact
) noexcept nogil:
    cdef int k
    for k in range(3):
        accumulate[floating](total, weights[k], values[k], exact)


cdef inline void three_pixels(Vec[floating]* values, floating* first, Py_ssize_t step) noexcept nogil:
    values[0], values[1], values[2] = vload(first), vload(first + step), vload(first + 2 * step)


cdef inline void three_by_three(
    floating** rows, Stencil* stencil, floating** out, Py_ssize_t count, Ahead* ahead, bint exact
) noexcept nogil:
    """Do dense's work for a stencil of 3x3, two output rows at a time.

    Nine taps are too few to pay for loops, but few enough to keep their weights in registers.
    """
    cdef Py_ssize_t width = lanes(<floating> 0), step = stencil.step, size = ahead.source_size, x, k
    cdef Vec[floating] weights[9]
    cdef Vec[floating] values[3]
    cdef Vec[floating] upper, lower
    cdef Store store = stencil.store if exact else UNROUNDED
    cdef floating* sources[4]
    cdef floating* targets[2]
    cdef char* later[2]
    cdef int _pair
    for k in range(9):
        weights[k] = splat((<floating*> stencil.weights)[k])
    for _pair in range(BLOCK // 2):
        sources[:] = [rows[0], rows[1], rows[2], rows[3]]
        targets[:] = [out[0], out[1]]
        later[:] = [ahead[0].source, ahead[1].source]
        x = 0
        while x < count:
            x = min(x, count - width)
            fetch(later[0], x, size, 1)
            fetch(later[1], x, size, 1)
            upper = lower = splat(<floating> 0)
            three_pixels(&values[0], sources[0] + x, step)
            three_taps[floating](&upper, &weights[0], &values[0], exact)
            three_pixels(&values[0], sources[1] + x, step)
            three_taps[floating](&upper, &weights[3], &values[0], exact)
            three_taps[floating](&lower, &weights[0], &values[0], exact)
            three_pixels(&values[0], sources[2] + x, step)
            three_taps[floating](&upper, &weights[6], &values[0], exact)
            three_taps[floating](&lower, &weights[3], &values[0], exact)
            three_pixels(&values[0], sources[3] + x, step)
            three_taps[floating](&lower, &weights[6], &values[0], exact)
            store_sum(targets[0], x, upper, store)
            store_sum(targets[1], x, lower, store)
            x += width
        rows, out, ahead = rows + 2, out + 2, ahead + 2


cdef void dense(
    floating** rows, Stencil* stencil, floating** out, Py_ssize_t count, Ahead* ahead
) noexcept nogil:
    """Set out[i][x] to the sum of weights[s][y][k] * rows[s][i + y][x + k * step] for BLOCK rows i.

    Each slab s has height + BLOCK - 1 rows, and height is at least 3. Exact sums are in raster order.
    """
    cdef bint small = stencil.slabs == 1 and stencil.height == stencil.width == 3
    if floating is double and stencil.exact:
        if small:
            three_by_three(rows, stencil, out, count, ahead, True)
        else:
            dense_all(rows, stencil[0], out, count, ahead, True)
    elif small:
        three_by_three(rows, stencil, out, count, ahead, False)
    else:
        dense_all(rows, stencil[0], out, count, ahead, False)


cdef CorrelateNDKernels correlate_nd_table
correlate_nd_table.dense[:] = [<Dense> dense[float], <Dense> dense[double]]
