"""Weighted sums down and then across a band of rows.

In between the band is transposed, so that both passes add whole vectors with one weight each, whatever the
scale and the number of channels.
"""

from cython cimport floating
from libc.stdint cimport int32_t, uint16_t, uint32_t, uint8_t
from libc.string cimport memcpy

from fastops._kernels.core.micro.convert cimport F32, F64, U16, U8, Type
from fastops._kernels.interpolation.micro.resize cimport (
    CHUNK, COLUMN, EmitRows, Halve, ResizeBand, ResizeKernels, ResizeWindow, SumAcross, SumDown,
    prefetch_chunk,
)
from fastops._kernels.simd.plateaus cimport snap, vsnap, vsnap_pair
from fastops._kernels.simd.prefetch cimport prefetch_far
from fastops._kernels.simd.transpose cimport square_side, transpose_squares
from fastops._kernels.simd.vector cimport (
    REGISTERS, Vec, lanes, splat, vfma, vload, vload_as, vround, vstore, vstore_levels,
)


ctypedef fused pixel:
    uint8_t
    uint16_t
    float
    double

cdef enum:
    MOST_SUMS = REGISTERS // 2  # vectors that are summed across at once


cdef inline void transpose(
    floating* source, Py_ssize_t rows, Py_ssize_t columns, floating* target, Py_ssize_t target_step
) noexcept nogil:
    cdef Py_ssize_t width = lanes(source[0]), side = square_side(source), y, x
    for x in range(columns // side):
        for y in range(rows // width):
            transpose_squares(
                source + y * width * columns + x * side, columns,
                target + x * side * target_step + y * width, target_step,
            )


cdef void rows_to_columns(floating* rows, floating* columns) noexcept nogil:
    """Transpose one chunk of a band's rows. This and its reverse are not inlined into each pixel type."""
    transpose(rows, COLUMN // sizeof(floating), CHUNK, columns, COLUMN // sizeof(floating))


cdef void columns_to_rows(floating* columns, floating* rows) noexcept nogil:
    transpose(columns, CHUNK, COLUMN // sizeof(floating), rows, CHUNK)


cdef inline void sum_rows(
    pixel* source, Py_ssize_t step, floating* weights, Py_ssize_t count, floating* out, floating damping
) noexcept nogil:
    cdef floating zero = 0
    cdef Py_ssize_t width = lanes(zero), group, k, j
    cdef Vec[floating] total[4]
    cdef Vec[floating] first, last
    cdef pixel* row
    if pixel is not double or floating is double:
        for group in range(CHUNK // (4 * width)):
            row = source + group * 4 * width
            for j in range(4):
                total[j] = splat(weights[0]) * vload_as(row + j * width, zero)
            for k in range(1, count):
                row = <pixel*> (<char*> row + step)
                for j in range(4):
                    total[j] = vfma(splat(weights[k]), vload_as(row + j * width, zero), total[j])
            if damping != 0:
                for j in range(4):
                    first = vload_as(source + (group * 4 + j) * width, zero)
                    last = vload_as(row + j * width, zero)
                    if count == 2:
                        total[j] = vsnap_pair(total[j], first, last)
                    else:
                        total[j] = vsnap(total[j], first, last, splat(damping))
            for j in range(4):
                vstore(out + (group * 4 + j) * width, total[j])


cdef inline void sum_short_rows(
    pixel* row, Py_ssize_t step, floating* weights, Py_ssize_t count, floating* out, Py_ssize_t length,
    floating damping,
) noexcept nogil:
    cdef pixel* first = row
    cdef Py_ssize_t k, x
    for x in range(length):
        out[x] = weights[0] * row[x]
    for k in range(1, count):
        row = <pixel*> (<char*> row + step)
        for x in range(length):
            out[x] += weights[k] * row[x]
    for x in range(length if damping != 0 else 0):
        out[x] = snap(out[x], <floating> first[x], damping, first[x] == row[x])


cdef void down(ResizeBand* band, Py_ssize_t x, floating* columns, pixel* _) noexcept nogil:
    """Make CHUNK columns from x on. Those past the band's length, and its missing rows, mean nothing."""
    cdef floating* sums = <floating*> band.spare
    cdef Py_ssize_t step = band.step, r
    cdef Py_ssize_t start = max(min(x, band.length - CHUNK), 0)  # the last chunk overlaps its neighbour
    cdef floating damping = <floating> band.damping
    cdef floating* weights
    cdef ResizeWindow window
    cdef pixel* row
    for r in range(band.rows):
        window, row = band.windows[r], <pixel*> band.starts[r] + start
        weights = <floating*> window.weights
        prefetch_chunk(&band.source, band.source.rows, CHUNK * sizeof(pixel))
        if band.length < CHUNK:
            sum_short_rows(row, step, weights, window.count, sums + r * CHUNK, band.length, damping)
        elif window.count == 2:
            sum_rows(row, step, weights, 2, sums + r * CHUNK, damping)
        else:
            sum_rows(row, step, weights, window.count, sums + r * CHUNK, damping)
    rows_to_columns(&sums[x - start], columns)


cdef inline void resize_columns(
    floating* column, floating* weights, Py_ssize_t count, Py_ssize_t channels, Py_ssize_t group,
    floating* out, floating damping,
) noexcept nogil:
    """Make `group` columns, up to four, that lie side by side and share their weights."""
    cdef Py_ssize_t width = lanes(out[0]), height = COLUMN // sizeof(floating), piece, k, j
    cdef Py_ssize_t vectors = group * height // width, held = vectors if vectors <= MOST_SUMS else 4
    cdef Vec[floating] total[MOST_SUMS]
    cdef Vec[floating] first, last
    cdef floating* source
    for piece in range(vectors // held):
        source = column + piece * held * width
        for j in range(held):
            total[j] = splat(weights[0]) * vload(source + j * width)
        for k in range(1, count):
            source += channels * height
            for j in range(held):
                total[j] = vfma(splat(weights[k]), vload(source + j * width), total[j])
        if damping != 0:
            for j in range(held):
                first, last = vload(column + (piece * held + j) * width), vload(source + j * width)
                if count == 2:
                    total[j] = vsnap_pair(total[j], first, last)
                else:
                    total[j] = vsnap(total[j], first, last, splat(damping))
        for j in range(held):
            vstore(out + (piece * held + j) * width, total[j])


cdef inline void sum_pixels(
    char* ring, ResizeWindow* windows, Py_ssize_t count, Py_ssize_t channels, floating* out, floating damping
) noexcept nogil:
    cdef Py_ssize_t i
    cdef floating* column
    cdef floating* weights
    for i in range(count):
        column, weights = <floating*> (ring + windows[i].first), <floating*> windows[i].weights
        if windows[i].count == 2:
            resize_columns(column, weights, 2, channels, channels, out, damping)
        elif windows[i].count == 4:
            resize_columns(column, weights, 4, channels, channels, out, damping)
        else:
            resize_columns(column, weights, windows[i].count, channels, channels, out, damping)
        out += channels * (COLUMN // sizeof(floating))


cdef void across(
    char* ring, ResizeWindow* windows, Py_ssize_t count, Py_ssize_t channels, floating* columns,
    double damping,
) noexcept nogil:
    """Make group_of(channels) columns for each window, whose `first` is in bytes from `ring`."""
    cdef Py_ssize_t i
    if channels == 1:
        sum_pixels(ring, windows, count, 1, columns, <floating> damping)
    elif channels == 3:
        sum_pixels(ring, windows, count, 3, columns, <floating> damping)
    elif channels == 4:
        sum_pixels(ring, windows, count, 4, columns, <floating> damping)
    else:
        for i in range(count):
            resize_columns(
                <floating*> (ring + windows[i].first), <floating*> windows[i].weights, windows[i].count,
                channels, 1, columns + i * (COLUMN // sizeof(floating)), <floating> damping,
            )


cdef void emit(ResizeBand* band, floating* columns, pixel* out, Py_ssize_t step) noexcept nogil:
    """Store CHUNK columns as rows `step` bytes apart. Integers are rounded and saturated."""
    cdef floating* values = <floating*> band.spare
    cdef Py_ssize_t width = lanes(columns[0]), r, x, j
    cdef Vec[int32_t] rounded[4]
    columns_to_rows(columns, values)
    for r in range(band.rows):
        prefetch_chunk(&band.target, 1, CHUNK * sizeof(pixel))
        if pixel is float and floating is float or pixel is double and floating is double:
            for x in range(CHUNK // width):
                vstore(out + x * width, vload(&values[r * CHUNK + x * width]))
        elif floating is float and (pixel is uint8_t or pixel is uint16_t):
            for x in range(CHUNK // (4 * width)):
                for j in range(4):
                    rounded[j] = vround(vload(&values[r * CHUNK + (4 * x + j) * width]))
                vstore_levels(out + 4 * x * width, rounded)
        out = <pixel*> (<char*> out + step)


cdef inline pixel mean(pixel* upper, pixel* lower, Py_ssize_t right) noexcept nogil:
    """Return the mean of a square of four pixels, with ties rounded to even."""
    cdef uint16_t sum16
    cdef uint32_t sum32
    cdef pixel quarter
    if pixel is uint8_t:
        sum16 = upper[0] + upper[right] + lower[0] + lower[right]
        return <uint16_t> (sum16 + 1 + (sum16 >> 2 & 1)) >> 2
    elif pixel is uint16_t:
        sum32 = upper[0] + upper[right] + lower[0] + lower[right]
        return (sum32 + 1 + (sum32 >> 2 & 1)) >> 2
    else:
        quarter = 0.25
        return (quarter * upper[0] + quarter * lower[0]) + (quarter * upper[right] + quarter * lower[right])


cdef inline void means(
    char* row, Py_ssize_t step, Py_ssize_t stride, Py_ssize_t right, pixel* out, Py_ssize_t count
) noexcept nogil:
    """Store `count` means of squares, in chunks whose results overlap nothing, so that they vectorize."""
    cdef pixel found[CHUNK]
    cdef pixel* upper = <pixel*> row
    cdef pixel* lower = <pixel*> (row + step)
    cdef Py_ssize_t x = 0, i
    if count < CHUNK:
        for i in range(count):
            out[i] = mean(upper + stride * i, lower + stride * i, right)
        return
    while x < count:
        x = min(x, count - CHUNK)
        for i in range(stride * <Py_ssize_t> sizeof(pixel)):
            prefetch_far(<char*> (upper + stride * x) + 2 * step + 64 * i)
            prefetch_far(<char*> (lower + stride * x) + 2 * step + 64 * i)
        for i in range(CHUNK):
            found[i] = mean(upper + stride * (x + i), lower + stride * (x + i), right)
        memcpy(out + x, found, sizeof(found))
        x += CHUNK


cdef void halve(
    char* upper, Py_ssize_t step, Py_ssize_t channels, pixel* out, Py_ssize_t count
) noexcept nogil:
    """Store the means of 2x2 pixels from the rows at `upper` and `step` bytes on.

    With one channel the squares lie side by side. With more, one starts at each of `count` values, and the
    caller keeps every other pixel.
    """
    if channels == 1:
        means(upper, step, 2, 1, out, count)
    else:
        means(upper, step, 1, channels, out, count)


cdef ResizeKernels resize_table


cdef void register_resize(Type kind, pixel* _) noexcept:
    resize_table.halve[<int> kind] = <Halve> halve[pixel]
    resize_table.down[<int> kind][1] = <SumDown> down[double, pixel]
    if pixel is double:
        resize_table.emit[<int> kind] = <EmitRows> emit[double, double]
    else:
        resize_table.down[<int> kind][0] = <SumDown> down[float, pixel]
        resize_table.emit[<int> kind] = <EmitRows> emit[float, pixel]


register_resize(U8, <uint8_t*> NULL)
register_resize(U16, <uint16_t*> NULL)
register_resize(F32, <float*> NULL)
register_resize(F64, <double*> NULL)
resize_table.across[0] = <SumAcross> across[float]
resize_table.across[1] = <SumAcross> across[double]
