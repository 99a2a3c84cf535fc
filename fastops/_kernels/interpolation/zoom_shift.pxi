"""Interpolates on a grid whose axes are the source's, one axis after the other.

The arrays are planes of rows of pixels of channels. A *line* is the part of a source row that a tile of
outputs needs, blended from the planes around the output's. The last few lines wait in a ring.
"""

cimport numpy as cnp
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from fastops._kernels.core.axes cimport Axis, resolve
from fastops._kernels.core.caches cimport L1_BYTES
from fastops._kernels.core.context cimport MOST_AXES, Context, View, divide_up, round_up
from fastops._kernels.core.drivers cimport check, keep_going, open_context, release, reserve
from fastops._kernels.core.micro.convert cimport F64
from fastops._kernels.core.row_io cimport as_it_is
from fastops._kernels.core.schedule cimport run_schedule, schedule_with_scratch, worker_part, workspace_for
from fastops._kernels.core.workspace cimport Workspace, carve, carve_zeros, measuring, within
from fastops._kernels.interpolation.micro.bspline cimport (
    CONSECUTIVE, GROUP, MOST_TAPS, NEAR, SCATTERED, TapTable, damping_for,
)
from fastops._kernels.interpolation.spline_sampler cimport (
    Cuts, Sampler, SourceCut, SplineOptions, edge_slack, first_tap, is_constant, within_block,
)
from fastops._kernels.interpolation.zoom_shift cimport AxisScale, ZoomPlan


cdef enum:
    ZOOM_TILE = L1_BYTES // 8  # output elements, at most
    ZOOM_BAND = 32  # rows
    NOWHERE = -100  # no tap has this index

# Estimates: the cost of each tap of an output, and that of starting a row, in outputs.
cdef double NS_PER_ZOOM_TAP = 0.5, ZOOM_ROW_OVERHEAD = 50

cdef struct ZoomJob:
    ZoomPlan* plan
    char* workspace  # each worker's part starts with its ZoomWorker

cdef struct TapWindow:  # an output's taps on one axis
    Py_ssize_t first
    bint constant  # whatever the taps
    double weights[<int> MOST_TAPS]

cdef struct ZoomWorker:
    Context* context
    char* source
    char* target
    int number
    Py_ssize_t tile, plane  # that the rest describes, each plus one
    Py_ssize_t pixels, count, length  # the tile's pixels and elements, and the elements of its line
    Py_ssize_t* offsets  # of the line's elements in a source row
    Py_ssize_t run_start, run_end  # these elements of the line lie side by side in the source
    Py_ssize_t* holes  # the elements of the line that are the constant
    Py_ssize_t* blanks  # and those of the output
    Py_ssize_t hole_count, blank_count
    TapTable taps
    TapWindow* windows  # of the plane, on each of its axes
    Py_ssize_t held[<int> MOST_TAPS]  # the source row in each place of the ring
    double* ring[<int> MOST_TAPS]
    double* loaded[<int> MOST_TAPS]  # rows that wait to be blended into a line
    double* first_loaded  # the line's first row, once later ones have taken its place
    double shares[<int> MOST_TAPS]
    int waiting
    Py_ssize_t blends
    double* line
    double* out
    char* raw


cdef inline double source_position(ZoomPlan* plan, int axis, Py_ssize_t i) noexcept nogil:
    """Return the folded coordinate in the source of output i of an axis."""
    cdef AxisScale* scale = &plan.scales[axis]
    cdef SourceCut* cut = &plan.sampler.cuts.source[axis]
    cdef Py_ssize_t length = plan.sampler.axes[axis].length + cut.missing
    i += plan.sampler.cuts.target[axis].start
    cdef double at = (i + scale.before) * scale.factor + scale.after + scale.padding, last = length - 1
    if -plan.slacks[axis] <= at <= last + plan.slacks[axis]:
        return within_block(min(max(at, 0.0), last), cut)
    return within_block(fold_coordinate(at, length, plan.sampler.mode), cut)


