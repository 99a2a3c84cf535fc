"""Depthwise convolution and pooling of pixels whose channels lie side by side."""

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport INFINITY
from simd cimport FLOATS, Vec, vfma, vkeep_nan, vlift, vload, vstore

from fastops._kernels.micro.ahead cimport prefetch_far
from fastops._kernels.micro.parts cimport clamp, every, load, store

cdef enum:
    PIXELS = 4
    LINE_FLOATS = 16


cdef inline void fetch_for(Fetch* fetch, Py_ssize_t outputs) noexcept nogil:
    cdef Py_ssize_t done = 0
    if fetch.source != NULL:
        while done < outputs * fetch.share:
            prefetch_far(fetch.source + done)
            done += LINE_FLOATS
        for done in range((outputs + LINE_FLOATS - 1) // LINE_FLOATS):
            prefetch_far(fetch.out + done * LINE_FLOATS)
        fetch.source, fetch.out = fetch.source + outputs * fetch.share, fetch.out + outputs


cdef inline void block(
    Taps* taps, Reduction reduction, Py_ssize_t x, Py_ssize_t c, Py_ssize_t count, int pixels,
    Py_ssize_t columns, Py_ssize_t pixel_step,
) noexcept nogil:
    """One vector of channels. With `pixel_step` a constant number of column steps, pixels share loads."""
    cdef Vec[float] total[PIXELS]
    cdef Vec[float] above[PIXELS]  # MEAN: rows are summed apart, which bounds the rounding error
    cdef Vec[float] value = every(-INFINITY if reduction == LARGEST else 0), weight
    cdef float* source = taps.source + x * pixel_step + c
    cdef Py_ssize_t p, row, column
    if reduction == WEIGHTED and taps.bias != NULL:
        value = load(taps.bias + c, count)
    for p in range(pixels):
        total[p] = above[p] = value
    for row in range(taps.rows):
        for column in range(columns):
            if reduction == WEIGHTED:
                weight = load(taps.weights + row * taps.weight_row_step + column * taps.channels + c, count)
            for p in range(pixels):
                value = load(source + p * pixel_step + column * taps.column_step, count)
                if reduction == WEIGHTED:
                    total[p] = vfma(weight, value, total[p])
                elif reduction == LARGEST:
                    total[p] = vkeep_nan(value, vlift(total[p], value))
                else:
                    total[p] = total[p] + value
        for p in range(pixels if reduction == MEAN else 0):
            above[p], total[p] = above[p] + total[p], every(0)
        source += taps.row_step
    for p in range(pixels):
        if reduction == WEIGHTED:
            total[p] = clamp(total[p], taps.clamp.low, taps.clamp.high)
        elif reduction == MEAN:
            total[p] = above[p] * every(taps.scale)
        store(taps.out + (x + p) * taps.channels + c, total[p], count)


cdef inline void blocks(
    Taps* taps, Reduction reduction, int pixels, Py_ssize_t columns, Py_ssize_t pixel_step
) noexcept nogil:
    """The last pixels and the last channels overlap their neighbours."""
    cdef Py_ssize_t x = 0, c
    while x < taps.pixels:
        x, c = min(x, taps.pixels - pixels), 0
        while c < taps.channels:
            c = min(c, taps.channels - <int> FLOATS)
            fetch_for(&taps.fetch, pixels * FLOATS)
            block(taps, reduction, x, c, FLOATS, pixels, columns, pixel_step)
            c += FLOATS
        x += pixels


cdef inline void reduce(Taps taps, Reduction reduction) noexcept nogil:
    """Any number of pixels, channels and taps. `out` overlaps nothing."""
    cdef Py_ssize_t x
    if taps.channels < <int> FLOATS:
        for x in range(taps.pixels // PIXELS):
            block(&taps, reduction, x * PIXELS, 0, taps.channels, PIXELS, taps.columns, taps.pixel_step)
        for x in range(taps.pixels // PIXELS * PIXELS, taps.pixels):
            block(&taps, reduction, x, 0, taps.channels, 1, taps.columns, taps.pixel_step)
    elif taps.pixels < PIXELS:
        if taps.columns == 2:
            blocks(&taps, reduction, 1, 2, taps.pixel_step)
        else:
            blocks(&taps, reduction, 1, taps.columns, taps.pixel_step)
    elif taps.columns == 3 and taps.pixel_step == taps.column_step:
        blocks(&taps, reduction, PIXELS, 3, taps.column_step)
    elif taps.columns == 3 and taps.pixel_step == 2 * taps.column_step:
        blocks(&taps, reduction, PIXELS, 3, 2 * taps.column_step)
    else:
        blocks(&taps, reduction, PIXELS, taps.columns, taps.pixel_step)


cdef void weighted(Taps* taps) noexcept nogil:
    reduce(taps[0], WEIGHTED)


cdef void largest(Taps* taps) noexcept nogil:
    reduce(taps[0], LARGEST)


cdef void mean(Taps* taps) noexcept nogil:
    reduce(taps[0], MEAN)


cdef inline void load_column(Taps* taps, float* source, Vec[float]* column, int rows) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(rows):
        column[row] = vload(source + row * taps.row_step)


cdef inline Vec[float] add_column(
    Vec[float] total, Vec[float]* weights, Vec[float]* column, int rows
) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(rows):
        total = vfma(weights[row], column[row], total)
    return total


cdef inline void slide_vector(Taps* taps, Py_ssize_t c, int rows, int stride) noexcept nogil:
    """The weights stay in registers, and each column is loaded once, for all the windows that hold it."""
    cdef Vec[float] weights[3][3]
    cdef Vec[float] column[3]
    cdef Vec[float] bias = vload(taps.bias + c) if taps.bias != NULL else every(0), total, following
    cdef Py_ssize_t step = taps.channels, row, x, _
    cdef Py_ssize_t whole = min(taps.pixels, (taps.width + taps.before - 3 + stride) // stride)
    cdef float* source = taps.source + c
    cdef float* out = taps.out + c
    for row in range(rows):
        for x in range(3):
            weights[x][row] = vload(taps.weights + (3 * row + x) * step + c)
    total = following = bias
    if not taps.before:
        load_column(taps, source, column, rows)
        total, source = add_column(bias, weights[0], column, rows), source + step
    if stride == 1:
        load_column(taps, source, column, rows)
        total, source = add_column(total, weights[1], column, rows), source + step
        following = add_column(bias, weights[0], column, rows)
    for _ in range(whole):
        fetch_for(&taps.fetch, FLOATS)
        if stride == 2:
            load_column(taps, source, column, rows)
            total, source = add_column(total, weights[1], column, rows), source + step
        load_column(taps, source, column, rows)
        vstore(out, clamp(add_column(total, weights[2], column, rows), taps.clamp.low, taps.clamp.high))
        if stride == 1:
            total = add_column(following, weights[1], column, rows)
            following = add_column(bias, weights[0], column, rows)
        else:
            total = add_column(bias, weights[0], column, rows)
        source, out = source + step, out + step
    if whole < taps.pixels:  # its last column is padding
        if stride == 2:
            load_column(taps, source, column, rows)
            total = add_column(total, weights[1], column, rows)
        vstore(out, clamp(total, taps.clamp.low, taps.clamp.high))


cdef inline void slide_vectors(Taps* taps, int rows, int stride) noexcept nogil:
    cdef Py_ssize_t c = 0
    while c < taps.channels:
        c = min(c, taps.channels - <int> FLOATS)
        slide_vector(taps, c, rows, stride)
        c += FLOATS


cdef void slide(Taps* given) noexcept nogil:
    """WEIGHTED, for a whole row of windows three wide and two or three high, with a stride of 1 or 2.

    `source` and `weights` start at column 0. The image is at least 3 wide, with at most one column of padding
    on either side, and its channels fill a vector.
    """
    cdef Taps taps = given[0]
    if taps.rows == 3 and taps.stride == 1:
        slide_vectors(&taps, 3, 1)
    elif taps.rows == 3:
        slide_vectors(&taps, 3, 2)
    elif taps.stride == 1:
        slide_vectors(&taps, 2, 1)
    else:
        slide_vectors(&taps, 2, 2)


cdef TapKernels table
table.slide = slide
table.reduce[<int> WEIGHTED], table.reduce[<int> LARGEST], table.reduce[<int> MEAN] = weighted, largest, mean
KERNELS = PyCapsule_New(&table, "taps", NULL)
