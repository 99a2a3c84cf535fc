"""Writes or reduces rows by their indices, in order, and adds up the blocks that were cut from an image."""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memset

from fastops._kernels.core.context cimport MOST_AXES, Context, divide_up
from fastops._kernels.core.drivers cimport check, for_ranges, open_context


cdef enum Reduction:
    SCATTER_WRITE, SCATTER_ADD, SCATTER_MULTIPLY, SCATTER_MAXIMUM, SCATTER_MINIMUM

REDUCTIONS = {
    "none": SCATTER_WRITE, "add": SCATTER_ADD, "mul": SCATTER_MULTIPLY, "max": SCATTER_MAXIMUM,
    "min": SCATTER_MINIMUM,
}

cdef double BLOCK_NS_PER_VALUE = 0.3  # an estimate, which only decides the number of threads

ctypedef fused Number:
    float
    double
    int64_t

cdef struct ScatterJob:
    int64_t* places
    Py_ssize_t count, length, width
    Reduction reduction

cdef struct BlockAxis:
    Py_ssize_t length, block, count, stride, dilation, before
    Py_ssize_t tap_step, block_step, pixel_step  # in values

cdef struct BlockJob:
    BlockAxis axes[MOST_AXES]
    Py_ssize_t rank, columns, pixels  # the last two in one plane
    char* source
    char* out
    int kind


cdef inline Number sum_of(Number a, Number b) noexcept nogil:
    if Number is int64_t:  # which wraps around
        return <int64_t> (<uint64_t> a + <uint64_t> b)
    else:
        return a + b


cdef inline bint is_nan(Number value) noexcept nogil:
    if Number is int64_t:
        return False
    else:
        return value != value


cdef inline void reduce_row(Reduction reduction, Number* row, Number* new, Py_ssize_t width) noexcept nogil:
    """Reduce `new` into `row`. A NaN on either side stays."""
    cdef Py_ssize_t x
    cdef Number extreme
    if reduction == SCATTER_ADD:
        for x in range(width):
            row[x] = sum_of(row[x], new[x])
    elif reduction == SCATTER_MULTIPLY:
        for x in range(width):
            if Number is int64_t:
                row[x] = <int64_t> (<uint64_t> row[x] * <uint64_t> new[x])
            else:
                row[x] *= new[x]
    elif reduction == SCATTER_MAXIMUM:
        for x in range(width):
            extreme = max(row[x], new[x])
            row[x] = new[x] if is_nan(new[x]) else extreme
    else:
        for x in range(width):
            extreme = min(row[x], new[x])
            row[x] = new[x] if is_nan(new[x]) else extreme


cdef inline Py_ssize_t row_at(ScatterJob* job, Py_ssize_t i) noexcept nogil:
    """Return the row that an index names, counted from either end; negative if there is none."""
    cdef int64_t place = job.places[i]
    if <uint64_t> place < <uint64_t> job.length:
        return place
    return place + job.length if place < 0 else -1


cdef bint reduce_rows(ScatterJob job, Number* target, Number* values) noexcept nogil:
    cdef Py_ssize_t i, row
    for i in range(job.count):
        row = row_at(&job, i)
        if row < 0:
            return False
        if job.width == 1:
            reduce_row(job.reduction, target + row, values + i, 1)
        else:
            reduce_row(job.reduction, target + row * job.width, values + i * job.width, job.width)
    return True