cdef void place_windows(
    ZoomPlan* plan, int axis, Py_ssize_t start, Py_ssize_t count, TapWindow* windows
) noexcept nogil:
    """Find the taps and weights of `count` outputs of an axis, at most ZOOM_BAND."""
    cdef AxisScale* scale = &plan.scales[axis]
    cdef double at[ZOOM_BAND]
    cdef double unused[ZOOM_BAND]
    cdef double weights[MOST_TAPS * ZOOM_BAND]
    cdef Py_ssize_t i, t
    for i in range(round_up(count, GROUP)):
        at[i], unused[i] = source_position(plan, axis, start + i) if i < count else 0, 0
    plan.sampler.kernels.locate[scale.order](at, count, 0, 0, unused, weights, ZOOM_BAND, NULL)
    for i in range(count):
        windows[i].first = first_tap(at[i], plan.sampler.axes[axis].length, scale.order)
        windows[i].constant = is_constant(at[i], plan.sampler.mode)
        for t in range(scale.order + 1):
            windows[i].weights[t] = weights[t * ZOOM_BAND + i]


cdef inline void add_pixel(ZoomPlan* plan, ZoomWorker* worker, Py_ssize_t tap) noexcept nogil:
    """Append the source pixel that stands for `tap` to the worker's line."""
    cdef Axis* axis = &plan.sampler.axes[plan.x]
    cdef Py_ssize_t index = resolve(axis, tap), step = plan.sampler.axes[plan.x + 1].source, c
    for c in range(plan.sampler.channels):
        worker.offsets[worker.length] = max(index, 0) * axis.source + c * step
        if index < 0:
            worker.holes[worker.hole_count] = worker.length
            worker.hole_count += 1
        worker.length += 1


cdef void find_run(ZoomPlan* plan, ZoomWorker* worker) noexcept nogil:
    """Find the longest part of the line that lies side by side in the source."""
    cdef Py_ssize_t start = 0, i
    worker.run_start = worker.run_end = 0
    for i in range(1, worker.length + 1):
        if i == worker.length or worker.offsets[i] != worker.offsets[i - 1] + plan.sampler.size:
            if i - start > max(worker.run_end - worker.run_start, <Py_ssize_t> GROUP):
                worker.run_start, worker.run_end = start, i
            start = i


cdef void describe_groups(TapTable* taps, Py_ssize_t count) noexcept nogil:
    """Note for each GROUP of outputs how far apart their taps lie, which decides how they are loaded."""
    cdef Py_ssize_t group, i
    cdef int32_t* places
    cdef int32_t low, high
    cdef bint consecutive
    for i in range(count, round_up(count, GROUP)):
        taps.places[i] = taps.places[count - 1]
    for group in range(divide_up(count, GROUP)):
        places, consecutive = taps.places + group * GROUP, True
        low = high = places[0]
        for i in range(1, <int> GROUP):
            low, high = min(low, places[i]), max(high, places[i])
            consecutive &= places[i] == places[0] + i
        taps.lows[group] = CONSECUTIVE if consecutive else low if high - low < NEAR else SCATTERED


