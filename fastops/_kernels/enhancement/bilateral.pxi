"""The bilateral filter of an image with any channels, whose weights come from two tables."""

cimport numpy as cnp
from cython cimport floating

from fastops._kernels.core.borders cimport Mode
from fastops._kernels.core.drivers cimport keep_going
from fastops._kernels.enhancement.micro.bilateral cimport BILATERAL_PIECE, BilateralRow, BilateralWindow


cdef enum:
    BILATERAL_ROWS = 32  # of a tile
    WIDEST_VECTOR = 16  # values

cdef double BILATERAL_TAP_NS = 0.7  # an estimate, for each pixel

cdef struct BilateralJob:
    BilateralRow kernel
    char* source
    char* target
    Tiling tiling
    Halo halo
    BilateralWindow window
    bint single


cdef void smooth_tile(BilateralJob* job, Box tile, floating* totals, Worker* worker) noexcept nogil:
    cdef Py_ssize_t channels = job.halo.channels, at, y
    cdef floating* block = totals + (channels + 1) * BILATERAL_PIECE
    load_tile(<floating*> job.source, &job.tiling.whole, &tile, &job.halo, block)
    for y in range(tile.length[1]):
        if not keep_going(worker.context, worker.number):
            return
        at = ((tile.start[1] + y) * job.tiling.whole.length[2] + tile.start[2]) * channels
        job.kernel(&job.window, block + y * job.halo.row_pitch, totals, tile.length[2])
        store_means(totals, BILATERAL_PIECE, channels, <floating*> job.target + at, tile.length[2])


cdef void smooth_tiles(void* argument, Py_ssize_t start, Py_ssize_t end, Worker* worker) noexcept nogil:
    cdef BilateralJob* job = <BilateralJob*> argument
    cdef Py_ssize_t number
    for number in range(start, end):
        if job.single:
            smooth_tile(job, tile_at(&job.tiling, number), <float*> worker.scratch, worker)
        else:
            smooth_tile(job, tile_at(&job.tiling, number), <double*> worker.scratch, worker)


def bilateral(
    cnp.ndarray source not None, target, cnp.ndarray by_place not None, cnp.ndarray by_color not None,
    double bins_per_unit, int mode, double cval,
):
    """Filter floats of shape (y, x, channels). All four arrays have one dtype.

    `by_place` is a square of odd side, and `by_color` has a weight for each bin of the distance of colours.
    """
    cdef BilateralJob job
    cdef Py_ssize_t size = cnp.PyArray_SIZE(source), bins = cnp.PyArray_SIZE(by_color)
    if source.ndim != 3 or by_place.ndim != 2 or by_place.shape[0] % 2 == 0:
        raise ValueError("the source needs three axes, and the window an odd side")
    if not 1 <= bins <= 1 << 24 or not bins_per_unit >= 0:  # float32 must hold the last bin's number
        raise ValueError("the bins are out of range")
    job.single = is_single(source)
    job.kernel = enhancement_kernels().bilateral.sums[not job.single]
    cdef Py_ssize_t side = by_place.shape[0]
    cdef int number = float_number(job.single)
    job.source, job.target = data_of(source, number, size), data_of(target, number, size)
    job.tiling = cut_tiles(box_of(1, source.shape[0], source.shape[1]), 1, BILATERAL_ROWS, BILATERAL_PIECE)
    job.halo.radius[0], job.halo.radius[1], job.halo.radius[2] = 0, side // 2, side // 2
    job.halo.channels, job.halo.mode, job.halo.cval = source.shape[2], <Mode> mode, cval
    cdef double values = lay_out_halo(&job.halo, &job.tiling, WIDEST_VECTOR)
    job.window = BilateralWindow(
        side, job.halo.channels, job.halo.row_pitch, job.halo.channel_pitch,
        data_of(by_place, number, side * side), data_of(by_color, number, bins), bins_per_unit, bins - 1,
    )
    values += (job.halo.channels + 1.0) * BILATERAL_PIECE
    cdef double taps = <double> side * side * job.tiling.side[1] * job.tiling.side[2]
    share_items(smooth_tiles, &job, job.tiling.count, BILATERAL_TAP_NS * taps, 8 * values)
