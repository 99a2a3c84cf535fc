# Copies pieces of one size from here and there in a row, and puts them side by side.

from libc.string cimport memcpy

from fastops._kernels.simd.prefetch cimport prefetch_far


cdef enum:
    GATHER_MOVE = 32  # the most bytes that are copied with a constant size

cdef struct PixelGather:
    Py_ssize_t* offsets
    Py_ssize_t count, size
    Py_ssize_t move, moves  # so many of the first can be copied as `move` bytes, a power of two

cdef struct GatheredRows:
    char* first
    char* coming  # where to prefetch as many rows
    Py_ssize_t step
    char* out  # the gathered rows follow each other


cdef inline PixelGather gather_at(
    Py_ssize_t* offsets, Py_ssize_t count, Py_ssize_t size, Py_ssize_t row_size
) noexcept nogil:
    """Describe the copy of `count` pieces of `size` bytes, from these offsets in a row of `row_size`."""
    cdef Py_ssize_t move = 1, moves = 0
    while move < size:
        move *= 2
    while move <= GATHER_MOVE and moves < count and (
        move <= min(row_size - offsets[moves], (count - moves) * size)
    ):
        moves += 1
    return PixelGather(offsets, count, size, move, moves)


cdef inline void gather_sized(
    PixelGather gather, GatheredRows rows, Py_ssize_t height, size_t move
) noexcept nogil:
    cdef Py_ssize_t group = 8 if move <= 2 else 4 if move <= 8 else 2, i = 0, offset, j, r
    cdef Py_ssize_t size = <Py_ssize_t> move if move <= 2 else gather.size, out_step = gather.count * size
    cdef char* out = rows.out
    while i + group <= gather.moves:
        for r in range(height):
            prefetch_far(rows.coming + r * rows.step + gather.offsets[i])
        for j in range(group):
            offset = gather.offsets[i + j]
            for r in range(height):
                memcpy(out + r * out_step + j * size, rows.first + r * rows.step + offset, move)
        i, out = i + group, out + group * size
    for r in range(height):
        out = rows.out + r * out_step
        for j in range(i, gather.moves):
            memcpy(out + j * size, rows.first + r * rows.step + gather.offsets[j], move)
        for j in range(gather.moves, gather.count):
            memcpy(out + j * size, rows.first + r * rows.step + gather.offsets[j], gather.size)


cdef inline void gather_rows(PixelGather* gather, GatheredRows rows, Py_ssize_t height) noexcept nogil:
    """Gather from `height` rows, a small constant. With a constant size too, a memcpy is a move or two."""
    if gather.move == 1:
        gather_sized(gather[0], rows, height, 1)
    elif gather.move == 2:
        gather_sized(gather[0], rows, height, 2)
    elif gather.move == 4:
        gather_sized(gather[0], rows, height, 4)
    elif gather.move == 8:
        gather_sized(gather[0], rows, height, 8)
    elif gather.move == 16:
        gather_sized(gather[0], rows, height, 16)
    else:
        gather_sized(gather[0], rows, height, GATHER_MOVE)
