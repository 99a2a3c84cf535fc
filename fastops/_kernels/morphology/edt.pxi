"""The Euclidean distance transform, one axis after another, in the array of the result."""

cimport numpy as cnp
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy, memset

from fastops._kernels.core.caches cimport L2_BYTES
from fastops._kernels.core.context cimport LINE, MOST_AXES, Context, divide_up, load_flag, round_up
from fastops._kernels.core.drivers cimport check, keep_going, open_context, release, reserve, threads_for
from fastops._kernels.core.schedule cimport run_schedule, schedule_for
from fastops._kernels.core.workspace cimport Workspace, carve, measuring, within
from fastops._kernels.morphology.dispatch cimport morphology_kernels
from fastops._kernels.morphology.edt cimport (
    EXTEND_LINES, NOTHING_TO_EXTEND, SWEEP_COLUMNS, SWEEP_TILES, EdtPass, EdtPlan,
)
from fastops._kernels.morphology.micro.edt cimport ABSENT, MARGIN, EdtKernels, EdtLine
from fastops._kernels.tensor.dispatch cimport tensor_kernels


cpdef enum:
    LONGEST_EDT_AXIS = 0x7FFFFF00  # 2**31 - 256: indices are int32, and a search looks a little past the end

cdef enum:
    GROUP_PIXELS = L2_BYTES // 8  # the float64 of the lines that are transposed together
    ROWS_PER_POLL = 1 << 18  # of a single column
    # The rest are estimates.
    GROUP_LINES = 32  # the most lines that are transposed together
    TILE_COLUMNS = 1024  # the most columns that are swept together
    FEWEST_TILE_COLUMNS = 8  # fewer are swept one by one
    BAND_ROWS = 16  # between two records of the zeros below
    # Nanoseconds, which choose the threads:
    COLUMN_NS_PER_PIXEL = 5
    TILE_NS_PER_ROW = 20
    TILE_NS_PER_PIXEL = 2
    EXTEND_NS_PER_LINE = 30
    EXTEND_NS_PER_PIXEL = 3

cdef double[2] FAR = [0, -INFINITY]  # moves a pixel that is set infinitely far away, without a branch

cdef struct EdtJob:  # one pass at work
    Context* context
    EdtKernels* kernels
    uint8_t* pixels
    double* squares
    int32_t* indices  # NULL, or an array of `size` for each axis
    Py_ssize_t size
    int axis
    Py_ssize_t length, inner, columns, pitch, scratch_each  # as in its EdtPass
    EdtLine line
    char* scratch


