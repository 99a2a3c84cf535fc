# A contiguous array seen as (outer, length, inner): each of its outer * inner groups has `length` members.
# Narrow rows are folded, `fold` at a time, into one that suits the vectors; wide ones are cut into tiles.
# The members are cut into parts. All of it follows from the shape, so the thread count changes no sum.

from fastops._kernels.core.caches cimport L2_BYTES
from fastops._kernels.core.context cimport divide_up, round_up


cdef enum:  # estimates; another value would change the order of the sums
    NARROW_TILE = 1024  # groups
    WIDE_TILE = 4096  # where rows are to be longer than a narrow tile
    PART_BYTES = L2_BYTES  # the least that is worth a part of its own
    PART_MEMBERS = 256  # likewise, since each part starts and ends with a pass over its groups
    ENOUGH_TASKS = 64  # to share among threads

cdef struct GroupShape:
    Py_ssize_t outer, length, inner

cdef struct ReductionGroups:
    Py_ssize_t outer, length, inner
    Py_ssize_t fold, tiles, tile_width, parts, part_length

cdef struct GroupTask:
    Py_ssize_t part, group, width  # it covers `width` groups from `group` on
    Py_ssize_t offset, length  # and `length` of their members from element `offset` on


cdef inline ReductionGroups cut_groups(
    GroupShape shape, Py_ssize_t least_width, Py_ssize_t size
) noexcept nogil:
    """Choose the fold, tiles and parts for elements of `size` bytes and rows of `least_width` or more."""
    cdef Py_ssize_t outer = shape.outer, length = shape.length, inner = shape.inner, fold = 1, parts
    cdef Py_ssize_t tiles = divide_up(inner, WIDE_TILE if least_width > NARROW_TILE else NARROW_TILE)
    cdef Py_ssize_t width = divide_up(inner, tiles)
    while tiles == 1 and inner * fold < least_width and 2 * fold <= length:
        fold *= 2
    parts = min(length * width * size // PART_BYTES, length // PART_MEMBERS, ENOUGH_TASKS // (outer * tiles))
    cdef Py_ssize_t part_length = round_up(divide_up(length, max(parts, 1)), 8 * fold)
    tiles, parts = divide_up(inner, width), divide_up(length, part_length)
    return ReductionGroups(outer, length, inner, fold, tiles, width, parts, part_length)


cdef inline Py_ssize_t count_tasks(ReductionGroups* groups) noexcept nogil:
    return groups.outer * groups.tiles * groups.parts


cdef inline GroupTask task_at(ReductionGroups* groups, Py_ssize_t number) noexcept nogil:
    """Return the task with this number. The parts of one tile have consecutive numbers."""
    cdef Py_ssize_t part = number % groups.parts, start = part * groups.part_length
    cdef Py_ssize_t column = number // groups.parts % groups.tiles * groups.tile_width
    cdef Py_ssize_t outer = number // (groups.parts * groups.tiles)
    return GroupTask(
        part,
        outer * groups.inner + column,
        min(groups.tile_width, groups.inner - column),
        (outer * groups.length + start) * groups.inner + column,
        min(groups.part_length, groups.length - start),
    )
