"""Statistics of a window that slides along rows and leaves out what lies beyond the image or its mask.

A tile is copied with its halo, in which an absent pixel has a level of its own. At each step one pixel enters
and one leaves each run of the footprint (Huang and others, 1979). All sums are integers, so nothing drifts.
"""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint16_t, uint8_t
from libc.string cimport memset

from fastops._kernels.core.drivers cimport keep_going


cdef enum Statistic:
    MEDIAN, MEAN, ENTROPY

cdef enum:
    RANK_ROWS = 32  # of a tile
    RANK_COLUMNS = 256
    ABSENT_SHIFT = 40  # for a mean, absent pixels are counted above the sum of up to 2**23 others

cdef double RANK_RUN_NS = 1.5  # an estimate, for each pixel and run

RANK_STATISTICS = {"median": MEDIAN, "mean": MEAN, "entropy": ENTROPY}
MOST_RANK_CELLS = (1 << 23) - 1

cdef struct RankJob:
    char* source
    uint8_t* mask
    char* target
    Box whole
    Tiling tiling
    Py_ssize_t sides[3]  # of the footprint
    Py_ssize_t before[3]
    Py_ssize_t* runs  # the offsets in the block of each run's first cell, and of the one after its last
    Py_ssize_t run_count, members, row_pitch, plane_pitch
    int64_t absent
    int64_t* logs  # n * log2(n), in units of `log_unit`
    double log_unit
    Statistic statistic
    bint wide  # uint16

cdef struct Tally:
    int32_t* counts
    int64_t total  # of `logs` of the counts, or the number of values below `median`
    int64_t median


cdef void load_levels(RankJob* job, Box* tile, int64_t* block) noexcept nogil:
    cdef Py_ssize_t* shape = job.whole.length
    cdef Py_ssize_t count = tile.length[2] + job.sides[2] - 1, left = tile.start[2] - job.before[2]
    cdef Py_ssize_t first = max(-left, 0), end = min(count, shape[2] - left), z, y, x, plane, line, at
    cdef int64_t absent = job.absent
    cdef int64_t* row
    for z in range(job.sides[0]):
        for y in range(tile.length[1] + job.sides[1] - 1):
            plane, line = tile.start[0] - job.before[0] + z, tile.start[1] - job.before[1] + y
            row = block + z * job.plane_pitch + y * job.row_pitch
            for x in range(count):
                row[x] = absent
            if 0 <= plane < shape[0] and 0 <= line < shape[1]:
                at = (plane * shape[1] + line) * shape[2] + left
                for x in range(first, end):
                    row[x] = (<uint16_t*> job.source)[at + x] if job.wide else (<uint8_t*> job.source)[at + x]
                for x in range(first, end if job.mask != NULL else 0):
                    row[x] = row[x] if job.mask[at + x] else absent


cdef inline void count_level(
    Tally* tally, int64_t* logs, int64_t level, int change, Statistic statistic
) noexcept nogil:
    """Add a pixel to the tally, or with a `change` of -1 take it out."""
    cdef Py_ssize_t count = tally.counts[level]
    tally.counts[level] = <int32_t> (count + change)
    if statistic == MEDIAN:
        tally.total += change * (level < tally.median)
    else:
        tally.total += logs[count + change] - logs[count]


cdef inline int64_t find_median(Tally* tally, Py_ssize_t present) noexcept nogil:
    """Move from the last window's median to the level that has half of the values before it."""
    if present == 0:
        return 0
    while tally.total > present >> 1:
        tally.median -= 1
        tally.total -= tally.counts[tally.median]
    while tally.total + tally.counts[tally.median] <= present >> 1:
        tally.total += tally.counts[tally.median]
        tally.median += 1
    return tally.median


cdef inline void store_level(RankJob* job, Py_ssize_t at, int64_t level) noexcept nogil:
    if job.wide:
        (<uint16_t*> job.target)[at] = <uint16_t> level
    else:
        (<uint8_t*> job.target)[at] = <uint8_t> level


