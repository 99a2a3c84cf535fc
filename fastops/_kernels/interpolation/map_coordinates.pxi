"""Interpolates at coordinates that an affine map or an array gives, a batch of points at a time.

A micro-kernel takes the points whose taps all lie inside the source. The others are summed from a list of
their taps, as are all points where there is no such kernel, or there are enough channels to fill a vector.
"""

cimport numpy as cnp
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t
from libc.string cimport memset

from fastops._kernels.core.axes cimport Axis, resolve
from fastops._kernels.core.borders cimport CONSTANT, NEAREST
from fastops._kernels.core.context cimport MOST_AXES, View, divide_up
from fastops._kernels.core.drivers cimport (
    active_context, allocate, check, for_ranges, keep_going, read_row, release, threads_for, view_of,
)
from fastops._kernels.core.micro.convert cimport F64, size_of
from fastops._kernels.core.row_io cimport RowCodec, Tile, as_it_is
from fastops._kernels.interpolation.dispatch cimport interpolation_kernels
from fastops._kernels.interpolation.micro.bspline cimport GROUP, MOST_TAPS, damping_for
from fastops._kernels.interpolation.micro.map_coordinates cimport (
    MOST_FAST_AXES, POINTS, Batch, PointKernels, Sample,
)
from fastops._kernels.interpolation.spline_sampler cimport (
    CUT_OFF, Sampler, carve, edge_slack, first_tap, is_constant,
)
from fastops._kernels.simd.prefetch cimport fetch_block


cdef enum:
    MAP_BAND = 32  # rows of batches, whose taps are likely to share the cache
    SHORT = 16  # a last axis below this length makes poor batches
    TERMS = 64  # taps summed at a time

cdef struct MapJob:
    Sampler sampler
    PointKernels* kernels
    Sample sample
    Axis axes[<int> MOST_AXES]
    int rank, out_rank, order
    int along, down  # the target's axes of a batch and of a band; down is -1 if there is only one
    Py_ssize_t channels, tiles, bands
    double padding
    double* matrix  # a row for each source axis: the offset, then a factor for each target axis; or NULL
    double slacks[<int> MOST_AXES]  # of the matrix's rows; see `edge_slack`
    double damping  # see plateaus.pxd
    View coordinates
    RowCodec reading, writing
    char* scratch
    Py_ssize_t scratch_size

cdef struct Reach:  # a point's distinct taps on one axis, without those of the constant
    Py_ssize_t count
    Py_ssize_t offsets[<int> MOST_TAPS]
    double weights[<int> MOST_TAPS]

cdef struct MapWorker:
    int number
    Batch batch
    double* at  # by axis and point
    double before[<int> MOST_FAST_AXES]  # the first point of the batch before
    Py_ssize_t* offsets
    Py_ssize_t* blanks
    char* raw
    Reach* reaches  # of one point: a single tap, which gives one axis a partner, and then each axis
    void* taps[<int> TERMS]  # that wait to be summed
    void* corner  # the point's first tap
    double shares[<int> TERMS]
    Py_ssize_t waiting, blends


cdef double row_slack(MapJob* job, int axis) noexcept nogil:
    """Each factor counts as the row's largest, since a sine that should be 0 is only as exact as a cosine."""
    cdef double* row = job.matrix + axis * (job.out_rank + 1)
    cdef double largest = 0, extent = 0
    cdef int k
    for k in range(job.out_rank):
        largest, extent = max(largest, fabs(row[k + 1])), extent + job.sampler.target.shape[k]
    return edge_slack(fabs(row[0]) + largest * extent, job.sampler.mode)


cdef inline void move_to_edge(
    double* at, Py_ssize_t count, double low, double high, double edge
) noexcept nogil:
    """Of coordinates that only rise or only fall, set those from `low` to `high` to `edge`."""
    cdef double sign = 1 if at[0] <= at[count - 1] else -1
    cdef double entry = min(sign * low, sign * high)
    cdef Py_ssize_t i = 0, rest = count, half
    if max(at[0], at[count - 1]) < low or min(at[0], at[count - 1]) > high:
        return
    while rest > 1:  # bisects for the last that comes before them
        half = rest >> 1
        i, rest = i + half * (sign * at[i + half] < entry), rest - half
    i += sign * at[i] < entry
    while i < count and low <= at[i] <= high:
        at[i] = edge
        i += 1


