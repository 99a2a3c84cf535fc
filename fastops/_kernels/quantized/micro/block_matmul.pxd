from libc.stdint cimport int32_t, uint8_t


cdef enum:
    PANEL = 32  # columns; the same on every tier
    BLOCK_ROWS = 4  # that share the conversion of a weight

cdef struct BlockMatrix:  # weight = (level - zero point) * scale, with one of each for a block of the depth
    int32_t* words  # [panel][word of the depth][column]; each holds 32 / bits levels, the first lowest
    float* scales  # [panel][block][column]
    uint8_t* zero_levels  # laid out as the scales. If both are NULL, the zero point is 2 ** (bits - 1)
    float* zero_reals
    Py_ssize_t depth, columns, blocks, block_size
    int bits  # 4 or 8

cdef struct BlockMatmulKernels:
    void (*prepare_row)(BlockMatrix* matrix, float* row, float* prepared) noexcept nogil
    Py_ssize_t (*multiply_rows)(
        BlockMatrix* matrix, float* prepared, Py_ssize_t rows, Py_ssize_t panel, float* out
    ) noexcept nogil
    void (*unpack)(
        BlockMatrix* matrix, Py_ssize_t column, Py_ssize_t start, Py_ssize_t end, float* out, Py_ssize_t step
    ) noexcept nogil


cdef inline Py_ssize_t prepared_size(BlockMatrix* matrix) noexcept nogil:
    """Return the floats that `prepare_row` writes."""
    return matrix.blocks * (matrix.block_size + 1)
