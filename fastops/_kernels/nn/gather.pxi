"""Picks single values of any dtype by their indices along the middle axis of (outer, length, inner)."""

cimport numpy as cnp
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from fastops._kernels.core.context cimport Context, raise_flag
from fastops._kernels.core.drivers cimport check, for_ranges, open_context

cdef double PICK_NS_PER_VALUE = 0.7  # an estimate, which only decides the number of threads

cdef struct PickJob:
    Py_ssize_t length, inner, count, size  # each matrix gives `count` rows; a value has `size` bytes
    char* source
    int64_t* places
    char* out
    bint failed


cdef inline bint pick_run(
    char* source, Py_ssize_t length, Py_ssize_t step, Py_ssize_t shift, int64_t* places, Py_ssize_t count,
    char* out, Py_ssize_t size,
) noexcept nogil:
    """Set out[i] to source[places[i] * step + i * shift]. False at an index that is out of range."""
    cdef Py_ssize_t i
    cdef int64_t index
    for i in range(count):
        index = places[i]
        if <size_t> index >= <size_t> length:
            if not -length <= index < 0:
                return False
            index += length
        memcpy(out + i * size, source + (index * step + i * shift) * size, size)
    return True


cdef inline bint pick_elements(PickJob job, Py_ssize_t row, Py_ssize_t end, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t matrix = row // job.count, rows, at
    cdef char* source
    while row < end:
        source, at = job.source + matrix * job.length * job.inner * size, row * job.inner
        if job.inner == 1:
            rows = min((matrix + 1) * job.count, end) - row
            if not pick_run(source, job.length, 1, 0, job.places + at, rows, job.out + at * size, size):
                return False
        else:
            rows = 1
            if not pick_run(
                source, job.length, job.inner, 1, job.places + at, job.inner, job.out + at * size, size
            ):
                return False
        row += rows
        matrix += row == (matrix + 1) * job.count
    return True


cdef void pick_range(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef PickJob* job = <PickJob*> argument
    cdef bint done
    if job.size == 4:
        done = pick_elements(job[0], start, end, 4)
    elif job.size == 8:
        done = pick_elements(job[0], start, end, 8)
    elif job.size == 2:
        done = pick_elements(job[0], start, end, 2)
    else:
        done = pick_elements(job[0], start, end, 1)
    if not done:
        raise_flag(&job.failed)


def gather_elements(cnp.ndarray source not None, cnp.ndarray places not None, cnp.ndarray out not None):
    """Do `np.take_along_axis` on the middle of three axes, and return whether all indices were in range.

    The arrays are contiguous and `places` is int64.
    """
    cdef Context context
    cdef PickJob job
    cdef Py_ssize_t outer
    outer, job.length, job.inner = (<object> source).shape
    job.count, job.size = (<object> out).shape[1], cnp.PyArray_ITEMSIZE(source)
    if (<object> out).shape != (outer, job.count, job.inner) or out.dtype != source.dtype:
        raise ValueError("the source and the result must differ only in their middle length")
    if job.size not in (1, 2, 4, 8) or source.dtype.hasobject:
        raise ValueError("the values must be numbers of 1, 2, 4 or 8 bytes")
    if not (cnp.PyArray_IS_C_CONTIGUOUS(source) and cnp.PyArray_IS_C_CONTIGUOUS(out)):
        raise ValueError("the arrays must be contiguous")
    job.source, job.out, job.places = source.data, out.data, places_of(places, cnp.PyArray_SIZE(out))
    job.failed = False
    open_context(&context)
    with nogil:
        for_ranges(&context, pick_range, &job, outer * job.count, PICK_NS_PER_VALUE * job.inner)
    check(&context)
    return not job.failed