cdef void find_coordinates(
    MapJob* job, MapWorker* worker, int axis, Py_ssize_t* index, Py_ssize_t count, double* at
) noexcept nogil:
    """An affine map's terms are added in SciPy's order, which decides the sample that order 0 picks."""
    cdef double* row
    cdef char* source
    cdef double term, slack = job.slacks[axis], last = job.axes[axis].length - 1
    cdef Py_ssize_t i
    cdef Tile tile
    cdef int k
    if job.matrix == NULL:
        source = job.coordinates.data + axis * job.coordinates.strides[0]
        for k in range(job.out_rank):
            source += index[k] * job.coordinates.strides[k + 1]
        tile = Tile(0, count, 0, count, 0, 0, NULL, False, True)
        read_row(&job.reading, &tile, source, 0, worker.raw, <char*> at)
        if job.reading.packed and job.down >= 0:  # the pieces are too short for the hardware to follow
            fetch_block(source + 2 * job.coordinates.strides[job.down + 1], 0, 1, count * job.reading.size)
        return
    row = job.matrix + axis * (job.out_rank + 1) + 1
    term = row[-1]
    for k in range(job.along):
        term += index[k] * row[k]
    job.kernels.ramp(term, index[job.along], row[job.along], at, count)
    for k in range(job.along + 1, job.out_rank):
        term = index[k] * row[k]
        for i in range(count):
            at[i] += term
    if slack > 0:
        move_to_edge(at, count, -slack, 0, 0)
        move_to_edge(at, count, last, last + slack, last)


cdef void locate_batch(MapJob* job, MapWorker* worker, Py_ssize_t* index, Py_ssize_t count) noexcept nogil:
    cdef int mode = job.sampler.mode, axis
    cdef double padding = job.padding, last
    cdef double* at
    cdef Py_ssize_t length, i
    memset(worker.batch.offsets, 0, count * sizeof(double))
    for axis in range(job.rank):
        at, length = worker.at + axis * POINTS, job.axes[axis].length
        find_coordinates(job, worker, axis, index, count, at)
        if padding:
            for i in range(count):
                at[i] += padding
        if mode != NEAREST and mode != CONSTANT and mode != CUT_OFF:
            last = length - 1
            for i in range(count):
                if at[i] < 0 or at[i] > last:
                    at[i] = fold(at[i], length, mode)
        job.sampler.kernels.locate[job.order](
            at, count, length, job.axes[axis].source, worker.batch.offsets,
            worker.batch.weights + axis * (job.order + 1) * POINTS, POINTS, NULL,
        )


cdef void look_ahead(MapJob* job, MapWorker* worker) noexcept nogil:
    """Guess that the batches go on as they came, and aim for the middle of the taps a few of them on."""
    cdef double moved
    cdef int axis
    worker.batch.ahead = 0
    for axis in range(job.rank):
        moved, worker.before[axis] = worker.at[axis * POINTS] - worker.before[axis], worker.at[axis * POINTS]
        moved = (job.order + 3) * moved if fabs(moved) < SHORT else 0
        moved += job.order if axis == 0 and job.rank > 2 else 0.5 * job.order
        worker.batch.ahead += <Py_ssize_t> moved * job.axes[axis].source


cdef inline bint gives_constant(MapJob* job, MapWorker* worker, Py_ssize_t point) noexcept nogil:
    cdef int mode = job.sampler.mode, axis
    cdef double at
    for axis in range(job.rank):
        at = worker.at[axis * POINTS + point]
        if not 0 <= at <= job.axes[axis].length - 1 and (mode == CUT_OFF or is_constant(at, mode)):
            return True
    return False


cdef void map_blend_waiting(MapJob* job, MapWorker* worker, double* out, bint completes) noexcept nogil:
    if worker.blends == 0:
        worker.corner = worker.taps[0]
    job.sampler.kernels.blend[<int> job.sampler.source.kind](
        worker.taps, worker.shares, worker.waiting, worker.blends > 0, out, job.channels, worker.corner,
        job.damping if completes and worker.waiting else 0,
    )
    worker.waiting, worker.blends = 0, worker.blends + 1


