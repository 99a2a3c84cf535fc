"""Exchanges the first and the last axis of a bitmap, which moves an eighth of the memory that bytes would."""

cimport numpy as cnp
from libc.stdint cimport uint64_t

from fastops._kernels.core.context cimport Context, View, divide_up
from fastops._kernels.core.drivers cimport check, for_ranges, open_context, view_of

cdef double BIT_SQUARE_NS = 150  # an estimate

cdef struct TransposeBitsJob:
    View source, target
    Py_ssize_t planes  # the product of the axes between


cdef inline void swap_quarters(uint64_t* rows, int half, uint64_t lower) noexcept nogil:
    """In each square of side 2 * half, swap the two quarters off the diagonal."""
    cdef uint64_t changes
    cdef int square, i
    for square in range(32 // half):
        for i in range(half):
            changes = (rows[i] >> half ^ rows[i + half]) & lower
            rows[i] ^= changes << half
            rows[i + half] ^= changes
        rows += 2 * half


cdef void transpose_square(
    char* source, Py_ssize_t source_step, Py_ssize_t height, char* target, Py_ssize_t target_step,
    Py_ssize_t width,
) noexcept nogil:
    """Transpose up to 64 x 64 bits. The target's bits beyond `height` stay as they are."""
    cdef uint64_t rows[64]
    cdef uint64_t ones = <uint64_t> -1, kept = ~(ones >> 64 - height)
    cdef uint64_t* word
    cdef Py_ssize_t i
    for i in range(height):
        rows[i] = (<uint64_t*> (source + i * source_step))[0]
    for i in range(height, 64):
        rows[i] = 0
    swap_quarters(rows, 32, ones // 0x100000001ULL)
    swap_quarters(rows, 16, ones // 0x10001)
    swap_quarters(rows, 8, ones // 0x101)
    swap_quarters(rows, 4, ones // 0x11)
    swap_quarters(rows, 2, ones // 5)
    swap_quarters(rows, 1, ones // 3)
    for i in range(width):
        word = <uint64_t*> (target + i * target_step)
        word[0] = word[0] & kept | rows[i]


cdef void transpose_planes(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    """Transpose a range of bands, each of which is 64 rows of the target in one plane."""
    cdef TransposeBitsJob* job = <TransposeBitsJob*> argument
    cdef Py_ssize_t height = job.source.shape[0], down = job.source.strides[0], band, rest, x, y
    cdef char* source
    cdef char* target
    cdef int axis
    for band in range(start, end):
        rest, x = band % job.planes, band // job.planes
        source, target = job.source.data + 8 * x, job.target.data + 64 * x * job.target.strides[0]
        for axis in range(job.target.ndim - 2, 0, -1):
            source += rest % job.target.shape[axis] * job.source.strides[axis]
            target += rest % job.target.shape[axis] * job.target.strides[axis]
            rest //= job.target.shape[axis]
        for y in range(divide_up(height, 64)):
            transpose_square(
                source + 64 * y * down, down, min(64, height - 64 * y), target + 8 * y, job.target.strides[0],
                min(64, job.target.shape[0] - 64 * x),
            )


def transpose_bits(cnp.ndarray source not None, cnp.ndarray target not None):
    """Copy bit x of source[y, ...] to bit y of target[x, ...]. Each last axis is contiguous words."""
    cdef Context context
    cdef TransposeBitsJob job
    cdef int last = source.ndim - 1, axis
    view_of(source, &job.source)
    view_of(target, &job.target)
    cdef bint fits = 0 < last == target.ndim - 1 and cnp.PyArray_SIZE(source) > 0
    for axis in range(last + 1 if fits else 0):
        fits &= source.shape[axis] == target.shape[axis] or axis in (0, last)
    for one, other in ((source, target), (target, source)) if fits else ():
        fits &= one.itemsize == 8 and one.shape[last] == divide_up(len(other), 64)
        fits &= one.strides[last] == 8 or one.shape[last] == 1
    if not (fits and job.source.aligned and cnp.PyArray_ISBEHAVED(target)):
        raise ValueError("the bitmaps must have words in rows, and each other's shape")
    job.planes = cnp.PyArray_SIZE(source) // source.shape[0] // source.shape[last]
    cdef Py_ssize_t bands = job.planes * source.shape[last]
    open_context(&context)
    with nogil:
        for_ranges(&context, transpose_planes, &job, bands, BIT_SQUARE_NS * job.target.shape[last])
    check(&context)
