"""Contrast-limited adaptive histogram equalization, after Zuiderveld.

Each tile gets a table of levels from its clipped histogram. A pixel blends the tables of the tiles whose
centres surround it. Its level is truncated, so every product and sum rounds as scikit-image's does.
"""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint16_t
from libc.string cimport memset

from fastops._kernels.core.borders cimport MIRROR, border_index
from fastops._kernels.core.context cimport Context, View, divide_up
from fastops._kernels.core.drivers cimport check, for_ranges, open_context
from fastops._kernels.core.micro.convert cimport U16
from fastops._kernels.core.parallel cimport Pieces, another, pieces_of


cdef enum:
    AXES = 4  # an array with fewer has leading axes of length 1, which are not blended
    BLENDED = 512  # pixels of a row at a time
MOST_TILED_AXES = AXES

cdef double COUNTED_PIXEL_NS = 1, CLIPPED_BIN_NS = 5, BLENDED_TILE_NS = 0.7  # estimates, for the threads

cdef struct TileJob:
    Context* context
    uint16_t* bins
    uint16_t* target
    uint16_t* tables  # `count` levels for each tile
    int64_t* histograms  # `count` bins for each worker
    double* shares  # i / tile[-1], for each place along a tile's last axis
    Py_ssize_t shape[<int> AXES]
    Py_ssize_t tile[<int> AXES]
    Py_ssize_t tiles[<int> AXES]
    Py_ssize_t count, limit, top, tile_rows
    int ndim


cdef void count_tile(TileJob* job, Py_ssize_t tile, int64_t* histogram, int worker) noexcept nogil:
    """Count a tile's pixels. One that crosses the array's end is filled with its mirror image."""
    cdef Py_ssize_t corner[<int> AXES]
    cdef Py_ssize_t width = job.shape[AXES - 1], row, rest, start, pitch, x
    cdef Pieces rows = pieces_of(job.context, worker, job.tile_rows, job.tile[AXES - 1])
    cdef uint16_t* bins
    cdef int axis
    for axis in range(AXES - 1, -1, -1):
        corner[axis], tile = tile % job.tiles[axis] * job.tile[axis], tile // job.tiles[axis]
    cdef Py_ssize_t left = corner[AXES - 1], right = left + job.tile[AXES - 1]
    memset(histogram, 0, job.count * sizeof(int64_t))
    while another(&rows):
        for row in range(rows.start, rows.end):
            rest, start, pitch = row, 0, width
            for axis in range(AXES - 2, AXES - 1 - job.ndim, -1):
                start += pitch * border_index(corner[axis] + rest % job.tile[axis], job.shape[axis], MIRROR)
                rest, pitch = rest // job.tile[axis], pitch * job.shape[axis]
            bins = job.bins + start
            for x in range(left, min(right, width)):
                histogram[bins[x]] += 1
            for x in range(width, right):
                histogram[bins[border_index(x, width, MIRROR)]] += 1