cdef bint add_taps(
    MapJob* job, MapWorker* worker, Reach* reach, char* source, double share, double* out
) noexcept nogil:
    """Add the taps that differ on this axis and the later ones, at least one. False after Ctrl-C."""
    cdef Reach* inner = reach + 1
    cdef Py_ssize_t waiting, t, u
    if inner != worker.reaches + job.rank:
        for t in range(reach.count):
            if not add_taps(job, worker, inner, source + reach.offsets[t], share * reach.weights[t], out):
                return False
        return True
    if worker.waiting > TERMS - MOST_TAPS * MOST_TAPS:
        map_blend_waiting(job, worker, out, False)
        if worker.blends % 64 == 0 and not keep_going(&job.sampler.context, worker.number):
            return False
    waiting = worker.waiting
    for t in range(reach.count):
        for u in range(min(inner.count, <Py_ssize_t> MOST_TAPS)):
            worker.taps[waiting] = source + reach.offsets[t] + inner.offsets[u]
            worker.shares[waiting] = share * reach.weights[t] * inner.weights[u]
            waiting += 1
    worker.waiting = waiting
    return True


cdef bint sum_point(MapJob* job, MapWorker* worker, Py_ssize_t point, double* out) noexcept nogil:
    """False after Ctrl-C."""
    cdef double* weight = worker.batch.weights + point
    cdef double outside = 0, inside = 1, cval = job.sampler.cval, kept, lost
    cdef bint meets_constant = False
    cdef Py_ssize_t first, index, before, count, c
    cdef Reach* reach
    cdef int axis, t
    for axis in range(job.rank):
        first = first_tap(worker.at[axis * POINTS + point], job.axes[axis].length, job.order)
        reach, before, count, kept, lost = worker.reaches + axis + 1, -1, 0, 0, 0
        for t in range(job.order + 1):
            index = resolve(&job.axes[axis], first + t)
            if index < 0:
                lost, meets_constant = lost + weight[0], True
            elif index == before:
                reach.weights[count - 1] += weight[0]
            else:
                reach.offsets[count], reach.weights[count] = index * job.axes[axis].source, weight[0]
                count += 1
            kept += weight[0] if index >= 0 else 0
            before, weight = index, weight + POINTS
        reach.count, outside, inside = count, outside * (kept + lost) + inside * lost, inside * kept
    worker.waiting = worker.blends = 0
    if not add_taps(job, worker, worker.reaches + (job.rank > 1), job.sampler.source.data, 1, out):
        return False
    map_blend_waiting(job, worker, out, True)
    for c in range(job.channels if meets_constant else 0):
        out[c] += outside * cval
        if job.damping != 0 and cval + (out[c] - cval) * job.damping == cval:  # the plateau goes on outside
            out[c] = cval
    return True


cdef void interpolate_batch(MapJob* job, MapWorker* worker, Py_ssize_t count, double* out) noexcept nogil:
    cdef Py_ssize_t channels = job.channels, point, i, c
    cdef Batch* batch = &worker.batch
    batch.out = out
    if job.sample != NULL:
        look_ahead(job, worker)
        count = job.sample(batch, job.rank, count, NULL)
    for i in range(count):
        point = i if job.sample == NULL else batch.left_out[i]
        if gives_constant(job, worker, point):
            for c in range(channels):
                out[point * channels + c] = job.sampler.cval
        elif not sum_point(job, worker, point, out + point * channels):
            return


