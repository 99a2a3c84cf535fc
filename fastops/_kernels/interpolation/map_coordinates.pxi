"""Interpolates at coordinates that an affine map or an array gives, a batch of points at a time.

A micro-kernel takes the points whose taps all lie inside the source. The others are summed from a list of
their taps, as are all points where there is no such kernel, or there are enough channels to fill a vector.
"""

cimport numpy as cnp
from libc.math cimport INFINITY, fabs
from libc.stdint cimport INT32_MAX, int32_t, uint8_t
from libc.string cimport memcpy, memset

from fastops._kernels.core.axes cimport Axis, resolve
from fastops._kernels.core.borders cimport CONSTANT, NEAREST
from fastops._kernels.core.context cimport MOST_AXES, Context, View, divide_up
from fastops._kernels.core.drivers cimport (
    check, keep_going, open_context, read_row, release, reserve, view_of,
)
from fastops._kernels.core.micro.convert cimport F64, U8, size_of
from fastops._kernels.core.row_io cimport RowCodec, Tile, as_it_is
from fastops._kernels.core.schedule cimport run_schedule, schedule_with_scratch, worker_part, workspace_for
from fastops._kernels.core.workspace cimport Workspace, carve, carve_zeros, measuring, within
from fastops._kernels.interpolation.dispatch cimport interpolation_kernels
from fastops._kernels.interpolation.map_coordinates cimport MapPlan
from fastops._kernels.interpolation.micro.bspline cimport GROUP, MOST_TAPS, damping_for
from fastops._kernels.interpolation.micro.byte_pixels cimport ByteBatch
from fastops._kernels.interpolation.micro.map_coordinates cimport MOST_FAST_AXES, POINTS, PointBatch
from fastops._kernels.interpolation.spline_sampler cimport (
    CUT_OFF, Cuts, SourceCut, SplineOptions, TargetCut, edge_slack, first_tap, is_constant, within_block,
)
from fastops._kernels.simd.prefetch cimport fetch_block


cdef enum:
    MAP_BAND = 32  # rows of batches, whose taps are likely to share the cache
    SHORT_BATCH = 16  # a last axis below this length makes poor batches
    FAR_MOVE = 16  # samples; batches that lie further apart say nothing of where the next will be
    WAITING_TAPS = 64  # summed at a time

cdef double NS_PER_POINT = 3, NS_PER_MAP_TAP = 0.5  # estimates

cdef struct MapJob:
    MapPlan* plan
    Context* context
    char* source
    char* places
    char* target
    char* workspace
    double slacks[<int> MOST_AXES]  # of the matrix's rows; see `edge_slack`

cdef struct AxisTaps:  # a point's distinct taps on one axis, without those of the constant
    Py_ssize_t count
    Py_ssize_t offsets[<int> MOST_TAPS]
    double weights[<int> MOST_TAPS]

cdef struct MapWorker:
    MapJob* job
    int number
    bint folded  # whether any of the batch's coordinates was
    char* row  # a batch's outputs, unless they go straight to the target
    PointBatch batch
    double* at  # by axis and point
    double before[<int> MOST_FAST_AXES]  # the first point of the batch before
    Py_ssize_t* offsets
    Py_ssize_t* blanks
    char* raw
    char* native  # copies of a foreign source's taps
    int32_t* doubtful  # the points that `sample_bytes` leaves out
    AxisTaps* axis_taps  # of one point: a single tap, which gives one axis a partner, and then each axis
    void* taps[<int> WAITING_TAPS]  # that wait to be summed
    void* corner  # the point's first tap
    double shares[<int> WAITING_TAPS]
    Py_ssize_t waiting, blends


cdef double row_slack(MapPlan* plan, double* row) noexcept nogil:
    """Return the `edge_slack` of the coordinates that one row of the matrix gives.

    Each factor counts as the row's largest, since a sine that should be 0 is only as exact as a cosine.
    """
    cdef double largest = 0, extent = 0
    cdef int k
    for k in range(plan.out_rank):
        largest = max(largest, fabs(row[k + 1]))
        extent += plan.sampler.target_shape[k] + plan.sampler.cuts.target[k].missing
    return edge_slack(fabs(row[0]) + largest * extent, plan.sampler.mode)


