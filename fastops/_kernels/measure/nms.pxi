"""Keeps the strict local maxima of a contiguous image.

Vectors compare each value with its nearest neighbours. Those that survive are then checked one by one, in
growing rings. Survivors of ring k lie more than k apart, so the work per pixel grows only as log(radius).
"""

cimport numpy as cnp
from libc.stdint cimport uint16_t, uint64_t, uint8_t
from libc.string cimport memcpy

from fastops._kernels.core.context cimport Context, View, divide_up
from fastops._kernels.core.drivers cimport active_context, check, for_ranges, open_context, view_groups
from fastops._kernels.core.micro.convert cimport F32, U16, U8
from fastops._kernels.measure.dispatch cimport measure_kernels
from fastops._kernels.measure.micro.pixels cimport NEAR, Maxima


ctypedef fused response:
    uint8_t
    uint16_t
    float
    double

cdef enum:
    NMS_PIECE = 4096  # pixels of a row

cdef struct NmsJob:
    Maxima maxima
    View source, target, threshold
    Py_ssize_t height, width, channels, radius, pieces


cdef inline bint exceeds(response value, response* others, Py_ssize_t step, Py_ssize_t count) noexcept nogil:
    cdef bint above = True
    cdef Py_ssize_t i
    for i in range(count):
        above &= value > others[i * step]
    return above


cdef bint tops_rings(
    NmsJob* job, response* centre, Py_ssize_t y, Py_ssize_t x, Py_ssize_t first
) noexcept nogil:
    cdef Py_ssize_t across = job.channels, down = job.width * across, k, left, right, up, below
    cdef Py_ssize_t to_right = job.width - 1 - x, to_bottom = job.height - 1 - y
    cdef response value = centre[0]
    for k in range(first, min(job.radius, max(x, y, to_right, to_bottom)) + 1):
        left, right, up, below = min(k, x), min(k, to_right), min(k - 1, y), min(k - 1, to_bottom)
        if not (
            (k > y or exceeds(value, centre - k * down - left * across, across, left + right + 1))
            and (k > to_bottom or exceeds(value, centre + k * down - left * across, across, left + right + 1))
            and (k > x or exceeds(value, centre - up * down - k * across, down, up + below + 1))
            and (k > to_right or exceeds(value, centre - up * down + k * across, down, up + below + 1))
        ):
            return False
    return True


cdef void one_by_one(
    NmsJob* job, response* row, response* out, Py_ssize_t y, Py_ssize_t start, Py_ssize_t end
) noexcept nogil:
    cdef response threshold = (<response*> job.threshold.data)[0]
    cdef Py_ssize_t x, i
    for x in range(start, end):
        for i in range(x * job.channels, (x + 1) * job.channels):
            out[i] = row[i] if row[i] > threshold and tops_rings(job, row + i, y, x, 1) else 0


cdef void suppress_piece(NmsJob* job, response* image, Py_ssize_t y, Py_ssize_t start) noexcept nogil:
    cdef Py_ssize_t channels = job.channels, down = job.width * channels, near = min(job.radius, <int> NEAR)
    cdef Py_ssize_t end = min(start + NMS_PIECE, job.width)
    cdef Py_ssize_t low = max(start, near), high = min(end, job.width - near)
    cdef Py_ssize_t offsets[(2 * NEAR + 1) * (2 * NEAR + 1)]
    cdef Py_ssize_t neighbours = 0, word = 8 // sizeof(response), dy, dx, i
    cdef response* row = image + y * down
    cdef response* out = <response*> job.target.data + y * down
    cdef uint64_t bits
    if (high - low) * channels < 128:
        one_by_one(job, row, out, y, start, end)
        return
    one_by_one(job, row, out, y, start, low)
    one_by_one(job, row, out, y, high, end)
    for dy in range(-min(near, y), min(near, job.height - 1 - y) + 1):
        for dx in range(-near, near + 1):
            offsets[neighbours] = dy * down + dx * channels
            neighbours += dy != 0 or dx != 0
    i, end = low * channels, high * channels
    job.maxima(row + i, offsets, neighbours, job.threshold.data, out + i, end - i)
    while job.radius > near and i < end:
        if i + word <= end:
            memcpy(&bits, out + i, 8)
            if bits == 0:
                i += word
                continue
        if out[i] != 0 and not tops_rings(job, row + i, y, i if channels == 1 else i // channels, near + 1):
            out[i] = 0
        i += 1


cdef void suppress_pieces(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef NmsJob* job = <NmsJob*> argument
    cdef Py_ssize_t item, y, x
    for item in range(start, end):
        y, x = item // job.pieces, item % job.pieces * NMS_PIECE
        if job.source.kind == U8:
            suppress_piece(job, <uint8_t*> job.source.data, y, x)
        elif job.source.kind == U16:
            suppress_piece(job, <uint16_t*> job.source.data, y, x)
        elif job.source.kind == F32:
            suppress_piece(job, <float*> job.source.data, y, x)
        else:
            suppress_piece(job, <double*> job.source.data, y, x)


def suppress_non_maxima(
    cnp.ndarray source not None, cnp.ndarray target not None, cnp.ndarray threshold not None,
    Py_ssize_t radius,
):
    """The images are (H, W, C) and do not overlap. All three arrays have one dtype."""
    cdef Context context
    cdef NmsJob job
    open_context(&context)
    job.height, job.width, job.channels = (<object> source).shape
    view_groups(source, &job.source, job.height, job.width, job.channels)
    view_groups(target, &job.target, job.height, job.width, job.channels)
    view_groups(threshold, &job.threshold, 1, 1, 1)
    if not job.source.kind == job.target.kind == job.threshold.kind or radius < 0:
        raise ValueError("the arrays must have one dtype, and the radius be 0 or more")
    job.maxima = measure_kernels(active_context()).pixels.maxima[<int> job.source.kind]
    job.radius, job.pieces = radius, divide_up(job.width, NMS_PIECE)
    with nogil:
        for_ranges(
            &context, suppress_pieces, &job, job.height * job.pieces,
            1.0 * min(job.width, <int> NMS_PIECE) * job.channels,
        )
    check(&context)
