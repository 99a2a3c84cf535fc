"""Softmax and its logarithm: the largest value, the exponentials of the rest less it, and their share."""

from libc.math cimport INFINITY, log1pf

from fastops._kernels.core.caches cimport L1_BYTES
from fastops._kernels.nn.micro.softmax cimport SoftmaxKernels
from fastops._kernels.simd.masked cimport load, load_or, splatf, store
from fastops._kernels.simd.math cimport exp_of_negative
from fastops._kernels.simd.prefetch cimport prefetch
from fastops._kernels.simd.vector cimport FLOATS, Vec, vfma, vlargest, vload, vmax, vstore, vsum


cdef enum:
    SOFTMAX_VECTORS = 4
    MOST_LANES = 16
    SOFTMAX_CHUNK = 64  # terms summed in float32 before they go into a float64, which bounds the error
    SOFTMAX_ROWS = 4  # rows that go through each pass together, so that their reductions overlap
    ULPS = 16777216  # in 1, of a float32 just below it
    LONG_ROW = <int> L1_BYTES // (8 * SOFTMAX_ROWS)  # floats; beyond it, rows and results do not fit


cdef inline float largest_in_row(float* source, Py_ssize_t count) noexcept nogil:
    """Return the largest value. A NaN may be passed over; it spoils the sum anyway."""
    cdef Vec[float] maximum[SOFTMAX_VECTORS]
    cdef Py_ssize_t x = 0, j
    for j in range(SOFTMAX_VECTORS):
        maximum[j] = splatf(-INFINITY)
    while x + SOFTMAX_VECTORS * FLOATS <= count:
        for j in range(SOFTMAX_VECTORS):
            maximum[j] = vmax(maximum[j], vload(source + x + j * FLOATS))
        x += SOFTMAX_VECTORS * FLOATS
    maximum[0] = vmax(vmax(maximum[0], maximum[1]), vmax(maximum[2], maximum[3]))
    while x < count:
        maximum[0] = vmax(maximum[0], load_or(source + x, min(count - x, <int> FLOATS), maximum[0]))
        x += FLOATS
    return vlargest(maximum[0])


cdef inline Vec[float] exponential_term(
    float* source, Py_ssize_t count, Vec[float] maximum, bint log, float* out, Vec[float]* ones
) noexcept nogil:
    """Return exp(source - maximum), and store it unless the logarithm is wanted.

    For a logarithm, terms of 1 are counted in `ones` instead, since they would swallow tiny ones.
    """
    cdef Vec[float] value = exp_of_negative(load_or(source, count, splatf(-INFINITY)) - maximum), one
    if not log:
        store(out, value, count)
        return value
    one = vmax(vfma(value, splatf(ULPS), splatf(1 - ULPS)), splatf(0))
    ones[0] = ones[0] + one
    return value - one


cdef inline float sum_exponentials(
    float* source, Py_ssize_t count, float maximum, bint log, float* out, Py_ssize_t ahead
) noexcept nogil:
    """Return the sum of a row's terms, or for a logarithm that sum less 1."""
    cdef Py_ssize_t whole = count - count % <int> FLOATS, x = 0, end
    cdef double total = 0, whole_terms = -1
    cdef Vec[float] part, ones
    while x < count:
        end, part, ones = min(whole, x + SOFTMAX_CHUNK * FLOATS), splatf(0), splatf(0)
        while x < end:
            prefetch(<void*> (<size_t> (source + x) + ahead))
            prefetch(<void*> (<size_t> (out + x) + ahead))
            part = part + exponential_term(source + x, FLOATS, splatf(maximum), log, out + x, &ones)
            x += FLOATS
        if x == whole < count:
            part = part + exponential_term(source + x, count - x, splatf(maximum), log, out + x, &ones)
            x = count
        total += vsum(part)
        if log:
            whole_terms += vsum(ones)
    return total + whole_terms if log else total


cdef inline void store_softmax(
    float* source, Py_ssize_t count, Vec[float] maximum, Vec[float] factor, bint log, float* out
) noexcept nogil:
    """Store one vector of the result.

    `factor` is the logarithm or the reciprocal of the sum. Adding it to a large `maximum` would lose it.
    """
    if log:
        store(out, load(source, count) - maximum - factor, count)
    else:
        store(out, load(out, count) * factor, count)


