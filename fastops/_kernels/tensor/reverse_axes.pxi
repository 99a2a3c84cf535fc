"""Copies an array from Fortran's order to C's, whatever its rank.

The first few axes make a matrix's columns, which are contiguous in the source, and the others make its rows,
which are contiguous in the target. Each block is gathered into the cache, transposed there, and scattered.
"""

cimport numpy as cnp
from libc.string cimport memcpy

from fastops._kernels.core.context cimport LINE, Context, View, divide_up
from fastops._kernels.core.drivers cimport check, for_ranges, open_context
from fastops._kernels.simd.prefetch cimport fetch_block
from fastops._kernels.tensor.dispatch cimport tensor_kernels
from fastops._kernels.tensor.micro.transpose cimport Transpose


cdef enum:
    MOST_LINES = 128  # the rows or columns of a block
    REVERSED_BYTES = 24576  # hold any block with a spare cache line in each row

cdef double REVERSE_NS_PER_BYTE = 0.15  # an estimate

cdef struct ReverseJob:
    Transpose kernel
    View source, target
    int split  # the first axis of the rows
    Py_ssize_t size, side, rows, columns


cdef void list_lines(
    View* view, int axis, int stop, Py_ssize_t first, Py_ssize_t count, char** lines
) noexcept nogil:
    """List the addresses of `count` indices from `first` on, over the axes from the quickest to `stop`."""
    cdef int turn = 1 if stop > axis else -1, other
    cdef Py_ssize_t done = 0, rest, at, i
    cdef char* start
    while done < count:
        rest, at = (first + done) // view.shape[axis], (first + done) % view.shape[axis]
        start, other = view.data, axis + turn
        while other != stop:
            start += rest % view.shape[other] * view.strides[other]
            rest, other = rest // view.shape[other], other + turn
        for i in range(at, min(view.shape[axis], at + count - done)):
            lines[done] = start + i * view.strides[axis]
            done += 1


cdef void reverse_blocks(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef ReverseJob* job = <ReverseJob*> argument
    cdef char stage[2 * REVERSED_BYTES + LINE]
    cdef char* gathered = stage + -<size_t> stage % LINE
    cdef char* turned = gathered + REVERSED_BYTES
    cdef char* sources[MOST_LINES]
    cdef char* targets[MOST_LINES]
    cdef Py_ssize_t size = job.size, pitch = job.side * size + LINE, down = divide_up(job.rows, job.side)
    cdef Py_ssize_t item, y, x, height, width, i
    for item in range(start, end):
        y, x = item % down * job.side, item // down * job.side
        height, width = min(job.side, job.rows - y), min(job.side, job.columns - x)
        list_lines(&job.source, job.source.ndim - 1, job.split - 1, y, height, sources)
        list_lines(&job.target, 0, job.split, x, width, targets)
        for i in range(height):  # there are more streams than the hardware's prefetcher follows
            fetch_block(sources[min(i + 8, height - 1)] + x * size, 0, 1, width * size)
            memcpy(gathered + i * pitch, sources[i] + x * size, width * size)
        job.kernel(gathered, pitch // size, turned, pitch // size, height, width)
        for i in range(width):
            memcpy(targets[i] + y * size, turned + i * pitch, height * size)


def reverse_axes(cnp.ndarray source not None, cnp.ndarray target not None):
    """Copy a Fortran-contiguous array of several axes to a C-contiguous one, which lies apart from it."""
    cdef Context context
    cdef ReverseJob job
    cdef Py_ssize_t count = cnp.PyArray_SIZE(source), columns = 1
    cdef int axis
    job.size = cnp.PyArray_ITEMSIZE(source)
    if not (
        cnp.PyArray_IS_F_CONTIGUOUS(source) and cnp.PyArray_ISCARRAY(target) and source.ndim > 1 and count
        and cnp.PyArray_SAMESHAPE(source, target) and job.size in (1, 2, 4, 8)
        and cnp.PyArray_ITEMSIZE(target) == job.size
    ):
        raise ValueError("the arrays must be contiguous, alike, not empty, and of 1, 2, 4 or 8 bytes")
    open_context(&context)
    view_words(source, &job.source)
    view_words(target, &job.target)
    job.kernel = tensor_kernels(&context).transpose.by_size[job.size]
    job.side, job.rows, job.columns = 128 if job.size == 1 else 32 if job.size == 8 else 64, 0, 0
    for axis in range(1, source.ndim):  # the rows are as short as a full block allows
        columns *= source.shape[axis - 1]
        if min(columns, count // columns, job.side) >= min(job.columns, job.rows, job.side):
            job.split, job.columns, job.rows = axis, columns, count // columns
    cdef Py_ssize_t blocks = divide_up(job.rows, job.side) * divide_up(job.columns, job.side)
    with nogil:
        for_ranges(&context, reverse_blocks, &job, blocks, REVERSE_NS_PER_BYTE * job.size * count / blocks)
    check(&context)
