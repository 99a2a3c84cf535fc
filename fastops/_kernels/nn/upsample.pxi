"""Resamples float32 images by a table for each axis: along the rows into a ring of lines, then down them."""

cimport numpy as cnp
from libc.stdint cimport INT32_MAX, int32_t
from libc.string cimport memcpy, memset

from fastops._kernels.core.context cimport LINE, Context, divide_up, round_up
from fastops._kernels.core.drivers cimport (
    active_context, allocate, check, floats_of, for_ranges, open_context, release, reserve, threads_for,
)
from fastops._kernels.nn.dispatch cimport nn_kernels
from fastops._kernels.nn.micro.upsample cimport BlendKernels, Lanes, Table


cdef struct UpsampleJob:
    Context* context
    BlendKernels* kernels
    float* source
    float* out
    Py_ssize_t planes, height, width, channels  # of the source
    Table rows, columns
    Lanes lanes  # without places if the pixels fill vectors
    Py_ssize_t slots  # in the ring, a power of two; 0 if each output row comes from one source row as it is
    float* rings
    Py_ssize_t ring_step
    Py_ssize_t* notes  # for each worker: the source row in each slot plus one, and an output row's slots
    Py_ssize_t notes_step


cdef inline void across(UpsampleJob* job, Py_ssize_t row, float* out) noexcept nogil:
    cdef float* source = job.source + row * job.width * job.channels
    if job.lanes.places != NULL:
        job.kernels.values(source, &job.lanes, out)
    else:
        job.kernels.pixels(source, &job.columns, job.channels, out)