cdef inline void move_to_edge(
    double* at, Py_ssize_t count, double low, double high, double edge
) noexcept nogil:
    """Set the coordinates from `low` to `high` to `edge`. They must only rise or only fall."""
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


cdef void read_coordinates(
    MapPlan* plan, MapWorker* worker, int axis, Py_ssize_t* index, Py_ssize_t count, double* at
) noexcept nogil:
    """Load from their array one axis's coordinates of the `count` points from `index` on."""
    cdef Py_ssize_t* strides = plan.coordinate_strides
    cdef char* source = worker.job.places + axis * strides[0]
    cdef Tile tile = Tile(0, count, 0, count, 0, 0, NULL, False, True)
    cdef int k
    for k in range(plan.out_rank):
        source += index[k] * strides[k + 1]
    read_row(&plan.reader, &tile, source, 0, worker.raw, <char*> at)
    if plan.reader.packed and plan.down >= 0:  # the pieces are too short for the hardware to follow
        fetch_block(source + 2 * strides[plan.down + 1], 0, 1, count * plan.reader.size)


cdef void compute_coordinates(
    MapPlan* plan, MapWorker* worker, int axis, Py_ssize_t* index, Py_ssize_t count, double* at
) noexcept nogil:
    """Compute from the matrix one axis's coordinates of the `count` points from `index` on.

    The terms are added in SciPy's order, which decides the sample that order 0 takes.
    """
    cdef double* row = <double*> worker.job.places + axis * (plan.out_rank + 1) + 1
    cdef double term, slack = worker.job.slacks[axis]
    cdef double last = plan.sampler.axes[axis].length + plan.sampler.cuts.source[axis].missing - 1
    cdef TargetCut* cuts = plan.sampler.cuts.target
    cdef Py_ssize_t i
    cdef int k
    term = row[-1]
    for k in range(plan.along):
        term += (index[k] + cuts[k].start) * row[k]
    plan.kernels.ramp(term, index[plan.along] + cuts[plan.along].start, row[plan.along], at, count)
    for k in range(plan.along + 1, plan.out_rank):
        term = (index[k] + cuts[k].start) * row[k]
        for i in range(count):
            at[i] += term
    if slack > 0:
        move_to_edge(at, count, -slack, 0, 0)
        move_to_edge(at, count, last, last + slack, last)


cdef void place_batch(MapPlan* plan, MapWorker* worker, Py_ssize_t* index, Py_ssize_t count) noexcept nogil:
    """Find the batch's folded coordinates."""
    cdef int mode = plan.sampler.mode, axis
    cdef double padding = plan.padding, last, near
    cdef double* at
    cdef Py_ssize_t length, i
    cdef SourceCut cut
    worker.folded = False
    for axis in range(plan.rank):
        cut = plan.sampler.cuts.source[axis]
        at, length = worker.at + axis * POINTS, plan.sampler.axes[axis].length + cut.missing
        if plan.affine:
            compute_coordinates(plan, worker, axis, index, count, at)
        else:
            read_coordinates(plan, worker, axis, index, count, at)
        if padding:
            for i in range(count):
                at[i] += padding
        last, near = length - 1, cut.near
        if mode != NEAREST and mode != CONSTANT and mode != CUT_OFF and not (
            plan.affine and 0 <= at[0] <= last and 0 <= at[count - 1] <= last
        ):
            worker.folded = True
            for i in range(count):
                if at[i] < 0 or at[i] > last:
                    at[i] = fold_coordinate(at[i], length, mode)
        if cut.missing and cut.near == cut.far:  # a single range, for which the loop has no branch
            for i in range(count):
                at[i] -= near
        elif cut.missing:
            for i in range(count):
                at[i] = within_block(at[i], &cut)


cdef void locate_batch(MapPlan* plan, MapWorker* worker, Py_ssize_t count) noexcept nogil:
    """Find from the batch's coordinates its weights, and the offset of each point's first tap."""
    cdef Axis* axes = plan.sampler.axes
    cdef int axis
    memset(worker.batch.offsets, 0, count * sizeof(double))
    for axis in range(plan.rank):
        plan.sampler.kernels.locate[plan.order](
            worker.at + axis * POINTS, count, axes[axis].length, axes[axis].source, worker.batch.offsets,
            worker.batch.weights + axis * (plan.order + 1) * POINTS, POINTS, NULL,
        )


