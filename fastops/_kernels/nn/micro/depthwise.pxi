"""Depthwise convolution and pooling of pixels whose channels lie side by side."""

from libc.float cimport FLT_EPSILON, FLT_MAX
from libc.math cimport INFINITY, copysign, fabs, isfinite

from fastops._kernels.nn.micro.depthwise cimport (
    LARGEST, MEAN, WEIGHTED, Band, Fetch, Reduction, TapKernels, Taps,
)
from fastops._kernels.simd.masked cimport clamp, load, splatf, store
from fastops._kernels.simd.order cimport vload_once
from fastops._kernels.simd.prefetch cimport prefetch_far
from fastops._kernels.simd.vector cimport FLOATS, Vec, max_nan, vfma, vkeep_nan, vload, vstore, vsum


cdef enum:
    PIXELS = 4
    RUN = 7  # sums of `slide`: with a row of seven weights and a value, they fit 16 registers
    DEPTHWISE_LINE_FLOATS = 16
    LONG_SUM = 512  # terms; a running float32 sum of more that are alike is off by over 1e-5

cdef struct TapLine:  # the values of one row that a run of windows holds
    float* source
    Py_ssize_t step
    unsigned present  # a bit for each, which is 0 for padding


cdef inline void fetch_for(Fetch* fetch, Py_ssize_t outputs) noexcept nogil:
    cdef Py_ssize_t done = 0
    if fetch.source != NULL:
        while done < outputs * fetch.share:
            prefetch_far(fetch.source + done)
            done += DEPTHWISE_LINE_FLOATS
        for done in range((outputs + DEPTHWISE_LINE_FLOATS - 1) // DEPTHWISE_LINE_FLOATS):
            prefetch_far(fetch.out + done * DEPTHWISE_LINE_FLOATS)
        fetch.source, fetch.out = fetch.source + outputs * fetch.share, fetch.out + outputs


cdef inline Vec[float] block(
    Taps* taps, Reduction reduction, Py_ssize_t x, Py_ssize_t c, Py_ssize_t count, int pixels,
    Py_ssize_t columns, Py_ssize_t pixel_step,
) noexcept nogil:
    """One vector of channels. With `pixel_step` a constant number of column steps, pixels share loads.

    It and its callers return the sum of the results, which shows whether all are finite.
    """
    cdef Vec[float] total[PIXELS]
    cdef Vec[float] above[PIXELS]  # MEAN: rows are summed apart, which bounds the rounding error
    cdef Vec[float] value = splatf(-INFINITY if reduction == LARGEST else 0), weight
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
                    total[p] = vkeep_nan(value, max_nan(total[p], value))
                else:
                    total[p] = total[p] + value
        for p in range(pixels if reduction == MEAN else 0):
            above[p], total[p] = above[p] + total[p], splatf(0)
        source += taps.row_step
    value = splatf(0)
    for p in range(pixels):
        if reduction == WEIGHTED:
            total[p] = clamp(total[p], taps.clamp.low, taps.clamp.high)
        elif reduction == MEAN:
            total[p] = above[p] * splatf(taps.scale)
        store(taps.out + (x + p) * taps.channels + c, total[p], count)
        value = value + total[p] if p else total[p]
    return value


cdef inline Vec[float] blocks(
    Taps* taps, Reduction reduction, int pixels, Py_ssize_t columns, Py_ssize_t pixel_step
) noexcept nogil:
    """The last pixels and the last channels overlap their neighbours."""
    cdef Py_ssize_t x = 0, c
    cdef Vec[float] witness = splatf(0)
    while x < taps.pixels:
        x, c = min(x, taps.pixels - pixels), 0
        while c < taps.channels:
            c = min(c, taps.channels - <int> FLOATS)
            fetch_for(&taps.fetch, pixels * FLOATS)
            witness = witness + block(taps, reduction, x, c, FLOATS, pixels, columns, pixel_step)
            c += FLOATS
        x += pixels
    return witness


cdef inline Vec[float] reduce(Taps taps, Reduction reduction) noexcept nogil:
    """Any number of pixels, channels and taps. `out` overlaps nothing."""
    cdef Py_ssize_t x
    cdef Vec[float] witness = splatf(0)
    if taps.channels < <int> FLOATS:
        for x in range(taps.pixels // PIXELS):
            witness = witness + block(
                &taps, reduction, x * PIXELS, 0, taps.channels, PIXELS, taps.columns, taps.pixel_step
            )
        for x in range(taps.pixels // PIXELS * PIXELS, taps.pixels):
            witness = witness + block(&taps, reduction, x, 0, taps.channels, 1, taps.columns, taps.pixel_step)
    elif taps.pixels < PIXELS:
        if taps.columns == 2:
            witness = blocks(&taps, reduction, 1, 2, taps.pixel_step)
        else:
            witness = blocks(&taps, reduction, 1, taps.columns, taps.pixel_step)
    elif taps.columns == 3 and taps.pixel_step == taps.column_step:
        witness = blocks(&taps, reduction, PIXELS, 3, taps.column_step)
    elif taps.columns == 3 and taps.pixel_step == 2 * taps.column_step:
        witness = blocks(&taps, reduction, PIXELS, 3, 2 * taps.column_step)
    else:
        witness = blocks(&taps, reduction, PIXELS, taps.columns, taps.pixel_step)
    return witness


cdef void weighted(Taps* taps) noexcept nogil:
    reduce(taps[0], WEIGHTED)


cdef void largest(Taps* taps) noexcept nogil:
    reduce(taps[0], LARGEST)


cdef void mean_in_float64(Taps* taps, Py_ssize_t x, Py_ssize_t first, bint afresh) noexcept nogil:
    """Average a cache line of a pixel's channels from the `first` on. Unless `afresh`, finite means stay."""
    cdef double total[DEPTHWISE_LINE_FLOATS]
    cdef double result
    cdef float* source = taps.source + x * taps.pixel_step + first
    cdef Py_ssize_t count = min(taps.channels - first, <Py_ssize_t> DEPTHWISE_LINE_FLOATS), row, column, c
    cdef float* out = taps.out + x * taps.channels + first
    cdef bint needed = afresh
    for c in range(count):
        total[c], needed = 0, needed or not isfinite(out[c])
    if not needed:
        return
    for row in range(taps.rows):
        for column in range(taps.columns):
            for c in range(count):
                total[c] += source[row * taps.row_step + column * taps.column_step + c]
    for c in range(count):
        result = total[c] * taps.scale
        if 1 < fabs(result) / FLT_MAX < 1 + FLT_EPSILON:  # only the rounding of the scale took it there
            result = copysign(<double> FLT_MAX, result)
        if afresh or not isfinite(out[c]):
            out[c] = <float> result


cdef void mean(Taps* taps) noexcept nogil:
    """Sum in float32, but in float64 where a window is long or its sum overflows."""
    cdef bint is_long = max(taps.rows, taps.columns) > <int> LONG_SUM
    cdef Py_ssize_t x, line
    if not is_long and isfinite(vsum(reduce(taps[0], MEAN))):
        return
    for x in range(taps.pixels):
        for line in range((taps.channels + DEPTHWISE_LINE_FLOATS - 1) // DEPTHWISE_LINE_FLOATS):
            mean_in_float64(taps, x, line * DEPTHWISE_LINE_FLOATS, is_long)


cdef inline void load_column(Taps* taps, float* source, Vec[float]* column, int rows) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(rows):
        column[row] = vload_once(source + row * taps.row_step)


cdef inline Vec[float] add_column(
    Vec[float] total, Vec[float]* weights, Vec[float]* column, int rows
) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(rows):
        total = vfma(weights[row], column[row], total)
    return total


cdef inline void slide_line(
    Taps* taps, Band* band, float* source, float* first_weight, Vec[float] bias, float* out, int rows,
    int stride,
) noexcept nogil:
    """The weights stay in registers, and each column is loaded once, for all the windows that hold it."""
    cdef Vec[float] weights[3][3]
    cdef Vec[float] column[3]
    cdef Vec[float] total = bias, following = bias
    cdef Py_ssize_t step = taps.channels, row, x, _
    cdef Py_ssize_t whole = min(taps.pixels, (band.width - band.left - 3 + stride) // stride)
    for row in range(rows):
        for x in range(3):
            weights[x][row] = vload(first_weight + (3 * row + x) * step)
    if band.left == 0:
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


cdef inline void slide_three(Taps taps, Band band, int stride) noexcept nogil:
    cdef Py_ssize_t c = 0, line, top, skipped
    cdef Vec[float] bias
    cdef float* source
    cdef float* out
    while c < taps.channels:
        c = min(c, taps.channels - <int> FLOATS)
        bias = vload(taps.bias + c) if taps.bias != NULL else splatf(0)
        for line in range(band.lines):
            top = band.top + line * band.line_stride
            skipped, out = top < 0, taps.out + line * taps.pixels * taps.channels + c
            source = taps.source + (top + skipped) * taps.row_step + c
            if 0 <= top <= band.height - 3:
                slide_line(&taps, &band, source, taps.weights + c, bias, out, 3, stride)
            else:
                slide_line(
                    &taps, &band, source, taps.weights + skipped * taps.weight_row_step + c, bias, out, 2,
                    stride,
                )
        c += FLOATS


cdef inline void add_values(
    TapLine* line, Vec[float]* weight, Vec[float]* total, int first, int columns, int stride
) noexcept nogil:
    """Four values, each loaded once for all the windows that hold it. A longer loop would not be unrolled."""
    cdef Vec[float] value
    cdef int x, p
    for x in range(first, first + 4):
        if x < (RUN - 1) * stride + columns and line.present >> x & 1:
            value = vload_once(line.source)
            for p in range(RUN):
                if 0 <= x - p * stride < columns:
                    total[p] = vfma(weight[x - p * stride], value, total[p])
        line.source += line.step


cdef inline void add_taps(
    TapLine line, float* weights, Vec[float]* total, int columns, int stride
) noexcept nogil:
    cdef Vec[float] weight[7]
    cdef int column
    for column in range(columns):
        weight[column] = vload(weights + column * line.step)
    add_values(&line, weight, total, 0, columns, stride)
    add_values(&line, weight, total, 4, columns, stride)
    add_values(&line, weight, total, 8, columns, stride)
    add_values(&line, weight, total, 12, columns, stride)
    add_values(&line, weight, total, 16, columns, stride)


cdef inline void slide_down(
    Taps* taps, Band* band, Py_ssize_t x, Py_ssize_t c, unsigned present, Py_ssize_t count, int columns,
    int stride,
) noexcept nogil:
    """One vector of channels for `count` pixels of each line, which finds its neighbour's rows in cache."""
    cdef Vec[float] total[RUN]
    cdef Vec[float] bias = vload(taps.bias + c) if taps.bias != NULL else splatf(0)
    cdef float* source = taps.source + (band.left + x * stride) * taps.channels + c
    cdef float* out
    cdef Py_ssize_t line, top, row, p
    for line in range(band.lines):
        top, out = band.top + line * band.line_stride, taps.out + (line * taps.pixels + x) * taps.channels + c
        fetch_for(&taps.fetch, count * FLOATS)
        for p in range(RUN):
            total[p] = bias
        for row in range(max(-top, 0), min(band.height - top, taps.rows)):
            add_taps(
                TapLine(source + (top + row) * taps.row_step, taps.channels, present),
                taps.weights + row * taps.weight_row_step + c, total, columns, stride,
            )
        for p in range(RUN):
            if p < count:
                vstore(out + p * taps.channels, clamp(total[p], taps.clamp.low, taps.clamp.high))


cdef inline void slide_across(Taps taps, Band band, int columns, int stride) noexcept nogil:
    cdef Py_ssize_t span = (RUN - 1) * stride + columns, x = 0, c, start, end
    while x < taps.pixels:
        c, start, end = 0, max(-band.left - x * stride, 0), min(band.width - band.left - x * stride, span)
        while c < taps.channels:
            c = min(c, taps.channels - <int> FLOATS)
            if end - start == span and x + RUN <= taps.pixels:
                slide_down(&taps, &band, x, c, ~0u, RUN, columns, stride)
            else:
                slide_down(
                    &taps, &band, x, c, (1u << end) - (1u << start), min(taps.pixels - x, RUN), columns,
                    stride,
                )
            c += FLOATS
        x += RUN


cdef inline void slide_by(Taps* taps, Band* band, int stride) noexcept nogil:
    if taps.columns == 3:
        slide_three(taps[0], band[0], stride)
    elif taps.columns == 5:
        slide_across(taps[0], band[0], 5, stride)
    else:
        slide_across(taps[0], band[0], 7, stride)


cdef void slide(Taps* taps, Band* band) noexcept nogil:
    """WEIGHTED, for windows 3, 5 or 7 wide, without gaps and with a stride of 1 or 2 along the rows.

    `source` is the image's first pixel. Every window holds one of its columns; the channels fill a vector.
    Windows 3 wide are also 3 high, on an image no smaller, with at most one pixel of padding on each side.
    """
    if band.stride == 1:
        slide_by(taps, band, 1)
    else:
        slide_by(taps, band, 2)


cdef TapKernels depthwise_table
depthwise_table.slide = slide
depthwise_table.reduce[<int> WEIGHTED], depthwise_table.reduce[<int> LARGEST], depthwise_table.reduce[<int> MEAN] = weighted, largest, mean