cdef inline void store_statistic(
    RankJob* job, Tally* tally, Py_ssize_t at, Statistic statistic
) noexcept nogil:
    cdef int64_t absent = tally.counts[job.absent], present = job.members - absent, information
    if statistic == ENTROPY:
        information = job.logs[present] - (tally.total - job.logs[absent])
        (<double*> job.target)[at] = information * job.log_unit / max(present, 1)
    else:
        store_level(job, at, find_median(tally, present))


cdef void average_along(RankJob job, int64_t* row, Py_ssize_t at, Py_ssize_t count) noexcept nogil:
    """Store a row of means. What each step adds to the sum is found first, in loops that vectorize."""
    cdef int64_t changes[RANK_COLUMNS]
    cdef int64_t total = 0, present
    cdef int64_t* leaving
    cdef int64_t* entering
    cdef Py_ssize_t x, k
    memset(changes, 0, count * sizeof(int64_t))
    for k in range(job.run_count):
        leaving, entering = row + job.runs[2 * k], row + job.runs[2 * k + 1]
        for x in range(entering - leaving):
            total += leaving[x]
        for x in range(count - 1):
            changes[x] += entering[x] - leaving[x]
    for x in range(count):
        present = max(job.members - (total >> ABSENT_SHIFT), 1)
        store_level(&job, at + x, <int64_t> (<double> (total & (job.absent - 1)) / present))
        total += changes[x]


cdef inline void slide_along(
    RankJob job, Tally* kept, int64_t* row, Py_ssize_t at, Py_ssize_t count, Statistic statistic
) noexcept nogil:
    """Store a row of results. The tally is empty before and after."""
    cdef Tally tally = kept[0]
    cdef Py_ssize_t* runs = job.runs
    cdef Py_ssize_t x, k
    for k in range(job.run_count):
        for x in range(runs[2 * k], runs[2 * k + 1]):
            count_level(&tally, job.logs, row[x], 1, statistic)
    for x in range(count):
        store_statistic(&job, &tally, at + x, statistic)
        for k in range(job.run_count if x + 1 < count else 0):
            count_level(&tally, job.logs, row[x + runs[2 * k]], -1, statistic)
            count_level(&tally, job.logs, row[x + runs[2 * k + 1]], 1, statistic)
    for k in range(job.run_count):
        for x in range(runs[2 * k], runs[2 * k + 1]):
            tally.counts[row[count - 1 + x]] = 0
    kept.median = tally.median


cdef void rank_tiles(void* argument, Py_ssize_t start, Py_ssize_t end, Worker* worker) noexcept nogil:
    cdef RankJob* job = <RankJob*> argument
    cdef int64_t* block = <int64_t*> worker.scratch
    cdef Tally tally = Tally(<int32_t*> (block + job.sides[0] * job.plane_pitch), 0, 0)
    cdef Py_ssize_t number, y, at
    cdef Box tile
    for number in range(start, end):
        tile = tile_at(&job.tiling, number)
        load_levels(job, &tile, block)
        for y in range(tile.length[1]):
            at = (tile.start[0] * job.whole.length[1] + tile.start[1] + y) * job.whole.length[2]
            at += tile.start[2]
            if job.run_count > 256 and not keep_going(worker.context, worker.number):
                return
            if job.statistic == MEDIAN:
                slide_along(job[0], &tally, block + y * job.row_pitch, at, tile.length[2], MEDIAN)
            elif job.statistic == MEAN:
                average_along(job[0], block + y * job.row_pitch, at, tile.length[2])
            else:
                slide_along(job[0], &tally, block + y * job.row_pitch, at, tile.length[2], ENTROPY)


