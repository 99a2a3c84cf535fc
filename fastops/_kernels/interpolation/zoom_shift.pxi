"""Interpolates on a grid whose axes are the source's, one axis after the other.

The arrays are planes of rows of pixels of channels. A *line* is the part of a source row that a tile of
outputs needs, blended from the planes around the output's. The last few lines wait in a ring.
"""

cimport numpy as cnp
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from fastops._kernels.core.axes cimport Axis, resolve
from fastops._kernels.core.context cimport MOST_AXES, divide_up, round_up
from fastops._kernels.core.drivers cimport allocate, check, for_ranges, keep_going, release, threads_for
from fastops._kernels.core.micro.convert cimport F64
from fastops._kernels.core.row_io cimport RowCodec, as_it_is
from fastops._kernels.interpolation.micro.bspline cimport (
    CONSECUTIVE, GROUP, MOST_TAPS, NEAR, SCATTERED, Taps, damping_for,
)
from fastops._kernels.interpolation.spline_sampler cimport Sampler, carve, edge_slack, first_tap, is_constant


cdef enum:
    TILE = 4096  # output elements, at most
    ZOOM_BAND = 32  # rows
    NOWHERE = -100  # no tap has this index

cdef struct AxisScale:  # output i lies at (i + before) * factor + after + padding
    double before, factor, after, padding
    double slack  # see `edge_slack`
    int order
    Axis axis

cdef struct ZoomJob:
    Sampler sampler
    AxisScale scales[<int> MOST_AXES]
    int y, x  # the axes before these two count the planes
    RowCodec codec
    Py_ssize_t channels, planes, bands, tile, room  # a tile's pixels, and the most pixels in its line
    bint across_first  # whether the ring's lines are already resampled along the row
    double damping, plane_damping  # of a sum along one axis, and of that over the planes; see plateaus.pxd
    char* scratch
    Py_ssize_t scratch_size

cdef struct TapWindow:
    Py_ssize_t first
    bint constant  # whatever the taps
    double weights[<int> MOST_TAPS]

cdef struct ZoomWorker:
    int number
    Py_ssize_t tile, plane  # that the rest describes, each plus one
    Py_ssize_t pixels, count, length  # the tile's pixels and elements, and the elements of its line
    Py_ssize_t* offsets  # of the line's elements in a source row
    Py_ssize_t run_start, run_end  # these elements of the line lie side by side in the source
    Py_ssize_t* holes  # the elements of the line that are the constant
    Py_ssize_t* blanks  # and those of the output
    Py_ssize_t hole_count, blank_count
    Taps taps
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


cdef inline double position(ZoomJob* job, AxisScale* scale, Py_ssize_t i) noexcept nogil:
    cdef double at = (i + scale.before) * scale.factor + scale.after + scale.padding
    cdef double last = scale.axis.length - 1
    if -scale.slack <= at <= last + scale.slack:
        return min(max(at, 0.0), last)
    return fold(at, scale.axis.length, job.sampler.mode)


cdef void place_windows(
    ZoomJob* job, int axis, Py_ssize_t start, Py_ssize_t count, TapWindow* windows
) noexcept nogil:
    """For at most ZOOM_BAND outputs of the axis."""
    cdef AxisScale* scale = &job.scales[axis]
    cdef double at[ZOOM_BAND]
    cdef double unused[ZOOM_BAND]
    cdef double weights[MOST_TAPS * ZOOM_BAND]
    cdef Py_ssize_t i, t
    for i in range(round_up(count, GROUP)):
        at[i], unused[i] = position(job, scale, start + i) if i < count else 0, 0
    job.sampler.kernels.locate[scale.order](at, count, 0, 0, unused, weights, ZOOM_BAND, NULL)
    for i in range(count):
        windows[i].first = first_tap(at[i], scale.axis.length, scale.order)
        windows[i].constant = is_constant(at[i], job.sampler.mode)
        for t in range(scale.order + 1):
            windows[i].weights[t] = weights[t * ZOOM_BAND + i]


