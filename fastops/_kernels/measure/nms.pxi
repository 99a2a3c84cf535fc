"""Keeps the strict local maxima of a contiguous image.

Vectors compare each value with its nearest neighbours. Those that survive are then checked one by one, in
growing rings. Survivors of ring k lie more than k apart, so the work per pixel grows only as log(radius).
"""

cimport numpy as cnp
from libc.math cimport INFINITY, floor, nextafterf
from libc.stdint cimport uint64_t, uint16_t, uint8_t
from libc.string cimport memcpy

from fastops._kernels.core.context cimport Context, View, divide_up
from fastops._kernels.core.drivers cimport check, open_context, view_groups
from fastops._kernels.core.micro.convert cimport F32, U16, U8, Type
from fastops._kernels.core.schedule cimport run_schedule, schedule_for
from fastops._kernels.measure.dispatch cimport measure_kernels
from fastops._kernels.measure.micro.nms cimport LEAST_COUNT, NEAR
from fastops._kernels.measure.nms cimport NmsPlan


ctypedef fused response:
    uint8_t
    uint16_t
    float
    double

cdef enum:
    NMS_PIECE = 4096  # pixels of a row

cdef double NMS_VALUE_NS = 1  # an estimate

cdef struct NmsJob:
    NmsPlan* plan
    char* source
    char* target


cdef inline bint exceeds(response value, response* others, Py_ssize_t step, Py_ssize_t count) noexcept nogil:
    cdef bint above = True
    cdef Py_ssize_t i
    for i in range(count):
        above &= value > others[i * step]
    return above


cdef bint tops_rings(
    NmsPlan* plan, response* centre, Py_ssize_t y, Py_ssize_t x, Py_ssize_t first
) noexcept nogil:
    """Whether the value at (y, x) exceeds all in the square rings around it, from radius `first` on."""
    cdef Py_ssize_t across = plan.channels, down = plan.width * across, k, left, right, up, below
    cdef Py_ssize_t to_right = plan.width - 1 - x, to_bottom = plan.height - 1 - y
    cdef response value = centre[0]
    for k in range(first, min(plan.halo, max(x, y, to_right, to_bottom)) + 1):
        left, right, up, below = min(k, x), min(k, to_right), min(k - 1, y), min(k - 1, to_bottom)
        if not (
            (k > y or exceeds(value, centre - k * down - left * across, across, left + right + 1))
            and (k > to_bottom or exceeds(value, centre + k * down - left * across, across, left + right + 1))
            and (k > x or exceeds(value, centre - up * down - k * across, down, up + below + 1))
            and (k > to_right or exceeds(value, centre - up * down + k * across, down, up + below + 1))
        ):
            return False
    return True


cdef void suppress_one_by_one(
    NmsPlan* plan, response* row, response* out, Py_ssize_t y, Py_ssize_t start, Py_ssize_t end
) noexcept nogil:
    cdef response threshold = <response> plan.threshold
    cdef Py_ssize_t x, i
    for x in range(start, end):
        for i in range(x * plan.channels, (x + 1) * plan.channels):
            out[i] = row[i] if row[i] > threshold and tops_rings(plan, row + i, y, x, 1) else 0


cdef Py_ssize_t list_neighbours(
    NmsPlan* plan, Py_ssize_t y, Py_ssize_t near, Py_ssize_t* offsets
) noexcept nogil:
    """List the offsets to the neighbours within `near` of a pixel in row `y`, and return their number."""
    cdef Py_ssize_t count = 0, dy, dx
    for dy in range(-min(near, y), min(near, plan.height - 1 - y) + 1):
        for dx in range(-near, near + 1):
            offsets[count] = (dy * plan.width + dx) * plan.channels
            count += dy != 0 or dx != 0
    return count


