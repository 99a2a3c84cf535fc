# Copies pieces of one size from here and there in a row, and puts them side by side.

from libc.string cimport memcpy

from fastops._kernels.micro.ahead cimport prefetch_far

cdef struct Picks:
    Py_ssize_t* offsets
    Py_ssize_t count, size
    Py_ssize_t move, moves  # so many of the first can be copied as `move` bytes, a power of two


cdef inline Picks picks_at(
    Py_ssize_t* offsets, Py_ssize_t count, Py_ssize_t size, Py_ssize_t row_size
) noexcept nogil:
    cdef Py_ssize_t move = 1, moves = 0
    while move < size:
        move *= 2
    while moves < count and move <= min(32, row_size - offsets[moves], (count - moves) * size):
        moves += 1
    return Picks(offsets, count, size, move, moves)


cdef inline void pick_sized(Picks picks, char* row, char* coming, char* out, size_t move) noexcept nogil:
    cdef Py_ssize_t group = 8 if move <= 2 else 4 if move <= 8 else 2, i = 0, j
    while i + group <= picks.moves:
        prefetch_far(coming + picks.offsets[i])
        for j in range(group):
            memcpy(out + j * picks.size, row + picks.offsets[i + j], move)
        i, out = i + group, out + group * picks.size
    for j in range(picks.moves - i):
        memcpy(out + j * picks.size, row + picks.offsets[i + j], move)


cdef inline void pick(Picks* picks, char* row, char* coming, char* out) noexcept nogil:
    """`coming` is a row to prefetch. With a constant size each memcpy is one move or two."""
    cdef Py_ssize_t i
    if picks.move == 1:
        pick_sized(Picks(picks.offsets, picks.count, 1, 1, picks.moves), row, coming, out, 1)
    elif picks.move == 2:
        pick_sized(Picks(picks.offsets, picks.count, 2, 2, picks.moves), row, coming, out, 2)
    elif picks.move == 4:
        pick_sized(picks[0], row, coming, out, 4)
    elif picks.move == 8:
        pick_sized(picks[0], row, coming, out, 8)
    elif picks.move == 16:
        pick_sized(picks[0], row, coming, out, 16)
    else:
        pick_sized(picks[0], row, coming, out, 32)
    for i in range(picks.moves, picks.count):
        memcpy(out + i * picks.size, row + picks.offsets[i], picks.size)
