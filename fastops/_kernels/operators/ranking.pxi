"""Selects the best few of each row of int64 or float64. `nn/top_k` does it for float32, with vectors.

A candidate is a key, of which the least is the best, and its index, so that ties go to the first.
"""

cimport numpy as cnp
from libc.stdint cimport INT64_MAX, int64_t
from libc.string cimport memcpy
from libcpp.pair cimport pair

from fastops._kernels.core.context cimport Context
from fastops._kernels.core.drivers cimport check, open_context, release, reserve
from fastops._kernels.core.schedule cimport (
    Schedule, run_schedule, schedule_with_scratch, worker_part, workspace_for,
)

ctypedef pair[int64_t, int64_t] Candidate


cdef extern from "<algorithm>" nogil:
    void partition_candidates "std::nth_element"(Candidate* first, Candidate* nth, Candidate* last)
    void sort_candidates "std::sort"(Candidate* first, Candidate* last)

cdef enum:
    MOST_INSERTED = 32  # so few candidates are kept in order; more are partitioned whenever they have doubled

# Estimates, which only decide the number of threads.
cdef double RANK_NS_PER_VALUE = 0.7, RANK_NS_PER_RESULT = 50

cdef struct RankJob:
    Schedule schedule
    char* source
    int64_t* places
    Py_ssize_t length, count
    int64_t flip  # all bits set if the largest is the best
    bint floats
    char* workspace


cdef inline int64_t key_of(char* value, bint floats) noexcept nogil:
    """Return an integer in the value's order. Both zeros rank alike, and a NaN above every number."""
    cdef int64_t bits, infinity = <int64_t> 0x7FF << 52
    memcpy(&bits, value, 8)
    if not floats:
        return bits
    cdef int64_t magnitude = bits & INT64_MAX
    return INT64_MAX if magnitude > infinity else -magnitude if bits < 0 else magnitude


cdef inline void select_row(RankJob job, bint floats, char* row, Candidate* held) noexcept nogil:
    """Put the best candidates in order at the start of `held`, which has room for twice as many."""
    cdef Py_ssize_t count = 0, i = 0, at
    cdef bint inserts = job.count <= MOST_INSERTED, barred = False
    cdef int64_t key, bar = 0
    while i < job.length:
        key, at = key_of(row + 8 * i, floats) ^ job.flip, count
        while inserts and at and held[at - 1].first > key:
            held[at], at = held[at - 1], at - 1
        held[at].first, held[at].second, count, i = key, i, count + 1, i + 1
        if count >= (job.count if inserts else 2 * job.count):
            if not inserts:
                partition_candidates(held, held + job.count - 1, held + count)
            count, barred, bar = job.count, True, held[job.count - 1].first
        while barred and i < job.length and key_of(row + 8 * i, floats) ^ job.flip >= bar:
            i += 1
    if not inserts:
        partition_candidates(held, held + job.count - 1, held + count)
        sort_candidates(held, held + job.count)


cdef void select_rows(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    cdef RankJob* job = <RankJob*> argument
    cdef Candidate* held = <Candidate*> worker_part(&job.schedule, job.workspace, worker)
    cdef Py_ssize_t row, i
    for row in range(start, end):
        if job.floats:
            select_row(job[0], True, job.source + 8 * row * job.length, held)
        else:
            select_row(job[0], False, job.source + 8 * row * job.length, held)
        for i in range(job.count):
            job.places[row * job.count + i] = held[i].second


def best_places(cnp.ndarray source not None, cnp.ndarray places not None, bint largest):
    """Fill the last axis of int64 `places` with the indices of the best values, in order."""
    cdef Context context
    cdef RankJob job
    job.length, job.count = (<object> source).shape[-1], (<object> places).shape[-1]
    if not 1 <= job.count <= job.length:
        raise ValueError(f"cannot select {job.count} of {job.length} values")
    cdef Py_ssize_t rows = source.size // job.length
    job.floats, job.flip = source.dtype == "float64", -1 if largest else 0
    job.source = data_of(source, "float64" if job.floats else "int64", source.size)
    job.places = <int64_t*> data_of(places, "int64", rows * job.count)
    open_context(&context)
    job.schedule = schedule_with_scratch(
        &context, rows, RANK_NS_PER_VALUE * job.length + RANK_NS_PER_RESULT * job.count,
        <double> sizeof(Candidate) * min(2 * job.count, job.length),
    )
    job.workspace = reserve(&context, workspace_for(&job.schedule))
    check(&context)
    with nogil:
        run_schedule(&job.schedule, &context, select_rows, &job)
    release(job.workspace)
    check(&context)
