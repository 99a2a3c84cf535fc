"""CentredSums and affine maps in float32, for the normalizations of neural networks. Any count will do."""

from fastops._kernels.nn.micro.norms cimport NORM_PREFETCH_FLOATS, Affine, CentredSums, NormKernels
from fastops._kernels.simd.masked cimport load, load_or, splatf, store
from fastops._kernels.simd.prefetch cimport prefetch
from fastops._kernels.simd.vector cimport FLOATS, Vec, vfma, vload, vsum


cdef enum:
    NORM_VECTORS = 4


cdef CentredSums sum_row(float* source, Py_ssize_t count, float centre) noexcept nogil:
    """Return the sums of a row's values less `centre`, and of their squares."""
    cdef Vec[float] plain[NORM_VECTORS]
    cdef Vec[float] squares[NORM_VECTORS]
    cdef Vec[float] middle = splatf(centre), value
    cdef Py_ssize_t x = 0, j
    for j in range(NORM_VECTORS):
        plain[j] = squares[j] = splatf(0)
    while x + NORM_VECTORS * FLOATS <= count:
        for j in range(NORM_VECTORS):
            if j * FLOATS % 16 == 0:
                prefetch(source + x + j * FLOATS + NORM_PREFETCH_FLOATS)
            value = vload(source + x + j * FLOATS) - middle
            plain[j], squares[j] = plain[j] + value, vfma(value, value, squares[j])
        x += NORM_VECTORS * FLOATS
    plain[0] = (plain[0] + plain[1]) + (plain[2] + plain[3])
    squares[0] = (squares[0] + squares[1]) + (squares[2] + squares[3])
    while x < count:
        value = load_or(source + x, min(count - x, <int> FLOATS), middle) - middle
        plain[0], squares[0] = plain[0] + value, vfma(value, value, squares[0])
        x += FLOATS
    return CentredSums(vsum(plain[0]), vsum(squares[0]))


cdef inline void sum_vectors(
    float* source, Py_ssize_t rows, Py_ssize_t step, float* centres, float* plain, float* squares,
    Py_ssize_t count, int vectors,
) noexcept nogil:
    """Write the sums of `vectors` times `count` columns, as `sum_columns` does."""
    cdef Vec[float] middle[NORM_VECTORS]
    cdef Vec[float] first[NORM_VECTORS]
    cdef Vec[float] second[NORM_VECTORS]
    cdef Vec[float] value
    cdef Py_ssize_t y, j
    for j in range(vectors):
        middle[j] = load(centres + j * FLOATS, count)
        first[j] = second[j] = splatf(0)
    for y in range(rows):
        for j in range(vectors):
            value = load(source + y * step + j * FLOATS, count) - middle[j]
            first[j], second[j] = first[j] + value, vfma(value, value, second[j])
    for j in range(vectors):
        store(plain + j * FLOATS, first[j], count)
        store(squares + j * FLOATS, second[j], count)


cdef void sum_columns(
    float* source, Py_ssize_t rows, Py_ssize_t step, Py_ssize_t columns, float* centres, float* plain,
    float* squares,
) noexcept nogil:
    """Write the sums of each column's values less its own centre, and of their squares."""
    cdef Py_ssize_t x = 0
    while x + NORM_VECTORS * FLOATS <= columns:
        sum_vectors(source + x, rows, step, centres + x, plain + x, squares + x, FLOATS, NORM_VECTORS)
        x += NORM_VECTORS * FLOATS
    while x < columns:
        sum_vectors(source + x, rows, step, centres + x, plain + x, squares + x, min(columns - x, FLOATS), 1)
        x += FLOATS