cdef inline void add_pixel(ZoomJob* job, ZoomWorker* worker, Py_ssize_t tap) noexcept nogil:
    cdef Axis* axis = &job.scales[job.x].axis
    cdef Py_ssize_t index = resolve(axis, tap), step = job.sampler.source.strides[job.x + 1], c
    for c in range(job.channels):
        worker.offsets[worker.length] = max(index, 0) * axis.source + c * step
        if index < 0:
            worker.holes[worker.hole_count] = worker.length
            worker.hole_count += 1
        worker.length += 1


cdef void find_run(ZoomJob* job, ZoomWorker* worker) noexcept nogil:
    cdef Py_ssize_t start = 0, i
    worker.run_start = worker.run_end = 0
    for i in range(1, worker.length + 1):
        if i == worker.length or worker.offsets[i] != worker.offsets[i - 1] + job.sampler.size:
            if i - start > max(worker.run_end - worker.run_start, <Py_ssize_t> GROUP):
                worker.run_start, worker.run_end = start, i
            start = i


cdef void describe_groups(Taps* taps, Py_ssize_t count) noexcept nogil:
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


cdef void plan_tile(ZoomJob* job, ZoomWorker* worker, Py_ssize_t tile) noexcept nogil:
    """The line is one range of taps, or, if that would be too long, each output's taps in turn."""
    cdef AxisScale* scale = &job.scales[job.x]
    cdef Py_ssize_t start = tile * job.tile, channels = job.channels, length = scale.axis.length
    cdef Py_ssize_t low = length + 2 * MOST_TAPS, high = NOWHERE, first, place, i, c
    cdef double* at = worker.out
    worker.pixels = min(job.tile, job.sampler.target.shape[job.x] - start)
    worker.count = worker.pixels * channels
    worker.tile, worker.plane = tile + 1, 0
    worker.length = worker.hole_count = worker.blank_count = 0
    for i in range(worker.pixels):
        at[i * channels] = position(job, scale, start + i)
        first = first_tap(at[i * channels], length, scale.order)
        if not is_constant(at[i * channels], job.sampler.mode):
            low, high = min(low, first), max(high, first + scale.order + 1)
    cdef bint dense = scale.order > 0 and low < high <= low + job.room
    for i in range(low, high if dense else low):
        add_pixel(job, worker, i)
    for i in range(worker.pixels):
        first = first_tap(at[i * channels], length, scale.order)
        place = max(first - low, 0) * channels if dense else worker.length
        for c in range(0 if dense else scale.order + 1):
            add_pixel(job, worker, first + c)
        for c in range(channels):
            at[i * channels + c] = at[i * channels]
            worker.taps.places[i * channels + c] = <int32_t> (place + c)
            if is_constant(at[i * channels], job.sampler.mode):
                worker.blanks[worker.blank_count] = i * channels + c
                worker.blank_count += 1
    find_run(job, worker)
    if scale.order:
        describe_groups(&worker.taps, worker.count)
        job.sampler.kernels.locate[scale.order](
            at, worker.count, 0, 0, worker.line, worker.taps.weights, worker.taps.pitch, NULL
        )


cdef void load_row(ZoomJob* job, ZoomWorker* worker, char* row, char* line) noexcept nogil:
    """A NULL row is the constant."""
    cdef Sampler* sampler = &job.sampler
    cdef Py_ssize_t start = worker.run_start, end = worker.run_end, size = sampler.work_size
    if row == NULL:
        set_constant(sampler, line, NULL, worker.length)
        return
    pick(sampler, row, worker.offsets, start, worker.raw, line)
    if end and sampler.load != NULL:
        sampler.load(row + worker.offsets[start], line + start * size, end - start)
    elif end:
        memcpy(line + start * size, row + worker.offsets[start], (end - start) * size)
    pick(sampler, row, worker.offsets + end, worker.length - end, worker.raw, line + end * size)
    set_constant(sampler, line, worker.holes, worker.hole_count)


