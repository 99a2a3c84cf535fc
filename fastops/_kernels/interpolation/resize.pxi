"""Resizes an image whose rows are each contiguous."""

cimport numpy as cnp
from libc.string cimport memcpy, memset

from fastops._kernels.core.context cimport LINE, Context, View, divide_up, round_up
from fastops._kernels.core.drivers cimport (
    Range, active_context, allocate, check, for_ranges, keep_going, open_context, release, reserve,
    threads_for, view_of,
)
from fastops._kernels.core.micro.convert cimport F32, F64, U16, U8, Type, size_of
from fastops._kernels.interpolation.dispatch cimport interpolation_kernels
from fastops._kernels.interpolation.micro.resize cimport (
    CHUNK, COLUMN, Band, Down, Halve, Prefetcher, ResampleKernels, ResizeWindow, group_of, send,
)
from fastops._kernels.interpolation.resize_gather cimport Picks, Rows, pick_rows, picks_at
from fastops._kernels.interpolation.resize_weights cimport Curve, Scale


cdef double NANOSECONDS_PER_TASK = 500e3
cdef Py_ssize_t ROWS_PER_POLL = 1 << 16  # of a chunk

cdef enum:  # a worker's scratch memory, in columns: outputs, the kernels' spare, output rows, the ring, picks
    SPARE_AT = CHUNK + 4
    ROWS_AT = SPARE_AT + CHUNK + 8
    WORK_COLUMNS = ROWS_AT + CHUNK

cdef struct ResizeJob:
    Context* context
    ResampleKernels* kernels
    View source, target
    Scale y, x
    Py_ssize_t channels
    bint wide
    Picks picks  # without offsets if whole rows are read
    Py_ssize_t height, length  # rows in a band, and values in each of its source rows
    Py_ssize_t ring, mirror  # columns in the ring; so many of its first are repeated after its last
    ResizeWindow* windows  # for each group of values in an output row, pointing into the ring
    Py_ssize_t* ready  # how many of those can be made once 0, 1, 2, ... chunks have entered the ring
    Py_ssize_t groups, segment, segments  # a task takes a segment of the groups of one band
    Py_ssize_t tasks, runs  # a thread takes a run of tasks, so that what it prefetches is its own
    char* scratch
    Py_ssize_t scratch_size


cdef bint plan_picks(ResizeJob* job, Py_ssize_t pixels) noexcept nogil:
    """Each output takes so many pixels from the start of its window, or else the last of the row."""
    cdef Py_ssize_t size = job.channels * size_of(job.source.kind), i
    cdef Py_ssize_t* offsets = <Py_ssize_t*> reserve(job.context, 8.0 * job.x.outputs)
    if offsets == NULL:
        return False
    for i in range(job.x.outputs):
        offsets[i] = min(job.x.windows[i].first, job.x.sources - pixels) * size
    job.picks = picks_at(offsets, job.x.outputs, pixels * size, job.x.sources * size)
    return True


cdef void share(
    ResizeJob* job, Range work, Py_ssize_t count, double nanoseconds, double scratch
) noexcept nogil:
    """Each item takes `nanoseconds`, and each worker gets `scratch` bytes of zeros."""
    job.scratch = allocate(job.context, (scratch + LINE) * threads_for(job.context, count * nanoseconds))
    if job.scratch != NULL:
        job.scratch_size = round_up(<Py_ssize_t> scratch, LINE)
        for_ranges(job.context, work, job, count, nanoseconds)


cdef inline char* source_row(ResizeJob* job, Py_ssize_t y) noexcept nogil:
    """The first that output row y needs."""
    return job.source.data + job.y.windows[min(y, job.y.outputs - 1)].first * job.source.strides[0]