cdef void pick_batch(MapJob* job, MapWorker* worker, Py_ssize_t count, char* out) noexcept nogil:
    """Order 0."""
    cdef Py_ssize_t channels = job.channels, size = job.sampler.size, blanks = 0, offset, index, i, c
    cdef double* found = worker.batch.offsets
    cdef bint blank
    cdef int axis
    for i in range(count):
        blank, offset = False, 0
        if fabs(found[i]) < INFINITY:
            offset = <Py_ssize_t> found[i]
        elif worker.batch.cuts_off and found[i] == found[i] or gives_constant(job, worker, i):
            blank = True
        else:
            for axis in range(job.rank):
                index = resolve(
                    &job.axes[axis], first_tap(worker.at[axis * POINTS + i], job.axes[axis].length, 0)
                )
                blank |= index < 0
                offset += max(index, 0) * job.axes[axis].source
        worker.offsets[i * channels] = offset
        worker.blanks[blanks] = i * channels
        blanks += blank
        for c in range(1, channels):
            worker.offsets[i * channels + c], worker.blanks[blanks] = offset + c * size, i * channels + c
            blanks += blank
    pick(&job.sampler, job.sampler.source.data, worker.offsets, count * channels, worker.raw, out)
    set_constant(&job.sampler, out, worker.blanks, blanks)


cdef void fill_batch(MapJob* job, MapWorker* worker, Py_ssize_t* index, char* row) noexcept nogil:
    cdef View* view = &job.sampler.target
    cdef Py_ssize_t count = min(<Py_ssize_t> POINTS, view.shape[job.along] - index[job.along])
    cdef char* target = view.data
    cdef int axis
    for axis in range(job.out_rank):
        target += index[axis] * view.strides[axis]
    if job.writing.packed and job.down >= 0:
        fetch_block(target + view.strides[job.down], 0, 1, count * job.writing.pixel_stride)
    if as_it_is(&job.writing):
        row = target
    locate_batch(job, worker, index, count)
    if job.order:
        interpolate_batch(job, worker, count, <double*> row)
    else:
        pick_batch(job, worker, count, row)
    if row != target:
        store_samples(&job.writing, row, count, worker.raw, target)


cdef Py_ssize_t lay_out_map(MapJob* job, MapWorker* worker, char* start) noexcept nogil:
    """Give the worker its arrays, after a row for the outputs. Returns the size of all."""
    cdef Py_ssize_t points = 8 * POINTS, row = points * job.channels
    cdef char* memory = start
    cdef int axis
    carve(&memory, row)
    worker.at = <double*> carve(&memory, points * job.rank)
    worker.offsets, worker.blanks = <Py_ssize_t*> carve(&memory, row), <Py_ssize_t*> carve(&memory, row)
    worker.raw = carve(&memory, row)
    worker.reaches = <Reach*> carve(&memory, sizeof(Reach) * (job.rank + 1))
    worker.batch.offsets = <double*> carve(&memory, points)
    worker.batch.weights = <double*> carve(&memory, points * job.rank * (job.order + 1))
    worker.batch.left_out = <int32_t*> carve(&memory, points)
    worker.batch.source, worker.batch.channels = job.sampler.source.data, job.channels
    worker.batch.cuts_off, worker.batch.constant = job.sampler.mode == CUT_OFF, job.sampler.cval
    worker.batch.damping = job.damping
    for axis in range(min(job.rank, <int> MOST_FAST_AXES)):
        worker.batch.strides[axis] = job.axes[axis].source
    return <size_t> memory - <size_t> start


cdef void fill_map_bands(void* argument, Py_ssize_t start, Py_ssize_t end, int number) noexcept nogil:
    cdef MapJob* job = <MapJob*> argument
    cdef Py_ssize_t* shape = job.sampler.target.shape
    cdef char* scratch = job.scratch + number * job.scratch_size
    cdef Py_ssize_t index[MOST_AXES]
    cdef Py_ssize_t i, rest, top, y
    cdef MapWorker worker
    cdef int axis
    memset(&worker, 0, sizeof(MapWorker))
    worker.number = number
    lay_out_map(job, &worker, scratch)
    worker.reaches.count, worker.reaches.offsets[0], worker.reaches.weights[0] = 1, 0, 1
    for i in range(start, end):
        index[job.along], rest = i % job.tiles * POINTS, i // job.tiles
        for axis in range(job.out_rank - 1, -1, -1):
            if axis != job.along and axis != job.down:
                index[axis], rest = rest % shape[axis], rest // shape[axis]
        top = rest * MAP_BAND  # a band goes through all planes, which share taps, before the next begins
        if job.down < 0:
            fill_batch(job, &worker, index, scratch)
            continue
        for y in range(top, min(top + MAP_BAND, shape[job.down])):
            index[job.down] = y
            fill_batch(job, &worker, index, scratch)