cdef void aim_ahead(MapPlan* plan, MapWorker* worker) noexcept nogil:
    """Guess that the batches go on as they came, and aim for the middle of the taps a few of them on."""
    cdef double moved
    cdef int axis
    worker.batch.ahead = 0
    for axis in range(plan.rank):
        moved, worker.before[axis] = worker.at[axis * POINTS] - worker.before[axis], worker.at[axis * POINTS]
        moved = (plan.order + 3) * moved if fabs(moved) < FAR_MOVE else 0
        moved += plan.order if axis == 0 and plan.rank > 2 else 0.5 * plan.order
        worker.batch.ahead += <Py_ssize_t> moved * plan.sampler.axes[axis].source


cdef inline bint gives_constant(MapPlan* plan, MapWorker* worker, Py_ssize_t point) noexcept nogil:
    """Whether a point lies where its mode gives the constant, whatever its taps."""
    cdef int mode = plan.sampler.mode, axis
    cdef double at
    for axis in range(plan.rank):
        at = worker.at[axis * POINTS + point]
        if not 0 <= at <= plan.sampler.axes[axis].length - 1 and (mode == CUT_OFF or is_constant(at, mode)):
            return True
    return False


cdef void blend_waiting_taps(MapPlan* plan, MapWorker* worker, double* out, bint completes) noexcept nogil:
    """Add the taps that wait to the point's sums. With `completes` they are its last."""
    cdef Py_ssize_t pixel = plan.sampler.channels * plan.sampler.size, t
    cdef char* copy
    for t in range(worker.waiting if plan.sampler.foreign else 0):
        copy = worker.native + (t + (worker.blends > 0)) * pixel  # the corner keeps its place
        copy_native(&plan.sampler, <char*> worker.taps[t], copy, plan.sampler.channels)
        worker.taps[t] = copy
    if worker.blends == 0:
        worker.corner = worker.taps[0]
    plan.sampler.kernels.blend[<int> plan.sampler.source_kind](
        worker.taps, worker.shares, worker.waiting, worker.blends > 0, out, plan.sampler.channels,
        worker.corner, plan.damping if completes and worker.waiting else 0,
    )
    worker.waiting, worker.blends = 0, worker.blends + 1


cdef inline bint add_plane_taps(
    MapPlan* plan, MapWorker* worker, AxisTaps* outer, char* source, double share, double* out
) noexcept nogil:
    """Add the taps that differ on the last two axes, from `outer` on. Returns False after Ctrl-C."""
    cdef AxisTaps* inner = outer + 1
    cdef Py_ssize_t waiting, t, u
    if worker.waiting > WAITING_TAPS - MOST_TAPS * MOST_TAPS:
        blend_waiting_taps(plan, worker, out, False)
        if worker.blends % 64 == 0 and not keep_going(worker.job.context, worker.number):
            return False
    waiting = worker.waiting
    for t in range(outer.count):
        for u in range(min(inner.count, <Py_ssize_t> MOST_TAPS)):
            worker.taps[waiting] = source + outer.offsets[t] + inner.offsets[u]
            worker.shares[waiting] = share * outer.weights[t] * inner.weights[u]
            waiting += 1
    worker.waiting = waiting
    return True


cdef bint add_taps(
    MapPlan* plan, MapWorker* worker, AxisTaps* outer, char* source, double share, double* out
) noexcept nogil:
    """Add the taps that differ on this axis and the later ones. Returns False after Ctrl-C."""
    cdef Py_ssize_t t
    if outer + 1 == worker.axis_taps + plan.rank:
        return add_plane_taps(plan, worker, outer, source, share, out)
    for t in range(outer.count):
        if not add_taps(plan, worker, outer + 1, source + outer.offsets[t], share * outer.weights[t], out):
            return False
    return True


cdef inline (double, double, bint) list_taps(
    Axis* axis, Py_ssize_t first, int order, double* weight, AxisTaps* taps
) noexcept nogil:
    """List a point's distinct taps on one axis, whose weights lie POINTS apart.

    Returns the sum of the listed weights, that of the taps that fall on the constant, and whether any does.
    """
    cdef Py_ssize_t before = -1, count = 0, index
    cdef double kept = 0, lost = 0
    cdef bint meets_constant = False
    cdef int t
    for t in range(order + 1):
        index = resolve(axis, first + t)
        if index < 0:
            lost, meets_constant = lost + weight[0], True
        elif index == before:
            taps.weights[count - 1] += weight[0]
        else:
            taps.offsets[count], taps.weights[count] = index * axis.source, weight[0]
            count += 1
        kept += weight[0] if index >= 0 else 0
        before, weight = index, weight + POINTS
    taps.count = count
    return kept, lost, meets_constant