cdef inline char* step_to(char* row, Axis* axis, Py_ssize_t tap) noexcept nogil:
    cdef Py_ssize_t index = resolve(axis, tap)
    return <char*> NULL if row == NULL or index < 0 else row + index * axis.source


cdef void zoom_blend_waiting(ZoomJob* job, ZoomWorker* worker, double* line, bint completes) noexcept nogil:
    job.sampler.kernels.blend[<int> F64](
        <void**> worker.loaded, worker.shares, worker.waiting, worker.blends > 0, line, worker.length,
        worker.first_loaded if worker.blends else worker.loaded[0], job.plane_damping if completes else 0,
    )
    if worker.blends == 0 and not completes:
        worker.first_loaded, worker.loaded[0] = worker.loaded[0], worker.first_loaded
    worker.waiting, worker.blends = 0, worker.blends + 1


cdef bint add_planes(
    ZoomJob* job, ZoomWorker* worker, int axis, char* row, double share, double* line
) noexcept nogil:
    """Add `row` of every plane that differs on `axis` and the later ones. False after Ctrl-C."""
    cdef TapWindow* window = &worker.windows[axis]
    cdef AxisScale* scale = &job.scales[axis]
    cdef int t
    if axis < job.y:
        for t in range(scale.order + 1):
            if not add_planes(
                job, worker, axis + 1, step_to(row, &scale.axis, window.first + t), share * window.weights[t],
                line,
            ):
                return False
        return True
    if worker.waiting == MOST_TAPS:
        zoom_blend_waiting(job, worker, line, False)
        if worker.blends % 64 == 0 and not keep_going(&job.sampler.context, worker.number):
            return False
    load_row(job, worker, row, <char*> worker.loaded[worker.waiting])
    worker.shares[worker.waiting] = share
    worker.waiting += 1
    return True


cdef void make_line(ZoomJob* job, ZoomWorker* worker, Py_ssize_t tap, double* line) noexcept nogil:
    cdef char* row = step_to(job.sampler.source.data, &job.scales[job.y].axis, tap)
    cdef int axis = 0
    while axis < job.y and job.scales[axis].order == 0:
        row = step_to(row, &job.scales[axis].axis, worker.windows[axis].first)
        axis += 1
    if axis == job.y:
        load_row(job, worker, row, <char*> line)
    else:
        worker.waiting = worker.blends = 0
        add_planes(job, worker, axis, row, 1, line)
        zoom_blend_waiting(job, worker, line, True)


cdef void interpolate_row(ZoomJob* job, ZoomWorker* worker, TapWindow* window, double* out) noexcept nogil:
    """`out` is the worker's own, or the target's row if that is float64 and no pass follows the blend."""
    cdef int taps = job.scales[job.y].order + 1, order = job.scales[job.x].order, slot, t
    cdef bint before = order and job.across_first, after = order and not job.across_first
    cdef void* lines[MOST_TAPS]
    slot = (window.first - 1 + 2 * MOST_TAPS * taps) % taps
    for t in range(taps):
        slot = slot + 1 if slot + 1 < taps else 0
        lines[t] = worker.ring[slot]
        if worker.held[slot] != window.first + t:
            worker.held[slot] = window.first + t
            make_line(job, worker, window.first + t, worker.line if before else worker.ring[slot])
            if before:
                job.sampler.kernels.resample[order](
                    worker.line, &worker.taps, worker.ring[slot], worker.count, NULL
                )
    job.sampler.kernels.blend[<int> F64](
        lines, window.weights, taps, False, worker.line if after else out,
        worker.length if after else worker.count, lines[0], job.damping if taps > 1 else 0,
    )
    if after:
        job.sampler.kernels.resample[order](worker.line, &worker.taps, out, worker.count, NULL)


