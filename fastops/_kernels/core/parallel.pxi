"""Shares items of equal cost among threads, in ranges short enough for Ctrl-C."""

from fastops._kernels.core.context cimport Context, divide_up, round_up
from fastops._kernels.core.parallel cimport share_tasks


cdef double NANOSECONDS_PER_RANGE = 50e3  # an estimate: long beside taking a task, short beside a call

cdef struct Ranges:
    Context* context
    Range work
    void* job
    Py_ssize_t count, length


cdef void one_range(void* argument, Py_ssize_t task, int worker) noexcept nogil:
    cdef Ranges* ranges = <Ranges*> argument
    cdef Py_ssize_t start = task * ranges.length
    if keep_going(ranges.context, worker):
        ranges.work(ranges.job, start, min(start + ranges.length, ranges.count), worker)


cdef void for_ranges(
    Context* context, Range work, void* job, Py_ssize_t count, double nanoseconds_each
) noexcept nogil:
    """Call `work` on ranges that cover the items below `count`, on as many threads as they are worth.

    Workers are numbered below threads_for(context, count * nanoseconds_each).
    """
    if count == 0:
        return
    cdef int threads = threads_for(context, count * nanoseconds_each)
    cdef Py_ssize_t tasks = 1 + <Py_ssize_t> min(count * nanoseconds_each / NANOSECONDS_PER_RANGE, count)
    cdef Ranges ranges = Ranges(context, work, job, count, divide_up(count, round_up(tasks, threads)))
    share_tasks(context, one_range, &ranges, divide_up(count, ranges.length), threads)