cdef void pick_rows(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef UpsampleJob* job = <UpsampleJob*> argument
    cdef Py_ssize_t length = job.columns.count * job.channels, previous = -1, item, row
    cdef Py_ssize_t top = start // job.rows.count * job.height, y = start % job.rows.count
    for item in range(start, end):
        row = top + job.rows.indices[y]
        if row == previous and length > LINE:
            memcpy(job.out + item * length, job.out + (item - 1) * length, length * sizeof(float))
        else:
            across(job, row, job.out + item * length)
        previous, y = row, y + 1
        if y == job.rows.count:
            top, y = top + job.height, 0


cdef void blend_rows(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    cdef UpsampleJob* job = <UpsampleJob*> argument
    cdef Py_ssize_t length = job.columns.count * job.channels, taps = job.rows.taps, item, row, slot, t
    cdef Py_ssize_t top = start // job.rows.count * job.height, y = start % job.rows.count
    cdef Py_ssize_t* held = job.notes + worker * job.notes_step
    cdef float* ring = job.rings + worker * job.ring_step
    cdef Table down = Table(held + job.slots, NULL, 1, taps)
    for item in range(start, end):
        for t in range(taps):
            row = top + job.rows.indices[y * taps + t]
            slot = down.indices[t] = row & (job.slots - 1)
            if held[slot] != row + 1:
                held[slot] = row + 1
                across(job, row, ring + slot * length)
        down.weights, y = job.rows.weights + y * taps, y + 1
        job.kernels.pixels(ring, &down, length, job.out + item * length)
        if y == job.rows.count:
            top, y = top + job.height, 0


cdef void plan_lanes(UpsampleJob* job) noexcept nogil:
    cdef Py_ssize_t width = job.kernels.lanes, taps = job.columns.taps, channels = job.channels
    cdef Py_ssize_t length = job.width * channels, readable = min(width, length), at, lane, x, tap, low, high
    cdef Py_ssize_t count = job.columns.count * channels, entries = divide_up(count, width) * taps
    cdef int32_t* places = <int32_t*> reserve(job.context, entries * (8.0 * width + 16))
    if places == NULL:
        return
    cdef float* weights = <float*> places + entries * width
    job.lanes = Lanes(<Py_ssize_t*> (weights + entries * width), places, weights, count, taps, readable)
    for at in range(entries):
        low, high = length - readable, 0
        for lane in range(width):
            x = min(at // taps * width + lane, count - 1)
            tap = x // channels * taps + at % taps
            places[lane] = <int32_t> (job.columns.indices[tap] * channels + x % channels)
            weights[lane] = job.columns.weights[tap]
            low, high = min(low, places[lane]), max(high, places[lane])
        for lane in range(width):
            places[lane] -= <int32_t> low
        if high - low >= readable:
            job.lanes.readable = 0
        job.lanes.starts[at], places, weights = low, places + width, weights + width


cdef Py_ssize_t slots_for(Table* rows) noexcept nogil:
    """Enough that the lines of one output row never share a slot."""
    cdef Py_ssize_t slots = 1, y, t, low, high
    cdef bint plain = rows.taps == 1
    for y in range(rows.count):
        low = high = rows.indices[y * rows.taps]
        for t in range(y * rows.taps, (y + 1) * rows.taps):
            low, high = min(low, rows.indices[t]), max(high, rows.indices[t])
            plain &= rows.weights[t] == 1
        while slots <= high - low:
            slots *= 2
    return 0 if plain else slots


cdef void run_upsample(UpsampleJob* job) noexcept nogil:
    cdef Py_ssize_t count = job.planes * job.rows.count, length = job.columns.count * job.channels
    cdef double each = 10 + 0.04 * length * (job.rows.taps + job.columns.taps)
    cdef double threads = threads_for(job.context, count * each)
    if job.channels < job.kernels.lanes and job.width * job.channels <= INT32_MAX:
        plan_lanes(job)
    job.slots = slots_for(&job.rows)
    if job.slots == 0:
        for_ranges(job.context, pick_rows, job, count, each)
        return
    job.notes_step = round_up(job.slots + job.rows.taps, LINE)
    job.notes = <Py_ssize_t*> allocate(job.context, threads * job.notes_step * sizeof(Py_ssize_t))
    job.rings = <float*> reserve(job.context, threads * (1.0 * job.slots * length + LINE) * sizeof(float))
    if not job.context.out_of_memory:
        job.ring_step = round_up(job.slots * length, LINE)
        for_ranges(job.context, blend_rows, job, count, each)


cdef Table table_of(tuple pair, Py_ssize_t sources, Py_ssize_t outputs) except *:
    cdef cnp.ndarray indices = pair[0], weights = pair[1]
    cdef Py_ssize_t i
    if indices is None or weights is None or not cnp.PyArray_ISCARRAY_RO(indices):
        raise ValueError("a table must be two contiguous arrays")
    if indices.descr.kind != c'i' or cnp.PyArray_ITEMSIZE(indices) != sizeof(Py_ssize_t):
        raise TypeError("a table's indices must have dtype intp")
    if cnp.PyArray_NDIM(indices) != 2 or len(indices) != outputs or cnp.PyArray_DIM(indices, 1) == 0:
        raise ValueError("a table must have a row of at least one tap for each output")
    cdef Py_ssize_t taps = cnp.PyArray_DIM(indices, 1)
    cdef Py_ssize_t* places = <Py_ssize_t*> cnp.PyArray_DATA(indices)
    for i in range(outputs * taps):
        if not 0 <= places[i] < sources:
            raise ValueError(f"a table has index {places[i]}, but the axis has length {sources}")
    return Table(places, floats_of(weights, outputs * taps), outputs, taps)


def resample_planes(
    cnp.ndarray source not None, cnp.ndarray out not None, tuple rows not None, tuple columns not None
):
    """The arrays are contiguous (planes, height, width, channels), and the tables (indices, weights)."""
    cdef Context context
    cdef UpsampleJob job
    cdef Py_ssize_t height, width
    memset(&job, 0, sizeof(job))
    open_context(&context)
    job.planes, job.height, job.width, job.channels = (<object> source).shape
    _, height, width, _ = (<object> out).shape
    if len(out) != job.planes or cnp.PyArray_DIM(out, 3) != job.channels or not cnp.PyArray_ISWRITEABLE(out):
        raise ValueError("out must be writable, and have the source's planes and channels")
    job.source, job.out = floats_of(source, cnp.PyArray_SIZE(source)), floats_of(out, cnp.PyArray_SIZE(out))
    job.rows, job.columns = table_of(rows, job.height, height), table_of(columns, job.width, width)
    if cnp.PyArray_SIZE(out) == 0:
        return
    job.context, job.kernels = &context, nn_kernels(active_context()).upsample
    with nogil:
        run_upsample(&job)
        release(<char*> job.lanes.places)
        release(<char*> job.rings)
        release(<char*> job.notes)
    check(&context)
