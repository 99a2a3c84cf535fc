# A contiguous array seen as (outer, length, inner): each of its outer * inner groups has `length` members.
# Narrow rows are folded, `fold` at a time, into one that suits the vectors; wide ones are cut into tiles.
# The members are cut into parts. All of it follows from the shape, so the thread count changes no sum.

from fastops._kernels.core.context cimport divide_up, round_up


cdef struct Groups:
    Py_ssize_t outer, length, inner
    Py_ssize_t fold, tiles, tile_width, parts, part_length

cdef struct Piece:  # one task
    Py_ssize_t part, group, width  # it covers `width` groups from `group` on
    Py_ssize_t offset, length  # and `length` of their members from element `offset` on


cdef inline Groups divide(
    Py_ssize_t outer, Py_ssize_t length, Py_ssize_t inner, Py_ssize_t least_width, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t fold = 1, tiles = divide_up(inner, 4096 if least_width > 1024 else 1024), parts
    cdef Py_ssize_t width = divide_up(inner, tiles)
    while tiles == 1 and inner * fold < least_width and 2 * fold <= length:
        fold *= 2
    parts = max(1, min(length * width * size >> 19, length >> 8, 64 // (outer * tiles)))
    cdef Py_ssize_t part_length = round_up(divide_up(length, parts), 8 * fold)
    tiles, parts = divide_up(inner, width), divide_up(length, part_length)
    return Groups(outer, length, inner, fold, tiles, width, parts, part_length)


cdef inline Py_ssize_t count_pieces(Groups* groups) noexcept nogil:
    return groups.outer * groups.tiles * groups.parts


cdef inline Piece piece_of(Groups* groups, Py_ssize_t task) noexcept nogil:
    cdef Py_ssize_t part = task % groups.parts, start = part * groups.part_length
    cdef Py_ssize_t column = task // groups.parts % groups.tiles * groups.tile_width
    cdef Py_ssize_t outer = task // (groups.parts * groups.tiles)
    return Piece(
        part,
        outer * groups.inner + column,
        min(groups.tile_width, groups.inner - column),
        (outer * groups.length + start) * groups.inner + column,
        min(groups.part_length, groups.length - start),
    )
