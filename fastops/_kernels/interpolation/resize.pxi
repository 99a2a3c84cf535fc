"""Resizes an image whose rows are each contiguous."""

cimport numpy as cnp
from libc.string cimport memcpy, memset

from fastops._kernels.core.context cimport Context, View, divide_up, round_up
from fastops._kernels.core.drivers cimport Range, check, keep_going, open_context, release, reserve, view_of
from fastops._kernels.core.micro.convert cimport F32, F64, U16, U8, Type, size_of
from fastops._kernels.core.schedule cimport (
    Schedule, run_schedule, schedule_with_scratch, worker_part, workspace_for,
)
from fastops._kernels.core.workspace cimport permit
from fastops._kernels.interpolation.dispatch cimport interpolation_kernels
from fastops._kernels.interpolation.micro.resize cimport (
    CHUNK, COLUMN, Halve, Prefetcher, ResizeBand, ResizeWindow, aim_prefetcher, group_of,
)
from fastops._kernels.interpolation.resize cimport COPY_PIXELS, HALVE_IMAGE, SUM_BANDS, ResizePlan
from fastops._kernels.interpolation.resize_gather cimport GATHER_MOVE, GatheredRows, gather_at, gather_rows
from fastops._kernels.interpolation.resize_weights cimport LANCZOS, ResampleFilter, ResizeAxis


# These costs are estimates. They decide only how the work is shared among threads.
cdef double NS_PER_COPIED_PIXEL = 0.5, NS_PER_COPIED_BYTE = 0.125, NS_PER_HALVED_BYTE = 0.2
cdef double NS_PER_COLUMN_DOWN = 2, NS_PER_COLUMN_ACROSS = 3  # of a band, beside 1 ns for each weight
cdef double NS_PER_RESIZE_TASK = 500e3

cdef enum:
    ROWS_PER_POLL = 1 << 16  # of a chunk
    # Beyond so many weights on both axes, the rounding of float32 sums could pass half a level, or 1e-5.
    MOST_FLOAT32_TERMS_FOR_UINT8 = 8192
    MOST_FLOAT32_TERMS = 128
    # Estimates of the gap between windows from which gathering pays: for any window, and for one of at most
    # GATHER_MOVE bytes.
    SPARSE_GAP_BYTES = 256
    SPARSE_GAP_VALUES = 6

cdef enum:  # a worker's memory, in columns: outputs, the kernels' spare, output rows, the ring, gathered rows
    SPARE_AT = CHUNK + 4
    ROWS_AT = SPARE_AT + CHUNK + 8
    RING_AT = ROWS_AT + CHUNK

cdef struct ResizeJob:
    ResizePlan* plan
    Context* context
    char* source
    char* target
    char* workspace

cdef struct ResizeBatch:
    ResizeJob first
    Py_ssize_t source_step, target_step  # bytes from image to image


cdef inline char* source_row(ResizeJob* job, Py_ssize_t y) noexcept nogil:
    """Return the first source row that output row y needs."""
    return job.source + job.plan.y.windows[min(y, job.plan.y.outputs - 1)].first * job.plan.source_step


