"""The candidates for Canny's edges: the maxima of a smoothed image's gradient along its direction."""

cimport numpy as cnp
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from fastops._kernels.core.context cimport round_up
from fastops._kernels.enhancement.micro.canny cimport CannyKernels, Gradients


cdef enum:
    CANNY_ROWS = 64  # of a tile
    CANNY_COLUMNS = 2048
    CANNY_MARGIN = 16  # values on either side of a scratch row, for its halo and its last vector
    CANNY_SCRATCH_ROWS = 13  # rings of three rows of pixels and of their three gradients, and the result

cdef double CANNY_NS = 3  # an estimate, for each pixel

cdef struct CannyJob:
    CannyKernels* kernels
    char* source
    uint8_t* weak
    uint8_t* strong
    Tiling tiling  # of the pixels that are not at the image's edge
    Py_ssize_t height, width, pitch
    double low, high
    bint single


cdef void load_canny_row(CannyJob* job, Box* tile, Py_ssize_t y, double* row) noexcept nogil:
    """Load the tile's part of a row with two more pixels on either side. The edge's pixels are repeated."""
    cdef Py_ssize_t start = tile.start[2], end = start + tile.length[2], x
    cdef Py_ssize_t first = max(start - 2, 0), last = min(end + 2, job.width)
    cdef Py_ssize_t line = min(max(y, 0), job.height - 1) * job.width
    if job.single:
        for x in range(first, last):
            row[x - start] = (<float*> job.source)[line + x]
    else:
        memcpy(row + first - start, <double*> job.source + line + first, (last - first) * sizeof(double))
    row[first - start - 1], row[last - start] = row[first - start], row[last - start - 1]


cdef void mark_candidates(CannyJob* job, double* thinned, Py_ssize_t at, Py_ssize_t count) noexcept nogil:
    cdef uint8_t* weak = job.weak + at
    cdef uint8_t* strong = job.strong + at
    cdef double high = job.high
    cdef Py_ssize_t x
    for x in range(count):
        weak[x], strong[x] = thinned[x] > 0, thinned[x] >= high


cdef void thin_tile(CannyJob* job, Box tile, double* scratch) noexcept nogil:
    cdef double* rows[3]
    cdef Gradients ring[3]
    cdef double* thinned = scratch + 12 * job.pitch
    cdef Py_ssize_t top = tile.start[1], count = tile.length[2], y, k
    cdef double* first
    for k in range(3):
        rows[k] = first = scratch + 4 * k * job.pitch
        ring[k] = Gradients(first + job.pitch, first + 2 * job.pitch, first + 3 * job.pitch)
    # The rows' first element is the pixel left of the tile.
    for y in range(top - 2, top + tile.length[1] + 2):
        rows[0], rows[1], rows[2] = rows[1], rows[2], rows[0]
        load_canny_row(job, &tile, y, rows[2] + 1)
        if y >= top:
            ring[0], ring[1], ring[2] = ring[1], ring[2], ring[0]
            job.kernels.gradients(rows, ring[2], count + 2, job.single)
        if y >= top + 2:
            job.kernels.thin(ring, job.low, thinned, count + 1, job.single)
            mark_candidates(job, thinned + 1, (y - 2) * job.width + tile.start[2], count)


cdef void thin_tiles(void* argument, Py_ssize_t start, Py_ssize_t end, Worker* worker) noexcept nogil:
    cdef CannyJob* job = <CannyJob*> argument
    cdef Py_ssize_t number
    for number in range(start, end):
        thin_tile(job, tile_at(&job.tiling, number), <double*> worker.scratch + <int> CANNY_MARGIN)


def canny_candidates(cnp.ndarray source not None, double low, double high, weak, strong):
    """Mark the maxima that are at least `low` in `weak`, and those that are also `high` in `strong`.

    The source is a float image, and `high` is positive. The outermost pixels are not written.
    """
    cdef CannyJob job
    if source.ndim != 2:
        raise ValueError("the source is not an image")
    job.kernels, job.single, job.low, job.high = enhancement_kernels().canny, is_single(source), low, high
    job.height, job.width = source.shape[0], source.shape[1]
    job.source = data_of(source, float_number(job.single), job.height * job.width)
    job.weak = <uint8_t*> data_of(weak, cnp.NPY_BOOL, job.height * job.width)
    job.strong = <uint8_t*> data_of(strong, cnp.NPY_BOOL, job.height * job.width)
    cdef Box inner = box_of(1, max(job.height - 2, 0), max(job.width - 2, 0))
    inner.start[1] = inner.start[2] = 1
    job.tiling = cut_tiles(inner, 1, CANNY_ROWS, CANNY_COLUMNS)
    job.pitch = round_up(job.tiling.side[2], 8) + 2 * CANNY_MARGIN
    cdef double pixels = job.tiling.side[1] * job.tiling.side[2]
    share_items(thin_tiles, &job, job.tiling.count, CANNY_NS * pixels, 8 * CANNY_SCRATCH_ROWS * job.pitch)