cdef void sweep_tile(EdtJob* job, Py_ssize_t left, int worker) noexcept nogil:
    """Find the nearest zero in each column of the tile that starts at column `left`.

    A sweep up records the zero below each band. The sweep down then makes one band at a time, from its record
    and the zeros above, so that the result is written only once.
    """
    cdef Py_ssize_t count = min(job.columns, job.inner - left), bands = divide_up(job.length, BAND_ROWS)
    cdef Py_ssize_t step = job.columns, band, top, rows, y, at
    cdef int32_t* above = <int32_t*> (job.scratch + worker * job.scratch_each)
    cdef int32_t* below = above + step
    cdef int32_t* records = below + BAND_ROWS * step
    cdef int32_t* known = records + (bands - 1) * step
    cdef int32_t* record
    cdef uint8_t* pixels = job.pixels + left
    memset(above, ABSENT, count * sizeof(int32_t))
    memset(known, ABSENT, count * sizeof(int32_t))
    for y in range(job.length - 1, BAND_ROWS - 1, -1):
        record = records + (y // BAND_ROWS - 1) * step
        job.kernels.note_zeros(pixels + y * job.inner, y, known, record, count)
        known = record
        if y % 4096 == 0 and not keep_going(job.context, worker):
            return
    for band in range(bands):
        top, known = band * BAND_ROWS, records + band * step
        rows = min(<Py_ssize_t> BAND_ROWS, job.length - top)
        for y in range(rows - 1, -1, -1):
            job.kernels.note_zeros(pixels + (top + y) * job.inner, top + y, known, below + y * step, count)
            known = below + y * step
        for y in range(top, top + rows):
            at = y * job.inner + left
            job.kernels.note_zeros(job.pixels + at, y, above, above, count)
            job.kernels.choose_zeros(
                above, below + (y - top) * step, y, job.line.spacing, job.squares + at,
                job.indices + at if job.indices else NULL, count,
            )
        if band % 64 == 63 and not keep_going(job.context, worker):
            return


cdef void sweep_columns(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    """Find the nearest zero in single columns. The result holds the zeros above between the two sweeps."""
    cdef EdtJob* job = <EdtJob*> argument
    cdef Py_ssize_t x, y, at
    cdef double zero, above, way
    for x in range(start, end):
        zero = -INFINITY
        for y in range(job.length):
            at = y * job.inner + x
            job.squares[at] = zero = max(zero, FAR[job.pixels[at] != 0] + y)
            if y % ROWS_PER_POLL == ROWS_PER_POLL - 1 and not keep_going(job.context, worker):
                return
        zero = INFINITY
        for y in range(job.length - 1, -1, -1):
            at = y * job.inner + x
            above, zero = job.squares[at], min(zero, y - FAR[job.pixels[at] != 0])
            way = min(y - above, zero - y)
            if job.indices:
                job.indices[at] = <int32_t> max(above if y - above <= zero - y else zero, <double> ABSENT)
            if way < INFINITY:
                way = (way * job.line.spacing) * (way * job.line.spacing)
            job.squares[at] = sqrt(way) if job.line.root else way
            if y % ROWS_PER_POLL == ROWS_PER_POLL - 1 and not keep_going(job.context, worker):
                return


cdef void sweep_tiles(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    """Sweep a range of tiles."""
    cdef EdtJob* job = <EdtJob*> argument
    cdef Py_ssize_t tile
    for tile in range(start, end):
        sweep_tile(job, tile * job.columns, worker)


cdef void move_lines(
    EdtJob* job, char* array, char* lines, Py_ssize_t size, Py_ssize_t count, bint back
) noexcept nogil:
    """Copy `count` columns of the array to lines of scratch memory, or `back`."""
    if job.inner == 1:
        memcpy(array if back else lines, lines if back else array, job.length * size)
    elif back:
        tensor_kernels(job.context).transpose.by_size[size](
            lines, job.pitch, array, job.inner, count, job.length
        )
    else:
        tensor_kernels(job.context).transpose.by_size[size](
            array, job.inner, lines, job.pitch, job.length, count
        )


cdef void store_indices(
    EdtJob* job, Py_ssize_t at, Py_ssize_t count, int32_t* nearest, int32_t* lines
) noexcept nogil:
    """Store this axis' indices, and give each pixel the earlier ones of the point that it chose."""
    cdef Py_ssize_t axis, column, x
    cdef int32_t* chosen
    cdef int32_t* old
    cdef int32_t* new
    cdef char* earlier
    move_lines(job, <char*> (job.indices + job.axis * job.size + at), <char*> nearest, 4, count, True)
    for axis in range(job.axis):  # each line moves into the place of the one before
        earlier = <char*> (job.indices + axis * job.size + at)
        move_lines(job, earlier, <char*> (lines + job.pitch), 4, count, False)
        for column in range(count):
            chosen, new = nearest + column * job.pitch, lines + column * job.pitch
            old = new + job.pitch
            for x in range(job.length):
                new[x] = old[chosen[x]]
        move_lines(job, earlier, <char*> lines, 4, count, True)


cdef void extend_groups(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    """Extend the distances along a range of groups of lines.

    A group's columns are transposed into lines with infinities between them, extended there, and moved back.
    After those lines, a worker's memory has the three scratch arrays of its EdtLine, and then any indices.
    """
    cdef EdtJob* job = <EdtJob*> argument
    cdef EdtLine line = job.line
    cdef Py_ssize_t pitch = job.pitch, groups = divide_up(job.inner, job.columns), item, at, count, column, x
    cdef double* lines = <double*> (job.scratch + worker * job.scratch_each) + MARGIN
    line.heights = lines + job.columns * pitch
    line.hull = <int32_t*> (line.heights + pitch)
    line.chosen = line.heights + pitch + pitch // 2
    cdef int32_t* nearest = <int32_t*> (line.chosen + pitch) if job.indices else NULL
    for column in range(job.columns + 1):
        for x in range(column * pitch - (pitch - job.length if column else MARGIN), column * pitch):
            lines[x] = INFINITY
    for item in range(start, end):
        at = item // groups * job.length * job.inner + item % groups * job.columns
        count = min(job.columns, job.inner - item % groups * job.columns)
        move_lines(job, <char*> (job.squares + at), <char*> lines, 8, count, False)
        for column in range(count):
            job.kernels.extend(
                &line, lines + column * pitch, job.squares + at if job.inner == 1 else lines + column * pitch,
                nearest + column * pitch if nearest else NULL,
            )
        if job.inner > 1:
            move_lines(job, <char*> (job.squares + at), <char*> lines, 8, count, True)
        if nearest:
            store_indices(job, at, count, nearest, nearest + job.columns * pitch)


cdef void plan_sweep(EdtPass* one, Context* context) noexcept nogil:
    """Plan the pass along the first axis, which finds the nearest zero in each column."""
    if one.inner < FEWEST_TILE_COLUMNS:
        one.method = SWEEP_COLUMNS
        one.ranges = schedule_for(context, one.inner, COLUMN_NS_PER_PIXEL * one.length)
        return
    cdef int threads = threads_for(context, <double> TILE_NS_PER_PIXEL * one.length * one.inner)
    cdef Py_ssize_t rows = 1 + BAND_ROWS + divide_up(one.length, BAND_ROWS)  # above, below, and the records
    one.method = SWEEP_TILES
    one.columns = min(<Py_ssize_t> TILE_COLUMNS, round_up(divide_up(one.inner, threads), LINE), one.inner)
    one.scratch_each = round_up(rows * one.columns * sizeof(int32_t), LINE)
    cdef double each = <double> one.length * (TILE_NS_PER_ROW + TILE_NS_PER_PIXEL * one.columns)
    one.ranges = schedule_for(context, divide_up(one.inner, one.columns), each)


cdef void plan_extension(EdtPass* one, Context* context, Py_ssize_t outer, bint has_indices) noexcept nogil:
    """Plan a pass along a later axis, which extends the distances along each of its lines."""
    one.method = EXTEND_LINES
    one.columns = max(1, min(<Py_ssize_t> GROUP_LINES, one.inner, GROUP_PIXELS // one.length))
    one.pitch = round_up(one.length + MARGIN, 32) + 16  # so that the lines do not clash in the cache
    # The lines, heights and hull take 8 * columns + 8 + 4 bytes an element. For indices, the choices and
    # 2 * columns + 1 lines of int32 take as much again.
    one.scratch_each = 8 * MARGIN + one.pitch * (8 * one.columns + 12) * (2 if has_indices else 1)
    cdef double each = <double> one.columns * (EXTEND_NS_PER_LINE + EXTEND_NS_PER_PIXEL * one.length)
    one.ranges = schedule_for(context, outer * divide_up(one.inner, one.columns), each)


cdef void lay_out_edt_pass(EdtPass* one, Workspace* workspace, EdtJob* job) noexcept nogil:
    """Carve the workers' memory for a pass, and the places along its lines."""
    job.scratch = carve(workspace, <double> one.scratch_each * one.ranges.threads)
    job.line.places = <double*> carve(workspace, <double> one.pitch * sizeof(double))


cdef void prepare_edt(
    EdtPlan* plan, Context* context, int ndim, Py_ssize_t* shape, double* spacings, bint has_indices
) noexcept nogil:
    """Plan a pass for each axis of a contiguous array. It has an axis, and none beyond LONGEST_EDT_AXIS."""
    cdef Workspace workspace
    cdef EdtJob job
    cdef EdtPass* one
    cdef Py_ssize_t outer = 1
    cdef int axis
    plan.kernels, plan.ndim, plan.has_indices = morphology_kernels(context).edt, ndim, has_indices
    plan.size, plan.workspace = 1, 0
    for axis in range(ndim):
        plan.size *= shape[axis]
    for axis in range(ndim):
        one = &plan.passes[axis]
        memset(one, 0, sizeof(EdtPass))
        one.length, one.inner, one.spacing = shape[axis], plan.size // (outer * shape[axis]), spacings[axis]
        if axis == 0:
            plan_sweep(one, context)
        elif one.length > 1:
            plan_extension(one, context, outer, has_indices)
        else:
            one.method = NOTHING_TO_EXTEND
        outer *= one.length
        workspace = measuring()
        lay_out_edt_pass(one, &workspace, &job)
        plan.workspace = max(plan.workspace, workspace.size)


cdef void run_edt_pass(EdtPass* one, EdtJob* job, char* workspace, bint roots) noexcept nogil:
    """Make the pass along job.axis. With `roots`, the last along an axis longer than 1 takes them."""
    cdef Workspace parts = within(workspace)
    cdef Py_ssize_t x
    job.length, job.inner, job.columns, job.pitch = one.length, one.inner, one.columns, one.pitch
    job.scratch_each = one.scratch_each
    job.line.length, job.line.spacing, job.line.root = one.length, one.spacing, roots and one.inner == 1
    lay_out_edt_pass(one, &parts, job)
    if one.method == SWEEP_COLUMNS:
        run_schedule(&one.ranges, job.context, sweep_columns, job)
    elif one.method == SWEEP_TILES:
        run_schedule(&one.ranges, job.context, sweep_tiles, job)
    elif one.method == EXTEND_LINES:
        for x in range(one.pitch):
            job.line.places[x] = x
        run_schedule(&one.ranges, job.context, extend_groups, job)
    elif job.indices:
        memset(job.indices + job.axis * job.size, 0, job.size * sizeof(int32_t))


cdef void mark_no_zero(EdtPlan* plan, double* distances, int32_t* indices) noexcept nogil:
    """Make every distance infinite, and every index (-1, 0, ..., 0) as in SciPy."""
    cdef Py_ssize_t i
    for i in range(plan.size):
        distances[i] = INFINITY
    if indices:
        memset(indices, -1, plan.size * sizeof(int32_t))
        memset(indices + plan.size, 0, (plan.ndim - 1) * plan.size * sizeof(int32_t))


cdef void run_edt(
    EdtPlan* plan, Context* context, uint8_t* pixels, double* distances, int32_t* indices, char* workspace
) noexcept nogil:
    """Write each pixel's distance to the nearest zero and, if the plan has them, that zero's indices."""
    cdef EdtJob job
    cdef int axis
    job.context, job.kernels, job.size = context, plan.kernels, plan.size
    job.pixels, job.squares, job.indices = pixels, distances, indices if plan.has_indices else NULL
    for axis in range(plan.ndim):
        job.axis = axis
        run_edt_pass(&plan.passes[axis], &job, workspace, True)
        if load_flag(&context.cancelled):
            return
    if distances[0] == INFINITY:
        mark_no_zero(plan, distances, job.indices)


cdef void* data_of(cnp.ndarray array, tuple shape, Py_ssize_t itemsize) except NULL:
    """Return the data of an array that must be contiguous and native, with this shape and size of element."""
    if (<object> array).shape != shape or array.itemsize != itemsize or not cnp.PyArray_ISCARRAY_RO(array):
        raise ValueError(f"an array must be contiguous and native, with shape {shape} of {itemsize} bytes")
    return cnp.PyArray_DATA(array)


def distance_transform(
    cnp.ndarray pixels not None, list spacings not None, cnp.ndarray distances not None, cnp.ndarray indices
):
    """Fill `distances` and, unless it is None, `indices`. Without a zero in `pixels` all are infinite."""
    cdef Context context
    cdef EdtPlan plan
    cdef double steps[<int> MOST_AXES]
    cdef tuple shape = (<object> pixels).shape
    cdef int axis
    if not 0 < min(shape) <= max(shape) <= LONGEST_EDT_AXIS or len(spacings) != len(shape):
        raise ValueError("each axis needs a spacing, and a length that fits in int32")
    for axis in range(pixels.ndim):
        steps[axis] = spacings[axis]
    cdef uint8_t* reading = <uint8_t*> data_of(pixels, shape, 1)
    cdef double* found = <double*> data_of(distances, shape, 8)
    cdef int32_t* nearest = NULL
    if indices is not None:
        nearest = <int32_t*> data_of(indices, (len(shape), *shape), 4)
    open_context(&context)
    prepare_edt(&plan, &context, pixels.ndim, <Py_ssize_t*> cnp.PyArray_DIMS(pixels), steps, nearest != NULL)
    cdef char* workspace = reserve(&context, plan.workspace)
    if workspace != NULL:
        with nogil:
            run_edt(&plan, &context, reading, found, nearest, workspace)
            release(workspace)
    check(&context)
