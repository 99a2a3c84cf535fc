"""Products of float32 with weights of 4 or 8 bits. Columns lie along the lanes, so no sum crosses them."""

from libc.stdint cimport int32_t
from libc.string cimport memset

from fastops._kernels.quantized.micro.block_matmul cimport PANEL, BlockMatmulKernels, BlockMatrix
from fastops._kernels.simd.masked cimport load, splatf, store
from fastops._kernels.simd.prefetch cimport prefetch
from fastops._kernels.simd.vector cimport FLOATS, Vec, vand, vfloat, vfma, vload, vload_as, vstore, vsum

cdef enum:
    SIDE_BY_SIDE = 4 - 2 * (FLOATS // 16)  # vectors of columns, each with two sums
    FETCHED_AHEAD = 2048  # bytes

cdef float[2][16] PLACE_FACTORS  # for 4 and 8 bits
PLACE_FACTORS = [[2.0 ** -(bits * place % 16) for place in range(16)] for bits in (4, 8)]


cdef void prepare_row(BlockMatrix* matrix, float* row, float* prepared) noexcept nogil:
    """Write the row, padded to whole blocks, and after it the sum of each block.

    `multiply_row` masks a level but leaves it in its place within 16 bits, so the row is divided by that.
    """
    cdef Py_ssize_t padded = matrix.blocks * matrix.block_size, block, x, end, count
    cdef float* factors = PLACE_FACTORS[matrix.bits // 8]
    cdef Vec[float] total, values
    for block in range(matrix.blocks):
        total, end = splatf(0), min((block + 1) * matrix.block_size, matrix.depth)
        x = block * matrix.block_size
        while x < end:
            count = min(end - x, <Py_ssize_t> FLOATS)
            values = load(row + x, count)
            total = total + values
            store(prepared + x, values * vload(factors + (x & 3)), count)
            x += FLOATS
        prepared[padded + block] = vsum(total)
    memset(prepared + matrix.depth, 0, (padded - matrix.depth) * sizeof(float))


cdef inline Vec[float] zero_points(BlockMatrix* matrix, Py_ssize_t at) noexcept nogil:
    if matrix.zero_levels != NULL:
        return vload_as(matrix.zero_levels + at, <float> 0)
    if matrix.zero_reals != NULL:
        return vload(matrix.zero_reals + at)
    return splatf(1 << (matrix.bits - 1))


cdef inline void add_words(int32_t* words, float* row, Vec[float]* sums, int bits) noexcept nogil:
    """Add the products of one word of each column to its two sums."""
    cdef Vec[int32_t] halves[SIDE_BY_SIDE]
    cdef Vec[int32_t] mask
    cdef Vec[float] value
    cdef int half, place, v, at
    for half in range(2):
        for v in range(SIDE_BY_SIDE):
            halves[v] = vload(words + v * FLOATS) >> (16 * half)
        for place in range(16 // bits):
            value = splatf(row[half * (16 // bits) + place])
            mask = splati(((1 << bits) - 1) << (bits * place))
            for v in range(SIDE_BY_SIDE):
                at = 2 * v + (place & 1)
                sums[at] = vfma(vfloat(vand(halves[v], mask)), value, sums[at])


cdef inline void multiply_columns(
    BlockMatrix* matrix, float* prepared, Py_ssize_t panel, Py_ssize_t column, float* out, int bits
) noexcept nogil:
    cdef Py_ssize_t per_word = 32 // bits, length = matrix.block_size // per_word, block, _, v
    cdef Py_ssize_t at = panel * matrix.blocks * PANEL + column
    cdef int32_t* words = matrix.words + panel * matrix.blocks * length * PANEL + column
    cdef float* block_sums = prepared + matrix.blocks * matrix.block_size
    cdef Vec[float] totals[SIDE_BY_SIDE]
    cdef Vec[float] sums[2 * SIDE_BY_SIDE]
    for v in range(SIDE_BY_SIDE):
        totals[v] = splatf(0)
    for block in range(matrix.blocks):
        for v in range(SIDE_BY_SIDE):
            sums[2 * v] = zero_points(matrix, at + v * FLOATS) * splatf(-block_sums[block])
            sums[2 * v + 1] = splatf(0)
        for _ in range(length):
            prefetch(<void*> (<size_t> words + FETCHED_AHEAD))
            prefetch(<void*> (<size_t> words + FETCHED_AHEAD + 64))
            add_words(words, prepared, &sums[0], bits)
            words, prepared = words + PANEL, prepared + per_word
        prefetch(<void*> (<size_t> (matrix.scales + at) + FETCHED_AHEAD // 4))
        prefetch(<void*> (<size_t> (matrix.scales + at) + FETCHED_AHEAD // 4 + 64))
        for v in range(SIDE_BY_SIDE):
            sums[2 * v] = sums[2 * v] + sums[2 * v + 1]
            totals[v] = vfma(sums[2 * v], vload(matrix.scales + at + v * FLOATS), totals[v])
        at += PANEL
    for v in range(SIDE_BY_SIDE):
        vstore(out + column + v * FLOATS, totals[v])


cdef void multiply_row(BlockMatrix* matrix, float* prepared, Py_ssize_t panel, float* out) noexcept nogil:
    """Write the products of a row from `prepare_row` with all the columns of a panel."""
    cdef Py_ssize_t part, column
    for part in range(PANEL // (SIDE_BY_SIDE * FLOATS)):
        column = part * SIDE_BY_SIDE * FLOATS
        if matrix.bits == 4:
            multiply_columns(matrix, prepared, panel, column, out, 4)
        else:
            multiply_columns(matrix, prepared, panel, column, out, 8)


cdef inline void unpack_bits(
    BlockMatrix* matrix, Py_ssize_t column, Py_ssize_t k, Py_ssize_t end, float* out, Py_ssize_t step,
    int bits,
) noexcept nogil:
    cdef Py_ssize_t per_word = 32 // bits, panel = column // PANEL, block = k // matrix.block_size, stop, at
    cdef int32_t* words = matrix.words + panel * (matrix.blocks * matrix.block_size // per_word) * PANEL
    cdef Vec[int32_t] word, mask = splati((1 << bits) - 1)
    cdef Vec[float] zero, scale
    cdef int place
    while k < end:
        at, block = (panel * matrix.blocks + block) * PANEL + column % PANEL, block + 1
        zero, scale = zero_points(matrix, at), vload(matrix.scales + at)
        stop = min(block * matrix.block_size, end)
        while k < stop:
            word = vload(words + k // per_word * PANEL + column % PANEL)
            if k % per_word == 0 and k + per_word <= stop:
                for place in range(per_word):
                    vstore(out + place * step, (vfloat(vand(word >> (bits * place), mask)) - zero) * scale)
                k, out = k + per_word, out + per_word * step
            else:
                vstore(out, (vfloat(vand(word >> <int> (k % per_word * bits), mask)) - zero) * scale)
                k, out = k + 1, out + step


cdef void unpack(
    BlockMatrix* matrix, Py_ssize_t column, Py_ssize_t start, Py_ssize_t end, float* out, Py_ssize_t step
) noexcept nogil:
    """Write a vector of columns as float32, for the depths from `start` to `end`, which lie `step` apart."""
    if matrix.bits == 4:
        unpack_bits(matrix, column, start, end, out, step, 4)
    else:
        unpack_bits(matrix, column, start, end, out, step, 8)


cdef BlockMatmulKernels block_matmul_table = BlockMatmulKernels(prepare_row, multiply_row, unpack)
