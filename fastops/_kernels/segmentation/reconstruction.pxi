"""Grey reconstruction by dilation.

Sweeps forwards and backwards settle most pixels at the speed of memory (Vincent, 1993). What is left goes
through the level queue from the highest value down, so that a spiral costs no more than a blob.
"""

cimport numpy as cnp
from libc.string cimport memcpy

from fastops._kernels.core.context cimport Context, divide_up
from fastops._kernels.core.drivers cimport check, keep_going, open_context


cdef enum:
    SWEPT_PIXELS = 256  # at a time
    SWEEPS = 2

cdef struct Reconstruction:
    Context* context
    Py_ssize_t* offsets  # a value spreads from a pixel to those so far after it
    Py_ssize_t neighbours, start, end, piece
    LevelQueue* queue


cdef void dilate_piece(
    Reconstruction* job, real* values, real* mask, Py_ssize_t count, int direction, real* out
) noexcept nogil:
    """Take the highest of each pixel and its neighbours, under the mask.

    With a direction, those are the neighbours that a sweep has passed, apart from the last.
    """
    cdef Py_ssize_t k, x
    cdef real* source
    memcpy(out, values, count * sizeof(real))
    for k in range(job.neighbours):
        if direction == 0 or direction * job.offsets[k] > 1:
            source = values - job.offsets[k]
            for x in range(count):
                out[x] = source[x] if source[x] > out[x] else out[x]
    for x in range(count):
        out[x] = mask[x] if mask[x] < out[x] else out[x]


cdef void sweep(Reconstruction* job, real* values, real* mask, int direction) noexcept nogil:
    cdef real raised[SWEPT_PIXELS]
    cdef Py_ssize_t pieces = divide_up(job.end - job.start, job.piece), k, at, count, x, _
    cdef bint along_rows = False
    cdef real carried
    for k in range(job.neighbours):
        along_rows |= job.offsets[k] == direction
    for k in range(pieces):
        if k % 1024 == 0 and not keep_going(job.context, 0):
            return
        at = job.start + job.piece * (k if direction > 0 else pieces - 1 - k)
        count = min(job.piece, job.end - at)
        dilate_piece(job, values + at, mask + at, count, direction, &raised[0])
        if not along_rows:
            memcpy(values + at, raised, count * sizeof(real))
            continue
        x = 0 if direction > 0 else count - 1
        carried = values[at + x - direction]
        for _ in range(count):
            carried = carried if carried < mask[at + x] else mask[at + x]
            carried = carried if carried > raised[x] else raised[x]
            values[at + x] = carried
            x += direction


cdef void queue_unsettled(Reconstruction* job, real* values, real* mask) noexcept nogil:
    """Raise and queue the pixels that a neighbour can still raise."""
    cdef real raised[SWEPT_PIXELS]
    cdef Py_ssize_t at = job.start, step = 0, count, x
    while at < job.end and step_wanted(job.context, step):
        count = min(<Py_ssize_t> SWEPT_PIXELS, job.end - at)
        dilate_piece(job, values + at, mask + at, count, 0, &raised[0])
        for x in range(count):
            if raised[x] > values[at + x]:
                values[at + x] = raised[x]
                enqueue(job.queue, Item(key_of(-raised[x]), at + x, 0))
        at, step = at + count, step + 16


cdef void spread_from_queue(Reconstruction* job, real* values, real* mask) noexcept nogil:
    cdef Py_ssize_t step = 0, near, k
    cdef real value, reached
    cdef Item item
    while step_wanted(job.context, step) and dequeue(job.queue, &item):
        step, value = step + 1, values[item.index]
        if key_of(-value) != item.key:  # it has been raised since, and has spread already
            continue
        for k in range(job.neighbours):
            near = item.index + job.offsets[k]
            reached = value if value < mask[near] else mask[near]
            if reached > values[near]:
                values[near] = reached
                enqueue(job.queue, Item(key_of(-reached), near, 0))


cdef void run_reconstruction(Reconstruction* job, real* values, real* mask) noexcept nogil:
    cdef int k
    job.queue = open_queue(job.context, sizeof(real))
    if job.queue == NULL:
        return
    watch_rows(job.queue, <char*> values, job.offsets, job.neighbours)
    watch_rows(job.queue, <char*> mask, job.offsets, job.neighbours)
    for k in range(SWEEPS):
        sweep(job, values, mask, -1 if k % 2 else 1)
    queue_unsettled(job, values, mask)
    spread_from_queue(job, values, mask)
    close_queue(job.queue)


def reconstruct(cnp.ndarray values not None, cnp.ndarray mask not None, cnp.ndarray offsets not None):
    """Dilate float32 or float64 `values` under the mask until nothing changes. Neither holds a NaN.

    Both are padded with minus infinity, as far as the flat `offsets` reach in either direction.
    """
    cdef Context context
    cdef Py_ssize_t total = cnp.PyArray_SIZE(values), size = cnp.PyArray_ITEMSIZE(values), halo = 0, k
    cdef char* raised = pixels_of(values)
    cdef char* limits = data_of(mask, total, size)
    cdef Reconstruction job
    job.context, job.offsets, job.neighbours = &context, intp_of(offsets), cnp.PyArray_SIZE(offsets)
    for k in range(job.neighbours):
        halo = max(halo, job.offsets[k], -job.offsets[k])
    # A piece is shorter than a row, so that it sees the row before it as the sweep has left that.
    job.start, job.end, job.piece = halo, total - halo, min(max(16, width_of(values) - 1), SWEPT_PIXELS)
    if size < 4:
        raise TypeError("the values must be float32 or float64")
    open_context(&context)
    with nogil:
        if size == 4:
            run_reconstruction(&job, <float*> raised, <float*> limits)
        else:
            run_reconstruction(&job, <double*> raised, <double*> limits)
    check(&context)