cdef bint sum_listed_taps(MapPlan* plan, MapWorker* worker, Py_ssize_t point, double* out) noexcept nogil:
    """Interpolate one point from a list of its taps, wherever they lie. Returns False after Ctrl-C."""
    cdef double* weights = worker.batch.weights + point
    cdef double outside = 0, inside = 1, cval = plan.sampler.cval, kept, lost
    cdef bint meets_constant = False, meets
    cdef Axis* axes = plan.sampler.axes
    cdef Py_ssize_t first, c
    cdef int order = plan.order, axis
    for axis in range(plan.rank):
        first = first_tap(worker.at[axis * POINTS + point], axes[axis].length, order)
        kept, lost, meets = list_taps(&axes[axis], first, order, weights, worker.axis_taps + axis + 1)
        outside, inside = outside * (kept + lost) + inside * lost, inside * kept
        meets_constant, weights = meets_constant | meets, weights + (order + 1) * POINTS
    worker.waiting = worker.blends = 0
    if plan.rank <= 2:
        if not add_plane_taps(plan, worker, worker.axis_taps + plan.rank - 1, worker.batch.source, 1, out):
            return False
    elif not add_taps(plan, worker, worker.axis_taps + 1, worker.batch.source, 1, out):
        return False
    blend_waiting_taps(plan, worker, out, True)
    for c in range(plan.sampler.channels if meets_constant else 0):
        out[c] += outside * cval
        if plan.damping != 0 and cval + (out[c] - cval) * plan.damping == cval:  # the plateau goes on outside
            out[c] = cval
    return True


cdef char* copy_patch(MapPlan* plan, int axis, char* source, char* patch) noexcept nogil:
    """Copy a point's taps on this axis and the later ones, and return where the copy ends."""
    cdef int t
    if axis == plan.rank:
        copy_native(&plan.sampler, source, patch, plan.sampler.channels)
        return patch + plan.sampler.channels * plan.sampler.size
    for t in range(plan.order + 1):
        patch = copy_patch(plan, axis + 1, source + t * plan.sampler.axes[axis].source, patch)
    return patch


cdef Py_ssize_t sample_patches(MapPlan* plan, MapWorker* worker, Py_ssize_t count) noexcept nogil:
    """Run the micro-kernel on native copies of just the taps of a foreign source that the batch reads."""
    cdef PointBatch batch = worker.batch
    cdef Py_ssize_t stride = plan.patch_bytes, i
    cdef int axis
    for i in range(count):
        if fabs(batch.offsets[i]) < INFINITY:
            copy_patch(plan, 0, batch.source + <Py_ssize_t> batch.offsets[i], worker.native + i * stride)
            batch.offsets[i] = i * stride
    batch.source, batch.ahead = worker.native, 0
    for axis in range(plan.rank):
        stride //= plan.order + 1
        batch.strides[axis] = stride
    return plan.sample(&batch, plan.rank, count, NULL)


cdef void interpolate_batch(MapPlan* plan, MapWorker* worker, Py_ssize_t count, double* out) noexcept nogil:
    """Sum the batch's points with the micro-kernel, and from lists those that it leaves out."""
    cdef Py_ssize_t channels = plan.sampler.channels, point, i, c
    cdef PointBatch* batch = &worker.batch
    batch.out = out
    if plan.patch_bytes:
        count = sample_patches(plan, worker, count)
    elif plan.sample != NULL:
        count = plan.sample(batch, plan.rank, count, NULL)
    for i in range(count):
        point = i if plan.sample == NULL else batch.left_out[i]
        if gives_constant(plan, worker, point):
            for c in range(channels):
                out[point * channels + c] = plan.sampler.cval
        elif not sum_listed_taps(plan, worker, point, out + point * channels):
            return