cdef void open_tile(ZoomPlan* plan, ZoomWorker* worker, Py_ssize_t tile) noexcept nogil:
    """List the source pixels of a tile's line, and the taps and weights of its outputs.

    The line is one range of taps, or, if that would be too long, each output's taps in turn.
    """
    cdef AxisScale* scale = &plan.scales[plan.x]
    cdef Py_ssize_t start = tile * plan.tile, channels = plan.sampler.channels
    cdef Py_ssize_t length = plan.sampler.axes[plan.x].length
    cdef Py_ssize_t low = length + 2 * MOST_TAPS, high = NOWHERE, first, place, i, c
    cdef double* at = worker.out
    worker.pixels = min(plan.tile, plan.sampler.target_shape[plan.x] - start)
    worker.count = worker.pixels * channels
    worker.tile, worker.plane = tile + 1, 0
    worker.length = worker.hole_count = worker.blank_count = 0
    for i in range(worker.pixels):
        at[i * channels] = source_position(plan, plan.x, start + i)
        first = first_tap(at[i * channels], length, scale.order)
        if not is_constant(at[i * channels], plan.sampler.mode):
            low, high = min(low, first), max(high, first + scale.order + 1)
    cdef bint dense = scale.order > 0 and low < high <= low + plan.room
    for i in range(low, high if dense else low):
        add_pixel(plan, worker, i)
    for i in range(worker.pixels):
        first = first_tap(at[i * channels], length, scale.order)
        place = max(first - low, 0) * channels if dense else worker.length
        for c in range(0 if dense else scale.order + 1):
            add_pixel(plan, worker, first + c)
        for c in range(channels):
            at[i * channels + c] = at[i * channels]
            worker.taps.places[i * channels + c] = <int32_t> (place + c)
            if is_constant(at[i * channels], plan.sampler.mode):
                worker.blanks[worker.blank_count] = i * channels + c
                worker.blank_count += 1
    find_run(plan, worker)
    if scale.order:
        describe_groups(&worker.taps, worker.count)
        plan.sampler.kernels.locate[scale.order](
            at, worker.count, 0, 0, worker.line, worker.taps.weights, worker.taps.pitch, NULL
        )


cdef void load_row(ZoomPlan* plan, ZoomWorker* worker, char* row, char* line) noexcept nogil:
    """Load the tile's pixels from a source row into `line`. A NULL row gives the constant."""
    cdef Sampler* sampler = &plan.sampler
    cdef Py_ssize_t start = worker.run_start, end = worker.run_end, size = sampler.work_size
    if row == NULL:
        set_constant(sampler, line, NULL, worker.length)
        return
    if sampler.foreign:
        start = end = 0
    load_elements(sampler, row, worker.offsets, start, worker.raw, line)
    if end and sampler.load != NULL:
        sampler.load(row + worker.offsets[start], line + start * size, end - start)
    elif end:
        memcpy(line + start * size, row + worker.offsets[start], (end - start) * size)
    load_elements(sampler, row, worker.offsets + end, worker.length - end, worker.raw, line + end * size)
    set_constant(sampler, line, worker.holes, worker.hole_count)


cdef inline char* step_to(char* row, Axis* axis, Py_ssize_t tap) noexcept nogil:
    """Move a row along an axis to the index that stands for `tap`. Returns NULL for the constant."""
    cdef Py_ssize_t index = resolve(axis, tap)
    return <char*> NULL if row == NULL or index < 0 else row + index * axis.source


cdef void blend_loaded_rows(ZoomPlan* plan, ZoomWorker* worker, double* line, bint completes) noexcept nogil:
    """Add the rows that wait to `line`. With `completes` they are its last."""
    plan.sampler.kernels.blend[<int> F64](
        <void**> worker.loaded, worker.shares, worker.waiting, worker.blends > 0, line, worker.length,
        worker.first_loaded if worker.blends else worker.loaded[0], plan.plane_damping if completes else 0,
    )
    if worker.blends == 0 and not completes:
        worker.first_loaded, worker.loaded[0] = worker.loaded[0], worker.first_loaded
    worker.waiting, worker.blends = 0, worker.blends + 1


cdef bint add_planes(
    ZoomPlan* plan, ZoomWorker* worker, int axis, char* row, double share, double* line
) noexcept nogil:
    """Add `row` of every plane that differs on `axis` and the later ones. Returns False after Ctrl-C."""
    cdef TapWindow* window = &worker.windows[axis]
    cdef AxisScale* scale = &plan.scales[axis]
    cdef char* inner
    cdef int t
    if axis < plan.y:
        for t in range(scale.order + 1):
            inner = step_to(row, &plan.sampler.axes[axis], window.first + t)
            if not add_planes(plan, worker, axis + 1, inner, share * window.weights[t], line):
                return False
        return True
    if worker.waiting == MOST_TAPS:
        blend_loaded_rows(plan, worker, line, False)
        if worker.blends % 64 == 0 and not keep_going(worker.context, worker.number):
            return False
    load_row(plan, worker, row, <char*> worker.loaded[worker.waiting])
    worker.shares[worker.waiting] = share
    worker.waiting += 1
    return True


