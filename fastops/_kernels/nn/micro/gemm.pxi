"""The tiles of a matrix product."""

from libc.math cimport INFINITY

from fastops._kernels.nn.micro.gemm cimport MR, GemmArgs, GemmKernels
from fastops._kernels.simd.masked cimport clamp, load, splatf, store
from fastops._kernels.simd.prefetch cimport prefetch, prefetch_far
from fastops._kernels.simd.vector cimport FLOATS, REGISTERS, Vec, splat, vfma, vload, vstore, vsum


cdef enum:
    MOST_VECTORS = 4  # 6 x 4 sums, 4 columns and a row's value fill 29 of 32 registers; 6 x 2 fill 15 of 16
    LINE_FLOATS = 16
    DOT_ROWS = 4
    DOT_CHUNK = 256  # vectors summed before their total is put aside, which bounds the rounding error
    LONG_DOT = 64 * DOT_CHUNK  # vectors, beyond which the totals of such pieces are added in float64


cdef inline void write_row(
    GemmArgs* strip, Vec[float]* total, Py_ssize_t row, Py_ssize_t x, int vectors, Py_ssize_t last
) noexcept nogil:
    """The last vector has `last` lanes."""
    cdef Py_ssize_t at = row * strip.out_step + x, j
    cdef Vec[float] value[MOST_VECTORS]
    for j in range(vectors):
        value[j] = total[j]
    if strip.addend != NULL:
        for j in range(vectors):
            value[j] = value[j] + load(strip.addend + at + j * FLOATS, last if j == vectors - 1 else FLOATS)
    if strip.row_bias != NULL:
        for j in range(vectors):
            value[j] = value[j] + splat(strip.row_bias[row])
    if strip.clamp.low > -INFINITY:
        for j in range(vectors):
            value[j] = clamp(value[j], strip.clamp.low, strip.clamp.high)
    for j in range(vectors):
        store(strip.out + at + j * FLOATS, value[j], last if j == vectors - 1 else FLOATS)


cdef inline void write_rows(
    GemmArgs strip, Vec[float] total[][MOST_VECTORS], Py_ssize_t x, int rows, int vectors, Py_ssize_t last
) noexcept nogil:
    """Written out, since a loop this long would not be unrolled and the sums would live in memory."""
    write_row(&strip, total[0], 0, x, vectors, last)
    if rows > 1:
        write_row(&strip, total[1], 1, x, vectors, last)
    if rows > 2:
        write_row(&strip, total[2], 2, x, vectors, last)
    if rows > 3:
        write_row(&strip, total[3], 3, x, vectors, last)
    if rows > 4:
        write_row(&strip, total[4], 4, x, vectors, last)
    if rows > 5:
        write_row(&strip, total[5], 5, x, vectors, last)


