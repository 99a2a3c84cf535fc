"""Counts floats in bins of about equal width, whose edges decide as they do in `np.histogram`."""

cimport numpy as cnp
from cython cimport floating
from libc.math cimport fabs
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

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
    bint regular  # each edge is within a 1024th of a bin of its place


cdef Py_ssize_t search_edges(double value, double* edges, Py_ssize_t low, Py_ssize_t high) noexcept nogil:
    """Return the bin from `low` to before `high` that holds the value, or else the nearest."""
    cdef Py_ssize_t middle
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if value >= edges[middle] else (low, middle)
    return low


cdef void count_part(BinningJob* job, floating* values, Py_ssize_t part) noexcept nogil:
    """Count by each value's place in 256ths of a bin. Only a value near an edge is compared with it."""
    cdef Py_ssize_t bins = job.bins, length = divide_up(job.size, job.parts), i, number
    cdef int64_t* counts = job.counts + part * BINNING_WAYS * bins
    cdef double* edges = job.edges
    cdef double first = edges[0], scale = 256 * bins / (edges[bins] - first), shifted
    cdef uint64_t place, trusted = bins if job.regular else 0
    for i in range(part * length, min((part + 1) * length, job.size)):
        shifted = (values[i] - first) * scale + 2.0 ** 52  # which rounds the place into the lowest bits
        memcpy(&place, &shifted, sizeof(place))
        place -= <uint64_t> (1023 + 52) << 52
        number = place >> 8
        if place >> 8 >= trusted:
            number = search_edges(values[i], edges, 0, bins)
        elif place & 255 == 0:
            number -= number > 0 and values[i] < edges[number]
        counts[number * BINNING_WAYS + (i & (BINNING_WAYS - 1))] += 1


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
    cdef double scale = job.bins / (job.edges[job.bins] - job.edges[0])
    cdef Py_ssize_t i
    job.regular = True
    for i in range(job.bins):
        job.regular &= fabs((job.edges[i] - job.edges[0]) * scale - i) < 1.0 / 1024
    job.parts = min(1 + job.size // (BINNING_PIECE + 64 * job.bins), 64)
    cdef cnp.npy_intp[3] shape = [job.parts, job.bins, BINNING_WAYS]
    cdef cnp.ndarray counts = cnp.PyArray_ZEROS(3, shape, cnp.NPY_INT64, 0)
    job.counts = <int64_t*> cnp.PyArray_DATA(counts)
    share_items(count_parts, &job, job.parts, 1.5 * job.size / job.parts, 0)
    return counts.sum(axis=0).sum(axis=1)