cdef void find_runs(RankJob* job, uint8_t* cells) noexcept:
    """Count the footprint's runs and members, and store the runs if there is room for them."""
    cdef Py_ssize_t width = job.sides[2], line, x, offset
    cdef uint8_t* row
    job.run_count = job.members = 0
    for line in range(job.sides[0] * job.sides[1]):
        row = cells + line * width
        offset = line // job.sides[1] * job.plane_pitch + line % job.sides[1] * job.row_pitch
        for x in range(width):
            if row[x]:
                job.members += 1
                job.run_count += x == 0 or not row[x - 1]
                if job.runs != NULL:
                    if x == 0 or not row[x - 1]:
                        job.runs[2 * job.run_count - 2] = offset + x
                    job.runs[2 * job.run_count - 1] = offset + x + 1


def rank_statistic(
    int statistic, cnp.ndarray source not None, mask, target, cnp.ndarray cells not None, before, region,
    logs, double log_unit,
):
    """Fill the `region`, a (start, end) for each axis, with a statistic of a uint8 or uint16 volume.

    `cells` and `mask` are boolean, and the footprint has `before` cells before its pixel along each axis.
    The entropy is float64, and needs `logs`: n * log2(n) / log_unit for n up to the number of true cells.
    """
    cdef RankJob job
    cdef Box part
    cdef Py_ssize_t size = cnp.PyArray_SIZE(source), axis
    if source.ndim != 3 or cells.ndim != 3 or not 0 < cnp.PyArray_SIZE(cells) <= MOST_RANK_CELLS:
        raise ValueError("the source and the footprint need three axes, and the footprint is limited")
    job.statistic, job.wide, job.log_unit = <Statistic> statistic, cnp.PyArray_ITEMSIZE(source) == 2, log_unit
    cdef int number = cnp.NPY_UINT16 if job.wide else cnp.NPY_UINT8
    job.source = data_of(source, number, size)
    job.target = data_of(target, cnp.NPY_DOUBLE if statistic == ENTROPY else number, size)
    job.mask = <uint8_t*> NULL if mask is None else <uint8_t*> data_of(mask, cnp.NPY_BOOL, size)
    job.whole = box_of(source.shape[0], source.shape[1], source.shape[2])
    for axis in range(3):
        job.sides[axis], job.before[axis] = cells.shape[axis], before[axis]
        part.start[axis] = region[axis][0]
        part.length[axis] = <Py_ssize_t> region[axis][1] - part.start[axis]
        if not 0 <= part.start[axis] <= part.start[axis] + part.length[axis] <= source.shape[axis]:
            raise ValueError("the region lies beyond the source")
    job.tiling = cut_tiles(part, 1, RANK_ROWS, RANK_COLUMNS)
    job.row_pitch = job.tiling.side[2] + job.sides[2] - 1
    job.plane_pitch = job.row_pitch * (job.tiling.side[1] + job.sides[1] - 1)
    cdef uint8_t* flags = <uint8_t*> data_of(cells, cnp.NPY_BOOL, cnp.PyArray_SIZE(cells))
    job.runs = NULL
    job.logs = NULL
    find_runs(&job, flags)
    cdef cnp.npy_intp length = 2 * job.run_count
    cdef cnp.ndarray runs = cnp.PyArray_EMPTY(1, &length, cnp.NPY_INTP, 0)
    job.runs = <Py_ssize_t*> cnp.PyArray_DATA(runs)
    find_runs(&job, flags)
    if statistic == ENTROPY:
        job.logs = <int64_t*> data_of(logs, cnp.NPY_INT64, job.members + 1)
    cdef Py_ssize_t levels = 65536 if job.wide else 256
    job.absent = <int64_t> 1 << ABSENT_SHIFT if statistic == MEAN else levels
    cdef double scratch = 8.0 * job.sides[0] * job.plane_pitch + 4 * (levels + 1)
    cdef double pixels = job.tiling.side[1] * job.tiling.side[2]
    share_items(rank_tiles, &job, job.tiling.count, RANK_RUN_NS * (job.run_count + 2) * pixels, scratch)