cdef void make_line(ZoomPlan* plan, ZoomWorker* worker, Py_ssize_t tap, double* line) noexcept nogil:
    """Make the line of source row `tap`, blended from the planes around the output's."""
    cdef char* row = step_to(worker.source, &plan.sampler.axes[plan.y], tap)
    cdef int axis = 0
    while axis < plan.y and plan.scales[axis].order == 0:
        row = step_to(row, &plan.sampler.axes[axis], worker.windows[axis].first)
        axis += 1
    if axis == plan.y:
        load_row(plan, worker, row, <char*> line)
    else:
        worker.waiting = worker.blends = 0
        add_planes(plan, worker, axis, row, 1, line)
        blend_loaded_rows(plan, worker, line, True)


cdef void interpolate_row(ZoomPlan* plan, ZoomWorker* worker, TapWindow* window, double* out) noexcept nogil:
    """Make one output row of the tile, from the ring's lines, of which it makes those that are missing.

    `out` is the worker's own, or the target's row if that is float64 and no pass follows the blend.
    """
    cdef int taps = plan.scales[plan.y].order + 1, order = plan.scales[plan.x].order, slot, t
    cdef bint before = order and plan.across_first, after = order and not plan.across_first
    cdef void* lines[MOST_TAPS]
    slot = (window.first - 1 + 2 * MOST_TAPS * taps) % taps
    for t in range(taps):
        slot = slot + 1 if slot + 1 < taps else 0
        lines[t] = worker.ring[slot]
        if worker.held[slot] != window.first + t:
            worker.held[slot] = window.first + t
            make_line(plan, worker, window.first + t, worker.line if before else worker.ring[slot])
            if before:
                plan.sampler.kernels.resample[order](
                    worker.line, &worker.taps, worker.ring[slot], worker.count, NULL
                )
    plan.sampler.kernels.blend[<int> F64](
        lines, window.weights, taps, False, worker.line if after else out,
        worker.length if after else worker.count, lines[0], plan.damping if taps > 1 else 0,
    )
    if after:
        plan.sampler.kernels.resample[order](worker.line, &worker.taps, out, worker.count, NULL)


cdef void fill_zoom_band(
    ZoomPlan* plan, ZoomWorker* worker, Py_ssize_t plane, Py_ssize_t band
) noexcept nogil:
    """Make and store one band of rows of the worker's tile, in one plane."""
    cdef Sampler* sampler = &plan.sampler
    cdef Py_ssize_t* strides = sampler.target_strides
    cdef char* target = worker.target + (worker.tile - 1) * plan.tile * strides[plan.x]
    cdef char* row
    cdef char* out
    cdef bint inside = True
    cdef bint direct = as_it_is(&plan.writer) and (plan.across_first or not plan.scales[plan.x].order)
    cdef Py_ssize_t height = min(<Py_ssize_t> ZOOM_BAND, sampler.target_shape[plan.y] - band * ZOOM_BAND)
    cdef Py_ssize_t copied = NOWHERE, index, y
    cdef TapWindow windows[ZOOM_BAND]
    cdef TapWindow* window
    cdef int axis
    if worker.plane != plane + 1:
        worker.plane = plane + 1
        for axis in range(<int> MOST_TAPS):
            worker.held[axis] = NOWHERE
    for axis in range(plan.y - 1, -1, -1):
        index, plane = plane % sampler.target_shape[axis], plane // sampler.target_shape[axis]
        place_windows(plan, axis, index, 1, &worker.windows[axis])
        inside &= not worker.windows[axis].constant
        target += index * strides[axis]
    place_windows(plan, plan.y, band * ZOOM_BAND, height, windows)
    for y in range(height):
        window, row = &windows[y], target + (band * ZOOM_BAND + y) * strides[plan.y]
        out = row if direct else <char*> worker.out
        if window.constant or not inside:
            set_constant(sampler, out, NULL, worker.count)
            copied = NOWHERE
        elif direct and copied == window.first:
            memcpy(row, row - strides[plan.y], worker.count * sampler.work_size)
        else:
            if sampler.copies:
                make_line(plan, worker, window.first, <double*> out)
                copied = window.first if strides[plan.y] else NOWHERE
            else:
                interpolate_row(plan, worker, window, <double*> out)
            set_constant(sampler, out, worker.blanks, worker.blank_count)
        if not direct:
            store_samples(&plan.writer, out, worker.pixels, worker.raw, row)