cdef void fill_band(ZoomJob* job, ZoomWorker* worker, Py_ssize_t plane, Py_ssize_t band) noexcept nogil:
    cdef Sampler* sampler = &job.sampler
    cdef Py_ssize_t* strides = sampler.target.strides
    cdef char* target = sampler.target.data + (worker.tile - 1) * job.tile * strides[job.x]
    cdef char* row
    cdef char* out
    cdef bint inside = True
    cdef bint direct = as_it_is(&job.codec) and (job.across_first or not job.scales[job.x].order)
    cdef Py_ssize_t height = min(<Py_ssize_t> ZOOM_BAND, sampler.target.shape[job.y] - band * ZOOM_BAND)
    cdef Py_ssize_t copied = NOWHERE, index, y
    cdef TapWindow windows[ZOOM_BAND]
    cdef TapWindow* window
    cdef int axis
    if worker.plane != plane + 1:
        worker.plane = plane + 1
        for axis in range(<int> MOST_TAPS):
            worker.held[axis] = NOWHERE
    for axis in range(job.y - 1, -1, -1):
        index, plane = plane % sampler.target.shape[axis], plane // sampler.target.shape[axis]
        place_windows(job, axis, index, 1, &worker.windows[axis])
        inside &= not worker.windows[axis].constant
        target += index * strides[axis]
    place_windows(job, job.y, band * ZOOM_BAND, height, windows)
    for y in range(height):
        window, row = &windows[y], target + (band * ZOOM_BAND + y) * strides[job.y]
        out = row if direct else <char*> worker.out
        if window.constant or not inside:
            set_constant(sampler, out, NULL, worker.count)
            copied = NOWHERE
        elif direct and copied == window.first:
            memcpy(row, row - strides[job.y], worker.count * sampler.work_size)
        else:
            if sampler.copies:
                make_line(job, worker, window.first, <double*> out)
                copied = window.first if strides[job.y] else NOWHERE
            else:
                interpolate_row(job, worker, window, <double*> out)
            set_constant(sampler, out, worker.blanks, worker.blank_count)
        if not direct:
            store_samples(&job.codec, out, worker.pixels, worker.raw, row)


cdef Py_ssize_t lay_out_zoom(ZoomJob* job, ZoomWorker* worker, char* start) noexcept nogil:
    """Give the worker its arrays. Returns their size, and with a NULL start serves only that."""
    cdef Py_ssize_t count = round_up(job.tile * job.channels, GROUP), i
    cdef Py_ssize_t line = 8 * (job.room * job.channels + NEAR + GROUP)
    cdef char* memory = start
    cdef bint blends = False
    for i in range(job.y):
        blends |= job.scales[i].order > 0
    carve(&memory, sizeof(ZoomWorker))
    worker.windows = <TapWindow*> carve(&memory, job.x * sizeof(TapWindow))
    worker.offsets, worker.holes = <Py_ssize_t*> carve(&memory, line), <Py_ssize_t*> carve(&memory, line)
    worker.blanks, worker.out = <Py_ssize_t*> carve(&memory, 8 * count), <double*> carve(&memory, 8 * count)
    worker.line, worker.raw = <double*> carve(&memory, line), carve(&memory, line)
    worker.taps.places = <int32_t*> carve(&memory, 4 * count)
    worker.taps.lows = <int32_t*> carve(&memory, count)
    worker.taps.pitch, worker.taps.step, worker.taps.damping = count + GROUP, job.channels, job.damping
    worker.taps.weights = <double*> carve(&memory, 8 * worker.taps.pitch * (job.scales[job.x].order + 1))
    for i in range(<int> MOST_TAPS):
        worker.ring[i] = <double*> carve(&memory, line if i <= job.scales[job.y].order else 0)
        worker.loaded[i] = <double*> carve(&memory, line if blends else 0)
    worker.first_loaded = <double*> carve(&memory, line if blends else 0)
    return <size_t> memory - <size_t> start


