# Copies pieces of one size from here and there in a row, and puts them side by side.

from libc.string cimport memcpy

from fastops._kernels.simd.prefetch cimport prefetch_far


cdef struct Picks:
    Py_ssize_t* offsets
    Py_ssize_t count, size
    Py_ssize_t move, moves  # so many of the first can be copied as `move` bytes, a power of two

cdef struct Rows:
    char* first
    char* coming  # where to prefetch as many rows
    Py_ssize_t step
    char* out  # the picked rows follow each other


cdef inline Picks picks_at(
    Py_ssize_t* offsets, Py_ssize_t count, Py_ssize_t size, Py_ssize_t row_size
) noexcept nogil:
    cdef Py_ssize_t move = 1, moves = 0
    while move < size:
        move *= 2
    while moves < count and move <= min(32, row_size - offsets[moves], (count - moves) * size):
        moves += 1
    return Picks(offsets, count, size, move, moves)


cdef inline void pick_sized(Picks picks, Rows rows, Py_ssize_t height, size_t move) noexcept nogil:
    cdef Py_ssize_t group = 8 if move <= 2 else 4 if move <= 8 else 2, i = 0, offset, j, r
    cdef Py_ssize_t size = <Py_ssize_t> move if move <= 2 else picks.size, out_step = picks.count * size
    cdef char* out = rows.out
    while i + group <= picks.moves:
        for r in range(height):
            prefetch_far(rows.coming + r * rows.step + picks.offsets[i])
        for j in range(group):
            offset = picks.offsets[i + j]
            for r in range(height):
                memcpy(out + r * out_step + j * size, rows.first + r * rows.step + offset, move)
        i, out = i + group, out + group * size
    for r in range(height):
        out = rows.out + r * out_step
        for j in range(i, picks.moves):
            memcpy(out + j * size, rows.first + r * rows.step + picks.offsets[j], move)
        for j in range(picks.moves, picks.count):
            memcpy(out + j * size, rows.first + r * rows.step + picks.offsets[j], picks.size)


cdef inline void pick_rows(Picks* picks, Rows rows, Py_ssize_t height) noexcept nogil:
    """`height` is a small constant. With a constant size too, each memcpy is one move or two."""
    if picks.move == 1:
        pick_sized(picks[0], rows, height, 1)
    elif picks.move == 2:
        pick_sized(picks[0], rows, height, 2)
    elif picks.move == 4:
        pick_sized(picks[0], rows, height, 4)
    elif picks.move == 8:
        pick_sized(picks[0], rows, height, 8)
    elif picks.move == 16:
        pick_sized(picks[0], rows, height, 16)
    else:
        pick_sized(picks[0], rows, height, 32)