cdef void copy_rows(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef ResizeJob* job = <ResizeJob*> argument
    cdef Py_ssize_t step = job.target.strides[0], y
    cdef char* out
    for y in range(start, end):
        out = job.target.data + y * step
        if y > start and job.y.windows[y].first == job.y.windows[y - 1].first:
            memcpy(out, out - step, job.picks.count * job.picks.size)
        else:
            pick_rows(&job.picks, Rows(source_row(job, y), source_row(job, y + 2), 0, out), 1)


cdef void halve_rows(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    cdef ResizeJob* job = <ResizeJob*> argument
    cdef Halve halve = job.kernels.halve[<int> job.source.kind]
    cdef Py_ssize_t step = job.source.strides[0], channels = job.channels, y
    cdef char* means = job.scratch + worker * job.scratch_size
    cdef char* out
    for y in range(start, end):
        out = job.target.data + y * job.target.strides[0]
        if channels == 1:
            halve(source_row(job, y), step, 1, out, job.x.outputs)
        else:
            halve(source_row(job, y), step, channels, means, (job.x.sources - 1) * channels)
            pick_rows(&job.picks, Rows(means, means, 0, out), 1)


cdef void open_band(ResizeJob* job, Py_ssize_t top, char* scratch, Band* band) noexcept nogil:
    cdef Py_ssize_t step = job.source.strides[0], r, k
    cdef Rows rows
    band.windows, band.rows = job.y.windows + top, min(job.height, job.y.outputs - top)
    band.step, band.length = step, job.length
    for r in range(band.rows):
        band.starts[r] = source_row(job, top + r)
    if job.picks.offsets != NULL:
        band.step = job.picks.count * job.picks.size
        for r in range(band.rows):
            for k in range(0, band.windows[r].count, 2):
                rows = Rows(
                    band.starts[r] + k * step, source_row(job, top + r + 1) + k * step, step,
                    scratch + k * band.step,
                )
                if k + 1 < band.windows[r].count:
                    pick_rows(&job.picks, rows, 2)
                else:
                    pick_rows(&job.picks, rows, 1)
            band.starts[r], scratch = scratch, scratch + band.windows[r].count * band.step


cdef void store_resized(
    ResizeJob* job, Band* band, char* columns, Py_ssize_t count, char* out
) noexcept nogil:
    cdef char* spare = columns + ROWS_AT * COLUMN
    cdef Type kind = job.target.kind, made = F64 if job.wide else kind
    cdef Py_ssize_t step = job.target.strides[0], spare_step = CHUNK * size_of(made), r
    if made == kind and count == CHUNK:
        job.kernels.emit[<int> kind](band, columns, out, step)
        return
    job.kernels.emit[<int> made](band, columns, spare, spare_step)
    for r in range(band.rows):
        if made == kind:
            memcpy(out + r * step, spare + r * spare_step, count * size_of(kind))
        else:
            job.context.convert.round[<int> kind][1](spare + r * spare_step, out + r * step, count)


cdef Prefetcher scout_for(ResizeJob* job, View* image, ResizeWindow* windows) noexcept nogil:
    cdef Py_ssize_t size = size_of(image.kind)
    return Prefetcher(
        image.data, windows, image.strides[0], image.shape[1] * job.channels * size, CHUNK * size,
        job.y.outputs, job.height, 0, 0, 0, NULL, NULL, 0,
    )


cdef inline double damping_along(ResizeJob* job, Scale* scale) noexcept nogil:
    """See plateaus.pxd. Each term may cost half a unit in the last place, and the weights four in all.

    Rounding to a narrower type keeps a plateau by itself.
    """
    return 1.0 / (scale.widest + 8) if job.target.kind == (F64 if job.wide else F32) else 0


cdef void sum_segment(
    ResizeJob* job, int worker, Band* band, Py_ssize_t top, Py_ssize_t at, char* columns
) noexcept nogil:
    """Columns enter the ring just before the outputs that need them, so everything stays in cache."""
    cdef Down down = job.kernels.down[<int> job.source.kind][job.wide]
    cdef char* ring = columns + WORK_COLUMNS * COLUMN
    cdef Py_ssize_t group = group_of(job.channels), size = size_of(job.target.kind), made = 0, count, place
    cdef Py_ssize_t last = min(at + job.segment, job.groups), chunks = 0, unpolled = 0
    cdef char* out = job.target.data + top * job.target.strides[0] + at * group * size
    cdef double damping = damping_along(job, &job.x)
    open_band(job, top, ring + (job.ring + job.mirror) * COLUMN, band)
    if job.picks.offsets == NULL:  # a window that lost its zeros may start later than the next one
        place = job.x.windows[at * group // job.channels].first - job.x.widest
        chunks = max(place, 0) * job.channels // CHUNK
        send(&band.source, top, chunks * CHUNK * size_of(job.source.kind))
    else:  # while this band is summed, fetch what can be of the rows that the next will pick from
        send(&band.source, top, band.source.length)
    send(&band.target, top, at * group * size)
    while at < last:
        count = min(job.ready[chunks], last) - at
        if count <= 0:
            place = chunks * CHUNK & (job.ring - 1)
            down(band, chunks * CHUNK, ring + place * COLUMN, NULL)
            if place < job.mirror:
                count = min(<int> CHUNK, job.mirror - place)
                memcpy(ring + (job.ring + place) * COLUMN, ring + place * COLUMN, count * COLUMN)
            chunks += 1
            unpolled += band.rows * job.y.widest + CHUNK
            if unpolled > ROWS_PER_POLL:
                unpolled = 0
                if not keep_going(job.context, worker):
                    return
            continue
        count = min(count, <int> (CHUNK - made + group - 1) // <int> group)
        job.kernels.across[job.wide](
            ring, job.windows + at, count, job.channels, columns + made * COLUMN, damping
        )
        at, made = at + count, made + count * group
        while made >= CHUNK or (at == last and made > 0):
            store_resized(job, band, columns, min(<int> CHUNK, made), out)
            out, made = out + CHUNK * size, made - CHUNK
            if made > 0:  # the last group reached into the next chunk
                memcpy(columns, columns + CHUNK * COLUMN, made * COLUMN)


cdef void sum_bands(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    cdef ResizeJob* job = <ResizeJob*> argument
    cdef char* columns = job.scratch + worker * job.scratch_size
    cdef Py_ssize_t task, top
    cdef Band band
    band.source, band.target = scout_for(job, &job.source, job.y.windows), scout_for(job, &job.target, NULL)
    band.spare, band.damping = columns + SPARE_AT * COLUMN, damping_along(job, &job.y)
    band.source.length = job.length * size_of(job.source.kind)
    for task in range(start * job.tasks // job.runs, end * job.tasks // job.runs):
        top = task // job.segments * job.height
        sum_segment(job, worker, &band, top, task % job.segments * job.segment, columns)


cdef bint is_sparse(ResizeJob* job) noexcept nogil:
    """Whether so much lies between the windows that copying them together first is quicker."""
    cdef double gap = (<double> job.x.sources / job.x.outputs - job.x.widest) * job.channels
    cdef Py_ssize_t size = size_of(job.source.kind)
    return gap * size >= 256 or (gap >= 6 and job.x.widest * job.channels * size <= 32)


cdef bint plan_ring(ResizeJob* job) noexcept nogil:
    cdef Py_ssize_t channels = job.channels, group = group_of(channels), span = job.x.widest * channels
    cdef Py_ssize_t most = divide_up(job.length, CHUNK), chunks = 0, at = 0, i, c, first
    cdef ResizeWindow window
    job.groups, job.ring = job.x.outputs * channels // group, CHUNK
    while job.ring < min(job.length, 2 * span + CHUNK):
        job.ring *= 2
    job.mirror = span if job.ring < job.length else 0
    job.windows = <ResizeWindow*> reserve(
        job.context, 1.0 * job.groups * sizeof(ResizeWindow) + 8.0 * (most + 1)
    )
    if job.windows == NULL:
        return False
    job.ready = <Py_ssize_t*> (job.windows + job.groups)
    for i in range(job.x.outputs):
        window = job.x.windows[i]
        if job.picks.offsets != NULL:
            window.first = i * job.x.widest + max(window.first - (job.x.sources - job.x.widest), 0)
        for c in range(1 if group == channels else channels):
            first = window.first * channels + c
            while chunks * CHUNK < first + (window.count - 1) * channels + group:
                job.ready[chunks], chunks = at, chunks + 1
            job.windows[at] = ResizeWindow((first & (job.ring - 1)) * COLUMN, window.count, window.weights)
            at += 1
    for i in range(chunks, most + 1):
        job.ready[i] = at
    return True


cdef void sum_all(ResizeJob* job) noexcept nogil:
    cdef Py_ssize_t values = job.x.outputs * job.channels
    cdef double picked = 0
    job.height, job.length = 8 if job.wide else 16, job.x.sources * job.channels
    if is_sparse(job):
        if not plan_picks(job, job.x.widest):
            return
        job.length = values * job.x.widest
        picked = 1.0 * min(job.height, job.y.outputs) * job.y.widest * job.picks.count * job.picks.size
    if not plan_ring(job):
        return
    cdef Py_ssize_t bands = divide_up(job.y.outputs, job.height)
    cdef double cost = job.length * (2.0 + job.y.widest) + values * (3.0 + job.x.widest)  # of a band, in ns
    job.segments = 1 if picked else 1 + <Py_ssize_t> min(cost / NANOSECONDS_PER_TASK, job.x.outputs // 8)
    job.segment = divide_up(job.groups, job.segments)
    job.segments = divide_up(job.groups, job.segment)
    job.tasks, cost = bands * job.segments, bands * cost
    job.runs = min(round_up(1 + <Py_ssize_t> (cost / NANOSECONDS_PER_TASK), job.context.threads), job.tasks)
    share(job, sum_bands, job.runs, cost / job.runs, picked + (WORK_COLUMNS + job.ring + job.mirror) * COLUMN)


cdef inline bint is_halved(Scale* scale) noexcept nogil:
    """Windows of two pixels around the point between them can only be their mean."""
    return scale.sources == 2 * scale.outputs and scale.widest == 2


cdef void run_resize(ResizeJob* job) noexcept nogil:
    cdef Type kind = job.source.kind
    cdef bint same = kind == job.target.kind
    cdef Py_ssize_t size
    # Beyond these lengths the rounding of float32 sums could pass half a level, or 1e-5.
    job.wide = F64 in (kind, job.target.kind) or most_weights(&job.y) + most_weights(&job.x) > (
        8192 if job.target.kind == U8 else 128
    )
    if not (weigh(job.context, &job.y, job.wide) and weigh(job.context, &job.x, job.wide)):
        return
    if same and job.y.widest == job.x.widest == 1:
        if plan_picks(job, 1):
            share(job, copy_rows, job.y.outputs, job.x.outputs * (0.5 + job.picks.size / 8.0), 0)
    elif same and is_halved(&job.y) and is_halved(&job.x):
        if plan_picks(job, 1):
            size = job.x.sources * job.picks.size
            share(job, halve_rows, job.y.outputs, 0.2 * size, size if job.channels > 1 else 0)
    else:
        sum_all(job)


cdef int view_rows(cnp.ndarray image, View* view) except -1:
    view_of(image, view)
    if view.kind not in (U8, U16, F32, F64) or view.ndim not in (2, 3) or cnp.PyArray_SIZE(image) == 0:
        raise ValueError("the array must be an image, and not empty")
    cdef Py_ssize_t step = size_of(view.kind), axis
    for axis in range(view.ndim - 1, 0, -1):
        if view.swapped or not view.aligned or (view.shape[axis] > 1 and view.strides[axis] != step):
            raise ValueError("each row must be contiguous and native")
        step *= view.shape[axis]
    return 0


def resize(cnp.ndarray source not None, cnp.ndarray target not None, int curve, bint antialias):
    """`target` has the source's channels and its dtype or a float, and does not overlap it."""
    cdef Context context
    cdef ResizeJob job
    memset(&job, 0, sizeof(job))
    open_context(&context)
    view_rows(source, &job.source)
    view_rows(target, &job.target)
    job.channels = job.source.shape[2] if job.source.ndim == 3 else 1
    if job.channels != (job.target.shape[2] if job.target.ndim == 3 else 1):
        raise ValueError("the target must have the source's channels")
    job.context, job.kernels = &context, interpolation_kernels(active_context()).resize
    job.y = Scale(job.source.shape[0], job.target.shape[0], <Curve> curve, antialias, 0, NULL)
    job.x = Scale(job.source.shape[1], job.target.shape[1], <Curve> curve, antialias, 0, NULL)
    with nogil:
        run_resize(&job)
        release(<char*> job.y.windows)
        release(<char*> job.x.windows)
        release(<char*> job.picks.offsets)
        release(<char*> job.windows)
        release(job.scratch)
    check(&context)
