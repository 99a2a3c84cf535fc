"""Resamples float32 images by a table for each axis: along the rows into a ring of rows, then down them."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport INT32_MAX, int32_t
from libc.string cimport memcpy

from fastops._kernels.core.context cimport LINE, Context, divide_up, round_up
from fastops._kernels.core.drivers cimport check, floats_of, open_context, release, reserve
from fastops._kernels.core.schedule cimport run_schedule, schedule_for
from fastops._kernels.core.workspace cimport Workspace, carve, carve_zeros, measuring, within
from fastops._kernels.nn.dispatch cimport nn_kernels
from fastops._kernels.nn.micro.upsample cimport LaneTable, ResampleTable
from fastops._kernels.nn.upsample cimport UpsamplePlan

# Estimates, which only decide the number of threads.
cdef double UPSAMPLE_NS_PER_ROW = 10
cdef double UPSAMPLE_NS_PER_TAP = 0.04

cdef struct UpsampleJob:
    UpsamplePlan* plan
    float* source
    float* out
    float* rings  # for each worker: source rows that have been resampled along their length
    Py_ssize_t* tags  # for each worker: the source row in each slot plus one, then an output row's slots


cdef inline Py_ssize_t tags_step(UpsamplePlan* plan) noexcept nogil:
    return round_up(plan.slots + plan.rows.taps, LINE)


cdef inline void carve_rings(UpsampleJob* job, Workspace* workspace) noexcept nogil:
    """Give the job its rings and their tags, if its plan has any."""
    cdef UpsamplePlan* plan = job.plan
    cdef double threads = plan.schedule.threads, length = plan.columns.count * plan.channels
    if plan.slots:
        job.tags = <Py_ssize_t*> carve_zeros(workspace, threads * tags_step(plan) * sizeof(Py_ssize_t))
        job.rings = <float*> carve(workspace, threads * (plan.slots * length + <int> LINE) * sizeof(float))


cdef Py_ssize_t ring_slots(ResampleTable* rows) noexcept nogil:
    """Return enough slots that the sources of one output row never share one; 0 if rows are only picked."""
    cdef Py_ssize_t slots = 1, y, t, low, high
    cdef bint picked = rows.taps == 1
    for y in range(rows.count):
        low = high = rows.indices[y * rows.taps]
        for t in range(y * rows.taps, (y + 1) * rows.taps):
            low, high = min(low, rows.indices[t]), max(high, rows.indices[t])
            picked &= rows.weights[t] == 1
        while slots <= high - low:
            slots *= 2
    return 0 if picked else slots


cdef inline Py_ssize_t packed_vectors(UpsamplePlan* plan) noexcept nogil:
    """Return the number of entries in the packed table: one for each vector of an output row and each tap."""
    return divide_up(plan.columns.count * plan.channels, plan.kernels.lanes) * plan.columns.taps


cdef void prepare_upsample(
    UpsamplePlan* plan, Context* context, Py_ssize_t* shape, ResampleTable rows, ResampleTable columns
) noexcept nogil:
    """Plan the resampling of contiguous (planes, height, width, channels) into a result that is not empty.

    The tables' indices must lie inside the source. If `plan.packed` is not 0, call `pack_upsample` next.
    """
    cdef Workspace workspace = measuring()
    cdef UpsampleJob job = UpsampleJob(plan, NULL, NULL, NULL, NULL)
    plan.kernels, plan.rows, plan.columns = nn_kernels(context).upsample, rows, columns
    plan.height, plan.width, plan.channels = shape[1], shape[2], shape[3]
    plan.by_lane = plan.channels < plan.kernels.lanes and plan.width * plan.channels <= INT32_MAX
    cdef double entry = plan.kernels.lanes * (sizeof(int32_t) + sizeof(float)) + sizeof(Py_ssize_t)
    plan.packed = packed_vectors(plan) * entry if plan.by_lane else 0
    plan.slots = ring_slots(&rows)
    plan.schedule = schedule_for(
        context, shape[0] * rows.count,
        UPSAMPLE_NS_PER_ROW
        + UPSAMPLE_NS_PER_TAP * (columns.count * plan.channels) * (rows.taps + columns.taps),
    )
    carve_rings(&job, &workspace)
    plan.workspace = workspace.size


cdef void pack_lanes(UpsamplePlan* plan, char* packed, Py_ssize_t readable) noexcept nogil:
    """Do `pack_upsample`, for a kernel that reads `readable` values from the lowest source of a vector."""
    cdef Py_ssize_t lanes = plan.kernels.lanes, taps = plan.columns.taps, channels = plan.channels
    cdef Py_ssize_t length = plan.width * channels, at, lane, x, tap, low, high
    cdef Py_ssize_t count = plan.columns.count * channels, entries = packed_vectors(plan)
    cdef int32_t* places = <int32_t*> packed
    cdef float* weights = <float*> places + entries * lanes
    plan.lanes = LaneTable(<Py_ssize_t*> (weights + entries * lanes), places, weights, count, taps, readable)
    for at in range(entries):
        low, high = length - readable, 0
        for lane in range(lanes):
            x = min(at // taps * lanes + lane, count - 1)
            tap = x // channels * taps + at % taps
            places[lane] = <int32_t> (plan.columns.indices[tap] * channels + x % channels)
            weights[lane] = plan.columns.weights[tap]
            low, high = min(low, places[lane]), max(high, places[lane])
        for lane in range(lanes):
            places[lane] -= <int32_t> low
        if high - low >= readable:
            plan.lanes.readable = 0
        plan.lanes.starts[at], places, weights = low, places + lanes, weights + lanes


cdef void pack_upsample(UpsamplePlan* plan, char* packed) noexcept nogil:
    """Complete the plan with a source and a weight for each lane, in `plan.packed` bytes that outlive it.

    A vector's sources are counted from the lowest. If they always lie within one or two vectors from there,
    the kernel can shuffle them instead of gathering.
    """
    cdef Py_ssize_t lanes = plan.kernels.lanes, length = plan.width * plan.channels
    pack_lanes(plan, packed, min(lanes, length))
    if plan.lanes.readable == 0 and length >= 2 * lanes:
        pack_lanes(plan, packed, 2 * lanes)


cdef inline void resample_row(UpsamplePlan* plan, float* source, Py_ssize_t row, float* out) noexcept nogil:
    """Resample one row along its length. `row` counts through all planes of `source`."""
    source += row * plan.width * plan.channels
    if plan.by_lane:
        plan.kernels.blend_lanes(source, &plan.lanes, out)
    else:
        plan.kernels.blend_pixels(source, &plan.columns, plan.channels, out)


cdef void pick_rows(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    """Write a range of output rows that each come from one source row. A long one that repeats is copied."""
    cdef UpsampleJob* job = <UpsampleJob*> argument
    cdef UpsamplePlan* plan = job.plan
    cdef Py_ssize_t length = plan.columns.count * plan.channels, previous = -1, item, row
    cdef Py_ssize_t top = start // plan.rows.count * plan.height, y = start % plan.rows.count
    for item in range(start, end):
        row = top + plan.rows.indices[y]
        if row == previous and length > LINE:
            memcpy(job.out + item * length, job.out + (item - 1) * length, length * sizeof(float))
        else:
            resample_row(plan, job.source, row, job.out + item * length)
        previous, y = row, y + 1
        if y == plan.rows.count:
            top, y = top + plan.height, 0


cdef void blend_rows(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    """Write a range of output rows: bring the source rows that each needs into the ring, and blend them."""
    cdef UpsampleJob* job = <UpsampleJob*> argument
    cdef UpsamplePlan* plan = job.plan
    cdef Py_ssize_t length = plan.columns.count * plan.channels, taps = plan.rows.taps, item, row, slot, t
    cdef Py_ssize_t top = start // plan.rows.count * plan.height, y = start % plan.rows.count
    cdef Py_ssize_t* tags = job.tags + worker * tags_step(plan)
    cdef float* ring = job.rings + worker * round_up(plan.slots * length, LINE)
    cdef ResampleTable down = ResampleTable(tags + plan.slots, NULL, 1, taps)
    for item in range(start, end):
        for t in range(taps):
            row = top + plan.rows.indices[y * taps + t]
            slot = down.indices[t] = row & (plan.slots - 1)
            if tags[slot] != row + 1:
                tags[slot] = row + 1
                resample_row(plan, job.source, row, ring + slot * length)
        down.weights, y = plan.rows.weights + y * taps, y + 1
        plan.kernels.blend_pixels(ring, &down, length, job.out + item * length)
        if y == plan.rows.count:
            top, y = top + plan.height, 0


cdef void run_upsample(
    UpsamplePlan* plan, Context* context, float* source, float* out, char* workspace
) noexcept nogil:
    """Write the resampled `source` to `out`, which does not overlap it."""
    cdef Workspace parts = within(workspace)
    cdef UpsampleJob job = UpsampleJob(plan, source, out, NULL, NULL)
    carve_rings(&job, &parts)
    run_schedule(&plan.schedule, context, blend_rows if plan.slots else pick_rows, &job)


cdef ResampleTable resample_table_of(tuple pair, Py_ssize_t sources, Py_ssize_t outputs) except *:
    """Check a table that is given as (indices, weights), and point at its arrays."""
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
    return ResampleTable(places, floats_of(weights, outputs * taps), outputs, taps)


@cython.final
cdef class BoundUpsample:
    """A call that resamples whatever `source` then holds into `out`. One thread at a time may make it.

    The arrays are contiguous (planes, height, width, channels). The tables are (indices, weights), and must
    not change. Packing a table takes microseconds, so the plan is kept until the tier or the threads change.
    """

    cdef tuple arrays  # which the pointers need
    cdef float* source
    cdef float* out
    cdef Py_ssize_t shape[4]
    cdef ResampleTable rows, columns
    cdef UpsamplePlan plan
    cdef char* packed
    cdef int threads  # of the context that the plan was made in; 0 without a plan

    def __cinit__(
        self, cnp.ndarray source not None, cnp.ndarray out not None, tuple rows not None,
        tuple columns not None,
    ):
        cdef Py_ssize_t planes, height, width, channels
        self.shape[0], self.shape[1], self.shape[2], self.shape[3] = (<object> source).shape
        planes, height, width, channels = (<object> out).shape
        if planes != self.shape[0] or channels != self.shape[3] or not cnp.PyArray_ISWRITEABLE(out):
            raise ValueError("out must be writable, and have the source's planes and channels")
        self.arrays = source, out, rows, columns
        self.source = floats_of(source, cnp.PyArray_SIZE(source))
        self.out = floats_of(out, cnp.PyArray_SIZE(out))
        self.rows = resample_table_of(rows, self.shape[1], height)
        self.columns = resample_table_of(columns, self.shape[2], width)

    def __dealloc__(self):
        release(self.packed)

    cdef int prepare(self, Context* context) except -1:
        """Replace the plan by one for `context`."""
        release(self.packed)
        self.packed = NULL
        self.threads = 0
        prepare_upsample(&self.plan, context, self.shape, self.rows, self.columns)
        if self.plan.packed:
            self.packed = reserve(context, self.plan.packed)
            check(context)
            pack_upsample(&self.plan, self.packed)
        self.threads = context.threads
        return 0

    def __call__(self):
        cdef Context context
        if 0 in (self.shape[0], self.rows.count, self.columns.count, self.shape[3]):
            return
        open_context(&context)
        if self.threads != context.threads or self.plan.kernels != nn_kernels(&context).upsample:
            self.prepare(&context)
        cdef char* workspace = reserve(&context, self.plan.workspace) if self.plan.workspace else NULL
        check(&context)
        with nogil:
            run_upsample(&self.plan, &context, self.source, self.out, workspace)
        release(workspace)
        check(&context)