cdef inline bint write_rows(ScatterJob job, char* target, char* values, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i, row
    for i in range(job.count):
        row = row_at(&job, i)
        if row < 0:
            return False
        memcpy(target + row * size, values + i * size, size)
    return True


cdef int number_kind(cnp.ndarray array) except -1:
    """Return the type number of float32, float64 or int64."""
    if array.dtype == "int64":
        return cnp.NPY_INT64
    return cnp.NPY_DOUBLE if is_double(array) else cnp.NPY_FLOAT


def scatter_rows(
    cnp.ndarray target not None, cnp.ndarray places not None, cnp.ndarray values not None, int reduction
):
    """Reduce `values` into the rows `places` of a matrix, and return whether all those were in range.

    Any numbers can be written. The other REDUCTIONS take float32, float64 and int64.
    """
    cdef ScatterJob job
    job.length, job.width = (<object> target).shape
    job.count, job.reduction = places.size, <Reduction> reduction
    job.places = <int64_t*> data_of(places, "int64", job.count)
    cdef char* rows = data_of(target, target.dtype, target.size)
    cdef char* new = data_of(values, target.dtype, job.count * job.width)
    cdef Py_ssize_t size = job.width * cnp.PyArray_ITEMSIZE(target)
    cdef int kind = cnp.NPY_VOID if job.reduction == SCATTER_WRITE else number_kind(target)
    cdef bint done
    with nogil:
        if kind == cnp.NPY_VOID:
            done = write_rows(job, rows, new, 4) if size == 4 else write_rows(job, rows, new, size)
        elif kind == cnp.NPY_FLOAT:
            done = reduce_rows(job, <float*> rows, <float*> new)
        elif kind == cnp.NPY_DOUBLE:
            done = reduce_rows(job, <double*> rows, <double*> new)
        else:
            done = reduce_rows(job, <int64_t*> rows, <int64_t*> new)
    return done


def reverse_sequences(
    cnp.ndarray source not None, cnp.ndarray lengths not None, bint batch_first, cnp.ndarray out not None
):
    """Reverse the first `lengths` time steps of each entry. The batch and time are the first two axes."""
    cdef Py_ssize_t batch = len(lengths), steps = (<object> source).shape[batch_first], entry, time, to
    cdef Py_ssize_t width = source.size // max(batch * steps, 1), size = width * cnp.PyArray_ITEMSIZE(source)
    cdef Py_ssize_t entry_step = size * (steps if batch_first else 1)
    cdef Py_ssize_t time_step = size * (1 if batch_first else batch)
    cdef int64_t* counts = <int64_t*> data_of(lengths, "int64", batch)
    cdef char* reading = data_of(source, out.dtype, batch * steps * width)
    cdef char* writing = data_of(out, out.dtype, batch * steps * width)
    for entry in range(batch):
        if not 0 <= counts[entry] <= steps:
            raise ValueError(f"sequence_lens has {counts[entry]}, but there are {steps} time steps")
    with nogil:
        for entry in range(batch):
            for time in range(steps):
                to = counts[entry] - 1 - time if time < counts[entry] else time
                memcpy(writing + to * time_step, reading + time * time_step, size)
            reading, writing = reading + entry_step, writing + entry_step


cdef inline Py_ssize_t blocks_before(BlockAxis* axis, Py_ssize_t distance) noexcept nogil:
    """Return how many blocks start less than `distance` after the first."""
    return min(max(distance, 0) if axis.stride == 1 else divide_up(max(distance, 0), axis.stride), axis.count)


cdef void add_along(BlockAxis* axis, Py_ssize_t rank, Number* columns, Number* image) noexcept nogil:
    """Add the blocks along this axis and the `rank - 1` that follow. The last two are done in one loop."""
    cdef Py_ssize_t tap, shift, first, end, i
    for tap in range(axis.block):
        shift = tap * axis.dilation - axis.before
        first, end = blocks_before(axis, -shift), blocks_before(axis, axis.length - shift)
        if first >= end:
            continue
        if rank == 2:
            add_lines(
                axis + 1, columns + tap * axis.tap_step + first * axis.block_step, axis.block_step,
                image + (first * axis.stride + shift) * axis.pixel_step, axis.stride * axis.pixel_step,
                end - first,
            )
            continue
        for i in range(first, end):
            add_along(
                axis + 1, rank - 1, columns + tap * axis.tap_step + i * axis.block_step,
                image + (i * axis.stride + shift) * axis.pixel_step,
            )


cdef inline void add_lines(
    BlockAxis* axis, Number* columns, Py_ssize_t column_step, Number* image, Py_ssize_t image_step,
    Py_ssize_t lines,
) noexcept nogil:
    cdef Py_ssize_t stride = axis.stride, tap, shift, first, count, y, x
    cdef Number* line
    cdef Number* new
    for tap in range(axis.block):
        shift = tap * axis.dilation - axis.before
        first = blocks_before(axis, -shift)
        count = blocks_before(axis, axis.length - shift) - first
        for y in range(lines if count > 0 else 0):
            line = image + y * image_step + first * stride + shift
            new = columns + tap * axis.tap_step + y * column_step + first
            if stride == 1:
                reduce_row(SCATTER_ADD, line, new, count)
            else:
                for x in range(count):
                    line[x * stride] = sum_of(line[x * stride], new[x])


cdef inline void add_plane(BlockJob* job, Py_ssize_t plane, Number* out) noexcept nogil:
    memset(out + plane * job.pixels, 0, job.pixels * sizeof(Number))
    add_along(job.axes, job.rank, <Number*> job.source + plane * job.columns, out + plane * job.pixels)


cdef void add_planes(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef BlockJob* job = <BlockJob*> argument
    cdef Py_ssize_t plane
    for plane in range(start, end):
        if job.kind == cnp.NPY_FLOAT:
            add_plane(job, plane, <float*> job.out)
        elif job.kind == cnp.NPY_DOUBLE:
            add_plane(job, plane, <double*> job.out)
        else:
            add_plane(job, plane, <int64_t*> job.out)


def add_blocks(cnp.ndarray columns not None, cnp.ndarray out not None, Py_ssize_t planes, list axes not None):
    """Do Col2Im on float32, float64 or int64, along at least two axes.

    An axis is its length, that of a block, the number of blocks, their stride, dilation and first padding.
    """
    cdef Context context
    cdef BlockJob job
    cdef BlockAxis* axis
    cdef Py_ssize_t blocks = 1, i
    if not 2 <= len(axes) <= MOST_AXES or any([min(one) < 0 or not one[3] for one in axes]):
        raise ValueError(f"cannot add blocks along {axes}")
    job.rank, job.kind, job.pixels = len(axes), number_kind(out), 1
    for i in range(job.rank - 1, -1, -1):
        axis = &job.axes[i]
        axis.length, axis.block, axis.count, axis.stride, axis.dilation, axis.before = axes[i]
        axis.pixel_step, axis.block_step = job.pixels, blocks
        job.pixels, blocks = job.pixels * axis.length, blocks * axis.count
    job.columns = blocks
    for i in range(job.rank - 1, -1, -1):
        job.axes[i].tap_step, job.columns = job.columns, job.columns * job.axes[i].block
    job.source = data_of(columns, out.dtype, planes * job.columns)
    job.out = data_of(out, out.dtype, planes * job.pixels)
    open_context(&context)
    with nogil:
        for_ranges(&context, add_planes, &job, planes, BLOCK_NS_PER_VALUE * job.columns)
    check(&context)
