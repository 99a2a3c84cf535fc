"""The GEMM micro-kernel, which keeps a tile of MR x NR sums in registers; packing; and vector products."""

from libc.math cimport INFINITY

from fastops._kernels.nn.micro.gemm cimport LINE_FLOATS, MR, GemmArgs, GemmKernels
from fastops._kernels.simd.masked cimport clamp, load, splatf, store
from fastops._kernels.simd.prefetch cimport prefetch, prefetch_far
from fastops._kernels.simd.vector cimport FLOATS, REGISTERS, Vec, splat, vfma, vload, vstore, vsum


cdef enum:
    MOST_VECTORS = 4  # 6 x 4 sums, 4 columns and a row's value fill 29 of 32 registers; 6 x 2 fill 15 of 16
    STREAMS = 4  # panels that a single row reads at once; on Zen 3 one gets 18 GB/s from memory, and four 26
    ADDED_ROWS = 8  # at a time; each is a stream to the prefetcher
    DOT_ROWS = 4
    DOT_CHUNK = 256  # vectors summed before their total is put aside, which bounds the rounding error
    LONG_DOT = 64 * DOT_CHUNK  # vectors, beyond which the totals of such pieces are added in float64


cdef inline void write_row(
    GemmArgs* args, Vec[float]* total, Py_ssize_t row, Py_ssize_t x, int vectors, Py_ssize_t last
) noexcept nogil:
    """Store one row of sums, with its addend, bias and clamp. The last vector has `last` lanes."""
    cdef Py_ssize_t at = row * args.out_step + x, j
    cdef Vec[float] value[MOST_VECTORS]
    for j in range(vectors):
        value[j] = total[j]
    if args.addend != NULL:
        for j in range(vectors):
            value[j] = value[j] + load(args.addend + at + j * FLOATS, last if j == vectors - 1 else FLOATS)
    if args.row_bias != NULL:
        for j in range(vectors):
            value[j] = value[j] + splat(args.row_bias[row])
    if args.clamp.low > -INFINITY:
        for j in range(vectors):
            value[j] = clamp(value[j], args.clamp.low, args.clamp.high)
    for j in range(vectors):
        store(args.out + at + j * FLOATS, value[j], last if j == vectors - 1 else FLOATS)


cdef inline void write_rows(
    GemmArgs args, Vec[float] total[][MOST_VECTORS], Py_ssize_t x, int rows, int vectors, Py_ssize_t last
) noexcept nogil:
    """Store the tile. A loop this long would not be unrolled, and the sums would then live in memory."""
    write_row(&args, total[0], 0, x, vectors, last)
    if rows > 1:
        write_row(&args, total[1], 1, x, vectors, last)
    if rows > 2:
        write_row(&args, total[2], 2, x, vectors, last)
    if rows > 3:
        write_row(&args, total[3], 3, x, vectors, last)
    if rows > 4:
        write_row(&args, total[4], 4, x, vectors, last)
    if rows > 5:
        write_row(&args, total[5], 5, x, vectors, last)


cdef inline void start_sums(
    GemmArgs* args, Vec[float] total[][MOST_VECTORS], Py_ssize_t x, int rows, int vectors, Py_ssize_t last
) noexcept nogil:
    """Set each sum to its column's bias, or to zero."""
    cdef Vec[float] value
    cdef Py_ssize_t r, j
    for j in range(vectors):
        value = splatf(0)
        if args.column_bias != NULL:
            value = load(args.column_bias + x + j * FLOATS, last if j == vectors - 1 else FLOATS)
        for r in range(rows):
            total[r][j] = value


