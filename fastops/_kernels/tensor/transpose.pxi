"""Transposes a batch of matrices, in blocks that fit the cache."""

cimport numpy as cnp
from libc.string cimport memcpy

from fastops._kernels.core.caches cimport L1_BYTES, L3_BYTES
from fastops._kernels.core.context cimport LINE, Context, divide_up, round_up
from fastops._kernels.core.drivers cimport check, open_context
from fastops._kernels.core.schedule cimport run_schedule, schedule_for
from fastops._kernels.simd.prefetch cimport fetch_block
from fastops._kernels.tensor.dispatch cimport tensor_kernels
from fastops._kernels.tensor.micro.transpose cimport CRITICAL_STRIDE, Transpose
from fastops._kernels.tensor.transpose cimport TransposePlan

cdef double TRANSPOSE_NS_PER_BYTE = 0.04  # an estimate, which only decides the number of threads

cdef enum:
    BLOCK_BYTES = <int> L1_BYTES // 2  # the other half holds the block's transpose
    DISTANT_BYTES = 2 * <int> L3_BYTES  # from which an array is taken to be out of the near caches
    UNCUT_ROWS = 64  # a matrix with no more is cut only between columns
    TALL_ROWS = 128  # of a block whose target rows alias
    STAGED_BYTES = 256  # of a row

cdef struct TransposeJob:
    TransposePlan* plan
    Transpose kernel
    char* source
    char* target


cdef inline Py_ssize_t block_side(Py_ssize_t length, Py_ssize_t most, Py_ssize_t unit) noexcept nogil:
    """Return the side, in whole `unit`s, that cuts `length` into even blocks of about `most` or less."""
    return min(length, round_up(divide_up(length, divide_up(length, most)), unit))


cdef void prepare_transpose(
    TransposePlan* plan, Context* context, Py_ssize_t size, Py_ssize_t count, Py_ssize_t rows,
    Py_ssize_t columns,
) noexcept nogil:
    """Plan the transposes of `count` contiguous matrices, not empty, with elements of 1, 2, 4 or 8 bytes."""
    cdef Py_ssize_t unit = LINE // size, area = BLOCK_BYTES // size
    plan.size, plan.rows, plan.columns, plan.workspace = size, rows, columns, 0
    # A block reads few rows at a time, unless those that it writes alias in the cache: then it writes few.
    cdef bint aliased = rows * size % CRITICAL_STRIDE == 0
    cdef Py_ssize_t most = max(TALL_ROWS if aliased else unit, area // columns)
    plan.height = block_side(rows, most, unit) if rows > UNCUT_ROWS else rows
    plan.width = block_side(columns, max(unit, area // plan.height), unit)
    # If the rows of both would alias, no order of squares is good, so the source's are first moved apart.
    plan.staged = aliased and columns * size % CRITICAL_STRIDE == 0
    if plan.staged:
        plan.height, plan.width = TALL_ROWS, STAGED_BYTES // size
    plan.prefetched = count * rows * columns * size >= DISTANT_BYTES and min(rows, columns) >= unit
    plan.down, plan.across = divide_up(rows, plan.height), divide_up(columns, plan.width)
    plan.schedule = schedule_for(
        context, count * plan.down * plan.across, TRANSPOSE_NS_PER_BYTE * plan.height * plan.width * size
    )


cdef void transpose_blocks(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    """Transpose a range of blocks, which count down each matrix and then across it."""
    cdef TransposeJob* job = <TransposeJob*> argument
    cdef TransposePlan* plan = job.plan
    cdef char stage[TALL_ROWS * (STAGED_BYTES + LINE) + LINE]
    cdef char* lined_up = stage + -<size_t> stage % LINE
    cdef char* source
    cdef char* target
    cdef Py_ssize_t item, first, y, x, height, width, step, row
    for item in range(start, end):
        first = item // (plan.down * plan.across) * plan.rows * plan.columns
        y, x = item % plan.down * plan.height, item // plan.down % plan.across * plan.width
        height, width = min(plan.height, plan.rows - y), min(plan.width, plan.columns - x)
        source, step = job.source + (first + y * plan.columns + x) * plan.size, plan.columns
        target = job.target + (first + x * plan.rows + y) * plan.size
        if plan.prefetched:  # a block has more rows than the hardware's prefetcher follows
            fetch_block(target, plan.rows * plan.size, width, height * plan.size)
            fetch_block(source, step * plan.size, height, width * plan.size)
        if plan.staged:
            for row in range(height):
                memcpy(lined_up + row * (STAGED_BYTES + LINE), source + row * step * plan.size, STAGED_BYTES)
            source, step = lined_up, (STAGED_BYTES + LINE) // plan.size
        job.kernel(source, step, target, plan.rows, height, width)


cdef void run_transpose(
    TransposePlan* plan, Context* context, char* source, char* target, char* _workspace
) noexcept nogil:
    """Write the transposes of `source` to `target`, which does not overlap it."""
    cdef Transpose kernel = tensor_kernels(context).transpose.by_size[plan.size]
    cdef TransposeJob job = TransposeJob(plan, kernel, source, target)
    run_schedule(&plan.schedule, context, transpose_blocks, &job)


def transpose(cnp.ndarray source not None, cnp.ndarray target not None, tuple shape not None):
    """Transpose `source`, read as `shape`: (matrices, rows, columns), no 0. The arrays do not overlap."""
    cdef Context context
    cdef TransposePlan plan
    cdef Py_ssize_t count, rows, columns, size = cnp.PyArray_ITEMSIZE(source)
    count, rows, columns = shape
    if size not in (1, 2, 4, 8) or cnp.PyArray_SIZE(source) != count * rows * columns or not (
        cnp.PyArray_IS_C_CONTIGUOUS(source) and cnp.PyArray_IS_C_CONTIGUOUS(target)
        and cnp.PyArray_NBYTES(source) == cnp.PyArray_NBYTES(target)
    ):
        raise ValueError("the arrays must be contiguous, of the size given and of 1, 2, 4 or 8 bytes")
    open_context(&context)
    prepare_transpose(&plan, &context, size, count, rows, columns)
    with nogil:
        run_transpose(&plan, &context, source.data, target.data, NULL)
    check(&context)
