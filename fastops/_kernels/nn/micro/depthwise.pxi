"""Depthwise convolution and pooling of pixels whose channels lie side by side."""

from libc.float cimport FLT_EPSILON, FLT_MAX
from libc.math cimport INFINITY, copysign, fabs, isfinite

from fastops._kernels.nn.micro.depthwise cimport (
    LARGEST, MEAN, WEIGHTED, DepthwiseArgs, DepthwiseKernels, DepthwiseRows, FetchCursor, Reduction,
)
from fastops._kernels.nn.micro.gemm cimport LINE_FLOATS
from fastops._kernels.simd.masked cimport clamp, load, splatf, store
from fastops._kernels.simd.order cimport vload_once
from fastops._kernels.simd.prefetch cimport prefetch_far
from fastops._kernels.simd.vector cimport FLOATS, Vec, max_nan, vfma, vkeep_nan, vload, vstore, vsum


cdef enum:
    PIXELS = 4
    RUN = 7  # sums of `slide`: with a row of seven weights and a value, they fit 16 registers
    LONG_MEAN = 512  # terms; a running float32 sum of more that are alike is off by over 1e-5

cdef struct WindowRow:  # the values of one row that a run of windows holds
    float* source
    Py_ssize_t step
    unsigned present  # a bit for each, which is 0 for padding