cdef void fill_zoom_bands(void* argument, Py_ssize_t start, Py_ssize_t end, int number) noexcept nogil:
    cdef ZoomJob* job = <ZoomJob*> argument
    cdef ZoomWorker* worker = <ZoomWorker*> (job.scratch + number * job.scratch_size)
    cdef Py_ssize_t i, tile
    if worker.tile == 0:
        worker.number = number
        lay_out_zoom(job, worker, <char*> worker)
    for i in range(start, end):
        tile = i // (job.bands * job.planes)
        if worker.tile != tile + 1:
            plan_tile(job, worker, tile)
        fill_band(job, worker, i // job.bands % job.planes, i % job.bands)


cdef void run_zoom(ZoomJob* job, bint snaps) noexcept nogil:
    cdef Sampler* sampler = &job.sampler
    cdef Py_ssize_t* shape = sampler.target.shape
    cdef AxisScale* across = &job.scales[job.x]
    cdef Py_ssize_t taps = across.order + 1, tiles, count
    cdef double cost, plane_taps = 1, spread = abs(across.factor)
    cdef ZoomWorker sample
    cdef int axis
    job.channels, job.planes, job.bands = shape[job.x + 1], 1, divide_up(shape[job.y], ZOOM_BAND)
    for axis in range(job.y):
        job.planes *= shape[axis]
        plane_taps *= job.scales[axis].order + 1
    cost = 0.5 * taps * plane_taps
    job.damping = damping_for(MOST_TAPS) if snaps else 0
    job.plane_damping = damping_for(plane_taps) if snaps else 0
    tiles = divide_up(shape[job.x], TILE // job.channels)
    job.tile = divide_up(shape[job.x], tiles)
    # A range of taps is loaded unless it has over four pixels per output, and more than their own taps.
    job.room = job.tile if taps == 1 else (job.tile + 1) * (taps if not taps < spread <= 4 else 4)
    job.across_first = abs(job.scales[job.y].factor) <= 1
    job.codec = target_port(sampler, job.x)
    count = divide_up(shape[job.x], job.tile) * job.planes * job.bands
    cost *= (job.tile * job.channels + 50) * min(shape[job.y], <Py_ssize_t> ZOOM_BAND)
    job.scratch_size = lay_out_zoom(job, &sample, NULL)
    job.scratch = allocate(&sampler.context, job.scratch_size * threads_for(&sampler.context, count * cost))
    if job.scratch != NULL:
        for_ranges(&sampler.context, fill_zoom_bands, job, count, cost)
    release(job.scratch)


def zoom_shift(
    cnp.ndarray source not None, cnp.ndarray target not None, list scales, int mode, double cval, bint snaps
):
    """Each axis but the channels' has a scale: before, factor, after, padding and order. See `Scale`.

    With `snaps`, plateaus are kept level to the last bit of float64.
    """
    cdef ZoomJob job
    cdef AxisScale* scale
    cdef int axis, highest = 0
    if not 3 <= source.ndim == target.ndim == len(scales) + 1:
        raise ValueError("the arrays need the same axes, at least three, and scales for all but the last")
    job.x, job.y = source.ndim - 2, source.ndim - 3
    for axis in range(job.x + 1):
        scale = &job.scales[axis]
        scale.before, scale.factor, scale.after, scale.padding, scale.order = scales[axis]
        if not 0 <= scale.order < MOST_TAPS:
            raise ValueError("an order is out of range")
        scale.slack = edge_slack(
            abs(scale.after) + abs(scale.factor) * (abs(scale.before) + target.shape[axis]), mode
        )
        highest = max(highest, scale.order)
    open_sampler(&job.sampler, source, target, highest, mode, cval)
    for axis in range(job.x + 1):
        job.scales[axis].axis = source_axis(&job.sampler, axis)
    with nogil:
        run_zoom(&job, snaps)
    check(&job.sampler.context)