cdef inline bint lies_beyond(
    MapPlan* plan, MapWorker* worker, Py_ssize_t first, Py_ssize_t last
) noexcept nogil:
    """Whether two points lie so far past the same edge that order 1 gives the constant."""
    cdef double margin = plan.sampler.mode == CONSTANT, end, a, b
    cdef int axis
    for axis in range(plan.rank if plan.sampler.mode == CONSTANT or plan.sampler.mode == CUT_OFF else 0):
        a, b = worker.at[axis * POINTS + first], worker.at[axis * POINTS + last]
        end = plan.sampler.axes[axis].length - 1 + margin
        if -1e9 < a < -margin and -1e9 < b < -margin or end < a < 1e9 and end < b < 1e9:
            return True
    return False


cdef void interpolate_bytes(MapPlan* plan, MapWorker* worker, Py_ssize_t count, char* out) noexcept nogil:
    """Make a batch of an image of bytes, in float64 only where the micro-kernel for those is in doubt."""
    cdef Axis* axes = plan.sampler.axes
    cdef Py_ssize_t channels = plan.sampler.channels, kept = 0, point, i, c
    cdef uint8_t constant = <uint8_t> plan.sampler.cval
    cdef ByteBatch batch = ByteBatch(
        <uint8_t*> worker.batch.source, axes[0].length, axes[1].length, axes[0].source, channels,
        worker.batch.ahead, plan.sampler.mode == NEAREST, plan.affine, worker.at, <uint8_t*> out,
        worker.doubtful,
    )
    cdef double* at
    for i in range(2):  # an affine map's points lie between the first and the last, unless they were folded
        at = worker.at + i * POINTS
        batch.inside &= 0 <= min(at[0], at[count - 1]) and max(at[0], at[count - 1]) < axes[i].length - 1
        batch.inside &= not worker.folded and at[0] + at[count - 1] >= 0  # and not NaN
    if plan.affine and lies_beyond(plan, worker, 0, count - 1):
        memset(out, constant, count * channels)
        return
    for i in range(plan.kernels.sample_bytes(&batch, count)):
        point = worker.doubtful[i]
        if lies_beyond(plan, worker, point, point):
            for c in range(min(channels, 4)):
                out[point * channels + c] = constant
        else:
            worker.at[kept], worker.at[POINTS + kept] = worker.at[point], worker.at[POINTS + point]
            worker.doubtful[kept] = <int32_t> point
            kept += 1
    if kept:
        locate_batch(plan, worker, kept)
        interpolate_batch(plan, worker, kept, <double*> worker.row)
        plan.sampler.finish(worker.row, worker.raw, kept * channels)
    for i in range(kept):
        for c in range(min(channels, 4)):
            out[worker.doubtful[i] * channels + c] = worker.raw[i * channels + c]


cdef inline Py_ssize_t border_offset(
    MapPlan* plan, MapWorker* worker, Py_ssize_t point, bint* blank
) noexcept nogil:
    """Return the offset of the sample nearest to a point outside, or set `blank` if that is the constant."""
    cdef Axis* axes = plan.sampler.axes
    cdef Py_ssize_t offset = 0, index
    cdef int axis
    blank[0] = gives_constant(plan, worker, point)
    for axis in range(0 if blank[0] else plan.rank):
        index = resolve(&axes[axis], first_tap(worker.at[axis * POINTS + point], axes[axis].length, 0))
        blank[0] |= index < 0
        offset += max(index, 0) * axes[axis].source
    return offset


cdef inline Py_ssize_t list_elements(
    MapPlan* plan, MapWorker* worker, Py_ssize_t count, Py_ssize_t channels
) noexcept nogil:
    """List the offsets of the points' nearest samples, and the blanks among them, whose number it returns."""
    cdef Py_ssize_t size = plan.sampler.size, blank_count = 0, offset, i, c
    cdef double* found = worker.batch.offsets
    cdef Py_ssize_t* offsets = worker.offsets
    cdef Py_ssize_t* blanks = worker.blanks
    cdef bint blank
    for i in range(count):
        if fabs(found[i]) < INFINITY:
            offset = <Py_ssize_t> found[i]
        else:
            offset, blank = 0, worker.batch.cuts_off and found[i] == found[i]
            if not blank:
                offset = border_offset(plan, worker, i, &blank)
            if blank:
                for c in range(channels):
                    blanks[blank_count] = i * channels + c
                    blank_count += 1
        for c in range(channels):
            offsets[i * channels + c] = offset + c * size
    return blank_count