cdef void copy_rows(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    """Make output rows by COPY_PIXELS."""
    cdef ResizeJob* job = <ResizeJob*> argument
    cdef ResizePlan* plan = job.plan
    cdef Py_ssize_t step = plan.target_step, y
    cdef char* out
    for y in range(start, end):
        out = job.target + y * step
        if y > start and plan.y.windows[y].first == plan.y.windows[y - 1].first:
            memcpy(out, out - step, plan.gather.count * plan.gather.size)
        else:
            gather_rows(&plan.gather, GatheredRows(source_row(job, y), source_row(job, y + 2), 0, out), 1)


cdef void halve_rows(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    """Make output rows by HALVE_IMAGE."""
    cdef ResizeJob* job = <ResizeJob*> argument
    cdef ResizePlan* plan = job.plan
    cdef Halve halve = plan.kernels.halve[<int> plan.source_kind]
    cdef Py_ssize_t step = plan.source_step, channels = plan.channels, y
    cdef char* means = worker_part(&plan.schedule, job.workspace, worker)
    cdef char* out
    for y in range(start, end):
        out = job.target + y * plan.target_step
        if channels == 1:
            halve(source_row(job, y), step, 1, out, plan.x.outputs)
        else:
            halve(source_row(job, y), step, channels, means, (plan.x.sources - 1) * channels)
            gather_rows(&plan.gather, GatheredRows(means, means, 0, out), 1)


cdef void open_band(ResizeJob* job, Py_ssize_t top, char* gathered, ResizeBand* band) noexcept nogil:
    """Describe the band from output row `top` on. If it is sparse, copy its pixels to `gathered`."""
    cdef ResizePlan* plan = job.plan
    cdef Py_ssize_t step = plan.source_step, r, k
    cdef GatheredRows rows
    band.windows, band.rows = plan.y.windows + top, min(plan.height, plan.y.outputs - top)
    band.step, band.length = step, plan.length
    for r in range(band.rows):
        band.starts[r] = source_row(job, top + r)
    if plan.gather.offsets != NULL:
        band.step = plan.gather.count * plan.gather.size
        for r in range(band.rows):
            for k in range(0, band.windows[r].count, 2):
                rows = GatheredRows(
                    band.starts[r] + k * step, source_row(job, top + r + 1) + k * step, step,
                    gathered + k * band.step,
                )
                if k + 1 < band.windows[r].count:
                    gather_rows(&plan.gather, rows, 2)
                else:
                    gather_rows(&plan.gather, rows, 1)
            band.starts[r], gathered = gathered, gathered + band.windows[r].count * band.step


cdef void store_columns(
    ResizeJob* job, ResizeBand* band, char* columns, Py_ssize_t count, char* out
) noexcept nogil:
    """Store up to CHUNK finished columns in the target's rows, from `out` on."""
    cdef ResizePlan* plan = job.plan
    cdef char* spare = columns + ROWS_AT * COLUMN
    cdef Type kind = plan.target_kind, made = F64 if plan.in_float64 else kind
    cdef Py_ssize_t step = plan.target_step, spare_step = CHUNK * size_of(made), r
    if made == kind and count == CHUNK:
        plan.kernels.emit[<int> kind](band, columns, out, step)
        return
    plan.kernels.emit[<int> made](band, columns, spare, spare_step)
    for r in range(band.rows):
        if made == kind:
            memcpy(out + r * step, spare + r * spare_step, count * size_of(kind))
        else:
            job.context.convert.round[<int> kind][1](spare + r * spare_step, out + r * step, count)


cdef Prefetcher prefetcher_for(
    ResizePlan* plan, char* image, Type kind, Py_ssize_t step, Py_ssize_t length, ResizeWindow* windows
) noexcept nogil:
    """Return a prefetcher, not yet aimed, for an image whose rows hold `length` values."""
    return Prefetcher(
        image, windows, step, length * size_of(kind), CHUNK * size_of(kind), plan.y.outputs, plan.height,
        0, 0, 0, NULL, NULL, 0,
    )


cdef inline double damping_along(ResizePlan* plan, ResizeAxis* axis) noexcept nogil:
    """Return the damping (see plateaus.pxd) of the sums along an axis.

    Each term may cost half a unit in the last place, and the weights four in all. Rounding to a narrower
    type keeps a plateau by itself.
    """
    return 1.0 / (axis.widest + 8) if plan.target_kind == (F64 if plan.in_float64 else F32) else 0


cdef inline Py_ssize_t start_segment(
    ResizePlan* plan, ResizeBand* band, Py_ssize_t top, Py_ssize_t at
) noexcept nogil:
    """Aim the band's prefetchers for the groups from `at` on. Returns the first chunk that those need."""
    cdef Py_ssize_t value = at * group_of(plan.channels), chunk = 0, pixel
    if plan.gather.offsets == NULL:  # a window that lost its zeros may start later than the next one
        pixel = plan.x.windows[value // plan.channels].first - plan.x.widest
        chunk = max(pixel, 0) * plan.channels // CHUNK
        aim_prefetcher(&band.source, top, chunk * band.source.chunk)
    else:  # while this band is summed, fetch what can be of the rows that the next will gather from
        aim_prefetcher(&band.source, top, band.source.length)
    aim_prefetcher(&band.target, top, value * size_of(plan.target_kind))
    return chunk


cdef inline void enter_chunk(ResizePlan* plan, ResizeBand* band, Py_ssize_t chunk, char* ring) noexcept nogil:
    """Sum one chunk of the source's columns down the band, into its place in the ring."""
    cdef Py_ssize_t place = chunk * CHUNK & (plan.ring - 1), repeated = min(<int> CHUNK, plan.mirror - place)
    cdef char* columns = ring + place * COLUMN
    plan.kernels.down[<int> plan.source_kind][plan.in_float64](band, chunk * CHUNK, columns, NULL)
    if repeated > 0:
        memcpy(columns + plan.ring * COLUMN, columns, repeated * COLUMN)


cdef void sum_segment(
    ResizeJob* job, int worker, ResizeBand* band, Py_ssize_t top, Py_ssize_t at, char* columns
) noexcept nogil:
    """Make one segment of the band from output row `top` on: up to `plan.segment` groups, from `at` on.

    `columns` is the worker's memory. Three steps take turns, so that everything stays in cache: a chunk
    enters the ring only when the next output needs it, the outputs that are ready are summed across, and
    each whole chunk of them is stored. It returns early after Ctrl-C.
    """
    cdef ResizePlan* plan = job.plan
    cdef char* ring = columns + RING_AT * COLUMN
    cdef Py_ssize_t group = group_of(plan.channels), size = size_of(plan.target_kind)
    cdef Py_ssize_t end = min(at + plan.segment, plan.groups), unstored = 0, unpolled = 0, chunk, count
    cdef char* out = job.target + top * plan.target_step + at * group * size
    cdef double damping = damping_along(plan, &plan.x)
    open_band(job, top, ring + (plan.ring + plan.mirror) * COLUMN, band)
    chunk = start_segment(plan, band, top, at)
    while at < end:
        while plan.ready[chunk] <= at:
            enter_chunk(plan, band, chunk, ring)
            chunk += 1
            unpolled += band.rows * plan.y.widest + CHUNK
            if unpolled > ROWS_PER_POLL:
                unpolled = 0
                if not keep_going(job.context, worker):
                    return

        count = min(min(plan.ready[chunk], end) - at, <int> (CHUNK - unstored + group - 1) // <int> group)
        plan.kernels.across[plan.in_float64](
            ring, plan.windows + at, count, plan.channels, columns + unstored * COLUMN, damping
        )
        at, unstored = at + count, unstored + count * group

        while unstored >= CHUNK or (at == end and unstored > 0):
            store_columns(job, band, columns, min(<int> CHUNK, unstored), out)
            out, unstored = out + CHUNK * size, unstored - CHUNK
            if unstored > 0:  # the last group reached into the next chunk
                memcpy(columns, columns + CHUNK * COLUMN, unstored * COLUMN)


cdef void sum_bands(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    """Do runs of tasks by SUM_BANDS."""
    cdef ResizeJob* job = <ResizeJob*> argument
    cdef ResizePlan* plan = job.plan
    cdef char* columns = worker_part(&plan.schedule, job.workspace, worker)
    cdef Py_ssize_t runs = plan.schedule.items, values = plan.x.outputs * plan.channels, task, top
    cdef ResizeBand band
    band.source = prefetcher_for(
        plan, job.source, plan.source_kind, plan.source_step, plan.length, plan.y.windows
    )
    band.target = prefetcher_for(plan, job.target, plan.target_kind, plan.target_step, values, NULL)
    band.spare, band.damping = columns + SPARE_AT * COLUMN, damping_along(plan, &plan.y)
    memset(columns, 0, ROWS_AT * COLUMN)  # the kernels also compute on the lanes that no row fills
    for task in range(start * plan.tasks // runs, end * plan.tasks // runs):
        top = task // plan.segments * plan.height
        sum_segment(job, worker, &band, top, task % plan.segments * plan.segment, columns)


cdef bint plan_gather(ResizePlan* plan, Context* context, Py_ssize_t pixels) noexcept nogil:
    """Let each output gather so many pixels, from the start of its window or else the end of the row."""
    cdef Py_ssize_t size = plan.channels * size_of(plan.source_kind), i
    cdef Py_ssize_t* offsets = <Py_ssize_t*> reserve(context, 8.0 * plan.x.outputs)
    if offsets == NULL:
        return False
    for i in range(plan.x.outputs):
        offsets[i] = min(plan.x.windows[i].first, plan.x.sources - pixels) * size
    plan.gather = gather_at(offsets, plan.x.outputs, pixels * size, plan.x.sources * size)
    return True


cdef bint is_sparse(ResizePlan* plan) noexcept nogil:
    """Whether so much lies between the windows that copying them together first is quicker."""
    cdef double gap = (<double> plan.x.sources / plan.x.outputs - plan.x.widest) * plan.channels
    cdef Py_ssize_t size = size_of(plan.source_kind)
    return gap * size >= <int> SPARSE_GAP_BYTES or (
        gap >= <int> SPARSE_GAP_VALUES and plan.x.widest * plan.channels * size <= GATHER_MOVE
    )


cdef bint plan_ring(ResizePlan* plan, Context* context) noexcept nogil:
    """Size the ring, point each group's window into it, and note after which chunk each is ready."""
    cdef Py_ssize_t channels = plan.channels, group = group_of(channels), span = plan.x.widest * channels
    cdef Py_ssize_t most = divide_up(plan.length, CHUNK), chunks = 0, at = 0, i, c, first
    cdef ResizeWindow window
    plan.groups, plan.ring = plan.x.outputs * channels // group, CHUNK
    while plan.ring < min(plan.length, 2 * span + CHUNK):
        plan.ring *= 2
    plan.mirror = span if plan.ring < plan.length else 0
    plan.windows = <ResizeWindow*> reserve(
        context, 1.0 * plan.groups * sizeof(ResizeWindow) + 8.0 * (most + 1)
    )
    if plan.windows == NULL:
        return False
    plan.ready = <Py_ssize_t*> (plan.windows + plan.groups)
    for i in range(plan.x.outputs):
        window = plan.x.windows[i]
        if plan.gather.offsets != NULL:
            window.first = i * plan.x.widest + max(window.first - (plan.x.sources - plan.x.widest), 0)
        for c in range(1 if group == channels else channels):
            first = window.first * channels + c
            while chunks * CHUNK < first + (window.count - 1) * channels + group:
                plan.ready[chunks], chunks = at, chunks + 1
            plan.windows[at] = ResizeWindow((first & (plan.ring - 1)) * COLUMN, window.count, window.weights)
            at += 1
    for i in range(chunks, most + 1):
        plan.ready[i] = at
    return True


cdef bint plan_bands(ResizePlan* plan, Context* context) noexcept nogil:
    """Plan SUM_BANDS: whether to gather first, the ring, and the tasks."""
    cdef Py_ssize_t values = plan.x.outputs * plan.channels, bands, runs
    cdef double gathered = 0, cost
    plan.height, plan.length = COLUMN // (8 if plan.in_float64 else 4), plan.x.sources * plan.channels
    if is_sparse(plan):
        if not plan_gather(plan, context, plan.x.widest):
            return False
        plan.length = values * plan.x.widest
        gathered = 1.0 * min(plan.height, plan.y.outputs) * plan.y.widest * plan.gather.count
        gathered *= plan.gather.size
    if not plan_ring(plan, context):
        return False
    bands = divide_up(plan.y.outputs, plan.height)
    cost = plan.length * (NS_PER_COLUMN_DOWN + plan.y.widest)
    cost += values * (NS_PER_COLUMN_ACROSS + plan.x.widest)
    plan.segments = 1 if gathered else 1 + <Py_ssize_t> min(cost / NS_PER_RESIZE_TASK, plan.x.outputs // 8)
    plan.segment = divide_up(plan.groups, plan.segments)
    plan.segments = divide_up(plan.groups, plan.segment)
    plan.tasks, cost = bands * plan.segments, bands * cost
    runs = min(round_up(1 + <Py_ssize_t> (cost / NS_PER_RESIZE_TASK), context.threads), plan.tasks)
    plan.schedule = schedule_with_scratch(
        context, runs, cost / runs, gathered + (RING_AT + plan.ring + plan.mirror) * COLUMN
    )
    return True


cdef bint plan_rows(ResizePlan* plan, Context* context) noexcept nogil:
    """Plan COPY_PIXELS or HALVE_IMAGE, which make one output row at a time."""
    if not plan_gather(plan, context, 1):
        return False
    cdef double cost, row = plan.x.sources * plan.gather.size, means = 0
    if plan.method == COPY_PIXELS:
        cost = plan.x.outputs * (NS_PER_COPIED_PIXEL + NS_PER_COPIED_BYTE * plan.gather.size)
    else:
        cost, means = NS_PER_HALVED_BYTE * row, row if plan.channels > 1 else 0
    plan.schedule = schedule_with_scratch(context, plan.y.outputs, cost, means)
    return True


cdef inline bint is_halved(ResizeAxis* axis) noexcept nogil:
    """Whether each output lies between two pixels and has no others, so that it can only be their mean."""
    return axis.sources == 2 * axis.outputs and axis.widest == 2


cdef bint prepare_resize(
    ResizePlan* plan, Context* context, View* source, View* target, ResampleFilter filter, bint antialias
) noexcept nogil:
    """Compute the weights and choose the method. Returns False if memory ran out or the call was cancelled.

    The images are uint8, uint16, float32 or float64, with contiguous rows; the target has the source's
    channels, and its type or a float. Either way, `release_resize` must follow.
    """
    memset(plan, 0, sizeof(ResizePlan))
    plan.kernels = interpolation_kernels(context).resize
    plan.source_kind, plan.target_kind = source.kind, target.kind
    plan.source_step, plan.target_step = source.strides[0], target.strides[0]
    plan.channels = channels_of(source)
    plan.y = ResizeAxis(source.shape[0], target.shape[0], filter, antialias, 0, NULL)
    plan.x = ResizeAxis(source.shape[1], target.shape[1], filter, antialias, 0, NULL)
    plan.in_float64 = F64 in (source.kind, target.kind) or most_weights(&plan.y) + most_weights(&plan.x) > (
        MOST_FLOAT32_TERMS_FOR_UINT8 if target.kind == U8 else MOST_FLOAT32_TERMS
    )
    if not make_windows(context, &plan.y, plan.in_float64):
        return False
    if not make_windows(context, &plan.x, plan.in_float64):
        return False
    if source.kind == target.kind and plan.y.widest == plan.x.widest == 1:
        plan.method = COPY_PIXELS
    elif source.kind == target.kind and is_halved(&plan.y) and is_halved(&plan.x):
        plan.method = HALVE_IMAGE
    else:
        plan.method = SUM_BANDS
    if not (plan_bands(plan, context) if plan.method == SUM_BANDS else plan_rows(plan, context)):
        return False
    plan.workspace = workspace_for(&plan.schedule)
    return True


cdef inline Range work_of(ResizePlan* plan) noexcept nogil:
    if plan.method == COPY_PIXELS:
        return copy_rows
    if plan.method == HALVE_IMAGE:
        return halve_rows
    return sum_bands


cdef void run_resize(
    ResizePlan* plan, Context* context, char* source, char* target, char* workspace
) noexcept nogil:
    """Resize the image at `source` into that at `target`."""
    cdef ResizeJob job = ResizeJob(plan, context, source, target, workspace)
    permit(workspace, <size_t> plan.workspace)
    run_schedule(&plan.schedule, context, work_of(plan), &job)


cdef void release_resize(ResizePlan* plan) noexcept nogil:
    """Free the plan's tables."""
    release(<char*> plan.y.windows)
    release(<char*> plan.x.windows)
    release(<char*> plan.gather.offsets)
    release(<char*> plan.windows)


cdef inline Py_ssize_t channels_of(View* image) noexcept nogil:
    return image.shape[2] if image.ndim == 3 else 1


cdef void resize_images(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    """Resize whole images of a batch on one thread."""
    cdef ResizeBatch* batch = <ResizeBatch*> argument
    cdef ResizeJob job = batch.first
    cdef Py_ssize_t image
    for image in range(start, end):
        job.source = batch.first.source + image * batch.source_step
        job.target = batch.first.target + image * batch.target_step
        work_of(job.plan)(&job, 0, job.plan.schedule.items, worker)


cdef void resize_batch(ResizeBatch* batch, Py_ssize_t count) noexcept nogil:
    """Resize so many images. The threads share each image if it is large, and otherwise the batch."""
    cdef ResizeJob* job = &batch.first
    cdef Schedule schedule = job.plan.schedule
    cdef double each = schedule.items * schedule.nanoseconds_each
    cdef bint whole_images = count > 1 and each < NS_PER_RESIZE_TASK
    cdef Py_ssize_t image
    if whole_images:
        schedule = schedule_with_scratch(job.context, count, each, schedule.worker_bytes)
    job.workspace = reserve(job.context, workspace_for(&schedule))
    if job.workspace == NULL:
        return
    if whole_images:
        run_schedule(&schedule, job.context, resize_images, batch)
    else:
        for image in range(count):
            run_resize(
                job.plan, job.context, job.source + image * batch.source_step,
                job.target + image * batch.target_step, job.workspace,
            )
    release(job.workspace)


cdef int view_first_image(cnp.ndarray batch, View* view) except -1:
    """View the first image of an array, and check that it is a batch that can be resized."""
    view_of(batch, view)
    if view.kind not in (U8, U16, F32, F64) or view.ndim != 4 or cnp.PyArray_SIZE(batch) == 0:
        raise ValueError("the array must be a batch of images, and not empty")
    view.ndim, view.shape, view.strides = 3, view.shape + 1, view.strides + 1
    cdef Py_ssize_t step = size_of(view.kind), axis
    for axis in range(view.ndim - 1, 0, -1):
        if view.swapped or not view.aligned or (view.shape[axis] > 1 and view.strides[axis] != step):
            raise ValueError("each row must be contiguous and native")
        step *= view.shape[axis]
    return 0


def resize(cnp.ndarray source not None, cnp.ndarray target not None, int filter, bint antialias):
    """Resize a batch into `target`, which has its channels and its dtype or a float, and lies apart."""
    cdef ResizePlan plan
    cdef Context context
    cdef View reading, writing
    view_first_image(source, &reading)
    view_first_image(target, &writing)
    cdef Py_ssize_t count = source.shape[0]
    if channels_of(&reading) != channels_of(&writing) or target.shape[0] != count:
        raise ValueError("the target must have the source's channels and number of images")
    if not 0 <= filter <= LANCZOS:
        raise ValueError("the filter is out of range")
    open_context(&context)
    cdef ResizeBatch batch = ResizeBatch(
        ResizeJob(&plan, &context, reading.data, writing.data, NULL), source.strides[0], target.strides[0]
    )
    with nogil:
        if prepare_resize(&plan, &context, &reading, &writing, <ResampleFilter> filter, antialias):
            resize_batch(&batch, count)
        release_resize(&plan)
    check(&context)
