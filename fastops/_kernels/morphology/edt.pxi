"""The Euclidean distance transform, one axis after another, in the array of the result."""

cimport numpy as cnp
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy, memset

from fastops._kernels.core.context cimport Context, divide_up, round_up
from fastops._kernels.core.drivers cimport (
    active_context, check, for_ranges, keep_going, open_context, release, reserve, threads_for,
)
from fastops._kernels.morphology.dispatch cimport morphology_kernels
from fastops._kernels.morphology.micro.edt cimport ABSENT, MARGIN, DistanceKernels, Line
from fastops._kernels.tensor.dispatch cimport tensor_kernels


cdef enum:
    STRIP = 1024  # the most columns that are swept together
    BAND = 16  # rows between two records of the zeros below
    GROUP = 32  # the most lines that are transposed together
    GROUP_PIXELS = 1 << 16
    NARROW = 8  # fewer columns are swept one by one
    STINT = 1 << 18  # rows of such a column between two looks at the clock

cdef double[2] FAR = [0, -INFINITY]  # moves a pixel that is set out of reach, without a branch

# The array is (outer, length, inner), and the pass goes along the middle.
cdef struct EdtPass:
    Context* context
    DistanceKernels* kernels
    uint8_t* pixels
    double* squares
    int32_t* indices  # NULL, or an array of `size` for each axis
    Py_ssize_t size, length, inner
    Py_ssize_t columns, pitch  # of an item of work, and of its lines in scratch memory
    int axis
    Line line
    char* scratch
    Py_ssize_t scratch_each