cdef void lay_out_zoom(ZoomPlan* plan, ZoomWorker* worker, Workspace* memory) noexcept nogil:
    """Carve out the worker's arrays, after room for the worker itself."""
    cdef Py_ssize_t channels = plan.sampler.channels, count = round_up(plan.tile * channels, GROUP), i
    cdef Py_ssize_t line = 8 * (plan.room * channels + NEAR + GROUP)
    cdef bint blends = False
    for i in range(plan.y):
        blends |= plan.scales[i].order > 0
    carve(memory, sizeof(ZoomWorker))
    worker.windows = <TapWindow*> carve(memory, plan.x * sizeof(TapWindow))
    worker.offsets, worker.holes = <Py_ssize_t*> carve(memory, line), <Py_ssize_t*> carve(memory, line)
    worker.blanks, worker.raw = <Py_ssize_t*> carve(memory, 8 * count), carve(memory, line)
    # `locate` computes on whole vectors of these two, where a stray subnormal number would be slow.
    worker.out, worker.line = <double*> carve_zeros(memory, 8 * count), <double*> carve_zeros(memory, line)
    worker.taps.places = <int32_t*> carve(memory, 4 * count)
    worker.taps.lows = <int32_t*> carve(memory, count)
    worker.taps.pitch, worker.taps.step, worker.taps.damping = count + GROUP, channels, plan.damping
    worker.taps.weights = <double*> carve(memory, 8 * worker.taps.pitch * (plan.scales[plan.x].order + 1))
    for i in range(plan.scales[plan.y].order + 1):
        worker.ring[i] = <double*> carve(memory, line)
    if blends:
        for i in range(<int> MOST_TAPS):
            worker.loaded[i] = <double*> carve(memory, line)
        worker.first_loaded = <double*> carve(memory, line)


