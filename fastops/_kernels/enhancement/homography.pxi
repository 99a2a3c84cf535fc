"""Warps an image by a 3x3 matrix, with the bilinear or Catmull-Rom weights and roundings of scikit-image.

The micro-kernels do a row's inner points, and those near or beyond an edge are then done one by one.
A float32 image has float32 coordinates. Integers are scaled as they are read, and give float64.
"""

cimport numpy as cnp
from libc.math cimport NAN, fabs
from libc.stdint cimport uint16_t, uint8_t

from fastops._kernels.core.borders cimport CONSTANT, Mode, border_index
from fastops._kernels.core.context cimport divide_up, load_flag, raise_flag, round_up
from fastops._kernels.enhancement.micro.homography cimport (
    BYTES, DOUBLE_FLOATS, SINGLES, WARP_MULTIPLE, WARP_POINTS, WORDS, Homography, HomographyKernels,
    Interpolate, Points, SampleType,
)
from fastops._kernels.simd.prefetch cimport fetch_block


cdef enum:
    WARP_ROWS = 128  # of a tile, whose source pixels stay in the cache at any angle
    WARP_LEAD = 6  # how many rows ahead the source is prefetched

cdef double WARP_NS = 2.5  # an estimate, for each value

cdef struct WarpJob:
    HomographyKernels* kernels
    Interpolate interpolate
    Homography warp
    char* source
    char* target
    SampleType kind
    Py_ssize_t height, width, size  # size: of a source element
    Tiling tiling
    double cval
    Mode mode
    bint cubic
    bint has_blanks  # the map is affine and moderate, and zeros surround the image
    bint reached  # whether `cval` is the lower or the upper limit, and a result too

cdef struct WarpScratch:
    Points points
    double values[<int> WARP_POINTS]


cdef inline double as_weighed(WarpJob* job, double value) noexcept nogil:
    return <float> value if job.warp.single else value


cdef inline double between_four(double* four, double t) noexcept nogil:
    """Do the micro-kernels' `catmull_rom` for one point."""
    cdef double a = four[0], b = four[1], c = four[2], d = four[3]
    return b + 0.5 * t * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a)))


