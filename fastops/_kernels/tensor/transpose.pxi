"""Transposes a batch of matrices, in blocks that fit the cache."""

cimport numpy as cnp
from libc.string cimport memcpy

from fastops._kernels.core.context cimport LINE, Context, divide_up, round_up
from fastops._kernels.core.drivers cimport check, for_ranges, open_context
from fastops._kernels.simd.prefetch cimport fetch_block
from fastops._kernels.tensor.dispatch cimport tensor_kernels
from fastops._kernels.tensor.micro.transpose cimport CLASH, Transpose


cdef enum:
    BLOCK = 16 * 1024  # bytes
    DISTANT = 4 * 1024 * 1024  # bytes, from which an array is taken to be out of the near caches
    TALL = 128  # rows
    STAGED_BYTES = 256  # of a row

cdef struct TransposeJob:
    Transpose transpose
    char* source
    char* target
    Py_ssize_t size, rows, columns
    Py_ssize_t height, width, down, across  # of a block, and blocks in one matrix
    bint staged, distant


cdef void some_blocks(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef TransposeJob* job = <TransposeJob*> argument
    cdef char stage[TALL * (STAGED_BYTES + LINE) + LINE]
    cdef char* lined_up = stage + -<size_t> stage % LINE
    cdef char* source
    cdef char* target
    cdef Py_ssize_t item, first, y, x, height, width, step, row
    for item in range(start, end):
        first = item // (job.down * job.across) * job.rows * job.columns
        y, x = item % job.down * job.height, item // job.down % job.across * job.width
        height, width = min(job.height, job.rows - y), min(job.width, job.columns - x)
        source, step = job.source + (first + y * job.columns + x) * job.size, job.columns
        target = job.target + (first + x * job.rows + y) * job.size
        if job.distant:  # a block has more rows than the hardware's prefetcher follows
            fetch_block(target, job.rows * job.size, width, height * job.size)
            fetch_block(source, step * job.size, height, width * job.size)
        if job.staged:
            for row in range(height):
                memcpy(lined_up + row * (STAGED_BYTES + LINE), source + row * step * job.size, STAGED_BYTES)
            source, step = lined_up, (STAGED_BYTES + LINE) // job.size
        job.transpose(source, step, target, job.rows, height, width)


cdef inline Py_ssize_t side_for(Py_ssize_t length, Py_ssize_t most, Py_ssize_t unit) noexcept nogil:
    return min(length, round_up(divide_up(length, divide_up(length, most)), unit))


cdef void run_transposes(
    Context* context, char* source, char* target, Py_ssize_t size, Py_ssize_t count, Py_ssize_t rows,
    Py_ssize_t columns,
) noexcept nogil:
    """The core of `transpose`, for elements of `size` bytes."""
    cdef TransposeJob job
    job.transpose, job.source, job.target = tensor_kernels(context).transpose.by_size[size], source, target
    job.size, job.rows, job.columns = size, rows, columns
    cdef Py_ssize_t unit = LINE // job.size, area = BLOCK // job.size
    # A block reads few rows at a time, unless those that it writes clash: then it writes few.
    cdef bint clash = job.rows * job.size % CLASH == 0
    cdef Py_ssize_t most = max(TALL if clash else unit, area // job.columns)
    job.height = side_for(job.rows, most, unit) if job.rows > 64 else job.rows
    job.width = side_for(job.columns, max(unit, area // job.height), unit)
    # If the rows of both would clash, no order of squares is good, so the source's are first moved apart.
    job.staged = clash and job.columns * job.size % CLASH == 0
    if job.staged:
        job.height, job.width = TALL, STAGED_BYTES // job.size
    job.distant = count * rows * columns * size >= DISTANT and min(job.rows, job.columns) >= unit
    job.down, job.across = divide_up(job.rows, job.height), divide_up(job.columns, job.width)
    cdef double nanoseconds = 0.04 * job.height * job.width * job.size
    for_ranges(context, some_blocks, &job, count * job.down * job.across, nanoseconds)


def transpose(cnp.ndarray source not None, cnp.ndarray target not None, tuple shape not None):
    """`source` is read as `shape`, (matrices, rows, columns), none of them 0. The two do not overlap."""
    cdef Context context
    cdef Py_ssize_t count, rows, columns, size = cnp.PyArray_ITEMSIZE(source)
    open_context(&context)
    count, rows, columns = shape
    if size not in (1, 2, 4, 8) or cnp.PyArray_SIZE(source) != count * rows * columns or not (
        cnp.PyArray_IS_C_CONTIGUOUS(source) and cnp.PyArray_IS_C_CONTIGUOUS(target)
        and cnp.PyArray_NBYTES(source) == cnp.PyArray_NBYTES(target)
    ):
        raise ValueError("the arrays must be contiguous, of the size given and of 1, 2, 4 or 8 bytes")
    with nogil:
        run_transposes(&context, source.data, target.data, size, count, rows, columns)
    check(&context)