cdef void gather_batch(MapPlan* plan, MapWorker* worker, Py_ssize_t count, char* out) noexcept nogil:
    """Load the sample nearest to each of the batch's points, which is all that order 0 does."""
    cdef Py_ssize_t channels = plan.sampler.channels, blank_count
    if channels == 1:
        blank_count = list_elements(plan, worker, count, 1)
    elif channels == 3:
        blank_count = list_elements(plan, worker, count, 3)
    else:
        blank_count = list_elements(plan, worker, count, channels)
    load_elements(&plan.sampler, worker.batch.source, worker.offsets, count * channels, worker.raw, out)
    set_constant(&plan.sampler, out, worker.blanks, blank_count)


cdef void fill_batch(MapPlan* plan, MapWorker* worker, Py_ssize_t* index) noexcept nogil:
    """Make and store the batch of outputs from `index` on."""
    cdef Py_ssize_t* strides = plan.sampler.target_strides
    cdef Py_ssize_t left = plan.sampler.target_shape[plan.along] - index[plan.along]
    cdef Py_ssize_t count = min(<Py_ssize_t> POINTS, left)
    cdef char* target = worker.job.target
    cdef char* row = worker.row
    cdef double cval = plan.sampler.cval
    cdef Py_ssize_t i
    cdef int axis
    for axis in range(plan.out_rank):
        target += index[axis] * strides[axis]
    if plan.writer.packed and plan.down >= 0:
        fetch_block(target + strides[plan.down], 0, 1, count * plan.writer.pixel_stride)
    if as_it_is(&plan.writer):
        row = target
    place_batch(plan, worker, index, count)
    if plan.sample != NULL:
        aim_ahead(plan, worker)
    if plan.in_bytes:
        interpolate_bytes(plan, worker, count, target)
        return
    if plan.order and plan.affine and worker.batch.cuts_off and lies_beyond(plan, worker, 0, count - 1):
        for i in range(count * plan.sampler.channels):
            (<double*> row)[i] = cval
    elif plan.order:
        locate_batch(plan, worker, count)
        interpolate_batch(plan, worker, count, <double*> row)
    else:
        locate_batch(plan, worker, count)
        gather_batch(plan, worker, count, row)
    if row != target:
        store_samples(&plan.writer, row, count, worker.raw, target)


cdef void lay_out_map(MapPlan* plan, MapWorker* worker, Workspace* memory) noexcept nogil:
    """Carve out the worker's arrays."""
    cdef Py_ssize_t points = 8 * POINTS, row = points * plan.sampler.channels
    worker.row = carve(memory, row)
    # `locate` computes on whole vectors of the cleared arrays, where a stray subnormal number would be slow.
    worker.at = <double*> carve_zeros(memory, points * plan.rank)
    worker.offsets, worker.blanks = <Py_ssize_t*> carve(memory, row), <Py_ssize_t*> carve(memory, row)
    worker.raw = carve(memory, row)
    worker.axis_taps = <AxisTaps*> carve(memory, sizeof(AxisTaps) * (plan.rank + 1))
    worker.batch.offsets = <double*> carve_zeros(memory, points)
    worker.batch.weights = <double*> carve(memory, points * plan.rank * (plan.order + 1))
    worker.batch.left_out = <int32_t*> carve(memory, points)
    if plan.in_bytes:
        worker.doubtful = <int32_t*> carve(memory, points)
    if plan.sampler.foreign:
        worker.native = carve(memory, max(row, POINTS * plan.patch_bytes))


cdef void start_map_worker(MapJob* job, MapWorker* worker, int number) noexcept nogil:
    """Set up a worker in its part of the workspace."""
    cdef MapPlan* plan = job.plan
    cdef Workspace memory = within(worker_part(&plan.schedule, job.workspace, number))
    cdef int axis
    lay_out_map(plan, worker, &memory)
    worker.job, worker.number = job, number
    worker.axis_taps.count, worker.axis_taps.offsets[0], worker.axis_taps.weights[0] = 1, 0, 1
    worker.batch.source, worker.batch.channels = job.source, plan.sampler.channels
    worker.batch.cuts_off, worker.batch.constant = plan.sampler.mode == CUT_OFF, plan.sampler.cval
    worker.batch.damping = plan.damping
    for axis in range(min(plan.rank, <int> MOST_FAST_AXES)):
        worker.batch.strides[axis], worker.before[axis] = plan.sampler.axes[axis].source, 0


