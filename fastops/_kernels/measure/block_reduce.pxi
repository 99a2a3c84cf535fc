"""Sums, means, minima and maxima of blocks that lie side by side, computed in float64."""

cimport numpy as cnp

from fastops._kernels.core.context cimport MOST_AXES, Context, View, divide_up
from fastops._kernels.core.drivers cimport check, for_ranges, open_context, view_of
from fastops._kernels.core.micro.convert cimport size_of
from fastops._kernels.core.parallel cimport Pieces, another, pieces_of


cdef enum BlockReduction:
    BLOCK_SUM, BLOCK_MEAN, BLOCK_MINIMUM, BLOCK_MAXIMUM

BLOCK_REDUCTIONS = {"sum": BLOCK_SUM, "mean": BLOCK_MEAN, "min": BLOCK_MINIMUM, "max": BLOCK_MAXIMUM}

cdef enum:
    BLOCK_PIECE = 1024  # values of a row at a time, unless one block has more

cdef struct BlockJob:  # the arrays are rows of pixels of channels, and each channel is reduced by itself
    Context* context
    View source, target
    Py_ssize_t block[<int> MOST_AXES]
    BlockReduction reduction
    double cval
    Py_ssize_t rows  # of a block
    Py_ssize_t outputs, across  # the pixels of a piece of the target, and the pieces in its row
    Py_ssize_t room  # values in a piece of the source
    double* scratch  # two such pieces for each worker


cdef inline double combined(double a, double b, BlockReduction reduction) noexcept nogil:
    if reduction == BLOCK_MINIMUM:
        return b if (b < a) | (b != b) else a
    if reduction == BLOCK_MAXIMUM:
        return b if (b > a) | (b != b) else a
    return a + b


cdef void load_block_row(
    BlockJob* job, Py_ssize_t target_row, Py_ssize_t row, Py_ssize_t first, Py_ssize_t count, double* values
) noexcept nogil:
    """Load `count` values of a row of a target row's blocks from the `first` on, with cval past the ends."""
    cdef int last = job.source.ndim - 2, axis
    cdef Py_ssize_t inside = min(count, job.source.shape[last] * job.source.shape[last + 1] - first), place, i
    cdef Py_ssize_t start = first, pitch = job.source.shape[last] * job.source.shape[last + 1]
    for axis in range(last - 1, -1, -1):
        place = target_row % job.target.shape[axis] * job.block[axis] + row % job.block[axis]
        target_row, row = target_row // job.target.shape[axis], row // job.block[axis]
        if place >= job.source.shape[axis]:
            inside = start = 0
            break
        start, pitch = start + place * pitch, pitch * job.source.shape[axis]
    job.context.convert.load[<int> job.source.kind][1](
        job.source.data + start * size_of(job.source.kind), values, inside
    )
    for i in range(inside, count):
        values[i] = job.cval


cdef inline void reduce_piece(BlockJob* job, Py_ssize_t piece, int worker, BlockReduction how) noexcept nogil:
    """Combine the blocks' rows value by value, and then each block's pixels."""
    cdef int last = job.source.ndim - 2
    cdef Py_ssize_t channels = job.source.shape[last + 1], width = job.block[last]
    cdef Py_ssize_t length = job.target.shape[last]
    cdef Py_ssize_t target_row = piece // job.across, left = piece % job.across * job.outputs
    cdef Py_ssize_t outputs = min(job.outputs, length - left), step = width * channels, row, i, k, c
    cdef double* totals = job.scratch + 2 * worker * job.room
    cdef double* values = totals + job.room
    cdef Pieces rows = pieces_of(job.context, worker, job.rows, job.room)
    load_block_row(job, target_row, 0, left * step, outputs * step, totals)
    while another(&rows):
        for row in range(max(rows.start, 1), rows.end):
            load_block_row(job, target_row, row, left * step, outputs * step, values)
            for i in range(outputs * step):
                totals[i] = combined(totals[i], values[i], how)
    for c in range(channels):
        for i in range(outputs):
            values[i * channels + c] = totals[i * step + c]
        for k in range(1, width):
            for i in range(outputs):
                values[i * channels + c] = combined(
                    values[i * channels + c], totals[i * step + k * channels + c], how
                )
    cdef double members = <double> job.rows * width
    for i in range(outputs * channels if job.reduction == BLOCK_MEAN else 0):
        values[i] /= members
    job.context.convert.truncate[<int> job.target.kind][1](
        values, job.target.data + (target_row * length + left) * channels * size_of(job.target.kind),
        outputs * channels,
    )


cdef void reduce_pieces(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    cdef BlockJob* job = <BlockJob*> argument
    cdef Py_ssize_t piece
    for piece in range(start, end):
        if job.reduction == BLOCK_MINIMUM:
            reduce_piece(job, piece, worker, BLOCK_MINIMUM)
        elif job.reduction == BLOCK_MAXIMUM:
            reduce_piece(job, piece, worker, BLOCK_MAXIMUM)
        else:
            reduce_piece(job, piece, worker, BLOCK_SUM)


def reduce_blocks(
    cnp.ndarray source not None, cnp.ndarray target not None, tuple block not None, BlockReduction reduction,
    double cval,
):
    """Write one of BLOCK_REDUCTIONS of each block, with `cval` beyond the ends, to a target that lies apart.

    Both are contiguous and not empty. The last axis holds channels, and `block` has a length for each other.
    """
    cdef Context context
    cdef BlockJob job
    cdef int last = source.ndim - 2, axis
    view_of(source, &job.source)
    view_of(target, &job.target)
    if not (cnp.PyArray_ISCARRAY_RO(source) and cnp.PyArray_ISCARRAY(target) and cnp.PyArray_SIZE(source)):
        raise ValueError("the arrays must be contiguous, native and not empty")
    if not 0 < len(block) == source.ndim - 1 == target.ndim - 1 or min(block) < 1:
        raise ValueError("the block must have a positive length for each axis but the last")
    job.rows = 1
    for axis, length in enumerate((*block, 1)):
        job.block[axis] = length
        job.rows *= job.block[axis] if axis < last else 1
        if job.target.shape[axis] != divide_up(job.source.shape[axis], job.block[axis]):
            raise ValueError("the target must have an element for each block")
    cdef Py_ssize_t step = job.block[last] * job.source.shape[last + 1]
    job.outputs = min(max(BLOCK_PIECE // step, 1), job.target.shape[last])
    job.across, job.room = divide_up(job.target.shape[last], job.outputs), job.outputs * step
    job.context, job.reduction, job.cval = &context, reduction, cval
    open_context(&context)
    cdef Py_ssize_t rows = cnp.PyArray_SIZE(target) // (job.target.shape[last] * job.target.shape[last + 1])
    context.threads = min(context.threads, rows * job.across)
    cdef cnp.npy_intp[2] lengths = [2 * context.threads, job.room]
    cdef cnp.ndarray scratch = cnp.PyArray_EMPTY(2, lengths, cnp.NPY_DOUBLE, 0)
    job.scratch = <double*> cnp.PyArray_DATA(scratch)
    with nogil:
        for_ranges(&context, reduce_pieces, &job, rows * job.across, 0.5 * job.room * job.rows)
    check(&context)