cdef inline void softmax_of_rows(
    float* source, Py_ssize_t rows, Py_ssize_t count, bint log, float* out
) noexcept nogil:
    """Take a few rows through each step together: maximum, sum, its reciprocal or logarithm, and result."""
    cdef float maximum[SOFTMAX_ROWS]
    cdef float factor[SOFTMAX_ROWS]
    cdef Py_ssize_t ahead = min(rows * count, 4 * LONG_ROW) * sizeof(float), y, x, end
    for y in range(rows):
        maximum[y] = largest_in_row(source + y * count, count)
    for y in range(rows):
        factor[y] = sum_exponentials(source + y * count, count, maximum[y], log, out + y * count, ahead)
    for y in range(rows):
        factor[y] = log1pf(factor[y]) if log else 1 / factor[y]
    for y in range(rows):
        x, end = y * count, (y + 1) * count
        while x + <int> FLOATS <= end:
            store_softmax(source + x, FLOATS, splatf(maximum[y]), splatf(factor[y]), log, out + x)
            x += FLOATS
        if x < end:
            store_softmax(source + x, end - x, splatf(maximum[y]), splatf(factor[y]), log, out + x)


cdef void along_rows(float* source, Py_ssize_t rows, Py_ssize_t count, bint log, float* out) noexcept nogil:
    """Write the softmax of each row of a contiguous matrix. `out` may be `source`."""
    cdef Py_ssize_t y = 0, together = SOFTMAX_ROWS if count <= LONG_ROW else 1
    while y < rows:
        if log:
            softmax_of_rows(source + y * count, min(together, rows - y), count, True, out + y * count)
        else:
            softmax_of_rows(source + y * count, min(together, rows - y), count, False, out + y * count)
        y += together


cdef inline void put_aside(Vec[float]* parts, double* totals, int vectors) noexcept nogil:
    """Add each lane's float32 sum to its float64 total, and clear it."""
    cdef float spilled[SOFTMAX_VECTORS * MOST_LANES]
    cdef Py_ssize_t j
    for j in range(vectors):
        vstore(&spilled[j * FLOATS], parts[j])
        parts[j] = splatf(0)
    for j in range(vectors * FLOATS):
        totals[j] += spilled[j]


cdef inline void softmax_of_columns(
    float* source, Py_ssize_t rows, Py_ssize_t step, Py_ssize_t count, bint log, float* out, int vectors
) noexcept nogil:
    """Write the softmax of `vectors` times `count` columns, with a lane for each."""
    cdef Vec[float] maximum[SOFTMAX_VECTORS]
    cdef Vec[float] part[SOFTMAX_VECTORS]
    cdef Vec[float] ones[SOFTMAX_VECTORS]
    cdef float spilled[SOFTMAX_VECTORS * MOST_LANES]
    cdef double total[SOFTMAX_VECTORS * MOST_LANES]
    cdef double whole_terms[SOFTMAX_VECTORS * MOST_LANES]
    cdef Py_ssize_t y, j, at
    for j in range(vectors):
        maximum[j], part[j], ones[j] = splatf(-INFINITY), splatf(0), splatf(0)
    for j in range(vectors * FLOATS):
        total[j], whole_terms[j] = 0, -1
    for y in range(rows):
        for j in range(vectors):
            maximum[j] = vmax(maximum[j], load(source + y * step + j * FLOATS, count))
    for y in range(rows):
        for j in range(vectors):
            at = y * step + j * FLOATS
            prefetch(<void*> (<size_t> (source + at) + SOFTMAX_VECTORS * FLOATS * sizeof(float)))
            prefetch(<void*> (<size_t> (out + at) + SOFTMAX_VECTORS * FLOATS * sizeof(float)))
            part[j] = part[j] + exponential_term(source + at, count, maximum[j], log, out + at, &ones[j])
        if y % SOFTMAX_CHUNK == SOFTMAX_CHUNK - 1 or y == rows - 1:
            if log:
                put_aside(ones, whole_terms, vectors)
            put_aside(part, total, vectors)
    for j in range(vectors * FLOATS):
        spilled[j] = log1pf(total[j] + whole_terms[j]) if log else 1 / <float> total[j]
    for y in range(rows):
        for j in range(vectors):
            at = y * step + j * FLOATS
            store_softmax(source + at, count, maximum[j], vload(&spilled[j * FLOATS]), log, out + at)


cdef void down_columns(
    float* source, Py_ssize_t rows, Py_ssize_t step, Py_ssize_t columns, bint log, float* out
) noexcept nogil:
    """Write the softmax of the first `columns` columns. `out` has the same step, and may be `source`."""
    cdef Py_ssize_t x = 0
    while x + SOFTMAX_VECTORS * FLOATS <= columns:
        softmax_of_columns(source + x, rows, step, FLOATS, log, out + x, SOFTMAX_VECTORS)
        x += SOFTMAX_VECTORS * FLOATS
    while x < columns:
        softmax_of_columns(source + x, rows, step, min(columns - x, <int> FLOATS), log, out + x, 1)
        x += FLOATS


cdef SoftmaxKernels softmax_table = SoftmaxKernels(along_rows, down_columns)
