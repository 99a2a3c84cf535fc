"""Transposes blocks of a matrix."""

from libc.stdint cimport uint16_t, uint32_t, uint64_t, uint8_t

from fastops._kernels.simd.transpose cimport SQUARES, square_side, transpose_square, transpose_squares
from fastops._kernels.tensor.micro.transpose cimport CRITICAL_STRIDE, Transpose, TransposeKernels

ctypedef fused element:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef inline void deinterleave(
    element* pixels, element* planes, Py_ssize_t step, Py_ssize_t count, int channels
) noexcept nogil:
    """Split pixels into planes. With constant `channels`, compilers use shuffles or structure loads."""
    cdef Py_ssize_t x, c
    for x in range(count):
        for c in range(channels):
            planes[c * step + x] = pixels[x * channels + c]


cdef inline void interleave(
    element* planes, Py_ssize_t step, element* pixels, Py_ssize_t count, int channels
) noexcept nogil:
    """Merge planes into pixels, which undoes `deinterleave`."""
    cdef Py_ssize_t x, c
    for x in range(count):
        for c in range(channels):
            pixels[x * channels + c] = planes[c * step + x]


cdef inline void in_squares(
    element* source, Py_ssize_t source_step, element* target, Py_ssize_t target_step, Py_ssize_t rows,
    Py_ssize_t columns, bint stacked, Py_ssize_t band,
) noexcept nogil:
    """Transpose a block in squares, going across `band` of them at a time.

    The last squares overlap their neighbours. With `stacked`, each step takes SQUARES of them.
    """
    cdef Py_ssize_t side = square_side(source), height = side * (<int> SQUARES if stacked else 1)
    cdef Py_ssize_t top = 0, i, y, x
    while top < rows:
        x = 0
        while x < columns:
            x = min(x, columns - side)
            for i in range(band):
                y = min(top + i * height, rows - height)
                if stacked:
                    transpose_squares(
                        source + y * source_step + x, source_step, target + x * target_step + y, target_step
                    )
                else:
                    transpose_square(
                        source + y * source_step + x, source_step, target + x * target_step + y, target_step
                    )
            x += side
        top += band * height


cdef void transpose(
    element* source, Py_ssize_t source_step, element* target, Py_ssize_t target_step, Py_ssize_t rows,
    Py_ssize_t columns,
) noexcept nogil:
    """Set target[x * target_step + y] to source[y * source_step + x], for a block that fits the cache."""
    cdef Py_ssize_t side = square_side(source), height = side * <int> SQUARES, y, x
    cdef Py_ssize_t in_a_line = 64 // (height * sizeof(element))
    if columns == source_step == 3:
        deinterleave(source, target, target_step, rows, 3)
    elif columns == source_step == 4:
        deinterleave(source, target, target_step, rows, 4)
    elif columns == source_step == 2:
        deinterleave(source, target, target_step, rows, 2)
    elif rows == target_step == 3:
        interleave(source, source_step, target, columns, 3)
    elif rows == target_step == 4:
        interleave(source, source_step, target, columns, 4)
    elif rows == target_step == 2:
        interleave(source, source_step, target, columns, 2)
    elif columns >= side and rows >= 4 * side and target_step * sizeof(element) % CRITICAL_STRIDE != 0:
        in_squares(source, source_step, target, target_step, rows, columns, True, in_a_line)
    elif columns >= side and rows >= height:
        in_squares(source, source_step, target, target_step, rows, columns, True, (rows - 1) // height + 1)
    elif columns >= side and rows >= side:
        in_squares(source, source_step, target, target_step, rows, columns, False, (rows - 1) // side + 1)
    elif rows < columns:
        for y in range(rows):
            for x in range(columns):
                target[x * target_step + y] = source[y * source_step + x]
    else:
        for x in range(columns):
            for y in range(rows):
                target[x * target_step + y] = source[y * source_step + x]


cdef TransposeKernels transpose_table
transpose_table.by_size[1] = <Transpose> transpose[uint8_t]
transpose_table.by_size[2] = <Transpose> transpose[uint16_t]
transpose_table.by_size[4] = <Transpose> transpose[uint32_t]
transpose_table.by_size[8] = <Transpose> transpose[uint64_t]