cdef void clip_counts(int64_t* histogram, Py_ssize_t count, int64_t limit) noexcept nogil:
    """Cut the bins off at `limit`, and hand the excess to the others: evenly, and the rest by ever new combs.

    A bin that comes within one even share of the limit is filled up to it.
    """
    cdef int64_t excess = 0, share, before
    cdef Py_ssize_t open_bins = 0, first, step, i
    for i in range(count):
        excess += max(histogram[i] - limit, 0)
        histogram[i] = min(histogram[i], limit)
    share = excess // count
    for i in range(count):
        before = histogram[i]
        histogram[i] = before + share if before + 2 * share < limit else limit
        excess -= histogram[i] - before
        open_bins += histogram[i] < limit
    first = 0
    while excess > 0 and open_bins > 0:
        step, i = max(open_bins // excess, 1), first
        while i < count:
            if histogram[i] < limit:
                histogram[i] += 1
                excess -= 1
                open_bins -= histogram[i] == limit
            i += step
        first = first + 1 if first + 1 < count else 0


cdef void make_tables(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    cdef TileJob* job = <TileJob*> argument
    cdef int64_t* histogram = job.histograms + worker * job.count
    cdef double scale = job.top / <double> (job.tile_rows * job.tile[AXES - 1])
    cdef Py_ssize_t tile, i
    cdef int64_t total
    for tile in range(start, end):
        count_tile(job, tile, histogram, worker)
        clip_counts(histogram, job.count, job.limit)
        total = 0
        for i in range(job.count):
            total += histogram[i]
            job.tables[tile * job.count + i] = <uint16_t> min(total * scale, <double> job.top)


cdef inline Py_ssize_t tile_beside(TileJob* job, int axis, Py_ssize_t place, int side) noexcept nogil:
    """Return the tile whose centre lies before `place`, or for side 1 after it; the outermost at the ends."""
    return min(max((place + job.tile[axis] // 2) // job.tile[axis] - 1 + side, 0), job.tiles[axis] - 1)


cdef void add_tiles(
    TileJob* job, uint16_t* tables, double* weights, uint16_t* bins, Py_ssize_t start, Py_ssize_t end,
    float* sums,
) noexcept nogil:
    """Add the two nearest of one row of tiles to the pixels from `start` to `end`, whose sums are given."""
    cdef Py_ssize_t length = job.tile[AXES - 1], x = start, place, run, i
    cdef double first = weights[2], second = weights[1], third = weights[0], share
    cdef uint16_t* left
    cdef uint16_t* right
    cdef float total
    while x < end:
        place = (x + length // 2) % length
        run = min(length - place, end - x)
        left = tables + tile_beside(job, AXES - 1, x, 0) * job.count
        right = tables + tile_beside(job, AXES - 1, x, 1) * job.count
        for i in range(run):
            share = job.shares[place + i]
            total = sums[i] + <float> (left[bins[x + i]] * ((1 - share) * first * second * third))
            sums[i] = total + <float> (right[bins[x + i]] * (share * first * second * third))
        x, sums = x + run, sums + run


cdef uint16_t* row_of_tiles(TileJob* job, Py_ssize_t row, int corner, double* weights) noexcept nogil:
    """Return the tables of the tiles on the sides of a row that `corner`'s bits name, and set its weights."""
    cdef Py_ssize_t tile = 0, pitch = job.tiles[AXES - 1], place
    cdef double share
    cdef int axis
    weights[0] = weights[1] = weights[2] = 1
    for axis in range(AXES - 2, AXES - 1 - job.ndim, -1):
        place, row = row % job.shape[axis], row // job.shape[axis]
        share = (place + job.tile[axis] // 2) % job.tile[axis] / <double> job.tile[axis]
        weights[axis] = share if corner & 1 else 1 - share
        tile += pitch * tile_beside(job, axis, place, corner & 1)
        pitch, corner = pitch * job.tiles[axis], corner >> 1
    return job.tables + tile * job.count


cdef void blend_pieces(void* argument, Py_ssize_t first, Py_ssize_t last, int _worker) noexcept nogil:
    cdef TileJob* job = <TileJob*> argument
    cdef Py_ssize_t width = job.shape[AXES - 1], across = divide_up(width, BLENDED), piece, row, start, end, x
    cdef float sums[<int> BLENDED]
    cdef double weights[3]
    cdef uint16_t* tables
    cdef int corner
    for piece in range(first, last):
        row, start = piece // across, piece % across * BLENDED
        end = min(start + BLENDED, width)
        memset(sums, 0, (end - start) * sizeof(float))
        for corner in range(1 << (job.ndim - 1)):
            tables = row_of_tiles(job, row, corner, weights)
            add_tiles(job, tables, weights, job.bins + row * width, start, end, sums)
        for x in range(start, end):
            job.target[row * width + x] = <uint16_t> <int> sums[x - start]


def equalize_tiles(
    cnp.ndarray bins not None, tuple tile not None, Py_ssize_t count, Py_ssize_t limit, uint16_t top,
    cnp.ndarray target not None,
):
    """Write levels from 0 to `top` for uint16 `bins`, which are below `count`. `target` may be `bins`.

    `tile` is a tile's shape, and `limit` the most pixels that one of its bins may keep.
    """
    cdef Context context
    cdef TileJob job
    cdef View reading, writing
    cdef Py_ssize_t size = cnp.PyArray_SIZE(bins), tiles = 1, i
    cdef int axis, own
    view_flat(bins, size, False, &reading)
    view_flat(target, size, True, &writing)
    if reading.kind != U16 or writing.kind != U16 or not 0 < len(tile) == reading.ndim <= AXES:
        raise ValueError("the arrays must be uint16, with an axis for each of the tile's, and at most four")
    if not size or min(tile) < 1 or limit < 1 or bins.max() >= count:
        raise ValueError("the array or the tile is empty, or a bin or the limit is out of range")
    job.bins, job.target, job.ndim = <uint16_t*> reading.data, <uint16_t*> writing.data, reading.ndim
    job.context, job.count, job.limit, job.top = &context, count, limit, top
    for axis in range(AXES):
        own = axis - AXES + job.ndim
        job.shape[axis], job.tile[axis] = (reading.shape[own], tile[own]) if own >= 0 else (1, 1)
        job.tiles[axis] = divide_up(job.shape[axis], job.tile[axis])
        tiles *= job.tiles[axis]
    job.tile_rows = job.tile[0] * job.tile[1] * job.tile[2]
    open_context(&context)
    cdef cnp.npy_intp[5] lengths = [tiles, count, context.threads, count, job.tile[AXES - 1]]
    cdef cnp.ndarray tables = cnp.PyArray_EMPTY(2, &lengths[0], cnp.NPY_UINT16, 0)
    cdef cnp.ndarray histograms = cnp.PyArray_EMPTY(2, &lengths[2], cnp.NPY_INT64, 0)
    cdef cnp.ndarray shares = cnp.PyArray_EMPTY(1, &lengths[4], cnp.NPY_DOUBLE, 0)
    job.tables, job.histograms = <uint16_t*> cnp.PyArray_DATA(tables), <int64_t*> cnp.PyArray_DATA(histograms)
    job.shares = <double*> cnp.PyArray_DATA(shares)
    cdef Py_ssize_t pieces = size // job.shape[AXES - 1] * divide_up(job.shape[AXES - 1], BLENDED)
    with nogil:
        for i in range(lengths[4]):
            job.shares[i] = i / <double> lengths[4]
        for_ranges(
            &context, make_tables, &job, tiles,
            COUNTED_PIXEL_NS * job.tile_rows * job.tile[AXES - 1] + CLIPPED_BIN_NS * count,
        )
        for_ranges(&context, blend_pieces, &job, pieces, BLENDED_TILE_NS * (1 << job.ndim) * size / pieces)
    check(&context)