cdef inline double read_tap(WarpJob* job, char* source, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    cdef Py_ssize_t at = row * job.warp.pitch + column * job.warp.channels
    if row < 0 or column < 0:
        return job.cval
    if job.kind == DOUBLE_FLOATS:
        return (<double*> source)[at]
    if job.kind == SINGLES:
        return (<float*> source)[at]
    return ((<uint8_t*> source)[at] if job.kind == BYTES else (<uint16_t*> source)[at]) * job.warp.scale


cdef inline double sample_anywhere(
    WarpJob* job, char* source, double x, double y, Py_ssize_t count
) noexcept nogil:
    """Return the value at a point whose 2x2 or 4x4 taps may lie beyond the image; NaN at infinity."""
    cdef Py_ssize_t columns[4]
    cdef double taps[4]
    cdef double rows[4]
    cdef Py_ssize_t left, top, row, i, j
    if not (fabs(x) < 2.0 ** 62 and fabs(y) < 2.0 ** 62):
        return NAN
    left, top = <Py_ssize_t> x, <Py_ssize_t> y
    left, top = left - (x < left), top - (y < top)
    x, y = as_weighed(job, x - left), as_weighed(job, y - top)
    for j in range(count):  # a linear tap of weight 0 is not read, since it might be NaN
        columns[j] = border_index(left + (j - 1 if count == 4 else j * (x > 0)), job.width, job.mode)
    for i in range(count):
        row = border_index(top + (i - 1 if count == 4 else i * (y > 0)), job.height, job.mode)
        for j in range(count):
            taps[j] = read_tap(job, source, row, columns[j])
        rows[i] = between_four(taps, x) if count == 4 else (1 - x) * taps[0] + as_weighed(job, x * taps[1])
    return between_four(rows, y) if count == 4 else (1 - y) * rows[0] + y * rows[1]


cdef inline bint lies_beyond(double* ends, Py_ssize_t length) noexcept nogil:
    """Whether the taps of WARP_MULTIPLE points in a line all lie past the same edge."""
    cdef double first = ends[0], last = ends[WARP_MULTIPLE - 1]
    return (first < -3 and last < -3) or (first > length + 2 and last > length + 2)


cdef inline bint is_blank(WarpJob* job, Points* points, Py_ssize_t i) noexcept nogil:
    """Whether WARP_MULTIPLE points are all 0. Any other constant would show the rounding of the weights."""
    return job.has_blanks and (lies_beyond(&points.x[i], job.width) or lies_beyond(&points.y[i], job.height))


cdef void sample_outer_points(
    WarpJob* job, char* source, Points* points, double* out, Py_ssize_t count
) noexcept nogil:
    cdef double least = job.warp.least, end_x = job.warp.end_x, end_y = job.warp.end_y, x, y, value
    cdef double low = job.warp.low, high = job.warp.high, blank = min(max(0.0, low), high)
    cdef Py_ssize_t group, start, i
    for group in range(divide_up(count, WARP_MULTIPLE)):
        start = group * WARP_MULTIPLE
        if is_blank(job, points, start):
            for i in range(start, start + WARP_MULTIPLE):
                out[i] = blank
            continue
        for i in range(start, min(start + WARP_MULTIPLE, count)):
            x, y = points.x[i], points.y[i]
            if not (least <= x < end_x and least <= y < end_y):
                if job.cubic:
                    value = sample_anywhere(job, source, x, y, 4)
                else:
                    value = sample_anywhere(job, source, x, y, 2)
                out[i] = low if value < low else high if value > high else value


cdef void look_for_cval(WarpJob* job, double* values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    if (job.cval == job.warp.low or job.cval == job.warp.high) and not load_flag(&job.reached):
        for i in range(count):
            if as_weighed(job, values[i]) == job.cval:
                raise_flag(&job.reached)
                return


cdef void warp_row(WarpJob* job, Box* tile, Py_ssize_t y, WarpScratch* scratch) noexcept nogil:
    cdef Py_ssize_t count = tile.length[2], padded = round_up(count, WARP_MULTIPLE), channel, i
    cdef Py_ssize_t channels = job.warp.channels, size = 4 if job.warp.single else 8
    cdef Py_ssize_t inside = job.kernels.locate(&job.warp, y, &scratch.points, padded)
    cdef Py_ssize_t row_bytes = job.tiling.whole.length[2] * channels * size
    cdef char* out = job.target + y * row_bytes + tile.start[2] * channels * size
    cdef bint direct = channels == 1 and size == 8 and padded == count
    cdef double* values = <double*> out if direct else &scratch.values[0]
    cdef char* source
    if y + 1 < job.tiling.whole.length[1]:
        fetch_block(out + row_bytes, 0, 1, count * channels * size)
    for channel in range(channels):
        source = job.source + channel * job.size
        if inside:
            job.interpolate(&job.warp, source, &scratch.points, values, padded)
        if inside < padded:
            sample_outer_points(job, source, &scratch.points, values, count)
        look_for_cval(job, values, count)
        if job.warp.single:
            for i in range(count):
                (<float*> out)[i * channels + channel] = <float> values[i]
        elif not direct:
            for i in range(count):
                (<double*> out)[i * channels + channel] = values[i]


cdef void warp_tiles(void* argument, Py_ssize_t start, Py_ssize_t end, Worker* worker) noexcept nogil:
    cdef WarpJob* job = <WarpJob*> argument
    cdef WarpScratch* scratch = <WarpScratch*> worker.scratch
    cdef Py_ssize_t number, i
    cdef Box tile
    for number in range(start, end):
        tile = tile_at(&job.tiling, number)
        for i in range(WARP_POINTS):
            scratch.points.columns[i] = as_weighed(job, tile.start[2] + i)
        for i in range(tile.length[1]):
            warp_row(job, &tile, tile.start[1] + i, scratch)


cdef void describe_warp(WarpJob* job) noexcept:
    """Complete `job.warp` from its matrix and the source's shape."""
    cdef Homography* warp = &job.warp
    cdef double* m = warp.matrix
    cdef int i
    warp.projective, warp.pitch = m[6] != 0 or m[7] != 0 or m[8] != 1, job.width * warp.channels
    warp.least, warp.end_x, warp.end_y = job.cubic, job.width - 1 - job.cubic, job.height - 1 - job.cubic
    warp.end_y = min(warp.end_y, <double> (((<long long> 1 << 31) - 1) // warp.pitch))  # places are int32
    job.has_blanks = job.mode == CONSTANT and job.cval == 0 and not warp.projective
    for i in range(6):
        job.has_blanks &= fabs(m[i]) < 1e9
    cdef double right = WARP_LEAD * m[1] / m[8], down = WARP_LEAD * m[4] / m[8]
    warp.ahead = 0
    if fabs(right) + fabs(down) < 1e3:
        warp.ahead = <Py_ssize_t> down * warp.pitch + <Py_ssize_t> right * warp.channels


def warp_homography(
    cnp.ndarray source not None, cnp.ndarray target not None, matrix, bint cubic, double scale, int mode,
    double cval, double low, double high,
):
    """Fill a target of shape (y, x, channels) from the points to which nine numbers map its pixels.

    The source is of floats, or unless `cubic` of uint8 or uint16. Results are clipped to `low` and `high`.
    Return whether `cval` is one of those, and a result too.
    """
    cdef WarpJob job
    cdef int number = cnp.PyArray_TYPE(source), i
    if source.ndim != 3 or target.ndim != 3 or source.shape[2] != target.shape[2] or not source.size:
        raise ValueError("the source and the target need three axes, the same channels, and a pixel")
    kinds = {cnp.NPY_UINT8: BYTES, cnp.NPY_UINT16: WORDS, cnp.NPY_FLOAT: SINGLES}
    job.kind = kinds.get(number, DOUBLE_FLOATS)
    job.kernels, job.warp.single = enhancement_kernels().homography, job.kind == SINGLES
    job.interpolate = job.kernels.cubic[<int> job.kind] if cubic else job.kernels.linear[<int> job.kind]
    if job.interpolate == NULL or job.kind == DOUBLE_FLOATS and number != cnp.NPY_DOUBLE:
        raise TypeError("the source has the wrong dtype")
    job.source, job.size = data_of(source, number, cnp.PyArray_SIZE(source)), cnp.PyArray_ITEMSIZE(source)
    job.target = data_of(target, float_number(job.warp.single), cnp.PyArray_SIZE(target))
    job.height, job.width, job.warp.channels = source.shape[0], source.shape[1], source.shape[2]
    for i in range(9):
        job.warp.matrix[i] = matrix[i]
    job.cubic, job.mode, job.cval, job.reached = cubic, <Mode> mode, cval, False
    job.warp.scale, job.warp.low, job.warp.high = scale, low, high
    describe_warp(&job)
    job.tiling = cut_tiles(box_of(1, target.shape[0], target.shape[1]), 1, WARP_ROWS, WARP_POINTS)
    cdef double values = <double> job.tiling.side[1] * job.tiling.side[2] * job.warp.channels
    share_items(warp_tiles, &job, job.tiling.count, WARP_NS * values, sizeof(WarpScratch))
    return job.reached
