"""Products of float32 with weights of 4 or 8 bits. Columns lie along the lanes, so no sum crosses them."""

from libc.stdint cimport int32_t
from libc.string cimport memset

from fastops._kernels.quantized.micro.block_matmul cimport (
    PANEL, BlockMatmulKernels, BlockMatrix, prepared_size,
)
from fastops._kernels.simd.block_levels cimport FETCHED_AHEAD, multiply_by_levels, zero_points
from fastops._kernels.simd.masked cimport load, splatf, store
from fastops._kernels.simd.prefetch cimport prefetch
from fastops._kernels.simd.vector cimport FLOATS, Vec, vand, vfloat, vload, vstore, vsum

cdef float[2][16] PLACE_FACTORS  # for 4 and 8 bits
PLACE_FACTORS = [[2.0 ** -(bits * place % 16) for place in range(16)] for bits in (4, 8)]


cdef void prepare_row(BlockMatrix* matrix, float* row, float* prepared) noexcept nogil:
    """Write the row, padded to whole blocks, and after it the negated sum of each block.

    `multiply_rows` masks a level but leaves it in its place in 16 bits, so the row is divided by that.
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
        prepared[padded + block] = -vsum(total)
    memset(prepared + matrix.depth, 0, (padded - matrix.depth) * sizeof(float))


cdef Py_ssize_t multiply_rows(
    BlockMatrix* matrix, float* prepared, Py_ssize_t rows, Py_ssize_t panel, float* out
) noexcept nogil:
    """Add to `out` the products of a panel with the first few rows from `prepare_row`. Returns how many."""
    return multiply_by_levels(matrix, prepared, prepared_size(matrix), rows, panel, out)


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
        zero, scale = zero_points(matrix[0], at), vload(matrix.scales + at)
        stop = min(block * matrix.block_size, end)
        while k < stop:
            word = vload(words + k // per_word * PANEL + column % PANEL)
            prefetch(<void*> (<size_t> (words + k // per_word * PANEL) + FETCHED_AHEAD))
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


cdef BlockMatmulKernels block_matmul_table = BlockMatmulKernels(prepare_row, multiply_rows, unpack)