cdef inline void fetch_for(FetchCursor* fetch, Py_ssize_t outputs) noexcept nogil:
    """Fetch the input and the memory for so many outputs, and move the cursor on."""
    cdef Py_ssize_t done = 0
    if fetch.source != NULL:
        while done < outputs * fetch.share:
            prefetch_far(fetch.source + done)
            done += LINE_FLOATS
        for done in range((outputs + LINE_FLOATS - 1) // LINE_FLOATS):
            prefetch_far(fetch.out + done * LINE_FLOATS)
        fetch.source, fetch.out = fetch.source + outputs * fetch.share, fetch.out + outputs


cdef inline Vec[float] reduce_vector(
    DepthwiseArgs* args, Reduction reduction, Py_ssize_t x, Py_ssize_t c, Py_ssize_t count, int pixels,
    Py_ssize_t columns, Py_ssize_t pixel_step,
) noexcept nogil:
    """Reduce `count` channels from `c` on, at most one vector, for `pixels` pixels from `x` on.

    With `pixel_step` a constant number of column steps, the pixels share loads.
    It and its callers return the sum of the results, which shows whether all are finite.
    """
    cdef Vec[float] total[PIXELS]
    cdef Vec[float] above[PIXELS]  # MEAN: rows are summed apart, which bounds the rounding error
    cdef Vec[float] value = splatf(-INFINITY if reduction == LARGEST else 0), weight
    cdef float* source = args.source + x * pixel_step + c
    cdef Py_ssize_t p, row, column
    if reduction == WEIGHTED and args.bias != NULL:
        value = load(args.bias + c, count)
    for p in range(pixels):
        total[p] = above[p] = value
    for row in range(args.rows):
        for column in range(columns):
            if reduction == WEIGHTED:
                weight = load(args.weights + row * args.weight_row_step + column * args.channels + c, count)
            for p in range(pixels):
                value = load(source + p * pixel_step + column * args.column_step, count)
                if reduction == WEIGHTED:
                    total[p] = vfma(weight, value, total[p])
                elif reduction == LARGEST:
                    total[p] = vkeep_nan(value, max_nan(total[p], value))
                else:
                    total[p] = total[p] + value
        for p in range(pixels if reduction == MEAN else 0):
            above[p], total[p] = above[p] + total[p], splatf(0)
        source += args.row_step
    value = splatf(0)
    for p in range(pixels):
        if reduction == WEIGHTED:
            total[p] = clamp(total[p], args.clamp.low, args.clamp.high)
        elif reduction == MEAN:
            total[p] = above[p] * splatf(args.scale)
        store(args.out + (x + p) * args.channels + c, total[p], count)
        value = value + total[p] if p else total[p]
    return value


cdef inline Vec[float] reduce_vectors(
    DepthwiseArgs* args, Reduction reduction, int pixels, Py_ssize_t columns, Py_ssize_t pixel_step
) noexcept nogil:
    """Reduce in whole vectors and `pixels` at a time; the last of each overlap their neighbours."""
    cdef Py_ssize_t x = 0, c
    cdef Vec[float] witness = splatf(0)
    while x < args.pixels:
        x, c = min(x, args.pixels - pixels), 0
        while c < args.channels:
            c = min(c, args.channels - <int> FLOATS)
            fetch_for(&args.fetch, pixels * FLOATS)
            witness = witness + reduce_vector(args, reduction, x, c, FLOATS, pixels, columns, pixel_step)
            c += FLOATS
        x += pixels
    return witness


cdef inline Vec[float] reduce_pixels(DepthwiseArgs args, Reduction reduction) noexcept nogil:
    """Reduce any number of pixels, channels and taps. `out` overlaps nothing."""
    cdef Py_ssize_t x
    cdef Vec[float] witness = splatf(0)
    if args.channels < <int> FLOATS:
        for x in range(args.pixels // PIXELS):
            witness = witness + reduce_vector(
                &args, reduction, x * PIXELS, 0, args.channels, PIXELS, args.columns, args.pixel_step
            )
        for x in range(args.pixels // PIXELS * PIXELS, args.pixels):
            witness = witness + reduce_vector(
                &args, reduction, x, 0, args.channels, 1, args.columns, args.pixel_step
            )
    elif args.pixels < PIXELS:
        if args.columns == 2:
            witness = reduce_vectors(&args, reduction, 1, 2, args.pixel_step)
        else:
            witness = reduce_vectors(&args, reduction, 1, args.columns, args.pixel_step)
    elif args.columns == 3 and args.pixel_step == args.column_step:
        witness = reduce_vectors(&args, reduction, PIXELS, 3, args.column_step)
    elif args.columns == 3 and args.pixel_step == 2 * args.column_step:
        witness = reduce_vectors(&args, reduction, PIXELS, 3, 2 * args.column_step)
    else:
        witness = reduce_vectors(&args, reduction, PIXELS, args.columns, args.pixel_step)
    return witness


cdef void weighted_sum(DepthwiseArgs* args) noexcept nogil:
    reduce_pixels(args[0], WEIGHTED)


cdef void max_pool(DepthwiseArgs* args) noexcept nogil:
    reduce_pixels(args[0], LARGEST)


cdef void mean_in_float64(DepthwiseArgs* args, Py_ssize_t x, Py_ssize_t first, bint afresh) noexcept nogil:
    """Average a cache line of a pixel's channels from the `first` on. Unless `afresh`, finite means stay."""
    cdef double total[LINE_FLOATS]
    cdef double result
    cdef float* source = args.source + x * args.pixel_step + first
    cdef Py_ssize_t count = min(args.channels - first, <Py_ssize_t> LINE_FLOATS), row, column, c
    cdef float* out = args.out + x * args.channels + first
    cdef bint needed = afresh
    for c in range(count):
        total[c], needed = 0, needed or not isfinite(out[c])
    if not needed:
        return
    for row in range(args.rows):
        for column in range(args.columns):
            for c in range(count):
                total[c] += source[row * args.row_step + column * args.column_step + c]
    for c in range(count):
        result = total[c] * args.scale
        if 1 < fabs(result) / FLT_MAX < 1 + FLT_EPSILON:  # only the rounding of the scale took it there
            result = copysign(<double> FLT_MAX, result)
        if afresh or not isfinite(out[c]):
            out[c] = <float> result


cdef void average_pool(DepthwiseArgs* args) noexcept nogil:
    """Sum in float32, but in float64 where a window is long or its sum overflows."""
    cdef bint is_long = max(args.rows, args.columns) > <int> LONG_MEAN
    cdef Py_ssize_t x, line
    if not is_long and isfinite(vsum(reduce_pixels(args[0], MEAN))):
        return
    for x in range(args.pixels):
        for line in range((args.channels + LINE_FLOATS - 1) // LINE_FLOATS):
            mean_in_float64(args, x, line * LINE_FLOATS, is_long)


cdef inline void load_column(DepthwiseArgs* args, float* source, Vec[float]* column, int rows) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(rows):
        column[row] = vload_once(source + row * args.row_step)


cdef inline Vec[float] add_column(
    Vec[float] total, Vec[float]* weights, Vec[float]* column, int rows
) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(rows):
        total = vfma(weights[row], column[row], total)
    return total


cdef inline void slide_line(
    DepthwiseArgs* args, DepthwiseRows* band, float* source, float* first_weight, Vec[float] bias, float* out,
    int rows, int stride,
) noexcept nogil:
    """Convolve one vector of channels along one line, with `rows` rows of a window 3 wide.

    The weights stay in registers, and each column is loaded once, for all the windows that hold it.
    """
    cdef Vec[float] weights[3][3]
    cdef Vec[float] column[3]
    cdef Vec[float] total = bias, following = bias
    cdef Py_ssize_t step = args.channels, row, x, _
    cdef Py_ssize_t whole = min(args.pixels, (band.width - band.left - 3 + stride) // stride)
    for row in range(rows):
        for x in range(3):
            weights[x][row] = vload(first_weight + (3 * row + x) * step)
    if band.left == 0:
        load_column(args, source, column, rows)
        total, source = add_column(bias, weights[0], column, rows), source + step
    if stride == 1:
        load_column(args, source, column, rows)
        total, source = add_column(total, weights[1], column, rows), source + step
        following = add_column(bias, weights[0], column, rows)
    for _ in range(whole):
        fetch_for(&args.fetch, FLOATS)
        if stride == 2:
            load_column(args, source, column, rows)
            total, source = add_column(total, weights[1], column, rows), source + step
        load_column(args, source, column, rows)
        vstore(out, clamp(add_column(total, weights[2], column, rows), args.clamp.low, args.clamp.high))
        if stride == 1:
            total = add_column(following, weights[1], column, rows)
            following = add_column(bias, weights[0], column, rows)
        else:
            total = add_column(bias, weights[0], column, rows)
        source, out = source + step, out + step
    if whole < args.pixels:  # its last column is padding
        if stride == 2:
            load_column(args, source, column, rows)
            total = add_column(total, weights[1], column, rows)
        vstore(out, clamp(total, args.clamp.low, args.clamp.high))


cdef inline void slide_three(DepthwiseArgs args, DepthwiseRows band, int stride) noexcept nogil:
    cdef Py_ssize_t c = 0, line, top, skipped
    cdef Vec[float] bias
    cdef float* source
    cdef float* out
    while c < args.channels:
        c = min(c, args.channels - <int> FLOATS)
        bias = vload(args.bias + c) if args.bias != NULL else splatf(0)
        for line in range(band.lines):
            top = band.top + line * band.line_stride
            skipped, out = top < 0, args.out + line * args.pixels * args.channels + c
            source = args.source + (top + skipped) * args.row_step + c
            if 0 <= top <= band.height - 3:
                slide_line(&args, &band, source, args.weights + c, bias, out, 3, stride)
            else:
                slide_line(
                    &args, &band, source, args.weights + skipped * args.weight_row_step + c, bias, out, 2,
                    stride,
                )
        c += FLOATS


cdef inline void add_values(
    WindowRow* line, Vec[float]* weight, Vec[float]* total, int first, int columns, int stride
) noexcept nogil:
    """Load four values, and add each to all the windows that hold it. A longer loop would not be unrolled."""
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
    WindowRow line, float* weights, Vec[float]* total, int columns, int stride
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
    DepthwiseArgs* args, DepthwiseRows* band, Py_ssize_t x, Py_ssize_t c, unsigned present, Py_ssize_t count,
    int columns, int stride,
) noexcept nogil:
    """Convolve one vector of channels for `count` pixels of each line, going down so rows stay in cache."""
    cdef Vec[float] total[RUN]
    cdef Vec[float] bias = vload(args.bias + c) if args.bias != NULL else splatf(0)
    cdef float* source = args.source + (band.left + x * stride) * args.channels + c
    cdef float* out
    cdef Py_ssize_t line, top, row, p
    for line in range(band.lines):
        top, out = band.top + line * band.line_stride, args.out + (line * args.pixels + x) * args.channels + c
        fetch_for(&args.fetch, count * FLOATS)
        for p in range(RUN):
            total[p] = bias
        for row in range(max(-top, 0), min(band.height - top, args.rows)):
            add_taps(
                WindowRow(source + (top + row) * args.row_step, args.channels, present),
                args.weights + row * args.weight_row_step + c, total, columns, stride,
            )
        for p in range(RUN):
            if p < count:
                vstore(out + p * args.channels, clamp(total[p], args.clamp.low, args.clamp.high))


cdef inline void slide_across(DepthwiseArgs args, DepthwiseRows band, int columns, int stride) noexcept nogil:
    cdef Py_ssize_t span = (RUN - 1) * stride + columns, x = 0, c, start, end
    while x < args.pixels:
        c, start, end = 0, max(-band.left - x * stride, 0), min(band.width - band.left - x * stride, span)
        while c < args.channels:
            c = min(c, args.channels - <int> FLOATS)
            if end - start == span and x + RUN <= args.pixels:
                slide_down(&args, &band, x, c, ~0u, RUN, columns, stride)
            else:
                slide_down(
                    &args, &band, x, c, (1u << end) - (1u << start), min(args.pixels - x, RUN), columns,
                    stride,
                )
            c += FLOATS
        x += RUN


cdef inline void slide_by(DepthwiseArgs* args, DepthwiseRows* band, int stride) noexcept nogil:
    if args.columns == 3:
        slide_three(args[0], band[0], stride)
    elif args.columns == 5:
        slide_across(args[0], band[0], 5, stride)
    else:
        slide_across(args[0], band[0], 7, stride)


cdef void slide(DepthwiseArgs* args, DepthwiseRows* band) noexcept nogil:
    """Convolve whole rows with windows 3, 5 or 7 wide, without gaps and with a stride of 1 or 2 along them.

    `source` is the image's first pixel. Every window holds one of its columns; the channels fill a vector.
    Windows 3 wide are also 3 high, on an image no smaller, with at most one pixel of padding on each side.
    """
    if band.stride == 1:
        slide_by(args, band, 1)
    else:
        slide_by(args, band, 2)


cdef DepthwiseKernels depthwise_table
depthwise_table.slide = slide
depthwise_table.reduce[<int> WEIGHTED] = weighted_sum
depthwise_table.reduce[<int> LARGEST] = max_pool
depthwise_table.reduce[<int> MEAN] = average_pool
