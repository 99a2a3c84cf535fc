"""Counts floats in bins of about equal width, whose edges decide as they do in `np.histogram`."""

cimport numpy as cnp
from cython cimport floating
from libc.stdint cimport int64_t

from fastops._kernels.core.context cimport divide_up


cdef enum:
    BINNING_PIECE = 1 << 16  # values
    BINNING_WAYS = 4  # copies of the counts, so that equal neighbours do not wait for one counter

cdef struct BinningJob:
    char* source
    double* edges
    int64_t* counts  # BINNING_WAYS rows for each part
    Py_ssize_t size, bins, parts
    bint single


cdef inline Py_ssize_t bin_between(double value, double* edges, double scale, double last) noexcept nogil:
    cdef double place = (value - edges[0]) * scale
    cdef Py_ssize_t number = <Py_ssize_t> (min(place, last) if place > 0 else 0)
    while number > 0 and value < edges[number]:
        number -= 1
    while value >= edges[number + 1] and number < last:
        number += 1
    return number


cdef void count_part(BinningJob* job, floating* values, Py_ssize_t part) noexcept nogil:
    cdef Py_ssize_t bins = job.bins, length = divide_up(job.size, job.parts), i
    cdef int64_t* counts = job.counts + part * BINNING_WAYS * bins
    cdef double* edges = job.edges
    cdef double scale = bins / (edges[bins] - edges[0]), last = bins - 1
    for i in range(part * length, min((part + 1) * length, job.size)):
        counts[bin_between(values[i], edges, scale, last) * BINNING_WAYS + (i & (BINNING_WAYS - 1))] += 1


cdef void count_parts(void* argument, Py_ssize_t start, Py_ssize_t end, Worker* _worker) noexcept nogil:
    cdef BinningJob* job = <BinningJob*> argument
    cdef Py_ssize_t part
    for part in range(start, end):
        if job.single:
            count_part(job, <float*> job.source, part)
        else:
            count_part(job, <double*> job.source, part)


def count_between(cnp.ndarray source not None, cnp.ndarray edges not None):
    """Return the number of floats from each float64 edge to before the next. The outer bins are open."""
    cdef BinningJob job
    job.size, job.bins, job.single = cnp.PyArray_SIZE(source), cnp.PyArray_SIZE(edges) - 1, is_single(source)
    if job.bins < 1:
        raise ValueError("there must be two edges or more")
    job.source = data_of(source, float_number(job.single), job.size)
    job.edges = <double*> data_of(edges, cnp.NPY_DOUBLE, job.bins + 1)
    job.parts = min(1 + job.size // (BINNING_PIECE + 64 * job.bins), 64)
    cdef cnp.npy_intp[3] shape = [job.parts, job.bins, BINNING_WAYS]
    cdef cnp.ndarray counts = cnp.PyArray_ZEROS(3, shape, cnp.NPY_INT64, 0)
    job.counts = <int64_t*> cnp.PyArray_DATA(counts)
    share_items(count_parts, &job, job.parts, 1.5 * job.size / job.parts, 0)
    return counts.sum(axis=0).sum(axis=1)