cdef void fill_map_bands(void* argument, Py_ssize_t start, Py_ssize_t end, int number) noexcept nogil:
    """Do a range of the schedule's items."""
    cdef MapJob* job = <MapJob*> argument
    cdef MapPlan* plan = job.plan
    cdef MapWorker worker
    cdef Py_ssize_t* shape = plan.sampler.target_shape
    cdef Py_ssize_t index[MOST_AXES]
    cdef Py_ssize_t i, rest, top, y
    cdef int axis
    start_map_worker(job, &worker, number)
    for i in range(start, end):
        index[plan.along], rest = i % plan.tiles * POINTS, i // plan.tiles
        for axis in range(plan.out_rank - 1, -1, -1):
            if axis != plan.along and axis != plan.down:
                index[axis], rest = rest % shape[axis], rest // shape[axis]
        top = rest * MAP_BAND  # a band goes through all planes, which share taps, before the next begins
        if plan.down < 0:
            fill_batch(plan, &worker, index)
            continue
        for y in range(top, min(top + MAP_BAND, shape[plan.down])):
            index[plan.down] = y
            fill_batch(plan, &worker, index)


cdef Py_ssize_t cut_map_bands(MapPlan* plan) noexcept nogil:
    """Choose the target's axes that batches and bands run along. Returns the number of items that makes."""
    cdef Py_ssize_t* shape = plan.sampler.target_shape
    cdef Py_ssize_t items
    cdef int axis
    plan.along = plan.out_rank - 1
    for axis in range(plan.out_rank - 2, -1, -1):
        if shape[plan.along] < min(<Py_ssize_t> SHORT_BATCH, shape[axis]):
            plan.along = axis
    plan.down = plan.out_rank - 1 - (plan.along == plan.out_rank - 1)
    plan.tiles = divide_up(shape[plan.along], POINTS)
    plan.bands = 1 if plan.down < 0 else divide_up(shape[plan.down], MAP_BAND)
    items = plan.tiles * plan.bands
    for axis in range(plan.out_rank):
        items *= 1 if axis == plan.along or axis == plan.down else shape[axis]
    return items


cdef void plan_coordinates(MapPlan* plan, Context* context, View* coordinates) noexcept nogil:
    """Note how a batch's coordinates are read from their array."""
    cdef Py_ssize_t step = coordinates.strides[plan.along + 1], size = size_of(coordinates.kind)
    cdef bint packed = coordinates.aligned and not coordinates.swapped and step == size
    memcpy(plan.coordinate_strides, coordinates.strides, coordinates.ndim * sizeof(Py_ssize_t))
    plan.reader = RowCodec(
        step, size, 1, size, 8, coordinates.swapped, packed, context.convert.load[<int> coordinates.kind][1],
        F64,
    )


cdef bint suits_bytes(MapPlan* plan, View* source, View* target, SplineOptions* options) noexcept nogil:
    """Whether the plan meets the contract of `sample_bytes`, and its constant needs no rounding."""
    cdef Py_ssize_t channels = plan.sampler.channels
    if not (plan.order == 1 and plan.rank == 2 and source.kind == target.kind == U8 and plan.writer.packed):
        return False
    if options.boolean_target or not (0 <= options.cval <= 255 and options.cval == <int> options.cval):
        return False
    if channels > 4 or source.strides[1] != channels or min(source.shape[0], source.shape[1]) < 2:
        return False
    return source.strides[0] >= 8 and source.strides[0] * source.shape[0] + source.shape[1] * 4 < INT32_MAX