cdef void run_map(MapJob* job, bint snaps) noexcept nogil:
    cdef Sampler* sampler = &job.sampler
    cdef Py_ssize_t* shape = sampler.target.shape
    cdef Py_ssize_t count, step, size
    cdef double cost = job.channels
    cdef MapWorker sample
    cdef int axis
    for axis in range(job.rank):
        job.axes[axis] = source_axis(sampler, axis)
        job.slacks[axis] = 0 if job.matrix == NULL else row_slack(job, axis)
        cost *= job.order + 1
    job.damping = damping_for(cost / job.channels + 16 * job.rank) if snaps else 0
    job.along = job.out_rank - 1
    for axis in range(job.out_rank - 2, -1, -1):
        if shape[job.along] < min(<Py_ssize_t> SHORT, shape[axis]):
            job.along = axis
    job.down = job.out_rank - 1 - (job.along == job.out_rank - 1)
    job.tiles = divide_up(shape[job.along], POINTS)
    job.bands = 1 if job.down < 0 else divide_up(shape[job.down], MAP_BAND)
    count = job.tiles * job.bands
    for axis in range(job.out_rank):
        count *= 1 if axis == job.along or axis == job.down else shape[axis]
    cost = (3 + 0.5 * cost) * min(shape[job.along], <Py_ssize_t> POINTS)
    cost *= 1 if job.down < 0 else min(shape[job.down], <Py_ssize_t> MAP_BAND)
    job.writing = target_port(sampler, job.along)
    if job.matrix == NULL:
        step, size = job.coordinates.strides[job.along + 1], size_of(job.coordinates.kind)
        job.reading = RowCodec(
            step, size, 1, size, 8, job.coordinates.swapped,
            job.coordinates.aligned and not job.coordinates.swapped and step == size,
            sampler.context.convert.load[<int> job.coordinates.kind][1], F64,
        )
    job.scratch_size = lay_out_map(job, &sample, NULL)
    job.scratch = allocate(&sampler.context, job.scratch_size * threads_for(&sampler.context, count * cost))
    if job.scratch != NULL:
        for_ranges(&sampler.context, fill_map_bands, job, count, cost)
    release(job.scratch)


def map_coordinates(
    cnp.ndarray source not None, cnp.ndarray target not None, cnp.ndarray places not None, bint affine,
    int order, int mode, double cval, double padding, bint snaps,
):
    """The last axis of source and target holds channels, which lie side by side in the source.

    `places` is the coordinates, by source axis and then as the target; or, if `affine`, see `Job.matrix`.
    With `snaps`, plateaus are kept level to the last bit of float64.
    """
    cdef MapJob job
    open_sampler(&job.sampler, source, target, order, mode, cval)
    job.rank, job.out_rank, job.order, job.padding = source.ndim - 1, target.ndim - 1, order, padding
    job.channels = source.shape[job.rank]
    job.matrix = NULL
    job.sample = NULL
    if job.channels > 1 and source.strides[job.rank] != job.sampler.size:
        raise ValueError("the source's channels must lie side by side")
    expected = (job.out_rank + 1,) if affine else (<object> target).shape[:-1]
    if (<object> places).shape != (job.rank, *expected):
        raise ValueError("the matrix or the coordinates have the wrong shape")
    view_of(places, &job.coordinates)
    if affine:
        if job.coordinates.kind != F64 or not cnp.PyArray_ISCARRAY_RO(places):
            raise ValueError("the matrix must be float64, contiguous and native")
        job.matrix = <double*> job.coordinates.data
    job.kernels = interpolation_kernels(active_context()).map_coordinates
    if job.rank <= MOST_FAST_AXES and job.channels < GROUP:
        job.sample = job.kernels.sample[<int> job.sampler.source.kind][order]
    with nogil:
        run_map(&job, snaps)
    check(&job.sampler.context)