cdef void fill_zoom_bands(void* argument, Py_ssize_t start, Py_ssize_t end, int number) noexcept nogil:
    """Do a range of the schedule's items. A worker keeps its tile and its ring from one range to the next."""
    cdef ZoomJob* job = <ZoomJob*> argument
    cdef ZoomPlan* plan = job.plan
    cdef ZoomWorker* worker = <ZoomWorker*> worker_part(&plan.schedule, job.workspace, number)
    cdef Workspace memory = within(<char*> worker)
    cdef Py_ssize_t i, tile
    if worker.tile == 0:
        lay_out_zoom(plan, worker, &memory)
    for i in range(start, end):
        tile = i // (plan.bands * plan.planes)
        if worker.tile != tile + 1:
            open_tile(plan, worker, tile)
        fill_zoom_band(plan, worker, i // plan.bands % plan.planes, i % plan.bands)


cdef void cut_zoom_tiles(ZoomPlan* plan) noexcept nogil:
    """Choose the width of the tiles, and the room that the line of one needs."""
    cdef Py_ssize_t width = plan.sampler.target_shape[plan.x], taps = plan.scales[plan.x].order + 1
    cdef double spread = abs(plan.scales[plan.x].factor)
    plan.tile = divide_up(width, divide_up(width, ZOOM_TILE // plan.sampler.channels))
    # A range of taps is loaded unless it has over four pixels per output, and more than their own taps.
    plan.room = plan.tile if taps == 1 else (plan.tile + 1) * (taps if not taps < spread <= 4 else 4)


cdef void prepare_zoom_shift(
    ZoomPlan* plan, Context* context, View* source, View* target, AxisScale* scales, SplineOptions* options
) noexcept nogil:
    """Plan an interpolation with a scale for each axis but the last, which holds the channels.

    Both arrays have the same axes, at least three.
    """
    cdef Py_ssize_t* shape = target.shape
    cdef Py_ssize_t items, whole
    cdef double plane_taps = 1, extent, cost
    cdef Workspace memory = measuring()
    cdef ZoomWorker worker
    cdef int axis, highest = 0
    plan.x, plan.y = source.ndim - 2, source.ndim - 3
    for axis in range(plan.x + 1):
        plan.scales[axis], highest = scales[axis], max(highest, scales[axis].order)
        whole = shape[axis] + (options.cuts.target[axis].missing if options.cuts != NULL else 0)
        extent = abs(scales[axis].factor) * (abs(scales[axis].before) + whole)
        plan.slacks[axis] = edge_slack(abs(scales[axis].after) + extent, options.mode)
    plan_sampler(&plan.sampler, context, source, target, highest, options)
    plan.writer = target_writer(&plan.sampler, target, plan.x)
    plan.planes, plan.bands = 1, divide_up(shape[plan.y], ZOOM_BAND)
    for axis in range(plan.y):
        plan.planes *= shape[axis]
        plane_taps *= scales[axis].order + 1
    plan.damping = damping_for(MOST_TAPS) if options.snaps else 0
    plan.plane_damping = damping_for(plane_taps) if options.snaps else 0
    plan.across_first = abs(scales[plan.y].factor) <= 1
    cut_zoom_tiles(plan)

    lay_out_zoom(plan, &worker, &memory)
    items = divide_up(shape[plan.x], plan.tile) * plan.planes * plan.bands
    cost = NS_PER_ZOOM_TAP * (scales[plan.x].order + 1) * plane_taps
    cost *= (plan.tile * shape[plan.x + 1] + ZOOM_ROW_OVERHEAD) * min(shape[plan.y], <Py_ssize_t> ZOOM_BAND)
    plan.schedule = schedule_with_scratch(context, items, cost, memory.size)
    plan.workspace = workspace_for(&plan.schedule)


cdef void run_zoom_shift(
    ZoomPlan* plan, Context* context, char* source, char* target, char* workspace
) noexcept nogil:
    """Interpolate the samples or coefficients at `source` into `target`."""
    cdef ZoomJob job = ZoomJob(plan, workspace)
    cdef ZoomWorker* worker
    cdef Workspace memory
    cdef int number
    for number in range(plan.schedule.threads):
        memory = within(worker_part(&plan.schedule, workspace, number))
        worker = <ZoomWorker*> carve(&memory, sizeof(ZoomWorker))
        worker.context, worker.source, worker.target = context, source, target
        worker.number, worker.tile = number, 0
    run_schedule(&plan.schedule, context, fill_zoom_bands, &job)


def zoom_shift(
    cnp.ndarray source not None, cnp.ndarray target not None, list scales, int mode, double cval, bint snaps,
    tuple cuts=None,
):
    """Interpolate `source` into `target`. Each axis but the channels' has the fields of an `AxisScale`."""
    cdef ZoomPlan plan
    cdef Cuts given_cuts
    cdef Context context
    cdef View reading, writing
    cdef SplineOptions options = spline_options(source, target, mode, cval, snaps)
    cdef AxisScale given[MOST_AXES]
    cdef AxisScale* scale
    cdef char* workspace
    cdef int axis
    if not 3 <= source.ndim == target.ndim == len(scales) + 1:
        raise ValueError("the arrays need the same axes, at least three, and scales for all but the last")
    for axis in range(source.ndim - 1):
        scale = &given[axis]
        scale.before, scale.factor, scale.after, scale.padding, scale.order = scales[axis]
        if not 0 <= scale.order < MOST_TAPS:
            raise ValueError("an order is out of range")
    view_samples(source, target, &reading, &writing)
    if cuts is not None:
        read_cuts(cuts, &reading, &writing, &given_cuts)
        options.cuts = &given_cuts
    open_context(&context)
    with nogil:
        prepare_zoom_shift(&plan, &context, &reading, &writing, given, &options)
        workspace = reserve(&context, plan.workspace)
        if workspace != NULL:
            run_zoom_shift(&plan, &context, reading.data, writing.data, workspace)
        release(workspace)
    check(&context)