cdef void sweep_strip(EdtPass* job, Py_ssize_t left, int worker) noexcept nogil:
    """Go up to record the zero below each band, and then down, so that the result is written only once."""
    cdef Py_ssize_t count = min(job.columns, job.inner - left), bands = divide_up(job.length, BAND)
    cdef Py_ssize_t step = job.columns, band, top, rows, y, at
    cdef int32_t* above = <int32_t*> (job.scratch + worker * job.scratch_each)
    cdef int32_t* below = above + step
    cdef int32_t* records = below + BAND * step
    cdef int32_t* known = records + (bands - 1) * step
    cdef uint8_t* pixels = job.pixels + left
    memset(above, ABSENT, count * sizeof(int32_t))
    memset(known, ABSENT, count * sizeof(int32_t))
    for y in range(job.length - 1, BAND - 1, -1):
        job.kernels.note_zeros(pixels + y * job.inner, y, known, records + (y // BAND - 1) * step, count)
        known = records + (y // BAND - 1) * step
        if y % 4096 == 0 and not keep_going(job.context, worker):
            return
    for band in range(bands):
        top, known = band * BAND, records + band * step
        rows = min(<Py_ssize_t> BAND, job.length - top)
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
    """As `sweep_strips`, for rows too short for vectors. The result holds the zeros above for a while."""
    cdef EdtPass* job = <EdtPass*> argument
    cdef Py_ssize_t x, y, at
    cdef double zero, above, way
    for x in range(start, end):
        zero = -INFINITY
        for y in range(job.length):
            at = y * job.inner + x
            job.squares[at] = zero = max(zero, FAR[job.pixels[at] != 0] + y)
            if y % STINT == STINT - 1 and not keep_going(job.context, worker):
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
            if y % STINT == STINT - 1 and not keep_going(job.context, worker):
                return


cdef void sweep_strips(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    cdef EdtPass* job = <EdtPass*> argument
    cdef Py_ssize_t strip
    for strip in range(start, end):
        sweep_strip(job, strip * job.columns, worker)


cdef void first_axis(EdtPass* job) noexcept nogil:
    """Find the nearest zero of each column."""
    if job.inner < NARROW:
        for_ranges(job.context, sweep_columns, job, job.inner, 5.0 * job.length)
        return
    cdef int threads = threads_for(job.context, 2.0 * job.size)
    job.columns = min(<Py_ssize_t> STRIP, round_up(divide_up(job.inner, threads), 64), job.inner)
    cdef Py_ssize_t strips = divide_up(job.inner, job.columns)
    cdef double each = job.length * (20 + 2.0 * job.columns)
    job.scratch_each = round_up((1 + BAND + divide_up(job.length, BAND)) * job.columns * sizeof(int32_t), 64)
    job.scratch = reserve(job.context, <double> job.scratch_each * threads_for(job.context, strips * each))
    if job.scratch != NULL:
        for_ranges(job.context, sweep_strips, job, strips, each)
    release(job.scratch)


cdef void move(
    EdtPass* job, char* array, char* lines, Py_ssize_t size, Py_ssize_t count, bint back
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


cdef void follow(
    EdtPass* job, Py_ssize_t at, Py_ssize_t count, int32_t* nearest, int32_t* lines
) noexcept nogil:
    """Store this axis' indices, and give each pixel the earlier ones of the point that it chose."""
    cdef Py_ssize_t axis, column, x
    cdef int32_t* chosen
    cdef int32_t* old
    cdef int32_t* new
    move(job, <char*> (job.indices + job.axis * job.size + at), <char*> nearest, 4, count, True)
    for axis in range(job.axis):  # each line moves into the place of the one before
        move(job, <char*> (job.indices + axis * job.size + at), <char*> (lines + job.pitch), 4, count, False)
        for column in range(count):
            chosen, new = nearest + column * job.pitch, lines + column * job.pitch
            old = new + job.pitch
            for x in range(job.length):
                new[x] = old[chosen[x]]
        move(job, <char*> (job.indices + axis * job.size + at), <char*> lines, 4, count, True)


cdef void extend_groups(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    cdef EdtPass* job = <EdtPass*> argument
    cdef Line line = job.line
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
        move(job, <char*> (job.squares + at), <char*> lines, 8, count, False)
        for column in range(count):
            job.kernels.extend(
                &line, lines + column * pitch, job.squares + at if job.inner == 1 else lines + column * pitch,
                nearest + column * pitch if nearest else NULL,
            )
        if job.inner > 1:
            move(job, <char*> (job.squares + at), <char*> lines, 8, count, True)
        if nearest:
            follow(job, at, count, nearest, nearest + job.columns * pitch)


cdef void later_axis(EdtPass* job) noexcept nogil:
    """Extend the distances along every line."""
    job.columns = max(1, min(<Py_ssize_t> GROUP, job.inner, GROUP_PIXELS // job.length))
    job.pitch = round_up(job.length + MARGIN, 32) + 16  # so that the lines do not clash in the cache
    cdef Py_ssize_t items = job.size // (job.length * job.inner) * divide_up(job.inner, job.columns), x
    cdef double each = job.columns * (30 + 3.0 * job.length)
    job.scratch_each = 8 * MARGIN + job.pitch * (8 * job.columns + 12)
    if job.indices:
        job.scratch_each += job.pitch * (8 * job.columns + 12)
    job.scratch = reserve(job.context, <double> job.scratch_each * threads_for(job.context, items * each))
    job.line.length, job.line.places = job.length, <double*> reserve(job.context, 8.0 * job.pitch)
    if not job.context.out_of_memory:
        for x in range(job.pitch):
            job.line.places[x] = x
        for_ranges(job.context, extend_groups, job, items, each)
    release(job.scratch)
    release(<char*> job.line.places)


cdef void* data_of(cnp.ndarray array, tuple shape, Py_ssize_t itemsize) except NULL:
    if (<object> array).shape != shape or array.itemsize != itemsize or not cnp.PyArray_ISCARRAY_RO(array):
        raise ValueError(f"an array must be contiguous and native, with shape {shape} of {itemsize} bytes")
    return cnp.PyArray_DATA(array)


def distance_transform(
    cnp.ndarray pixels not None, list spacings not None, cnp.ndarray distances not None, cnp.ndarray indices
):
    """Fill `distances` and, unless it is None, `indices`. Without a zero in `pixels` all are infinite."""
    cdef Context context
    cdef EdtPass job
    cdef tuple shape = (<object> pixels).shape
    open_context(&context)
    if not 0 < min(shape) <= max(shape) <= 2**31 - 256 or len(spacings) != len(shape):
        raise ValueError("each axis needs a spacing, and a length that fits in int32")
    job.context, job.kernels = &context, morphology_kernels(active_context()).edt
    job.pixels, job.squares = <uint8_t*> data_of(pixels, shape, 1), <double*> data_of(distances, shape, 8)
    job.indices = <int32_t*> (NULL if indices is None else data_of(indices, (len(shape), *shape), 4))
    job.size = job.inner = cnp.PyArray_SIZE(pixels)
    for axis, length in enumerate(shape):
        job.axis, job.length, job.inner = axis, length, job.inner // length
        job.line.spacing, job.line.root = spacings[axis], job.inner == 1
        with nogil:
            if job.axis == 0:
                first_axis(&job)
            elif job.length > 1:
                later_axis(&job)
            elif job.indices:
                memset(job.indices + job.axis * job.size, 0, job.size * sizeof(int32_t))
        check(&context)