cdef inline void check_survivors(
    NmsPlan* plan, response* row, response* out, Py_ssize_t y, Py_ssize_t i, Py_ssize_t end
) noexcept nogil:
    """Clear those of out[i:end] that a value beyond NEAR suppresses. Zeros are skipped a word at a time."""
    cdef Py_ssize_t word = 8 // sizeof(response), channels = plan.channels
    cdef uint64_t bits
    while i < end:
        if i + word <= end:
            memcpy(&bits, out + i, 8)
            if bits == 0:
                i += word
                continue
        if out[i] != 0 and not tops_rings(plan, row + i, y, i if channels == 1 else i // channels, NEAR + 1):
            out[i] = 0
        i += 1


cdef void suppress_piece(NmsJob* job, response* image, Py_ssize_t y, Py_ssize_t start) noexcept nogil:
    """Write the piece of row `y` from pixel `start` on: by vectors, except near the left and right edges."""
    cdef NmsPlan* plan = job.plan
    cdef Py_ssize_t channels = plan.channels, near = min(plan.halo, <int> NEAR)
    cdef Py_ssize_t end = min(start + NMS_PIECE, plan.width)
    cdef Py_ssize_t low = max(start, near), high = min(end, plan.width - near)
    cdef Py_ssize_t offsets[(2 * NEAR + 1) * (2 * NEAR + 1)]
    cdef response* row = image + y * plan.width * channels
    cdef response* out = <response*> job.target + y * plan.width * channels
    cdef response threshold = <response> plan.threshold
    if (high - low) * channels < LEAST_COUNT:
        suppress_one_by_one(plan, row, out, y, start, end)
        return
    suppress_one_by_one(plan, row, out, y, start, low)
    suppress_one_by_one(plan, row, out, y, high, end)
    cdef Py_ssize_t neighbours = list_neighbours(plan, y, near, offsets)
    low, high = low * channels, high * channels
    plan.maxima(row + low, offsets, neighbours, &threshold, out + low, high - low)
    if plan.halo > NEAR:
        check_survivors(plan, row, out, y, low, high)


cdef void suppress_pieces(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef NmsJob* job = <NmsJob*> argument
    cdef Py_ssize_t pieces = job.plan.pieces_in_row, item, y, x
    for item in range(start, end):
        y, x = item // pieces, item % pieces * NMS_PIECE
        if job.plan.kind == U8:
            suppress_piece(job, <uint8_t*> job.source, y, x)
        elif job.plan.kind == U16:
            suppress_piece(job, <uint16_t*> job.source, y, x)
        elif job.plan.kind == F32:
            suppress_piece(job, <float*> job.source, y, x)
        else:
            suppress_piece(job, <double*> job.source, y, x)


cdef double rounded_down(double threshold, Type kind) noexcept nogil:
    """Return `threshold` as a value of the type that the same pixels exceed.

    An integer 0 is the exception, but it gives 0 either way.
    """
    cdef float nearest = <float> threshold
    if kind == U8 or kind == U16:
        return floor(min(max(threshold, 0.0), 255.0 if kind == U8 else 65535.0))
    if kind == F32:
        return nextafterf(nearest, -INFINITY) if nearest > threshold else nearest
    return threshold


cdef void prepare_nms(
    NmsPlan* plan, Context* context, View* source, double threshold, Py_ssize_t radius
) noexcept nogil:
    """Plan for a contiguous (H, W, C) image of U8, U16, F32 or F64. The threshold is not a NaN."""
    plan.kind, plan.maxima = source.kind, measure_kernels(context).nms.maxima[<int> source.kind]
    plan.height, plan.width, plan.channels = source.shape[0], source.shape[1], source.shape[2]
    plan.halo, plan.threshold, plan.workspace = radius, rounded_down(threshold, source.kind), 0
    plan.pieces_in_row = divide_up(plan.width, NMS_PIECE)
    cdef double piece_ns = NMS_VALUE_NS * min(plan.width, <int> NMS_PIECE) * plan.channels
    plan.schedule = schedule_for(context, plan.height * plan.pieces_in_row, piece_ns)


cdef void run_nms(
    NmsPlan* plan, Context* context, char* source, char* target, char* _workspace
) noexcept nogil:
    """Copy the values that exceed the threshold and their neighbours, and write 0 for the rest.

    The images do not overlap.
    """
    cdef NmsJob job = NmsJob(plan, source, target)
    run_schedule(&plan.schedule, context, suppress_pieces, &job)


def suppress_non_maxima(
    cnp.ndarray source not None, cnp.ndarray target not None, double threshold, Py_ssize_t radius
):
    """Fill `target` as `run_nms` does. The source is (H, W, C), and the target has its size and dtype."""
    cdef Context context
    cdef View image, out
    cdef NmsPlan plan
    if source.ndim != 3 or radius < 0 or threshold != threshold:
        raise ValueError("the source must be 3-D, the radius 0 or more and the threshold a number")
    view_groups(source, &image, source.shape[0], source.shape[1], source.shape[2])
    view_groups(target, &out, source.shape[0], source.shape[1], source.shape[2])
    if image.kind != out.kind:
        raise ValueError("the arrays must have one dtype")
    open_context(&context)
    prepare_nms(&plan, &context, &image, threshold, radius)
    with nogil:
        run_nms(&plan, &context, image.data, out.data, NULL)
    check(&context)