cdef inline void prefetch_outputs(float* out, int vectors) noexcept nogil:
    cdef Py_ssize_t j
    for j in range((vectors * FLOATS + LINE_FLOATS - 1) // LINE_FLOATS):
        prefetch(out + j * LINE_FLOATS)


cdef inline void prefetch_next_sliver(GemmArgs* args, float** pieces, int rows) noexcept nogil:
    cdef Py_ssize_t k, r
    for k in range(args.depth // LINE_FLOATS):
        for r in range(rows):
            prefetch_far(pieces[r] + args.next_shift + k * LINE_FLOATS)


cdef inline void add_outer_product(
    Vec[float] total[][MOST_VECTORS], float** left, Py_ssize_t k, float* right, int rows, int vectors
) noexcept nogil:
    """Add to the sums the product of column `k` of the sliver with one row of the panel."""
    cdef Vec[float] column[MOST_VECTORS]
    cdef Vec[float] value
    cdef Py_ssize_t r, j
    for j in range(vectors):
        column[j] = vload(right + j * FLOATS)
    for r in range(rows):
        value = splat(left[r][k])
        for j in range(vectors):
            total[r][j] = vfma(value, column[j], total[r][j])


cdef inline void add_two_products(
    Vec[float] total[][MOST_VECTORS], Vec[float]* odd, float** left, Py_ssize_t k, float* right,
    Py_ssize_t right_step, int rows,
) noexcept nogil:
    """Add terms `k` and `k + 1` of a narrow tile, where one sum for each row would wait for itself."""
    cdef Vec[float] first = vload(right), second = vload(right + right_step)
    cdef Py_ssize_t r
    for r in range(rows):
        total[r][0] = vfma(splat(left[r][k]), first, total[r][0])
        odd[r] = vfma(splat(left[r][k + 1]), second, odd[r])


cdef inline void multiply_tile(
    GemmArgs* args, float* right, char* fetch, Py_ssize_t x, Py_ssize_t width, int rows, int vectors
) noexcept nogil:
    """Make the `width` output columns from `x` on, of a sliver and the panel at `right`.

    `rows` and `vectors` are constants, so that the sums stay in registers over the whole depth. The panel is
    read in whole vectors, but the bias, addend and outputs only up to `width`. Meanwhile the tile fetches its
    outputs, the next sliver and, if it is wide enough to hide that, the memory at `fetch`.
    """
    cdef Vec[float] total[MR][MOST_VECTORS]
    cdef Vec[float] odd[MR]
    cdef float* left[MR]
    cdef float** pieces
    cdef Py_ssize_t last = width - (vectors - 1) * FLOATS, run, paired, k, r
    start_sums(args, total, x, rows, vectors, last)
    for r in range(rows):
        odd[r] = splatf(0)
        prefetch_outputs(args.out + r * args.out_step + x, vectors)
    for run in range(args.runs):
        pieces = args.left + run * MR
        for r in range(rows):
            left[r] = pieces[r] + args.shift
        if vectors <= 2 and x == 0:  # so narrow a tile has no loads to spare in its loop
            prefetch_next_sliver(args, pieces, rows)
        paired = args.depth & -2 if vectors == 1 else 0
        for k in range(0, paired, 2):
            add_two_products(total, odd, left, k, right, args.right_step, rows)
            right += 2 * args.right_step
        for k in range(paired, args.depth):
            if vectors * 16 > <int> REGISTERS:
                prefetch_far(fetch)
                fetch += args.pace
            if vectors > 2 and rows == MR:
                prefetch_far(pieces[k & 7] + args.next_shift + k)
            add_outer_product(total, left, k, right, rows, vectors)
            right += args.right_step
    for r in range(rows if vectors == 1 else 0):
        total[r][0] = total[r][0] + odd[r]
    write_rows(args[0], total, x, rows, vectors, last)


cdef inline Py_ssize_t stream_panels(GemmArgs* args, int vectors) noexcept nogil:
    """Multiply a single row in one run by STREAMS whole panels at a time, and return how many it has done.

    The sums are those of `multiply_tile`. A panel has `vectors` vectors, which is a constant above 1.
    """
    cdef Vec[float] total[STREAMS][MOST_VECTORS]
    cdef Vec[float] value
    cdef float* left = args.left[0] + args.shift
    cdef float* right
    cdef Py_ssize_t done = 0, k, p, j
    while (done + STREAMS) * args.nr <= args.columns:
        for p in range(STREAMS):
            start_sums(args, &total[p], (done + p) * args.nr, 1, vectors, FLOATS)
        right = args.right + done * args.panel_step
        for k in range(args.depth):
            value = splat(left[k])
            for p in range(STREAMS):
                for j in range(vectors):
                    total[p][j] = vfma(value, vload(right + p * args.panel_step + j * FLOATS), total[p][j])
            right += args.right_step
        write_row(args, total[0], 0, done * args.nr, vectors, FLOATS)  # spelled out, as in `write_rows`
        write_row(args, total[1], 0, (done + 1) * args.nr, vectors, FLOATS)
        write_row(args, total[2], 0, (done + 2) * args.nr, vectors, FLOATS)
        write_row(args, total[3], 0, (done + 3) * args.nr, vectors, FLOATS)
        done += STREAMS
    return done


cdef Py_ssize_t stream_single_row(GemmArgs* args) noexcept nogil:
    """Do as many of a single row's panels as `stream_panels` can, and return their number."""
    if args.runs != 1:
        return 0
    if <int> REGISTERS == 32 and args.nr == 4 * FLOATS:
        return stream_panels(args, 4)
    if <int> REGISTERS == 32 and args.nr == 3 * FLOATS:
        return stream_panels(args, 3)
    return stream_panels(args, 2) if args.nr == 2 * FLOATS else 0


cdef inline void multiply_panels(GemmArgs* args, int rows, Py_ssize_t first) noexcept nogil:
    """Multiply a sliver by each panel in turn, from the `first`.

    Only inside a loop does GCC unroll the tile's own early enough for the sums to stay in registers.
    """
    cdef float* right = args.right + first * args.panel_step
    cdef char* fetch = args.fetch
    cdef Py_ssize_t x = first * args.nr, width
    while x < args.columns:
        width = min(args.nr, args.columns - x)
        if <int> REGISTERS == 32 and width > 3 * FLOATS:
            multiply_tile(args, right, fetch, x, width, rows, 4)
        elif <int> REGISTERS == 32 and width > 2 * FLOATS:
            multiply_tile(args, right, fetch, x, width, rows, 3)
        elif width > <int> FLOATS:
            multiply_tile(args, right, fetch, x, width, rows, 2)
        else:
            multiply_tile(args, right, fetch, x, width, rows, 1)
        x, right, fetch = x + width, right + args.panel_step, fetch + args.fetch_step


cdef void multiply_sliver(GemmArgs* args) noexcept nogil:
    """Do what `GemmArgs` describes. Nothing past the columns is written, or read from a bias or addend."""
    if args.rows == 6:
        multiply_panels(args, 6, 0)
    elif args.rows == 5:
        multiply_panels(args, 5, 0)
    elif args.rows == 4:
        multiply_panels(args, 4, 0)
    elif args.rows == 3:
        multiply_panels(args, 3, 0)
    elif args.rows == 2:
        multiply_panels(args, 2, 0)
    else:
        multiply_panels(args, 1, stream_single_row(args))


cdef void pack_panels(
    float* source, Py_ssize_t step, Py_ssize_t rows, Py_ssize_t columns, float* target, Py_ssize_t nr,
    Py_ssize_t panel_step,
) noexcept nogil:
    """Copy a block into panels of `nr` columns. Zeros complete the last vector of a row."""
    cdef Py_ssize_t y, x, end
    cdef float* into
    for y in range(rows):
        x, into = 0, target + y * nr
        while x < columns:
            end = min(x + nr, columns)
            while x < end:
                prefetch_far(<void*> (<size_t> (source + x) + 32 * step))
                vstore(into + x, load(source + x, min(end - x, <int> FLOATS)))
                x += FLOATS
            into += panel_step - nr
        source += step


cdef inline void dot_rows(
    float* matrix, Py_ssize_t step, Py_ssize_t depth, float* vector, float* out, int rows
) noexcept nogil:
    """Set `out` to the dot products of `vector` with `rows` rows that lie `step` apart."""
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
    """Do as `dot_rows` does, but in pieces whose totals are added in float64."""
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
    """Set out = matrix @ vector, for a contiguous matrix of any shape."""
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


cdef inline void add_to_vector(
    float* matrix, Py_ssize_t step, Vec[float]* weights, float* out, Py_ssize_t count, int rows, bint first
) noexcept nogil:
    cdef Vec[float] total = weights[0] * load(matrix, count)
    cdef int r
    for r in range(1, rows):
        total = vfma(weights[r], load(matrix + r * step, count), total)
    store(out, total + (splatf(0) if first else load(out, count)), count)


cdef inline void add_some_rows(
    float* matrix, Py_ssize_t step, float* vector, float* out, Py_ssize_t columns, int rows, bint first
) noexcept nogil:
    cdef Vec[float] weights[ADDED_ROWS]
    cdef Py_ssize_t x = 0
    cdef int r
    for r in range(rows):
        weights[r] = splat(vector[r])
    while x + FLOATS <= columns:
        add_to_vector(matrix + x, step, weights, out + x, FLOATS, rows, first)
        x += FLOATS
    if x < columns:
        add_to_vector(matrix + x, step, weights, out + x, columns - x, rows, first)


cdef void combine_rows(
    float* matrix, Py_ssize_t step, Py_ssize_t depth, float* vector, float* out, Py_ssize_t columns
) noexcept nogil:
    """Set out = vector @ matrix, whose rows lie `step` apart. `depth` is not 0."""
    cdef Py_ssize_t k = 0
    while k < depth:
        if k + ADDED_ROWS <= depth:
            add_some_rows(matrix + k * step, step, vector + k, out, columns, ADDED_ROWS, k == 0)
            k += ADDED_ROWS
        elif k + 3 <= depth:
            add_some_rows(matrix + k * step, step, vector + k, out, columns, 3, k == 0)
            k += 3
        else:
            add_some_rows(matrix + k * step, step, vector + k, out, columns, 1, k == 0)
            k += 1


cdef GemmKernels gemm_table = GemmKernels(
    FLOATS, <int> REGISTERS // 8 * FLOATS, multiply_sliver, pack_panels, dots, combine_rows
)
