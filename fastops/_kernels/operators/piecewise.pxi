"""Results that are the input in one part and a constant in another."""

cimport numpy as cnp
from libc.string cimport memcpy, memset

from fastops._kernels.core.context cimport Context
from fastops._kernels.core.drivers cimport Range, check, floats_of, for_ranges, open_context

cdef double PIECEWISE_NS_PER_BYTE = 0.04  # an estimate, which only decides the number of threads

cdef struct RampJob:
    float* source
    float* out
    float slope, offset, low, high

cdef struct TriangleJob:
    char* source
    char* out
    Py_ssize_t rows, columns, size, diagonal
    bint upper


cdef void clip_range(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef RampJob job = (<RampJob*> argument)[0]
    cdef Py_ssize_t i
    for i in range(start, end):  # `min` and `max` keep their first argument if it is NaN
        job.out[i] = min(max(job.source[i] * job.slope + job.offset, job.low), job.high)


cdef void threshold_range(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef RampJob job = (<RampJob*> argument)[0]
    cdef Py_ssize_t i
    for i in range(start, end):
        job.out[i] = job.source[i] if job.source[i] > job.low else <float> 0


cdef int run_ramp(RampJob job, Range work, cnp.ndarray source, cnp.ndarray out) except -1:
    cdef Context context
    cdef Py_ssize_t count = cnp.PyArray_SIZE(source)
    job.source, job.out = floats_of(source, count), floats_of(out, count)
    open_context(&context)
    with nogil:
        for_ranges(&context, work, &job, count, 4 * PIECEWISE_NS_PER_BYTE)
    return check(&context)


def clip_line(
    cnp.ndarray source not None, float low, float high, cnp.ndarray out not None, float slope=1,
    float offset=-0.0,
):
    """Clip `source * slope + offset`, as `np.clip` does."""
    if low != low or high != high:
        offset = low + high
    run_ramp(RampJob(NULL, NULL, slope, offset, low, high), clip_range, source, out)


def threshold(cnp.ndarray source not None, float low, cnp.ndarray out not None):
    """Keep the values above `low`, and write zeros for the others."""
    run_ramp(RampJob(NULL, NULL, 1, 0, low, 0), threshold_range, source, out)


cdef void triangle_rows(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef TriangleJob job = (<TriangleJob*> argument)[0]
    cdef Py_ssize_t width = job.columns * job.size, y = start % job.rows, row, at, cut
    for row in range(start, end):
        at, cut = row * width, min(max(y + job.diagonal + (not job.upper), 0), job.columns) * job.size
        if job.upper:
            memset(job.out + at, 0, cut)
            memcpy(job.out + at + cut, job.source + at + cut, width - cut)
        else:
            memcpy(job.out + at, job.source + at, cut)
            memset(job.out + at + cut, 0, width - cut)
        y = 0 if y + 1 == job.rows else y + 1


def keep_triangle(cnp.ndarray source not None, Py_ssize_t diagonal, bint upper, cnp.ndarray out not None):
    """Do `np.triu` or `np.tril`, for a diagonal no further out than the matrices' corners."""
    cdef Context context
    cdef TriangleJob job
    cdef Py_ssize_t count = cnp.PyArray_SIZE(source)
    job.rows, job.columns = (<object> source).shape[-2:]
    job.source, job.out = data_of(source, out.dtype, count), data_of(out, out.dtype, count)
    job.size, job.diagonal, job.upper = cnp.PyArray_ITEMSIZE(source), diagonal, upper
    open_context(&context)
    cdef double nanoseconds = PIECEWISE_NS_PER_BYTE * job.columns * job.size
    with nogil:
        for_ranges(&context, triangle_rows, &job, count // max(job.columns, 1), nanoseconds)
    check(&context)
