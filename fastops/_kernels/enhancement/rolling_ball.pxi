"""Erodes floats by heights that are symmetric along each axis, as those of a ball are.

Rounding is monotonic, so of the pixels that share a height only the least needs the addition.
"""

cimport numpy as cnp
from cython cimport floating
from libc.math cimport INFINITY
from libc.string cimport memcpy

from fastops._kernels.core.drivers cimport keep_going
from fastops._kernels.enhancement.micro.rolling_ball cimport LowerRow


cdef enum:
    BALL_ROWS = 16  # of a tile
    BALL_COLUMNS = 512  # a multiple of what the micro-kernel rounds its count up to

cdef double BALL_CELL_NS = 0.15  # an estimate, for each pixel and cell of the corner

cdef struct BallJob:
    LowerRow lower
    char* source
    char* target
    char* rises
    Py_ssize_t* radii
    Py_ssize_t* sides  # of the corner
    Tiling tiling
    bint single


cdef bint fold_rows(
    BallJob* job, Box* tile, Py_ssize_t y, Py_ssize_t line, floating* folded
) noexcept nogil:
    """Store the least of the rows that a line of the corner stands for. Return whether one exists."""
    cdef Py_ssize_t* shape = job.tiling.whole.length
    cdef Py_ssize_t radius = job.radii[line], left = tile.start[2], dz = line // job.sides[1], i, x, z, at
    cdef Py_ssize_t dy = line % job.sides[1], first = max(-radius, -left)
    cdef Py_ssize_t end = min(tile.length[2] + radius, shape[2] - left)
    cdef floating* row
    cdef bint found = False
    for x in range(-radius, first):
        folded[x] = INFINITY
    for x in range(end, tile.length[2] + radius):
        folded[x] = INFINITY
    for i in range(4 if dz else 2):
        z, at = tile.start[0] + (dz if i & 2 else -dz), y + (dy if i & 1 else -dy)
        if 0 <= z < shape[0] and 0 <= at < shape[1]:
            row = <floating*> job.source + (z * shape[1] + at) * shape[2] + left
            if found:
                for x in range(first, end):
                    folded[x] = min(folded[x], row[x])
            else:
                memcpy(folded + first, row + first, (end - first) * sizeof(floating))
            found = True
    return found


cdef void roll_over_tile(BallJob* job, Box tile, floating* lowest, Worker* worker) noexcept nogil:
    cdef Py_ssize_t* shape = job.tiling.whole.length
    cdef floating* folded = lowest + <int> BALL_COLUMNS + job.sides[2]
    cdef Py_ssize_t count = tile.length[2], y, x, line, at
    for y in range(tile.start[1], tile.start[1] + tile.length[1]):
        if not keep_going(worker.context, worker.number):
            return
        for x in range(count):
            lowest[x] = INFINITY
        for line in range(job.sides[0] * job.sides[1]):
            if job.radii[line] >= 0 and fold_rows(job, &tile, y, line, folded):
                job.lower(folded, <floating*> job.rises + line * job.sides[2], job.radii[line], lowest, count)
        at = (tile.start[0] * shape[1] + y) * shape[2] + tile.start[2]
        memcpy(<floating*> job.target + at, lowest, count * sizeof(floating))


cdef void roll_over_tiles(void* argument, Py_ssize_t start, Py_ssize_t end, Worker* worker) noexcept nogil:
    cdef BallJob* job = <BallJob*> argument
    cdef Py_ssize_t number
    for number in range(start, end):
        if job.single:
            roll_over_tile(job, tile_at(&job.tiling, number), <float*> worker.scratch, worker)
        else:
            roll_over_tile(job, tile_at(&job.tiling, number), <double*> worker.scratch, worker)


def roll_ball(cnp.ndarray source not None, target, cnp.ndarray rises not None, radii):
    """Fill the target with the least sums of a float volume's pixels and their rises. No sum may be NaN.

    `rises` is the kernel's corner from its centre on, and `radii` has each line's last finite place, or -1.
    """
    cdef BallJob job
    if source.ndim != 3 or rises.ndim != 3:
        raise ValueError("the source and the rises need three axes")
    job.single, job.sides = is_single(source), <Py_ssize_t*> rises.shape
    job.lower = enhancement_kernels().rolling_ball.lower[not job.single]
    cdef int number = float_number(job.single)
    cdef Py_ssize_t size = cnp.PyArray_SIZE(source), lines = job.sides[0] * job.sides[1], line
    job.source, job.target = data_of(source, number, size), data_of(target, number, size)
    job.rises = data_of(rises, number, lines * job.sides[2])
    job.radii = <Py_ssize_t*> data_of(radii, cnp.NPY_INTP, lines)
    cdef double cells = 0
    for line in range(lines):
        if job.radii[line] >= job.sides[2]:
            raise ValueError("a radius lies beyond the rises")
        cells += max(job.radii[line] + 1, 0)
    cdef Box whole = box_of(source.shape[0], source.shape[1], source.shape[2])
    job.tiling = cut_tiles(whole, 1, BALL_ROWS, BALL_COLUMNS)
    cells *= job.tiling.side[1] * job.tiling.side[2]
    cdef double scratch = 2 * 8.0 * (BALL_COLUMNS + job.sides[2])
    share_items(roll_over_tiles, &job, job.tiling.count, BALL_CELL_NS * cells, scratch)