cdef float add_row(float* source, Py_ssize_t count) noexcept nogil:
    """Return the sum of a row's values."""
    cdef Vec[float] sums[NORM_VECTORS]
    cdef Py_ssize_t x = 0, j
    for j in range(NORM_VECTORS):
        sums[j] = splatf(0)
    while x + NORM_VECTORS * FLOATS <= count:
        for j in range(NORM_VECTORS):
            if j * FLOATS % 16 == 0:
                prefetch(source + x + j * FLOATS + NORM_PREFETCH_FLOATS)
            sums[j] = sums[j] + vload(source + x + j * FLOATS)
        x += NORM_VECTORS * FLOATS
    sums[0] = (sums[0] + sums[1]) + (sums[2] + sums[3])
    while x < count:
        sums[0] = sums[0] + load(source + x, min(count - x, <int> FLOATS))
        x += FLOATS
    return vsum(sums[0])


cdef inline void add_rows(
    float* source, int rows, Py_ssize_t step, float* sums, Py_ssize_t count
) noexcept nogil:
    cdef Vec[float] total = load(source, count)
    cdef int y
    for y in range(1, rows):
        total = total + load(source + y * step, count)
    store(sums, load(sums, count) + total, count)


cdef void add_columns(
    float* source, Py_ssize_t rows, Py_ssize_t step, Py_ssize_t columns, float* sums
) noexcept nogil:
    """Add each column to its sum. The rows are read as four streams, which memory serves faster than one."""
    cdef Py_ssize_t quarter = rows // 4, whole = columns - columns % FLOATS, x, y
    for y in range(quarter):
        for x in range(whole // FLOATS):
            add_rows(source + y * step + x * FLOATS, 4, quarter * step, sums + x * FLOATS, FLOATS)
        if whole < columns:
            add_rows(source + y * step + whole, 4, quarter * step, sums + whole, columns - whole)
    for y in range(4 * quarter, rows):
        x = 0
        while x < columns:
            add_rows(source + y * step + x, 1, 0, sums + x, min(columns - x, <int> FLOATS))
            x += FLOATS


cdef inline void scale_vector(
    float* source, Py_ssize_t x, Py_ssize_t count, Affine affine, float* weights, float* biases, float* out
) noexcept nogil:
    cdef Vec[float] value = load(source + x, count) - splatf(affine.centre)
    value = vfma(value, splatf(affine.scale), splatf(affine.bias))
    if weights != NULL:
        value = value * load(weights + x, count)
    if biases != NULL:
        value = value + load(biases + x, count)
    store(out + x, value, count)


cdef void scale_row(
    float* source, Py_ssize_t count, Affine affine, float* weights, float* biases, float* out
) noexcept nogil:
    """Write affine(source) * weights + biases, either of which may be NULL. `out` may be `source`."""
    cdef Py_ssize_t x = 0
    while x + <int> FLOATS <= count:
        prefetch(<void*> (<size_t> (source + x) + count * sizeof(float)))  # the next row
        scale_vector(source, x, FLOATS, affine, weights, biases, out)
        x += FLOATS
    if x < count:
        scale_vector(source, x, count - x, affine, weights, biases, out)


cdef inline void scale_apart(
    float* source, Py_ssize_t x, Py_ssize_t count, float* centres, float* scales, float* biases, float* out
) noexcept nogil:
    cdef Vec[float] value = load(source + x, count) - load(centres + x, count)
    store(out + x, vfma(value, load(scales + x, count), load(biases + x, count)), count)


cdef void scale_columns(
    float* source, Py_ssize_t rows, Py_ssize_t step, Py_ssize_t columns, float* centres, float* scales,
    float* biases, float* out,
) noexcept nogil:
    """Apply its own affine map to each column. `out` has the same step, and may be `source`."""
    cdef Py_ssize_t x, _
    for _ in range(rows):
        x = 0
        while x + <int> FLOATS <= columns:
            scale_apart(source, x, FLOATS, centres, scales, biases, out)
            x += FLOATS
        if x < columns:
            scale_apart(source, x, columns - x, centres, scales, biases, out)
        source, out = source + step, out + step


cdef NormKernels norms_table = NormKernels(
    sum_row, sum_columns, add_row, add_columns, scale_row, scale_columns
)