cdef inline void multiply_tile(
    GemmArgs* strip, float* right, char* fetch, Py_ssize_t x, Py_ssize_t width, int rows, int vectors
) noexcept nogil:
    cdef Vec[float] total[MR][MOST_VECTORS]
    cdef Vec[float] odd[MR]
    cdef Vec[float] column[MOST_VECTORS]
    cdef Vec[float] value
    cdef float* left[MR]
    cdef float** pieces
    cdef Py_ssize_t last = width - (vectors - 1) * FLOATS, run, paired, k, r, j
    for j in range(vectors):
        value = splatf(0)
        if strip.column_bias != NULL:
            value = load(strip.column_bias + x + j * FLOATS, last if j == vectors - 1 else FLOATS)
        for r in range(rows):
            total[r][j] = value
    for r in range(rows):
        odd[r] = splatf(0)
        for j in range((vectors * FLOATS + LINE_FLOATS - 1) // LINE_FLOATS):
            prefetch(strip.out + r * strip.out_step + x + j * LINE_FLOATS)
    for run in range(strip.runs):
        pieces = strip.left + run * MR
        for r in range(rows):
            left[r] = pieces[r] + strip.shift
        if vectors <= 2 and x == 0:  # so narrow a tile has no loads to spare in its loop
            for k in range(strip.depth // LINE_FLOATS):
                for r in range(rows):
                    prefetch_far(pieces[r] + strip.next_shift + k * LINE_FLOATS)
        paired = strip.depth & -2 if vectors == 1 else 0
        for k in range(0, paired, 2):  # one sum for each row would wait for itself
            column[0], column[1] = vload(right), vload(right + strip.right_step)
            for r in range(rows):
                total[r][0] = vfma(splat(left[r][k]), column[0], total[r][0])
                odd[r] = vfma(splat(left[r][k + 1]), column[1], odd[r])
            right += 2 * strip.right_step
        for k in range(paired, strip.depth):
            if vectors * 16 > <int> REGISTERS:
                prefetch_far(fetch)
                fetch += strip.pace
            if vectors > 2 and rows == MR:
                prefetch_far(pieces[k & 7] + strip.next_shift + k)
            for j in range(vectors):
                column[j] = vload(right + j * FLOATS)
            for r in range(rows):
                value = splat(left[r][k])
                for j in range(vectors):
                    total[r][j] = vfma(value, column[j], total[r][j])
            right += strip.right_step
    for r in range(rows if vectors == 1 else 0):
        total[r][0] = total[r][0] + odd[r]
    write_rows(strip[0], total, x, rows, vectors, last)


cdef inline void tiles(GemmArgs* strip, int rows) noexcept nogil:
    """Only inside a loop does GCC unroll the tile's own early enough for the sums to stay in registers."""
    cdef float* right = strip.right
    cdef char* fetch = strip.fetch
    cdef Py_ssize_t x = 0, width
    while x < strip.columns:
        width = min(strip.panel, strip.columns - x)
        if <int> REGISTERS == 32 and width > 3 * FLOATS:
            multiply_tile(strip, right, fetch, x, width, rows, 4)
        elif <int> REGISTERS == 32 and width > 2 * FLOATS:
            multiply_tile(strip, right, fetch, x, width, rows, 3)
        elif width > <int> FLOATS:
            multiply_tile(strip, right, fetch, x, width, rows, 2)
        else:
            multiply_tile(strip, right, fetch, x, width, rows, 1)
        x, right, fetch = x + width, right + strip.panel_step, fetch + strip.fetch_step


cdef void multiply(GemmArgs* strip) noexcept nogil:
    """Any number of columns; nothing past them is read from the biases or the addend, or written."""
    if strip.rows == 6:
        tiles(strip, 6)
    elif strip.rows == 5:
        tiles(strip, 5)
    elif strip.rows == 4:
        tiles(strip, 4)
    elif strip.rows == 3:
        tiles(strip, 3)
    elif strip.rows == 2:
        tiles(strip, 2)
    else:
        tiles(strip, 1)


cdef void pack(
    float* source, Py_ssize_t step, Py_ssize_t rows, Py_ssize_t columns, float* target, Py_ssize_t panel,
    Py_ssize_t panel_step,
) noexcept nogil:
    """Copy a block into panels of `panel` columns. Zeros complete the last vector of a row."""
    cdef Py_ssize_t y, x, end
    cdef float* into
    for y in range(rows):
        x, into = 0, target + y * panel
        while x < columns:
            end = min(x + panel, columns)
            while x < end:
                prefetch_far(<void*> (<size_t> (source + x) + 32 * step))
                vstore(into + x, load(source + x, min(end - x, <int> FLOATS)))
                x += FLOATS
            into += panel_step - panel
        source += step


cdef inline void dot_rows(
    float* matrix, Py_ssize_t step, Py_ssize_t depth, float* vector, float* out, int rows
) noexcept nogil:
    cdef Vec[float] total[DOT_ROWS]
    cdef Vec[float] part[DOT_ROWS]
    cdef Vec[float] value
    cdef Py_ssize_t whole = depth - depth % <int> FLOATS, k = 0, end, r
    for r in range(rows):
        total[r] = splatf(0)
        if whole < depth:
            total[r] = load(matrix + r * step + whole, depth - whole) * load(vector + whole, depth - whole)
    while k < whole:
        end = min(whole, k + DOT_CHUNK * FLOATS)
        for r in range(rows):
            part[r] = splatf(0)
        while k < end:
            value = vload(vector + k)
            for r in range(rows):
                part[r] = vfma(vload(matrix + r * step + k), value, part[r])
            k += FLOATS
        for r in range(rows):
            total[r] = total[r] + part[r]
    for r in range(rows):
        out[r] = vsum(total[r])


cdef inline void long_dot_rows(
    float* matrix, Py_ssize_t depth, float* vector, float* out, int rows
) noexcept nogil:
    cdef double total[DOT_ROWS]
    cdef Py_ssize_t piece = <Py_ssize_t> LONG_DOT * FLOATS, k = 0, r
    for r in range(rows):
        total[r] = 0
    while k < depth:
        dot_rows(matrix + k, depth, min(piece, depth - k), vector + k, out, rows)
        for r in range(rows):
            total[r] += out[r]
        k += piece
    for r in range(rows):
        out[r] = <float> total[r]


cdef void dots(float* matrix, Py_ssize_t rows, Py_ssize_t depth, float* vector, float* out) noexcept nogil:
    """out = matrix @ vector, for a contiguous matrix of any shape."""
    cdef Py_ssize_t y = 0
    if depth > <Py_ssize_t> LONG_DOT * FLOATS:
        while y + DOT_ROWS <= rows:
            long_dot_rows(matrix + y * depth, depth, vector, out + y, DOT_ROWS)
            y += DOT_ROWS
        while y < rows:
            long_dot_rows(matrix + y * depth, depth, vector, out + y, 1)
            y += 1
    while y + DOT_ROWS <= rows:
        dot_rows(matrix + y * depth, depth, depth, vector, out + y, DOT_ROWS)
        y += DOT_ROWS
    while y < rows:
        dot_rows(matrix + y * depth, depth, depth, vector, out + y, 1)
        y += 1


cdef GemmKernels gemm_table = GemmKernels(FLOATS, <int> REGISTERS // 8 * FLOATS, multiply, pack, dots)
