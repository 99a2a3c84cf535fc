"""The middle keys of each of many segments, by radix selection, which takes linear time on any input."""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memset

from fastops._kernels.core.context cimport Context
from fastops._kernels.core.drivers cimport check, for_ranges, keep_going, open_context

import numpy as np


ctypedef fused key:
    uint32_t
    uint64_t

cdef enum:
    DIGIT = 11  # bits
    FEW = 8  # keys, which insertion sorts quicker
    MANY = 1 << 18  # keys, which take long enough to look for Ctrl-C

cdef struct MedianJob:
    Context context
    void* keys
    int64_t* bounds
    uint64_t* out
    bint wide


cdef inline void range_of(key* keys, Py_ssize_t count, uint64_t* ends) noexcept nogil:
    cdef key least = keys[0], most = keys[0]
    cdef Py_ssize_t i
    for i in range(count):
        least, most = min(least, keys[i]), max(most, keys[i])
    ends[0], ends[1] = least, most


cdef inline int bit_length(uint64_t value) noexcept nogil:
    cdef int length = 0, step = 32
    while step:
        if value >> step:
            value, length = value >> step, length + step
        step >>= 1
    return length + <int> value


cdef void select(Context* context, int worker, key* keys, Py_ssize_t count, uint64_t* out) noexcept nogil:
    """Each round counts the keys by their range's leading bits, and keeps those around the middle."""
    cdef Py_ssize_t counts[1 << DIGIT]
    cdef Py_ssize_t lower = (count - 1) // 2, upper = count // 2, i, j, kept
    cdef uint64_t ends[2]
    cdef key least, value, digit, first, last
    cdef int width, shift
    range_of(keys, count, out + 2)
    ends[0], ends[1] = out[2], out[3]
    while count > FEW and ends[0] != ends[1]:
        if count > MANY and not keep_going(context, worker):
            return
        least, width = <key> ends[0], min(bit_length(count) - 1, DIGIT)
        shift = max(bit_length(ends[1] - least) - width, 0)
        memset(counts, 0, sizeof(Py_ssize_t) << width)
        for i in range(count):
            counts[(keys[i] - least) >> shift] += 1
        first = 0
        while counts[first] <= lower:
            lower, upper, first = lower - counts[first], upper - counts[first], first + 1
        if upper == counts[first]:  # the two are the last of this digit and the first beyond it
            out[0], out[1] = ends[0], ends[1]
            for i in range(count):
                digit = (keys[i] - least) >> shift
                out[0] = max(out[0], <uint64_t> (keys[i] if digit <= first else least))
                out[1] = min(out[1], <uint64_t> keys[i] if digit > first else ends[1])
            return
        kept = 0
        for i in range(count):
            value = keys[i]
            keys[kept] = value
            kept += (value - least) >> shift == first
        count = kept
        range_of(keys, count, ends)
    for i in range(1, count if ends[0] != ends[1] else 0):
        last, j = keys[i], i
        while j > 0 and keys[j - 1] > last:
            keys[j] = keys[j - 1]
            j -= 1
        keys[j] = last
    out[0], out[1] = keys[lower], keys[upper]


cdef void some_segments(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    cdef MedianJob* job = <MedianJob*> argument
    cdef Py_ssize_t i, at, count
    for i in range(start, end):
        at, count = job.bounds[i], job.bounds[i + 1] - job.bounds[i]
        if count and job.wide:
            select(&job.context, worker, <uint64_t*> job.keys + at, count, job.out + 4 * i)
        elif count:
            select(&job.context, worker, <uint32_t*> job.keys + at, count, job.out + 4 * i)


def segment_middles(cnp.ndarray keys, counts):
    """For segments of `counts` keys: the lower and upper middle one, the least and the greatest.

    An empty segment gets zeros. The keys are overwritten.
    """
    cdef MedianJob job
    cdef cnp.ndarray bounds = np.concatenate([[0], np.cumsum(counts)], dtype=np.int64)
    cdef Py_ssize_t segments = len(bounds) - 1
    cdef cnp.ndarray out = np.zeros((segments, 4), np.uint64)
    if keys.dtype not in (np.uint32, np.uint64) or not cnp.PyArray_ISCARRAY(keys):
        raise ValueError("the keys must be contiguous and writable uint32 or uint64")
    if bounds[segments] != keys.size or np.any(counts < 0):
        raise ValueError("the counts must add up to the keys")
    cdef double nanoseconds = 30 + 4.0 * keys.size / max(segments, 1)
    open_context(&job.context)
    job.keys, job.wide = cnp.PyArray_DATA(keys), keys.itemsize == 8
    job.bounds, job.out = <int64_t*> cnp.PyArray_DATA(bounds), <uint64_t*> cnp.PyArray_DATA(out)
    with nogil:
        for_ranges(&job.context, some_segments, &job, segments, nanoseconds)
    check(&job.context)
    return out