cdef void prepare_map_coordinates(
    MapPlan* plan, Context* context, View* source, View* target, View* coordinates, int order, double padding,
    SplineOptions* options,
) noexcept nogil:
    """Plan an interpolation at scattered points, or with NULL `coordinates` at those of an affine map.

    The last axis of source and target holds channels, which lie side by side in the source. The coordinates
    go by source axis, and then as the target does without its channels.
    """
    cdef Py_ssize_t* shape = target.shape
    cdef Py_ssize_t items
    cdef double taps = 1, cost
    cdef Workspace memory = measuring()
    cdef MapWorker worker
    cdef int _
    plan_sampler(&plan.sampler, context, source, target, order, options)
    plan.rank, plan.out_rank, plan.order, plan.padding = source.ndim - 1, target.ndim - 1, order, padding
    plan.kernels = interpolation_kernels(context).map_coordinates
    plan.sample = NULL
    if plan.rank <= MOST_FAST_AXES and plan.sampler.channels < GROUP:
        plan.sample = plan.kernels.sample[<int> source.kind][order]
    for _ in range(plan.rank):
        taps *= order + 1
    plan.damping = damping_for(taps + 16 * plan.rank) if options.snaps else 0
    items = cut_map_bands(plan)
    plan.writer, plan.affine = target_writer(&plan.sampler, target, plan.along), coordinates == NULL
    if not plan.affine:
        plan_coordinates(plan, context, coordinates)

    plan.in_bytes, plan.patch_bytes = suits_bytes(plan, source, target, options), 0
    if plan.sampler.foreign and plan.sample != NULL:
        plan.patch_bytes = <Py_ssize_t> taps * plan.sampler.channels * plan.sampler.size
    lay_out_map(plan, &worker, &memory)
    cost = NS_PER_POINT + NS_PER_MAP_TAP * taps * plan.sampler.channels
    cost *= min(shape[plan.along], <Py_ssize_t> POINTS)
    cost *= 1 if plan.down < 0 else min(shape[plan.down], <Py_ssize_t> MAP_BAND)
    plan.schedule = schedule_with_scratch(context, items, cost, memory.size)
    plan.workspace = workspace_for(&plan.schedule)


cdef void run_map_coordinates(
    MapPlan* plan, Context* context, char* source, char* places, char* target, char* workspace
) noexcept nogil:
    """Interpolate the samples or coefficients at `source` into `target`.

    `places` is the coordinates, or for an affine map a C-contiguous float64 matrix with a row for each source
    axis: the offset, and then a factor for each target axis.
    """
    cdef MapJob job
    cdef int axis
    job.plan, job.context, job.workspace = plan, context, workspace
    job.source, job.places, job.target = source, places, target
    for axis in range(plan.rank if plan.affine else 0):
        job.slacks[axis] = row_slack(plan, <double*> places + axis * (plan.out_rank + 1))
    run_schedule(&plan.schedule, context, fill_map_bands, &job)


def map_coordinates(
    cnp.ndarray source not None, cnp.ndarray target not None, cnp.ndarray places not None, bint affine,
    int order, int mode, double cval, double padding, bint snaps, tuple cuts=None,
):
    """Interpolate `source` into `target` at `places`, which `run_map_coordinates` describes."""
    cdef MapPlan plan
    cdef Cuts given_cuts
    cdef Context context
    cdef View reading, writing, coordinates
    cdef SplineOptions options = spline_options(source, target, mode, cval, snaps)
    cdef char* workspace
    cdef int rank = source.ndim - 1
    view_samples(source, target, &reading, &writing)
    if cuts is not None:
        read_cuts(cuts, &reading, &writing, &given_cuts)
        options.cuts = &given_cuts
    if not 0 <= order < MOST_TAPS:
        raise ValueError("the order is out of range")
    if reading.shape[rank] > 1 and reading.strides[rank] != size_of(reading.kind):
        raise ValueError("the source's channels must lie side by side")
    expected = (target.ndim,) if affine else (<object> target).shape[:-1]
    if (<object> places).shape != (rank, *expected):
        raise ValueError("the matrix or the coordinates have the wrong shape")
    view_of(places, &coordinates)
    if affine and (coordinates.kind != F64 or not cnp.PyArray_ISCARRAY_RO(places)):
        raise ValueError("the matrix must be float64, contiguous and native")
    open_context(&context)
    with nogil:
        prepare_map_coordinates(
            &plan, &context, &reading, &writing, <View*> NULL if affine else &coordinates, order, padding,
            &options,
        )
        workspace = reserve(&context, plan.workspace)
        if workspace != NULL:
            run_map_coordinates(&plan, &context, reading.data, coordinates.data, writing.data, workspace)
        release(workspace)
    check(&context)
